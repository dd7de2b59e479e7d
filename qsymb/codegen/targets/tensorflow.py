"""The TensorFlow backend: the host's code in eager mode, and tensor operations in a graph.

A graph may later be compiled by XLA or saved, so it never calls the host. It holds the floats with
their error bound, and a table for the points that need more digits.
"""

import numbers
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import ClassVar

import numpy as np
import sympy as sp
import tensorflow as tf

from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.accuracy.driver import table_of
from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.functions import require
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.graph.printing import ATOM, Text, argument_names, define
from qsymb.codegen.targets import tensors
from qsymb.codegen.targets.compiled import Compiled, _real_array
from qsymb.codegen.targets.subnormals import with_subnormals
from qsymb.codegen.targets.tensorflow_machine import FEW_POINTS, TensorMachine
from qsymb.codegen.targets.tensors import Kernel, TensorPrinter
from qsymb.codegen.tasks import Task
from qsymb.core import InvalidInput

USER = "The tensorflow backend"
RESERVED = (*tensors.RESERVED, "tf")

_PRELUDE = """import tensorflow as tf


def real(number):
    return tf.constant(number, tf.float64)


def fenced(x):
    return tf.where(x < x, real(0), x)

"""


class _TensorflowPrinter(TensorPrinter):
    target = "tensorflow"
    prelude = _PRELUDE
    conditional = "tf.cond(tf.reduce_any({}), branch, {})"
    ending = "tf.stack([{}], axis=-1)"
    spellings: ClassVar = {
        "lt": "{} < {}",
        "le": "{} <= {}",
        "eq": "tf.equal({}, {})",
        "and": "{} & {}",
        "or": "{} | {}",
        # Grappler turns ~(a < b) into a >= b, which is wrong for NaN.
        "not": "tf.equal({}, False)",
        "select": "tf.where({}, {}, {})",
        "fence": "fenced({})",
        "true": "tf.constant(True)",
        "false": "tf.constant(False)",
        "inf": "real(float('inf'))",
        "nan": "real(float('nan'))",
    }

    def number(self, node: Node) -> Text:
        return f"real({super().number(node)[0]})", ATOM


def _subnormal_steps(x: tf.Tensor) -> tf.Tensor:
    """Return a subnormal x over the least positive number, and 0 for any other x.

    This reads the bits, since TensorFlow's arithmetic takes such a number for 0.
    """
    integers = tf.as_dtype(f"int{8 * x.dtype.size}")
    bits = tf.bitcast(x, integers)
    magnitude = tf.bitwise.bitwise_and(bits, integers.max)
    is_subnormal = magnitude < 2 ** tf.experimental.numpy.finfo(x.dtype.as_numpy_dtype).nmant
    return tf.where(is_subnormal, tf.where(bits < 0, -magnitude, magnitude), tf.zeros_like(bits))


def _is_plain(value: object) -> bool:
    """Say whether a value has no tensor in it, and so needs no derivative."""
    kinds = numbers.Number, np.ndarray, np.generic, sp.Basic, str, range, type(None)
    return all(isinstance(leaf, kinds) for leaf in tf.nest.flatten(value))


