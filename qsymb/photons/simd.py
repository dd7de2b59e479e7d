"""Weighted sums of short rows, held in vector registers, for Numba.

A row of the hafnian's matrix is too short for LLVM's loop vectoriser. So these operations
state the vectors outright, and LLVM maps them to whatever registers the processor has. Rows are
float64, complex128, or uint64, which wraps around.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

LANES = 16
BLOCK_BYTES = 8 * LANES
_INDEX = ir.IntType(32)


class Sums(types.Type):
    """One block of a sum. For complex rows, the weights' real and imaginary parts sum apart."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Sums({dtype})")
        self.is_integer = dtype == types.uint64
        self.parts = 2 if dtype == types.complex128 else 1

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.IntType(64) if self.is_integer else ir.DoubleType(), LANES)


@register_model(Sums)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, sums: Sums) -> None:
        super().__init__(manager, sums, ir.ArrayType(sums.vector, sums.parts))


def _block(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), Sums(array_type.dtype).vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)(order))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    if isinstance(a.type.element, ir.IntType):
        return builder.add(builder.mul(a, b), c)
    signature = ir.FunctionType(a.type, [a.type] * 3)
    fused = get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f64")
    return builder.call(fused, [a, b, c])


@intrinsic
def empty_sum(_: Any, rows: Any) -> Any:
    """Return a block of zeros of the type of `rows`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return Sums(rows.dtype)(rows), generate


@intrinsic
def add_row(_: Any, sums: Any, weight: Any, rows: Any, offset: Any) -> Any:
    """Return `sums` plus `weight` times the block of `rows` that starts at `offset`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, array, start = arguments
        row = builder.load(_block(context, builder, rows, array, start), align=8)
        for part in range(sums.parts):
            scalar = builder.extract_value(factor, part) if sums.parts == 2 else factor
            spread = builder.insert_element(sums.vector(None), scalar, _INDEX(0))
            spread = _shuffle(builder, spread, [0] * LANES)
            updated = _multiply_add(builder, spread, row, builder.extract_value(total, part))
            total = builder.insert_value(total, updated, part)
        return total

    return sums(sums, rows.dtype, rows, types.intp), generate


@intrinsic
def store_sum(_: Any, sums: Any, out: Any, offset: Any) -> Any:
    """Write `sums` to the block of `out` that starts at `offset`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, array, start = arguments
        value = builder.extract_value(total, 0)
        if sums.parts == 2:
            # i(x + iy) = −y + ix
            swapped = builder.extract_value(total, 1)
            swapped = _shuffle(builder, swapped, [lane ^ 1 for lane in range(LANES)])
            value = _multiply_add(builder, sums.vector([-1.0, 1.0] * (LANES // 2)), swapped, value)
        builder.store(value, _block(context, builder, out, array, start), align=8)
        return context.get_dummy_value()

    return types.void(sums, out, types.intp), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a·b + c for floats, rounded once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate
