"""Eager calls of an observable, which become one graph once they are seen to repeat.

Tracing costs about as much as ten eager calls and makes each later one some twenty times faster.
So a single question gets a quick answer, and a hand-written training loop a fast one.
"""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import keras
import tensorflow as tf

EAGER_CALLS = 10
# A slower call spends its time on arithmetic, and its graph would keep large tables alive.
QUICK_SECONDS = 0.5


@dataclass
class _Usage:
    calls: int = 0
    graph: Any = None


@lru_cache(maxsize=64)
def _usage(key: Hashable) -> _Usage:
    return _Usage()


def run(key: Hashable, weights: list[keras.Variable], job: Callable[[], tf.Tensor]) -> tf.Tensor:
    """Return `job()`, whose result depends only on `key` and the values of `weights`."""
    usage = _usage(key)
    if usage.calls < EAGER_CALLS:
        began = time.perf_counter()
        result = job()
        usage.calls += time.perf_counter() - began < QUICK_SECONDS
        return result

    values = [tf.convert_to_tensor(weight.value) for weight in weights]
    if usage.graph is None:
        usage.graph = _as_graph(weights, job)
    return usage.graph(*values)


def _as_graph(weights: list[keras.Variable], job: Callable[[], tf.Tensor]) -> Any:
    """Return `job` as a differentiable function of the values of the weights."""
    specs = [tf.TensorSpec(weight.shape, weight.dtype) for weight in weights]

    def stateless(*values: tf.Tensor) -> tf.Tensor:
        with keras.StatelessScope(list(zip(weights, values, strict=True))):
            return job()

    def pull(upstream: tf.Tensor, *values: tf.Tensor) -> list[tf.Tensor]:
        return tf.gradients(stateless(*values), values, upstream, unconnected_gradients="zero")

    forward = tf.function(stateless, autograph=False).get_concrete_function(*specs)

    @cache
    def backward() -> Any:
        upstream = tf.TensorSpec(forward.output_shapes, tf.float64)
        return tf.function(pull, autograph=False).get_concrete_function(upstream, *specs)

    # Running forward again is cheaper than handing every intermediate tensor to the tape.
    @tf.custom_gradient
    def call(*values: tf.Tensor) -> Any:
        result = forward(*map(tf.stop_gradient, values))
        return result, lambda upstream: backward()(tf.convert_to_tensor(upstream), *values)

    return call
