"""NumPy arrays of exact scalars, on which the array formulas run unchanged."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp

from qsymb import scalars


def to_arrays(values: Sequence[Any]) -> list[np.ndarray]:
    """Return SymPy values, matrices and nested lists as arrays of scalars in one field."""
    arrays = [np.array(value, dtype=object) for value in values]
    entries = [entry for array in arrays for entry in array.flat]
    fresh = iter(scalars.to_scalars([sp.S(e) for e in entries if not _is_scalar(e)]))
    shared = iter(scalars.common([e if _is_scalar(e) else next(fresh) for e in entries]))
    return [_mapped(lambda _: next(shared), array) for array in arrays]


def _is_scalar(value: Any) -> bool:
    return isinstance(value, scalars.Scalar)


def _mapped(function: Callable[[Any], Any], array: Any) -> np.ndarray:
    array = np.asarray(array, dtype=object)
    result = np.empty(array.shape, dtype=object)
    for index in np.ndindex(array.shape):
        result[index] = function(array[index])
    return result


def to_sympy(array: Any) -> Any:
    """Return a scalar as an expression, and an array of them as a column, matrix or array."""
    exprs = _mapped(lambda entry: entry.expr if _is_scalar(entry) else sp.S(entry), array)
    if exprs.ndim == 0:
        return exprs[()]
    return (sp.ImmutableMatrix if exprs.ndim <= 2 else sp.ImmutableDenseNDimArray)(exprs.tolist())


def diff(array: np.ndarray, symbol: sp.Symbol) -> np.ndarray:
    """Return the derivative of each entry."""
    return _mapped(lambda entry: entry.diff(symbol), array)


def free_symbols(*arrays: np.ndarray) -> set[sp.Symbol]:
    """Return the symbols that occur in any entry."""
    return {symbol for array in arrays for entry in array.flat for symbol in entry.free_symbols}


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Return the inverse of a square array of scalars."""
    return np.array(scalars.inverse(matrix.tolist()), dtype=object)


def invariants(matrix: np.ndarray, count: int | None = None) -> list[Any]:
    """Return the first elementary symmetric functions e₁, e₂, … of the eigenvalues."""
    identity = np.eye(len(matrix), dtype=int).astype(object)
    product, found = matrix, [matrix.trace()]
    for order in range(2, (count or len(matrix)) + 1):
        product = matrix @ (identity * found[-1] - product)
        found.append(product.trace() / order)
    return found


def determinant(matrix: np.ndarray) -> Any:
    """Return the determinant of a positive definite array of scalars, which needs no pivoting."""
    result = matrix[0, 0]
    while len(matrix) > 1:
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:] / matrix[0, 0])
        result = result * matrix[0, 0]
    return result


# The namespace of `moments`. Its transcendental members end a formula, so they leave the field.
EXACT = SimpleNamespace(
    pi=scalars.to_scalar(sp.pi),
    einsum=np.einsum,
    exp=lambda array: _mapped(lambda entry: sp.exp(entry.expr), array),
    constant=lambda array: array.astype(object),
    inv=inverse,
    inverse_root_det=lambda matrix: 1 / scalars.sqrt(determinant(matrix)).expr,
)
