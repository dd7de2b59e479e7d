"""What defines a metric with a closed form, and how that changes under a substitution."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb import scalars
from qsymb.core import InvalidInput, as_exact_matrix, as_expr
from qsymb.geometry.sources import as_condition, assumed_margins
from qsymb.geometry.tensors import dot

Rows = list[list[Any]]


def _rows_of(matrix: sp.MatrixBase) -> Rows:
    entries = scalars.to_scalars(list(matrix))
    return [list(entries[i : i + matrix.cols]) for i in range(0, len(entries), matrix.cols)]


class Definition(ABC):
    """A metric as `rows` of exact scalars, from which its other forms follow on first use.

    Each subclass also has a `domain`, its `free_symbols` and a `formula` for numeric code.
    """

    @property
    @abstractmethod
    def rows(self) -> Rows: ...

    @cached_property
    def matrix(self) -> sp.ImmutableMatrix:
        p = len(self.rows)
        return sp.ImmutableMatrix(p, p, lambda i, j: self.rows[min(i, j)][max(i, j)].expr)

    @cached_property
    def readable(self) -> Any:
        return scalars.readable(self.rows)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in type(self).__annotations__}


@dataclass(frozen=True, eq=False)
class Written(Definition):
    """A matrix that a user wrote down."""

    given: sp.ImmutableMatrix
    domain: Boolean

    @classmethod
    def checked(cls, matrix: Any, coordinates: tuple[sp.Symbol, ...], domain: Any) -> Written:
        if isinstance(matrix, (int, float, sp.Expr)) and not getattr(matrix, "is_Matrix", False):
            matrix = [[matrix]]
        matrix, p = as_exact_matrix(matrix, "matrix"), len(coordinates)
        if matrix.shape != (p, p):
            raise InvalidInput(
                f"matrix must be {p}×{p} for the coordinates {coordinates}, "
                f"but it is {matrix.rows}×{matrix.cols}."
            )
        for i, j in combinations(range(p), 2):
            gap = matrix[i, j] - matrix[j, i]
            if gap != 0 and not scalars.vanishes(scalars.to_scalar(gap)) and not gap.equals(0):
                raise InvalidInput(
                    f"matrix must be symmetric, but entry ({i}, {j}) is {matrix[i, j]} and "
                    f"entry ({j}, {i}) is {matrix[j, i]}."
                )
        for entry in matrix:
            if entry.has(sp.I) and scalars.to_scalar(entry).imag:
                raise InvalidInput(
                    f"matrix must be real, but it holds {entry}. Take its real part."
                )
        return cls(matrix, as_condition(domain))

    @cached_property
    def matrix(self) -> sp.ImmutableMatrix:
        return self.given

    @cached_property
    def rows(self) -> Rows:
        return _rows_of(self.given)

    @cached_property
    def formula(self) -> Any:
        return scalars.Formula(self.given)

    @cached_property
    def readable(self) -> Any:
        return self.formula

    @cached_property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.given.free_symbols | self.domain.free_symbols


@dataclass(frozen=True, eq=False)
class Derived(Definition):
    """Scalars that qsymb derived; the domain and the printed form may be put off as callables."""

    given: Rows
    condition: Any
    display: Callable[[], Any] | None

    @cached_property
    def rows(self) -> Rows:
        return self.given

    @cached_property
    def domain(self) -> Boolean:
        return as_condition(self.condition() if callable(self.condition) else self.condition)

    @cached_property
    def formula(self) -> Any:
        return scalars.smooth(self.given)

    @cached_property
    def readable(self) -> Any:
        return self.display() if self.display else scalars.readable(self.given)

    @cached_property
    def free_symbols(self) -> set[sp.Symbol]:
        entries = (entry.free_symbols for row in self.given for entry in row)
        return set().union(self.domain.free_symbols, *entries)


@dataclass(frozen=True, eq=False)
class Pulled(Definition):
    """Jᵀ G J for another definition with `values` put in, where J is the `jacobian`."""

    base: Any
    values: dict[sp.Symbol, sp.Expr]
    jacobian: sp.ImmutableMatrix
    domain: Boolean

    @cached_property
    def rows(self) -> Rows:
        used = [any(entry != 0 for entry in row) for row in self.jacobian.tolist()]
        rows = [
            [_put(entry, self.values) if used[i] and used[j] else 0 for j, entry in enumerate(row)]
            for i, row in enumerate(self.base.rows)
        ]
        columns = _rows_of(self.jacobian.T)
        images = [[dot(row, column) for row in rows] for column in columns]
        entries = scalars.common([dot(a, b) for a in columns for b in images])
        return [list(entries[i : i + len(columns)]) for i in range(0, len(entries), len(columns))]

    @cached_property
    def formula(self) -> Any:
        base = self.base.formula
        parts = tuple((name, part.xreplace(self.values)) for name, part in base.parts)
        value = self.jacobian.T * base.value.xreplace(self.values) * self.jacobian
        if any(part.has(sp.nan, sp.zoo) for part in (value, *dict(parts).values())):
            return scalars.smooth(self.rows)
        return scalars.Formula(sp.ImmutableMatrix(value), parts)

    @cached_property
    def free_symbols(self) -> set[sp.Symbol]:
        new = (value.free_symbols for value in self.values.values())
        return (self.base.free_symbols - set(self.values)).union(*new)


def _put(entry: Any, values: dict[sp.Symbol, sp.Expr]) -> Any:
    return entry.subs(values)


def read_substitution(
    args: tuple[Any, ...], known: tuple[sp.Symbol, ...]
) -> dict[sp.Symbol, sp.Expr]:
    """Return the arguments of `subs`, in any of SymPy's forms, as exact values of known symbols."""
    try:
        (given,) = [[args]] if len(args) == 2 else args
        pairs = dict(given)
    except TypeError, ValueError:
        raise InvalidInput(f"subs takes a symbol and a value, or a dict, not {args!r}.") from None
    values = {}
    for key, value in pairs.items():
        matches = [s for s in known if s == key or (isinstance(key, str) and s.name == key)]
        if len(matches) == 1:
            values[matches[0]] = as_expr(value, f"the value of {key}")
            if values[matches[0]].is_extended_real is False:
                raise InvalidInput(f"The value of {key} must be real, but it is {value}.")
        elif not isinstance(key, sp.Symbol) or key.name in {symbol.name for symbol in known}:
            raise InvalidInput(
                f"subs cannot tell which of the metric's symbols {known} is meant by {key!r}. "
                "Symbols with different assumptions are different; take it from .constants."
            )
    return values


def pull_back(
    base: Any,
    old: tuple[sp.Symbol, ...],
    values: Mapping[sp.Symbol, sp.Expr],
    new: tuple[sp.Symbol, ...],
    extra_domain: Any = None,
) -> Definition:
    """Return the definition in the `new` coordinates, given the old symbols' `values`."""
    signs = [rel.func(value, 0) for key, value in values.items() for rel in assumed_margins(key)]
    domain = sp.And(base.domain.xreplace(values), *signs, as_condition(extra_domain))
    if domain is sp.false:
        stated = sp.And(base.domain, *(rel for key in values for rel in assumed_margins(key)))
        raise InvalidInput(f"The values {dict(values)} are outside the domain {stated}.")
    images = scalars.to_scalars([values.get(symbol, symbol) for symbol in old])
    jacobian = sp.ImmutableMatrix([[image.diff(x).expr for x in new] for image in images])
    if isinstance(base, Written):
        matrix = sp.ImmutableMatrix(jacobian.T * base.matrix.xreplace(values) * jacobian)
        if set(jacobian) <= {0, 1} and not matrix.has(sp.nan, sp.zoo):
            return Written(matrix, domain)
    return Pulled(base, dict(values), jacobian, domain)
