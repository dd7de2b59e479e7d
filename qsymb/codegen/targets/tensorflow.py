"""The TensorFlow backend: the host's code in eager mode, and tensor operations in a graph.

A graph may later be compiled by XLA or saved, so it never calls the host. It holds the floats with
their error bound, and a table for the points that need more digits.
"""

import numbers
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np
import sympy as sp
import tensorflow as tf

from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.functions import require
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.graph.printing import ATOM, Text, argument_names, define
from qsymb.codegen.tables.driver import table_of
from qsymb.codegen.targets import tensors
from qsymb.codegen.targets.compiled import Compiled, real_array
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
        "fence": "tf.where(never, zero, {})",
        "true": "tf.constant(True)",
        "false": "tf.constant(False)",
        "inf": "real(float('inf'))",
        "nan": "real(float('nan'))",
    }

    def __init__(self, outputs: Sequence[Node], names: Sequence[str]) -> None:
        super().__init__(outputs, names)
        self._constants: dict[str, str] = {}

    def number(self, node: Node) -> Text:
        """Name each number, as every `tf.constant` is one more operation to trace."""
        text, _ = super().number(node)
        return self._constants.setdefault(text, f"_{len(self._constants)}"), ATOM

    def opening(self) -> list[str]:
        return [f"{name} = real({text})" for text, name in self._constants.items()]


def _subnormal_steps(x: tf.Tensor) -> tf.Tensor:
    """Return a subnormal x over the least positive number, and 0 for any other x.

    This reads the bits, since TensorFlow's arithmetic takes such a number for 0.
    """
    integers = tf.as_dtype(f"int{8 * x.dtype.size}")
    bits = tf.bitcast(x, integers)
    magnitude = tf.bitwise.bitwise_and(bits, integers.max)
    is_subnormal = magnitude < 2 ** np.finfo(x.dtype.as_numpy_dtype).nmant
    return tf.where(is_subnormal, tf.where(bits < 0, -magnitude, magnitude), tf.zeros_like(bits))


def _is_plain(value: object) -> bool:
    """Say whether a value has no tensor in it, and so needs no derivative."""
    kinds = numbers.Number, np.ndarray, np.generic, sp.Basic, str, range, type(None)
    return all(isinstance(leaf, kinds) for leaf in tf.nest.flatten(value))


def _as_double(value: object, symbol: sp.Symbol) -> tf.Tensor:
    if _is_plain(value):
        return tf.constant(real_array(value, symbol).astype(float, copy=False))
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


def _without_gradient(x: tf.Tensor) -> tf.Tensor:
    """In a graph, forward mode ignores a custom gradient. It is to fail, rather than find 0."""
    message = f"{USER} has no forward mode in a graph. Use tf.GradientTape, or eager mode."
    return tf.stop_gradient(tf.raw_ops.PreventGradient(input=x, message=message))


def _when_mapped(op: tf.Operation, rule: Callable[[list[tf.Tensor]], list[tf.Tensor]]) -> None:
    """Tell `tf.vectorized_map` an operation's outputs, for inputs with one more axis in front.

    Its own rules fail on the ball machine's loop, and drop a custom gradient.
    """

    def convert(mapped: Any) -> list[object]:
        mapped.stack_inputs()
        return [mapped.inputs[0]._replace(t=x) for x in rule([x.t for x in mapped.inputs])]

    op.pfor_converter = convert


