"""Training with a Keras optimiser, many steps to each call of TensorFlow."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from qsymb.core import InvalidInput
from qsymb.network.model import Network
from qsymb.network.objective import Objective, flatten, unflatten
from qsymb.network.record import Record

WINDOW = 200
TOLERANCE = 1e-11
# Ctrl-C and the progress bar act between calls, so calls stop growing at this length.
CALL_SECONDS = 0.1


def minimize(objective: Objective, record: Record, optimizer: keras.optimizers.Optimizer) -> bool:
    """Step until a window of steps brings no new low; say whether that happened in the limit."""
    advance = _stepper(optimizer, objective.net, objective.function)
    best_point, best = record.point, record.loss
    count, settled = 1, False
    while record.steps_left and not settled:
        earlier = best
        window = min(WINDOW, record.steps_left)
        complete = window == WINDOW
        while window:
            asked, began = min(count, window), time.perf_counter()
            results = advance(tf.constant(asked), objective.frozen)
            losses, point, lowest_point = (result.numpy() for result in results)
            record.add(point, *losses.tolist())
            if len(losses) < asked:
                raise record.not_finite()
            if losses.min() < best:
                best_point, best = lowest_point, float(losses.min())
            if time.perf_counter() - began < CALL_SECONDS:
                count = min(2 * count, WINDOW)
            window -= asked
        settled = complete and _has_settled(record.history, earlier, best)
    if settled and record.steps_left and best < record.loss:
        record.add(best_point, best)
    return settled


def _has_settled(history: list[float], earlier: float, best: float) -> bool:
    """No new low, and no recovery in progress from a step that threw the loss up."""
    slack = TOLERANCE * abs(best)
    recent, before = history[-WINDOW // 2 :], history[-WINDOW : -WINDOW // 2]
    return earlier - best <= slack and min(before) - min(recent) <= slack


@lru_cache(maxsize=8)
def _stepper(optimizer: Any, net: Network, function: Callable[..., tf.Tensor]) -> Any:
    """Return a function that takes up to `count` steps, stopping before a loss that is NaN.

    It gives the losses after each step, the last good weights and those of the lowest loss.
    """
    weights = net.trainable_weights
    size = sum(weight.shape.num_elements() for weight in weights)
    if not optimizer.built:
        optimizer.build(weights)

    def measure(frozen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        point = flatten(weights)
        if isinstance(function, tf.types.experimental.ConcreteFunction):
            return point, function(point, frozen)
        result = tf.py_function(function, [point, frozen], tf.float64)
        return point, tf.ensure_shape(result, [size + 1])

    def advance(count: tf.Tensor, frozen: tf.Tensor) -> tuple[tf.Tensor, ...]:
        def step(done: Any, _: Any, losses: Any, point: Any, result: Any, lowest: Any) -> Any:
            optimizer.apply(unflatten(result[1:], weights), weights)
            moved, result = measure(frozen)
            good = tf.reduce_all(tf.math.is_finite(result))
            return (
                done + tf.cast(good, tf.int32),
                good,
                tf.tensor_scatter_nd_update(losses, [[done]], result[:1]),
                tf.where(good, moved, point),
                result,
                tf.where(result[0] < tf.reduce_min(losses), moved, lowest),
            )

        point, result = measure(frozen)
        losses = tf.constant(np.inf, tf.float64, [WINDOW])
        done, _, losses, point, _, lowest = tf.while_loop(
            lambda done, good, *_: good & (done < count),
            step,
            (0, True, losses, point, result, point),
            parallel_iterations=1,
        )
        return losses[:done], point, lowest

    frozen = flatten(net.non_trainable_weights)
    try:
        return tf.function(advance, autograph=False).get_concrete_function(tf.constant(1), frozen)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"optimizer cannot train this network: {error}") from None
