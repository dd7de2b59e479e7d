"""Taylor coefficients of a TensorFlow function along rays from the origin, to any order.

Nested gradient tapes cost exponentially in the order, and give NaN for the third derivative of
`x**2` at 0. Here the function is traced, and its operations are replayed on truncated power
series. The replay is itself plain TensorFlow, so it can be differentiated and compiled.

A series is a dict from a power of t to its coefficient. Absent powers are zero, but a series is
never empty. A value that does not depend on t has the power 0 alone.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import scipy
import tensorflow as tf

from qsymb.core import InvalidInput

Series = dict[int, tf.Tensor]

# fmt: off
# Operations that are linear in all their real and complex inputs together.
_LINEAR = {
    "Add", "AddN", "AddV2", "BiasAdd", "BroadcastTo", "Cast", "Complex", "ConcatV2", "Conj",
    "Cumsum", "EnsureShape", "ExpandDims", "GatherNd", "GatherV2", "Identity", "Imag", "Mean",
    "Neg", "Pack", "Pad", "Real", "Reshape", "ReverseV2", "SelectV2", "Slice", "Split", "SplitV",
    "Squeeze", "StridedSlice", "Sub", "Sum", "Tile", "Transpose", "Unpack",
}
_BILINEAR = {"BatchMatMulV2", "Einsum", "MatMul", "Mul"}
# Operations that read only a shape. Comparisons have no rule: a branch that guards the origin,
# as in where(r > 0, sin(r)/r, 1), would hide the derivatives there.
_FLAT = {"OnesLike", "Shape", "Size", "ZerosLike"}
# Functions whose derivatives repeat, with the signs of one period.
_PERIODIC = {
    "Exp": [(1, tf.exp)],
    "Sin": [(1, tf.sin), (1, tf.cos), (-1, tf.sin), (-1, tf.cos)],
    "Cos": [(1, tf.cos), (-1, tf.sin), (-1, tf.cos), (1, tf.sin)],
    "Sinh": [(1, tf.sinh), (1, tf.cosh)],
    "Cosh": [(1, tf.cosh), (1, tf.sinh)],
}
_POWERS = {"Square": 2, "Sqrt": 0.5, "Rsqrt": -0.5, "Reciprocal": -1}
# fmt: on


def expand(function: Callable[[tf.Tensor], tf.Tensor], rays: tf.Tensor, order: int) -> Series:
    """Return `function(t * rays)` as a series in t.

    >>> series = expand(lambda x: tf.exp(x**2), tf.constant(1, tf.float64), 4)
    >>> {power: float(value) for power, value in series.items()}
    {0: 1.0, 2: 1.0, 4: 0.5}
    """
    spec = tf.TensorSpec(rays.shape, rays.dtype)
    traced = tf.function(lambda x: function(x), autograph=False).get_concrete_function(spec)
    for variable in traced.variables:
        variable.value()  # Tells any gradient tape to watch it.
    supplied = [{1: rays}, *({0: tensor} for tensor in traced.captured_inputs)]
    known = {tensor.name: series for tensor, series in zip(traced.inputs, supplied, strict=True)}
    for op in traced.graph.get_operations():
        if op.outputs and op.outputs[0].name not in known:
            results = _apply(op, [known[tensor.name] for tensor in op.inputs], order)
            known.update(zip((tensor.name for tensor in op.outputs), results, strict=True))
    return known[traced.outputs[0].name]


def multiply(a: Series, b: Series, order: int, product: Any = tf.multiply) -> Series:
    """Return the product of two series, up to the power `order`."""
    result: Series = {}
    for i, left in a.items():
        for j, right in b.items():
            if i + j <= order:
                term = product(left, right)
                result[i + j] = result[i + j] + term if i + j in result else term
    return result or {0: product(coefficient(a, -1), coefficient(b, -1))}


def exp(u: Series, order: int) -> Series:
    """Return the exponential of a series."""
    return _periodic("Exp", u, order)


def coefficient(series: Series, power: int) -> tf.Tensor:
    """Return one coefficient, as zeros if it is absent."""
    return series[power] if power in series else tf.zeros_like(next(iter(series.values())))


def _apply(op: tf.Operation, inputs: list[Series], order: int) -> list[Series]:
    """Return the series of each output of one operation."""
    if op.type == "Const":
        return [{0: tf.constant(tf.make_ndarray(op.get_attr("value")))}]
    if op.type == "IdentityN":
        return inputs
    run = partial(_replay, op)
    if op.type in _FLAT or all(series.keys() == {0} for series in inputs):
        return [{0: value} for value in run(*(coefficient(series, 0) for series in inputs))]
    if op.type in _LINEAR:
        varies = [tensor.dtype.is_floating or tensor.dtype.is_complex for tensor in op.inputs]
        pairs = list(zip(inputs, varies, strict=True))
        powers = sorted({power for series, real in pairs if real for power in series})
        values = [run(*(coefficient(s, k if real else 0) for s, real in pairs)) for k in powers]
        return [dict(zip(powers, output, strict=True)) for output in zip(*values, strict=True)]
    if op.type in _BILINEAR and len(inputs) == 1:
        return [{power: run(value)[0] for power, value in inputs[0].items()}]
    if op.type in _BILINEAR:
        return [multiply(inputs[0], inputs[1], order, lambda a, b: run(a, b)[0])]
    return [_nonlinear(op, inputs, order)]


def _nonlinear(op: tf.Operation, inputs: list[Series], order: int) -> Series:
    u, times = inputs[0], partial(multiply, order=order)
    if op.type in _PERIODIC:
        return _periodic(op.type, u, order)
    if op.type in _POWERS:
        return _power(u, _POWERS[op.type], order)
    if op.type == "RealDiv":
        return times(u, _power(inputs[1], -1, order))
    if op.type == "Tanh":
        return times(_periodic("Sinh", u, order), _power(_periodic("Cosh", u, order), -1, order))
    if op.type == "Log":
        return _log(u, order)
    if op.type == "Pow":
        exponent = tf.get_static_value(op.inputs[1])
        if exponent is not None and np.ndim(exponent) == 0 and not exponent.imag:
            return _power(u, float(exponent.real), order)
        return exp(times(inputs[1], _log(u, order)), order)
    if op.type == "Prod":
        axes = np.ravel(tf.get_static_value(op.inputs[1])) % op.inputs[0].shape.rank
        for axis in axes:
            count = op.inputs[0].shape[axis]
            parts = {power: tf.split(value, count, axis) for power, value in u.items()}
            u = reduce(times, ({power: parts[power][i] for power in u} for i in range(count)))
        return {power: tf.reshape(value, op.outputs[0].shape) for power, value in u.items()}
    raise InvalidInput(
        f"initial uses the TensorFlow operation {op.type}, which has no Taylor rule. Write χ with "
        "sums, products, powers, exp, log and trigonometric functions, outside any tf.function; "
        "write |x|² as a sum of squares, and do not branch on x."
    )


def _replay(op: tf.Operation, *values: tf.Tensor) -> Sequence[tf.Tensor]:
    """Run a traced operation on other inputs."""
    raw, supply = getattr(tf.raw_ops, op.type), iter(values)
    accepted = inspect.signature(raw).parameters
    arguments = {a.name: op.get_attr(a.name) for a in op.op_def.attr if a.name in accepted}
    # Python renames some inputs, but keeps their order.
    for name, slot in zip(accepted, op.op_def.input_arg, strict=False):
        if slot.number_attr:
            arguments[name] = [next(supply) for _ in range(op.get_attr(slot.number_attr))]
        else:
            arguments[name] = list(supply) if slot.type_list_attr else next(supply)
    return tf.nest.flatten(raw(**arguments))


def _compose(term: Callable[[int], tf.Tensor], u: Series, order: int) -> Series:
    """Return f(u) = Σ_k term(k) (u − u₀)^k."""
    step = {power: value for power, value in u.items() if power}
    result, raised = {0: term(0)}, step
    for k in range(1, order // min(step) + 1 if step else 0):
        raised = multiply(raised, step, order) if k > 1 else step
        factor = term(k)
        for power, value in raised.items():
            result[power] = result[power] + factor * value if power in result else factor * value
    return result


def _periodic(name: str, u: Series, order: int) -> Series:
    cycle = [sign * function(coefficient(u, 0)) for sign, function in _PERIODIC[name]]
    return _compose(lambda k: cycle[k % len(cycle)] / float(math.factorial(k)), u, order)


def _log(u: Series, order: int) -> Series:
    base = coefficient(u, 0)
    return _compose(lambda k: -((-1 / base) ** k) / k if k else tf.math.log(base), u, order)


def _power(u: Series, exponent: float, order: int) -> Series:
    if exponent >= 1 and exponent == int(exponent):
        return reduce(partial(multiply, order=order), [u] * int(exponent))
    base = coefficient(u, 0)
    if exponent == 0:
        return {0: tf.ones_like(base)}

    def term(k: int) -> tf.Tensor:
        binomial = float(np.prod(exponent - np.arange(k)) / scipy.special.factorial(k))
        return binomial * base ** (exponent - k)

    return _compose(term, u, order)
