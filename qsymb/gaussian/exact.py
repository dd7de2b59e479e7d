"""NumPy arrays of exact scalars, on which the array formulas run unchanged."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp

from qsymb import scalars

# Symbols of limited range, each as a function of a positive one.
Signs = dict[sp.Symbol, sp.Expr]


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


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Return the inverse of a square array of scalars."""
    return np.array(scalars.inverse(matrix.tolist()), dtype=object)


def determinant(matrix: np.ndarray) -> Any:
    """Return the determinant of a positive definite array of scalars, which needs no pivoting."""
    result = matrix[0, 0]
    while len(matrix) > 1:
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:] / matrix[0, 0])
        result = result * matrix[0, 0]
    return result


def tidy(value: Any, known: Signs) -> Any:
    """Return a scalar without each |u| whose sign is known."""
    signs = {
        atom: scalars.sign(atom.arguments[0].subs(known))
        for atom in value.atoms
        if known and isinstance(atom, scalars.radicals.Absolute)
    }
    return value.substitute({atom: s * atom.arguments[0] for atom, s in signs.items() if s})


def namespace(known: Signs) -> SimpleNamespace:
    """Return the `xp` of `moments`. Its transcendental members end a formula, so give SymPy."""
    return SimpleNamespace(
        pi=scalars.to_scalar(sp.pi),
        einsum=np.einsum,
        exp=lambda array: _mapped(lambda entry: sp.exp(entry.expr), array),
        constant=lambda array: array.astype(object),
        inv=inverse,
        inverse_root_det=lambda matrix: 1 / tidy(scalars.sqrt(determinant(matrix)), known).expr,
    )