class _TensorflowKernel(Kernel):
    @cached_property
    def source(self) -> str:
        nodes = checked(self.in_graph)
        require(nodes, "tensorflow", USER)
        return _TensorflowPrinter(nodes, argument_names(self.program.args, RESERVED)).source()

    @cached_property
    def _machine(self) -> TensorMachine:
        return TensorMachine(table_of(self.program, USER))

    def _floats(self, columns: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the outputs in floats, and which points need more digits."""
        values, flags = define(self.source, "kernel")(*columns, tf.zeros_like(columns[0]))
        flags = reduce(tf.logical_or, (_subnormal_steps(x) != 0 for x in columns), flags)
        return values, reduce(tf.logical_and, map(tf.math.is_finite, columns), flags)

    @cached_property
    def _traced(self) -> dict[bool, Callable[..., tf.Tensor]]:
        """The function of flat tensors, for many points and for few. Each is traced once."""

        def traced(few: bool) -> Callable[..., tf.Tensor]:
            def at_points(*columns: tf.Tensor) -> tf.Tensor:
                return self._machine.redone(columns, *self._floats(columns), few)

            signature = [tf.TensorSpec([None], tf.float64)] * len(self.positions)
            return tf.function(at_points, signature, autograph=False)

        return {few: traced(few) for few in (False, True)}

    def _in_graph(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        """Return the outputs at tensors of one shape, in the order of the program."""
        count, shape = inputs[0].shape.num_elements(), tf.shape(inputs[0])
        if count == 0 or not any(node.varies for node in self.program.outputs):
            values = tf.broadcast_to(self.constants(), [tf.size(inputs[0]), self.width])
        else:
            few = count is not None and count <= FEW_POINTS
            values = self._traced[few](*(tf.reshape(x, [-1]) for x in inputs))
            _when_mapped(values.op, lambda columns: [self._in_graph(columns)])
        values = tf.reshape(values, tf.concat([shape, [self.width]], 0))
        values.set_shape(inputs[0].shape.concatenate([self.width]))
        return values

    def _values(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        if not inputs:
            return tf.constant(self.constants())
        if not tf.executing_eagerly():
            return self._in_graph([_without_gradient(inputs[k]) for k in self.positions])
        # Inside a `tf.py_function`, this thread may be one that flushes subnormal numbers.
        with with_subnormals():
            return tf.constant(self.on_arrays([x.numpy() for x in inputs]))

    def __call__(self, inputs: Sequence[tf.Tensor], moving: tuple[int, ...]) -> tf.Tensor:
        """Return the outputs at tensors of one shape, with gradients in those that are `moving`."""
        if not moving or not self.width:
            return self._values(inputs)

        @tf.custom_gradient
        def forward(*doubles: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
            return self._values(doubles), lambda step: self._gradients(doubles, moving, step)

        if tf.executing_eagerly():
            return forward(*inputs)
        # The gradient must find its inputs in this graph, even if they come from another.
        values = forward(*map(tf.identity, inputs))
        # The operation that carries a custom gradient passes on the result and then the inputs.
        _when_mapped(values.op, lambda passed: [self(passed[1:], moving), *passed[1:]])
        return values

    def _gradients(
        self, inputs: Sequence[tf.Tensor], moving: tuple[int, ...], upstream: tf.Tensor
    ) -> list[tf.Tensor | None]:
        higher = self.derivative(moving)
        slopes = tf.split(higher(inputs, moving), len(moving), axis=-1)
        gradients: list[tf.Tensor | None] = [None] * len(inputs)
        for k, slope, is_zero in zip(moving, slopes, higher.is_zero, strict=True):
            # An output that does not depend on an argument gives nothing to it, not even a NaN.
            step = tf.where(is_zero, tf.zeros_like(upstream), upstream)
            gradients[k] = tf.reduce_sum(tf.math.multiply_no_nan(slope, step), -1)
        return gradients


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
        found = reduce(tf.broadcast_dynamic_shape, map(tf.shape, doubles))
        spread = [tf.broadcast_to(x, found) for x in doubles]
        for x in spread:
            x.set_shape(reduce(tf.broadcast_static_shape, shapes))
        return spread

    # AutoGraph has nothing to convert here, and would take long to find that out.
    @tf.autograph.experimental.do_not_convert
    def _evaluate(self, values: tuple[object, ...]) -> tf.Tensor:
        inputs = self._broadcast_tensors(list(map(_as_double, values, self.args, strict=True)))
        flat = self._kernel(inputs, tuple(k for k, x in enumerate(values) if not _is_plain(x)))
        if self._program.is_complex:
            flat = tf.complex(flat[..., ::2], flat[..., 1::2])
        shape = tf.concat([tf.shape(flat)[:-1], tf.constant(self.shape, tf.int32)], 0)
        result = tf.reshape(flat, shape)
        result.set_shape(flat.shape[:-1].concatenate(self.shape))
        return result