def _as_double(value: object, symbol: sp.Symbol) -> tf.Tensor:
    if _is_plain(value):
        return tf.constant(_real_array(value, symbol).astype(float, copy=False))
    try:
        tensor = tf.convert_to_tensor(value, dtype_hint=tf.float64)
    except (TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
        raise InvalidInput(f"{symbol} must be a tensor of numbers: {error}") from None
    if not (tensor.dtype.is_floating or tensor.dtype.is_integer or tensor.dtype.is_bool):
        raise InvalidInput(f"{symbol} must be real, but it is a {tensor.dtype.name} tensor.")
    double = tf.cast(tensor, tf.float64)
    if tensor.dtype != tf.float32:
        return double
    steps = tf.cast(_subnormal_steps(tensor), tf.float64)
    return double + tf.where(double == 0, steps * float(np.finfo("f").smallest_subnormal), 0)


class _TensorflowKernel(Kernel):
    @cached_property
    def source(self) -> str:
        nodes = checked(self.program)
        require(nodes, "tensorflow", USER)
        return _TensorflowPrinter(nodes, argument_names(self.program.args, RESERVED)).source()

    @cached_property
    def _machine(self) -> TensorMachine:
        return TensorMachine(table_of(self.program, USER))

    @cached_property
    def _floats(self) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
        """The outputs in floats, and their flags. This is traced once, for any number of points."""
        kernel = define(self.source, "kernel")

        def floats(*columns: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # An optimiser is to merge neither the caller's operations nor constant arguments with
            # the formula, so all arguments pass a fence that is constant only if they all are.
            never = reduce(tf.logical_or, (x < x for x in columns))
            zero = tf.zeros_like(columns[0])
            values, flags = kernel(*(tf.where(never, zero, x) for x in columns), zero)
            flags = reduce(tf.logical_or, (_subnormal_steps(x) != 0 for x in columns), flags)
            return values, reduce(tf.logical_and, map(tf.math.is_finite, columns), flags)

        signature = [tf.TensorSpec([None], tf.float64)] * len(self.positions)
        return tf.function(floats, signature, autograph=False)

    def _values(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        if not inputs:
            return tf.constant(self.constants())
        if tf.executing_eagerly():
            # Inside a `tf.py_function`, this thread may be one that flushes subnormal numbers.
            with with_subnormals():
                return tf.constant(self.on_arrays([x.numpy() for x in inputs]))
        shape = tf.concat([tf.shape(inputs[0]), [self.width]], 0)
        if not any(node.varies for node in self.program.outputs):
            return tf.broadcast_to(self.constants(), shape)
        columns = [tf.reshape(tf.stop_gradient(inputs[k]), [-1]) for k in self.positions]
        values, flags = self._floats(*columns)
        count = inputs[0].shape.num_elements()
        if count != 0:
            few = count is not None and count <= FEW_POINTS
            values = self._machine.redone(columns, values, flags, few)
        return tf.reshape(values, shape)

    def __call__(self, inputs: Sequence[tf.Tensor], moving: tuple[int, ...]) -> tf.Tensor:
        """Return the outputs at tensors of one shape, with gradients in those that are `moving`."""

        def backward(upstream: tf.Tensor) -> list[tf.Tensor]:
            higher = self.derivative(moving)
            slopes = tf.split(higher(inputs, moving), len(moving), axis=-1)
            # An output that does not depend on an argument takes nothing from it, not even a NaN.
            steps = (tf.where(row, tf.zeros_like(upstream), upstream) for row in higher.is_zero)
            return [tf.reduce_sum(x, -1) for x in map(tf.math.multiply_no_nan, slopes, steps)]

        def forward(*_: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
            values = self._values(inputs)
            if inputs and not tf.executing_eagerly():
                values.set_shape(inputs[0].shape.concatenate([self.width]))
            return values, backward

        if not moving or not self.width:
            return forward()[0]
        return tf.custom_gradient(forward)(*(inputs[k] for k in moving))


class TensorflowFunction(Compiled):
    """A function of float64 tensors, for eager mode, `tf.function` and XLA, with all gradients."""

    backend = "tensorflow"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        require(in_floats(self._program.outputs), "tensorflow", USER)
        self._kernel = _TensorflowKernel(task, self._program)

    @property
    def source(self) -> str:
        return self._kernel.source

    def _broadcast_tensors(self, doubles: list[tf.Tensor]) -> list[tf.Tensor]:
        shapes = [x.shape for x in doubles]
        if all(shape.is_fully_defined() for shape in shapes):
            shape = self._broadcast([np.broadcast_to(0, shape) for shape in shapes])
            return [x if x.shape == shape else tf.broadcast_to(x, shape) for x in doubles]
        known = reduce(tf.broadcast_static_shape, shapes)
        found = reduce(tf.broadcast_dynamic_shape, map(tf.shape, doubles))
        return [tf.ensure_shape(tf.broadcast_to(x, found), known) for x in doubles]

    # AutoGraph has nothing to convert here, and would take long to find that out.
    @tf.autograph.experimental.do_not_convert
    def _evaluate(self, values: tuple[object, ...]) -> tf.Tensor:
        inputs = self._broadcast_tensors(list(map(_as_double, values, self.args)))
        flat = self._kernel(inputs, tuple(k for k, x in enumerate(values) if not _is_plain(x)))
        if self._program.is_complex:
            flat = tf.complex(flat[..., ::2], flat[..., 1::2])
        shape = tf.concat([tf.shape(flat)[:-1], tf.constant(self.shape, tf.int32)], 0)
        return tf.ensure_shape(tf.reshape(flat, shape), flat.shape[:-1].concatenate(self.shape))
