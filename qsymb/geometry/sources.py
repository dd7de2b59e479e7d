"""Numbers from a metric's formula: its derivatives, and the margins of its domain."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb import codegen
from qsymb.core import InvalidInput

# Added to the margin of a condition that allows equality, so that its boundary counts as inside.
TINY = 1e-300


def as_condition(domain: Any) -> Boolean:
    """Return a user's domain, which may be a list of conditions, as one SymPy condition."""
    if domain is None or isinstance(domain, (bool, np.bool_)):
        domain = sp.true if domain is None or domain else sp.false
    if isinstance(domain, (list, tuple)):
        domain = sp.And(*map(as_condition, domain))
    if not isinstance(domain, Boolean) or isinstance(domain, sp.Symbol) or domain.has(sp.Eq):
        raise InvalidInput(
            f"domain must be made of inequalities, such as x**2 + y**2 < 1, but it is {domain!r}."
        )
    if domain is sp.false:
        raise InvalidInput("domain is empty: its condition is never true.")
    return domain


def assumed_margins(symbol: sp.Symbol) -> list[sp.Rel]:
    """Return what a symbol's assumptions say of its sign; SymPy drops that from conditions."""
    relations = {"positive": sp.Gt, "negative": sp.Lt, "nonnegative": sp.Ge, "nonpositive": sp.Le}
    holding = [rel for name, rel in relations.items() if symbol.assumptions0.get(name)]
    return [relation(symbol, 0, evaluate=False) for relation in holding[:1]]


def _weights(expr: sp.Expr) -> sp.Expr:
    """Return a positive expression that grows and decays as the exponentials in `expr` do."""
    if isinstance(expr, (sp.exp, sp.cosh, sp.sinh)) and not expr.has(sp.I):
        return expr if isinstance(expr, sp.exp) else sp.cosh(expr.args[0])
    if expr.is_Add:
        return sp.Add(*set(map(_weights, expr.args)))
    if expr.is_Mul:
        return sp.Mul(*map(_weights, expr.args))
    return _weights(expr.base) ** expr.exp if expr.is_Pow and expr.exp.is_Rational else sp.S.One


def _difference(relation: sp.Rel) -> sp.Expr:
    """Return a relation's margin, relative to its weights: in a cold state those underflow."""
    excess = relation.lhs - relation.rhs if relation.rel_op == "!=" else relation.gts - relation.lts
    return excess / _weights(excess)


@lru_cache(maxsize=64)
def compiled_jets(
    coordinates: tuple[sp.Symbol, ...], expr: Any, order: int
) -> Callable[[np.ndarray], tuple[np.ndarray, ...]]:
    """Return a function from points to `expr` and its derivatives."""
    return codegen.jets(coordinates, expr, order)


class FormulaSource:
    """The source, in the sense of `Metric.from_numeric`, of a metric that has a formula."""

    def __init__(self, metric: Any, conditions: Sequence[Boolean]) -> None:
        self._metric = metric
        self._conditions = conditions
        self._relations = sorted(set().union(*(c.atoms(sp.Rel) for c in conditions)), key=str)
        self._plain = all(isinstance(c, sp.Rel) and c.rel_op != "!=" for c in conditions)
        self._jets: dict[int, Any] = {}

    def jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        if order not in self._jets:
            self._jets[order] = codegen.metric_jets(self._metric, order)
        return self._jets[order](points)

    @cached_property
    def acceleration(self) -> Any:
        return codegen.metric_acceleration(self._metric)

    @cached_property
    def _rough(self) -> Any:
        # Compiled code is accurate in norm, so beside a 1 it spends nothing on a small margin.
        entries = sp.Tuple(*map(_difference, self._relations), 1)
        return compiled_jets(self._metric.coordinates, entries, 0)

    def _differences(self, points: np.ndarray) -> np.ndarray:
        values = self._rough(points)[0][:, :-1]
        if not values.min(initial=1) >= 1e-14 and (unsure := np.abs(values) < 1e-14).any():
            for column in np.flatnonzero(unsure.any(axis=0)):
                relation, rows = self._relations[column], unsure[:, column]
                exact = compiled_jets(self._metric.coordinates, _difference(relation), 0)
                values[rows, column] = exact(points[rows])[0]
                values[rows, column] += TINY * (relation.rel_op in (">=", "<="))
        return values

    def margin(self, points: np.ndarray) -> np.ndarray:
        """Return a column for each condition, positive where it holds."""
        if not self._conditions:
            return np.empty((len(points), 0))
        values = self._differences(points)
        if self._plain:
            return values
        columns = dict(zip(self._relations, values.T, strict=True))

        def margin_of(condition: Boolean) -> np.ndarray:
            if isinstance(condition, (sp.And, sp.Or)):
                combine = np.minimum if isinstance(condition, sp.And) else np.fmax
                return reduce(combine, map(margin_of, condition.args))
            return np.abs(columns[condition]) if condition.rel_op == "!=" else columns[condition]

        return np.column_stack([margin_of(condition) for condition in self._conditions])
