"""A cheap, exact fingerprint of what a loss computes, so that equal jobs share compiled code.

The identity of a Python function cannot serve: a new lambda may compute the same thing, and an
old one may read a global that has changed. So the loss is traced every time, but the network's
observables stand in that trace as bare placeholders, which makes it take a few milliseconds.
"""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from qsymb.network import repeats


class _Recording(NamedTuple):
    net: Any
    graph: tf.Graph
    calls: list[Hashable]


class Sketch(NamedTuple):
    """`key` is equal only for equal jobs; `self_contained` says that no weight is read directly."""

    key: Hashable
    self_contained: bool


_RECORDING: ContextVar[_Recording | None] = ContextVar("recording", default=None)


def observe(
    net: Any, formula: Callable[..., tf.Tensor], shape: tuple[int, ...], *arguments: Any
) -> tf.Tensor:
    """Return `formula(net, *arguments)`, a real tensor of `shape`; arguments are integer arrays."""
    if not net.is_gaussian:
        return formula(net, *arguments)
    call = (formula, *((np.shape(a), np.asarray(a, np.int64).tobytes()) for a in arguments))
    if tf.executing_eagerly():
        return repeats.run((net.structure(), call), net.weights, lambda: formula(net, *arguments))
    recording = _RECORDING.get()
    # A user's own tf.function outlives the sketch, so its graph must get the real operations.
    graph = tf.compat.v1.get_default_graph()
    if recording is None or recording.net is not net or recording.graph is not graph:
        return formula(net, *arguments)
    recording.calls.append(call)
    return tf.raw_ops.Placeholder(dtype=tf.float64, shape=shape)


def sketch(net: Any, loss: Callable[[Any], tf.Tensor]) -> Sketch:
    """Trace `loss(net)` in outline."""
    calls: list[Hashable] = []

    def outline() -> tf.Tensor:
        token = _RECORDING.set(_Recording(net, tf.compat.v1.get_default_graph(), calls))
        try:
            return loss(net)
        finally:
            _RECORDING.reset(token)

    traced = tf.function(outline, autograph=False).get_concrete_function()
    captured = tuple(tensor.ref() for tensor in traced.captured_inputs)
    self_contained = not any(weight.value.handle.ref() in captured for weight in net.weights)
    trainable = tuple(weight.trainable for weight in net.weights)
    key = (net.structure(), trainable, tuple(calls), _operations(traced.graph), captured)
    return Sketch(key, self_contained)


def _operations(graph: tf.Graph) -> Hashable:
    """Describe a graph without its names, some of which come from a global counter."""
    position = {op: index for index, op in enumerate(graph.get_operations())}
    return tuple(
        (
            op.type,
            tuple((position[tensor.op], tensor.value_index) for tensor in op.inputs),
            frozenset(
                (name, value.SerializeToString(deterministic=True))
                for name, value in op.node_def.attr.items()
                if name != "_user_specified_name"
            ),
        )
        for op in position
    )
