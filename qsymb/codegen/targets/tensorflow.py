"""The TensorFlow backend.

Gradients do not come from TensorFlow's own rules, which would multiply an idle branch's NaN by 0
and differentiate cancelling forms. Each order is one more program of the graph.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, ClassVar

import tensorflow as tf

from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.nodes import BOOLEAN, Node
from qsymb.codegen.graph.printing import ATOM, Printer, Text, argument_names, define, indented
from qsymb.codegen.targets.compiled import Compiled
from qsymb.codegen.tasks import ArrayTask, MetricTask
from qsymb.core import InvalidInput

RESERVED = ("tf", "real", "zero", "never", "branch", "float")
# A branch shorter than this is quicker to run than to test for.
WORTH_SKIPPING = 200


class _TensorPrinter(Printer):
    target = "tensorflow"
    spellings: ClassVar = {
        "lt": "{} < {}",
        "le": "{} <= {}",
        "eq": "tf.equal({}, {})",
        "and": "{} & {}",
        "or": "{} | {}",
        "not": "~{}",
        "select": "tf.where({}, {}, {})",
        "true": "tf.constant(True)",
        "false": "tf.constant(False)",
        "inf": "real(float('inf'))",
        "nan": "real(float('nan'))",
    }

    def number(self, node: Node) -> Text:
        return f"real({super().number(node)[0]})", ATOM

    def source(self) -> str:
        lines = ["never = tf.zeros_like(zero, tf.bool)"]
        for block in self.blocks:
            body = self.assignments(block)
            if block.guard and len(block.nodes) >= WORTH_SKIPPING:
                results = f"[{', '.join(map(self.text, block.results))}]"
                idle = ", ".join("never" if n.op in BOOLEAN else "zero" for n in block.results)
                taken = f"tf.reduce_any({self.guard(block, ' & ', '~')})"
                body = [
                    "def branch():",
                    *indented([*body, f"return {results}"]),
                    f"{results} = tf.cond({taken}, branch, lambda: [{idle}])",
                ]
            lines += body
        entries = (self.text(n) if n.varies else f"{self.text(n)} + zero" for n in self.outputs)
        lines.append(f"return tf.stack([{', '.join(entries)}], axis=-1)")
        head = f"def kernel({', '.join([*self.names, 'zero'])}):"
        return "\n".join([_PRELUDE, head, *indented(lines), ""])


_PRELUDE = """import tensorflow as tf


def real(number):
    return tf.constant(number, tf.float64)

"""


class TensorflowFunction(Compiled):
    """A function of float64 tensors, for eager mode, `tf.function` and XLA."""

    backend = "tensorflow"

    def __init__(self, task: ArrayTask | MetricTask) -> None:
        super().__init__(task)
        self._source, tape = self._printed(0)
        self._kernels = {0: (define(self._source, "kernel"), tape)}
        # AutoGraph has nothing to convert here, and would take long to find that out.
        self._tensors = tf.autograph.experimental.do_not_convert(self._on_tensors)

    @property
    def source(self) -> str:
        return self._source

    def _printed(self, order: int) -> tuple[str, None]:
        """Return the source for the derivatives of one order, and any tape that corrects them."""
        nodes, tape = in_floats(self._program.derivative(order).outputs), None
        return _TensorPrinter(nodes, argument_names(self.args, RESERVED)).source(), tape

    def _derivatives(self, order: int, tensors: Sequence[Any]) -> Any:
        """Return all derivatives of one order along a last axis, from tensors of one shape."""
        if order not in self._kernels:
            source, tape = self._printed(order)
            self._kernels[order] = define(source, "kernel"), tape
        kernel, tape = self._kernels[order]
        if not tensors:
            return kernel(tf.constant(0, tf.float64))

        @tf.autograph.experimental.do_not_convert
        def forward(*inputs: Any) -> tuple[Any, Any]:
            def backward(upstream: Any) -> list[Any]:
                slopes = tf.split(self._derivatives(order + 1, inputs), len(inputs), axis=-1)
                return [tf.reduce_sum(tf.math.multiply_no_nan(s, upstream), -1) for s in slopes]

            columns = kernel(*inputs, tf.zeros_like(inputs[0]))
            return redone(tape, inputs, columns) if tape else columns, backward

        return tf.custom_gradient(forward)(*tensors)

    def _on_tensors(self, values: tuple[Any, ...]) -> Any:
        tensors = [tf.convert_to_tensor(value, dtype_hint=tf.float64) for value in values]
        for symbol, tensor in zip(self.args, tensors, strict=True):
            if tensor.dtype.is_complex:
                raise InvalidInput(f"{symbol} must be real, but it is a complex tensor.")
        tensors = [tf.cast(tensor, tf.float64) for tensor in tensors]
        zero = reduce(tf.add, map(tf.zeros_like, tensors), tf.constant(0, tf.float64))
        flat = self._derivatives(0, [tensor + zero for tensor in tensors])
        if self._program.is_complex:
            flat = tf.complex(flat[..., ::2], flat[..., 1::2])
        result = tf.reshape(flat, tf.concat([tf.shape(zero), tf.constant(self.shape, tf.int32)], 0))
        return tf.ensure_shape(result, zero.shape.concatenate(self.shape))

    def _evaluate(self, values: tuple[Any, ...]) -> Any:
        return self._tensors(values)
