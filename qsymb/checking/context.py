"""The arguments of one check, converted, with the names and the domain that they share."""

import math
import numbers
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from qsymb.checking.balls import Clock
from qsymb.checking.judging import Judge, Step, exact
from qsymb.checking.parsing import read
from qsymb.checking.reading.scope import name_of
from qsymb.checking.reading.values import (
    Chain,
    each,
    expressions,
    is_element,
    is_matrix,
    is_scalar,
    symbols_of,
)
from qsymb.checking.reading.vocabulary import key
from qsymb.checking.verdict import Verdict
from qsymb.core import InvalidInput, as_expr


def _is_metric(value: Any) -> bool:
    # Not hasattr, which would compute each of these properties.
    is_plain = isinstance(value, (sp.Basic, str))
    return not is_plain and {"matrix", "coordinates", "domain"} <= {*dir(value)}


def functions_in(value: Any) -> set[Any]:
    return {call for expr in expressions(value) for call in expr.atoms(AppliedUndef)}


def mapped(value: Any, function: Any) -> Any:
    return (
        tuple(mapped(part, function) for part in value)
        if isinstance(value, tuple)
        else each(value, function)
    )


class Context:
    """The names, algebra and domain that the arguments of one call share."""

    def __init__(self, symbols: Any, algebra: Any, seconds: float) -> None:
        if not isinstance(seconds, numbers.Real) or not seconds > 0:
            raise InvalidInput(f"seconds must be a positive number, not {seconds!r}.")
        self.clock: Clock = Clock(float(seconds))
        self.algebra: Any = algebra
        self.size: int | None = None
        self.conditions: list[Any] = []
        self.given: dict[Any, None] = {}
        self.twins: dict[Any, Any] = {}
        self.arbitrary: set[Any] = set()
        for item in symbols if np.iterable(symbols) and not isinstance(symbols, str) else [symbols]:
            name_of(item)
            self.given[item] = None
            self.arbitrary.add(item.func if isinstance(item, AppliedUndef) else item)

    def learn(self, value: Any, is_text: bool = False) -> None:
        """Take over a value's names; a symbol that only shares a known one's name is that one."""
        known = {key(s.name): s for s in self.given if type(s) is sp.Symbol}
        for symbol in sorted(symbols_of(value) - self.given.keys(), key=sp.default_sort_key):
            twin = known.get(key(symbol.name)) if type(symbol) is sp.Symbol else None
            if twin is not None and twin.name == symbol.name:
                self.twins[symbol] = twin
                signs = (
                    ("positive", sp.Gt),
                    ("negative", sp.Lt),
                    ("nonnegative", sp.Ge),
                    ("nonpositive", sp.Le),
                )
                self.conditions += [
                    order(twin, 0) for name, order in signs if getattr(symbol, f"is_{name}")
                ][:1]
            else:
                self.given[symbol] = None
        if any(expr.has(sp.gamma) for expr in expressions(value)) and "gamma" not in {
            key(name_of(i)).lower() for i in self.given
        }:
            self.given[sp.gamma] = None
        calls = set() if is_text else functions_in(value)
        for call in sorted(calls, key=sp.default_sort_key):
            is_plain = (
                all(a.is_Symbol for a in call.args)
                and [c.func for c in calls].count(call.func) == 1
            )
            self.arbitrary.add(call.func)
            if not any(call.func in (item, getattr(item, "func", None)) for item in self.given):
                self.given[call if is_plain else call.func] = None
        for part in value if isinstance(value, (tuple, list)) else [value]:
            if is_element(part) and self.algebra is None:
                self.algebra = part.algebra
            elif is_matrix(part) and part.is_square and part.rows > 1:
                self.size = part.rows

    def unified(self, value: Any) -> Any:
        return mapped(value, lambda expr: expr.xreplace(self.twins)) if self.twins else value

    def take(self, value: Any, name: str) -> Any:
        """Convert an argument that is not text, and learn its names."""
        if value is None or isinstance(value, str):
            return value
        if _is_metric(value):
            self.learn(list(value.coordinates))
            self.conditions.append(sp.true if value.domain is None else value.domain)
            value = value.matrix
        if isinstance(value, (sp.Eq, Chain)):
            sides = value.sides if isinstance(value, Chain) else value.args
            value = Chain(tuple(self.take(side, name) for side in sides))
        elif isinstance(value, (bool, np.bool_)) or (
            isinstance(value, Boolean) and not is_scalar(value)
        ):
            raise InvalidInput(
                f"{name} is {value}, not an equation. Give its two sides as two arguments."
            )
        elif isinstance(value, (list, tuple)) and any(
            isinstance(v, (str, sp.Eq, Chain)) for v in value
        ):
            return [self.take(part, name) for part in value]
        else:
            value = exact(value, name)
            self.learn(value)
        return value

    def statements(self, value: Any) -> list[Any]:
        """Return the statements in a converted argument, reading any text; definitions drop out."""
        if isinstance(value, list):
            return [statement for part in value for statement in self.statements(part)]
        if not isinstance(value, str):
            return [value]
        found, defining = read(value, list(self.given), self.algebra, size=self.size)
        found = [s for s in found[:-1] if not any(s is d for d in defining)] + found[-1:]
        for statement in found:
            if isinstance(statement, Boolean) and not isinstance(statement, (sp.Eq, sp.Expr)):
                raise InvalidInput(
                    f"Only equations can be verified, not {statement}. Put conditions in `where`."
                )
        return [Chain(s.args) if isinstance(s, sp.Eq) else s for s in found]

    def single(self, value: Any, name: str) -> Any:
        """Return the value of an argument; a list of texts is a column."""
        found = self.statements(value)
        if len(found) > 1 and any(isinstance(part, Chain) for part in found):
            raise InvalidInput(f"{name} must be one formula, but it holds {len(found)}.")
        return found[0] if len(found) == 1 else tuple(found)

    def restrict(self, where: Any) -> None:
        if isinstance(where, str):
            where = read(where, list(self.given), None)[0]
            where = [
                sp.And(*[sp.Eq(a, b) for a, b in pairwise(p.sides)]) if isinstance(p, Chain) else p
                for p in where
            ]
        if isinstance(where, Mapping):
            where = [self._interval(symbol, ends) for symbol, ends in where.items()]
        for part in where if isinstance(where, (list, tuple)) else [] if where is None else [where]:
            if isinstance(part, (str, Mapping)):
                self.restrict(part)
                continue
            if not isinstance(part, (bool, Boolean)) or is_scalar(part):
                raise InvalidInput(
                    f"where must be a condition or {{symbol: (lower, upper)}}, not {part!r}."
                )
            condition = sp.S(part)
            self.learn(condition)
            decimals = {number: as_expr(number, "where") for number in condition.atoms(sp.Float)}
            self.conditions.append(condition.xreplace(decimals))

    def _interval(self, symbol: Any, ends: Any) -> Any:
        if isinstance(symbol, str):
            known = [
                s for s in self.given if isinstance(s, sp.Symbol) and key(s.name) == key(symbol)
            ]
            symbol = known[0] if known else sp.Symbol(symbol)
        if not isinstance(symbol, sp.Symbol) or not isinstance(ends, (tuple, list, sp.Interval)):
            raise InvalidInput(
                f"where must map symbols to (lower, upper), not {symbol!r} to {ends!r}."
            )
        self.learn(symbol)
        if isinstance(ends, sp.Interval):
            return ends.as_relational(symbol)
        if len(ends) != 2:
            raise InvalidInput(f"where must give {symbol} a lower and an upper end, not {ends!r}.")
        conditions = []
        for end, order, infinite in zip(ends, (sp.Gt, sp.Lt), (-math.inf, math.inf), strict=True):
            if end == -infinite:
                return sp.false
            if end is not None and end != infinite:
                end = (
                    self.single(end, "where")
                    if isinstance(end, str)
                    else as_expr(end, f"an end of {symbol}")
                )
                if not is_scalar(end) or end.is_real is False:
                    raise InvalidInput(f"where gives {symbol} the end {end}, which is not real.")
                conditions.append(order(symbol, end, evaluate=False))
        return sp.And(*conditions)

    def judge(self, steps: list[Step], read_as: Any) -> Verdict:
        for step in steps:
            step.left, step.right = self.unified(step.left), self.unified(step.right)
            # A function that the text invents may have a meaning, like ζ, unless it is plainly any.
            sides = [{call.func for call in functions_in(side)} for side in (step.left, step.right)]
            moving = {
                c.func
                for e in expressions([step.left, step.right])
                for d in e.atoms(sp.Derivative)
                for c in d.atoms(AppliedUndef)
            }
            self.arbitrary |= {f for f in sides[0] & sides[1] if f in moving or f.__name__ in "fgh"}
        condition = sp.And(*self.conditions).xreplace(self.twins)
        return Judge(steps, condition, self.arbitrary, self.clock).verdict(read_as)
