"""Conversion of user input to SymPy values and NumPy arrays."""

import numbers
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core.errors import InvalidInput


def _unwrap(value: Any) -> Any:
    """Return the matrix inside an `Element` or a QuTiP `Qobj`, and anything else as it is."""
    if hasattr(value, "to_matrix"):
        return value.to_matrix()
    if hasattr(value, "full"):
        return value.full()
    return value


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, (list, tuple)):
            yield from _leaves(value)
        elif isinstance(value, np.ndarray) and value.dtype == object:
            yield from _leaves(value.flat)
        else:
            yield value


def has_floats(*values: Any) -> bool:
    """Say whether a float or a NumPy array went into these values."""
    return any(
        bool(leaf.atoms(sp.Float))
        if isinstance(leaf, (sp.Basic, sp.MatrixBase, sp.NDimArray))
        else getattr(leaf, "inexact", not isinstance(leaf, numbers.Rational))
        for leaf in _leaves(values)
    )


def is_exact(*values: Any) -> bool:
    """Say whether work on these values is exact: there is a free symbol, or else no float.

    >>> is_exact([1, sp.sqrt(2)]), is_exact(1, 0.5), is_exact(0.5, sp.Symbol("x"))
    (True, False, True)
    """
    symbolic = any(getattr(leaf, "free_symbols", None) for leaf in _leaves(values))
    return symbolic or not has_floats(*values)


def as_expr(value: Any, name: str) -> sp.Expr:
    """Return a number or expression as exact SymPy; a float is the decimal that it prints as.

    >>> as_expr(0.1 * sp.Symbol("x"), "coefficient")
    x/10
    """
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, sp.Expr) and not value.is_Matrix:
        if value.has(sp.nan, sp.zoo):
            raise InvalidInput(f"{name} is {value}, which is not finite.")
        floats = value.atoms(sp.Float)
        return value.xreplace({f: _decimal(f) for f in floats}) if floats else value
    if isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, (float, complex, np.inexact)):
        if not np.isfinite(value):
            raise InvalidInput(f"{name} is {value}, which is not finite.")
        return sp.Rational(str(value.real)) + sp.I * sp.Rational(str(value.imag))
    remedy = " Read text with qsymb.parse." if isinstance(value, str) else ""
    raise InvalidInput(
        f"{name} must be a number or a SymPy expression, not {type(value).__name__}.{remedy}"
    )


def _decimal(number: sp.Float) -> sp.Rational:
    # Python's shortest form of a double loses nothing; SymPy prints only 15 digits of it.
    shortest = float(number)
    return sp.Rational(repr(shortest) if sp.Float(shortest) == number else str(number))


def as_exact_matrix(value: Any, name: str) -> sp.ImmutableMatrix:
    """Return a matrix in any accepted form as exact SymPy; a flat list is a column."""
    value = _unwrap(value)
    entries = np.array(value.tolist() if hasattr(value, "tolist") else value, dtype=object)
    if entries.ndim not in (1, 2) or any(isinstance(e, (list, tuple)) for e in entries.flat):
        raise InvalidInput(f"{name} must be a matrix with rows of equal length, not {value!r}.")
    rows, columns = entries.shape if entries.ndim == 2 else (len(entries), 1)
    return sp.ImmutableMatrix(
        rows, columns, [as_expr(entry, f"an entry of {name}") for entry in entries.flat]
    )


def as_array(value: Any, name: str, dtype: type = float) -> np.ndarray:
    """Return numbers in any accepted form as a finite array of `float` or `complex`."""
    value = _unwrap(value)
    try:
        array = np.asarray(value)
        if array.dtype.kind in "SUV":
            raise TypeError("it holds text")
        if array.dtype == object:
            if any(entry is None or isinstance(entry, str) for entry in array.flat):
                raise TypeError("it holds text or None")
            array = array.astype(complex)
    except (TypeError, ValueError) as error:
        raise InvalidInput(
            f"{name} must be an array of numbers with no free symbol: {error}."
        ) from None
    if dtype is float and array.dtype.kind == "c":
        if array.imag.any():
            raise InvalidInput(f"{name} must be real, but it has an imaginary part.")
        array = array.real
    array = array.astype(dtype, copy=False)
    if not np.isfinite(array).all():
        raise InvalidInput(f"{name} must be finite, but it holds NaN or infinity.")
    return array


def as_count(value: Any, name: str, minimum: int = 0) -> int:
    """Return an integer of at least `minimum`."""
    try:
        count = operator.index(value)
    except TypeError:
        raise InvalidInput(f"{name} must be an integer, not {value!r}.") from None
    if count < minimum:
        raise InvalidInput(f"{name} must be at least {minimum}, not {count}.")
    return count


def constants_of(symbols: Iterable[Any], parameters: Iterable[Any] = ()) -> tuple[sp.Symbol, ...]:
    """Return the symbols that are not parameters, in the order of their names."""
    return tuple(sorted(set(symbols) - set(parameters), key=lambda s: (s.name, s.sort_key())))


def as_symbols(value: Any, name: str) -> tuple[sp.Symbol, ...]:
    """Return one symbol, or an ordered collection of distinct ones, as a tuple."""
    if isinstance(value, (set, frozenset)) and len(value) > 1:
        raise InvalidInput(f"{name} is a set, which has no order. Give a list.")
    symbols = tuple(value) if np.iterable(value) and not isinstance(value, str) else (value,)
    for position, symbol in enumerate(symbols):
        if not isinstance(symbol, sp.Symbol):
            raise InvalidInput(f"{name} must be SymPy symbols, but one is {symbol!r}.")
        if symbol in symbols[:position]:
            raise InvalidInput(f"{name} names {symbol} twice.")
    return symbols
