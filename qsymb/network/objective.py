"""A loss and its gradient as one compiled function of a flat vector of weights."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from qsymb.core import InvalidInput
from qsymb.network.inversion import quick_to_compile
from qsymb.network.model import Network
from qsymb.network.sketch import sketch

Loss = Callable[[Network], Any]

# XLA's iterations for these stop at a single-precision tolerance.
_INEXACT_UNDER_XLA = {"SelfAdjointEigV2", "Svd"}
# A long mesh of small gates runs no faster under XLA, and is slow to compile.
MAX_XLA_LAYERS = 20


def flatten(tensors: Sequence[Any]) -> tf.Tensor:
    """Return weights or gradients as one float64 vector."""
    parts = [tf.cast(tf.reshape(tensor, [-1]), tf.float64) for tensor in tensors]
    return tf.concat(parts, 0) if parts else tf.zeros([0], tf.float64)


def _values(weights: Sequence[keras.Variable]) -> np.ndarray:
    return np.concatenate([np.empty(0), *(weight.value.numpy().ravel() for weight in weights)])


def unflatten(vector: Any, weights: Sequence[keras.Variable]) -> list[tf.Tensor]:
    """Cut a vector into tensors like `weights`."""
    sizes = [weight.shape.num_elements() for weight in weights]
    parts = tf.split(vector, sizes) if sizes else []
    return [tf.cast(tf.reshape(p, w.shape), w.dtype) for p, w in zip(parts, weights, strict=True)]


def assign(weights: Sequence[keras.Variable], vector: Any) -> None:
    """Set `weights` from a flat vector."""
    for weight, value in zip(weights, unflatten(vector, weights), strict=True):
        weight.assign(value)


class Objective:
    """The loss of one network. `function(point, frozen)` gives the loss, then its gradient."""

    def __init__(self, net: Network, loss: Loss) -> None:
        self.net = net
        self.weights = net.trainable_weights
        self.start = _values(self.weights)
        self.frozen = tf.constant(_values(net.non_trainable_weights))
        self.function = _compile(net, partial(_scalar, loss), tf.constant(self.start), self.frozen)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        result = self.function(tf.constant(point), self.frozen).numpy()
        return float(result[0]), result[1:]


def _scalar(loss: Loss, net: Network) -> tf.Tensor:
    value = loss(net)
    if not tf.is_tensor(value):
        raise InvalidInput(
            f"loss must return a tensor made from the network's observables, not {value!r}."
        )
    if value.shape.num_elements() not in (1, None) or not value.dtype.is_floating:
        raise InvalidInput(
            f"loss must return one real number, but it returned {value.dtype.name} of shape "
            f"{value.shape}. Reduce it, as with tf.reduce_sum or tf.math.real."
        )
    return tf.cast(tf.reshape(value, []), tf.float64)


def _evaluate(
    net: Network, loss: Loss, stateless: bool, zeros: Sequence[int], point: Any, frozen: Any
) -> tf.Tensor:
    """If `stateless`, touch no variable, so that the graph serves every network of this shape."""
    weights, fixed = net.trainable_weights, net.non_trainable_weights
    if stateless:
        sources, mapped = unflatten(point, weights), unflatten(frozen, fixed)
        # Known zeros let a frozen interferometer skip its Cayley transform.
        for index in zeros:
            mapped[index] = tf.constant(0, fixed[index].dtype, fixed[index].shape)
        scope = keras.StatelessScope(list(zip(weights + fixed, sources + mapped, strict=True)))
        with tf.GradientTape() as tape, scope:
            tape.watch(sources)
            value = loss(net)
    else:
        assign(weights, point)
        sources = [weight.value for weight in weights]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            value = loss(net)
    slopes = tape.gradient(value, sources)
    if all(slope is None for slope in slopes):
        raise InvalidInput(
            "loss depends on no trainable weight. Build it from the network that it is given, "
            "with TensorFlow operations."
        )
    pairs = zip(slopes, sources, strict=True)
    return flatten([value, *(tf.zeros_like(w) if slope is None else slope for slope, w in pairs)])


@lru_cache(maxsize=32)
def _compiled(key: Hashable) -> list[Callable[..., tf.Tensor]]:
    """Return the slot that holds the function for a sketch, empty at first."""
    return []


def _compile(net: Network, loss: Loss, *arguments: tf.Tensor) -> Callable[..., tf.Tensor]:
    """Return `_evaluate` under XLA; failing that as a graph; failing that, eagerly."""
    try:
        outline = sketch(net, loss)
    except tf.errors.OperatorNotAllowedInGraphError:
        # The loss branches on a tensor, as `if` and `max` do.
        return partial(_evaluate, net, loss, False, ())
    except (TypeError, AttributeError, NotImplementedError) as error:
        raise InvalidInput(
            "loss must be written in TensorFlow operations on float64 tensors; no gradient passes "
            f"through NumPy, float(), state() or unitaries(). Tracing it failed: {error}"
        ) from error
    fixed = enumerate(net.non_trainable_weights)
    zeros = tuple(index for index, w in fixed if w.name == "generator" and not w.numpy().any())
    slot = _compiled((outline.key, zeros))
    if not slot:

        def trace(xla: bool) -> Any:
            def evaluate(point: tf.Tensor, frozen: tf.Tensor) -> tf.Tensor:
                with quick_to_compile() if xla else nullcontext():
                    return _evaluate(net, loss, outline.self_contained, zeros, point, frozen)

            function = tf.function(evaluate, jit_compile=xla, autograph=False)
            return function.get_concrete_function(*arguments)

        is_short = len(net.gates) <= MAX_XLA_LAYERS
        slot.append((is_short and _under_xla(trace(xla=True), arguments)) or trace(xla=False))
    return slot[0]


def _under_xla(traced: Any, arguments: Sequence[tf.Tensor]) -> Any:
    """Return the function compiled, or None if XLA cannot run it accurately."""
    if any(op.type in _INEXACT_UNDER_XLA for op in traced.graph.get_operations()):
        return None
    # XLA would compile once for eager callers and again for graphs, so every caller is a graph.
    caller = tf.function(lambda *inputs: traced(*inputs), autograph=False)
    function = caller.get_concrete_function(*arguments)
    try:
        function(*arguments)
    except tf.errors.InvalidArgumentError, tf.errors.UnimplementedError:
        return None
    return function
