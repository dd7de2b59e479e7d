"""`verify` and `verify_solution`: from what the user gives to equalities on a domain."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from qsymb.checking.balls import Clock
from qsymb.checking.judging import Judge, Step, exact, with_functions
from qsymb.checking.parsing import read
from qsymb.checking.reading.scope import name_of
from qsymb.checking.reading.values import Chain, each, is_element, is_matrix, is_scalar
from qsymb.checking.reading.vocabulary import key
from qsymb.checking.verdict import Verdict
from qsymb.core import InvalidInput, as_expr

SECONDS = 5.0


@runtime_checkable
class MetricLike(Protocol):
    matrix: Any
    coordinates: Any
    domain: Any


def _is_metric(value: Any) -> bool:
    # Not isinstance: on Python 3.11 that would compute each of these properties.
    return (
        all(name in dir(value) for name in MetricLike.__annotations__)
        if not isinstance(value, (sp.Basic, str))
        else False
    )


def _expressions(value: Any) -> list[Any]:
    """Return the SymPy objects inside a value."""
    if isinstance(value, (Chain, tuple, list)):
        parts = value.sides if isinstance(value, Chain) else value
        return [e for part in parts for e in _expressions(part)]
    if is_element(value):
        return [*value.terms().values()]
    return [value] if isinstance(value, (sp.Basic, sp.MatrixBase, sp.NDimArray)) else []


def _symbols(value: Any) -> set[Any]:
    return set().union(*(expr.free_symbols for expr in _expressions(value)))


def _functions(value: Any) -> set[Any]:
    return {call for expr in _expressions(value) for call in expr.atoms(AppliedUndef)}


def _mapped(value: Any, function: Any) -> Any:
    return (
        tuple(_mapped(part, function) for part in value)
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
        for symbol in sorted(_symbols(value) - self.given.keys(), key=sp.default_sort_key):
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
        if any(expr.has(sp.gamma) for expr in _expressions(value)) and "gamma" not in {
            key(name_of(i)).lower() for i in self.given
        }:
            self.given[sp.gamma] = None
        calls = _functions(value)
        for call in sorted(calls, key=sp.default_sort_key):
            is_plain = (
                all(a.is_Symbol for a in call.args)
                and [c.func for c in calls].count(call.func) == 1
            )
            if not is_text:
                self.arbitrary.add(call.func)
            if (
                not any(call.func in (item, getattr(item, "func", None)) for item in self.given)
                and not is_text
            ):
                self.given[call if is_plain else call.func] = None
        for part in value if isinstance(value, (tuple, list)) else [value]:
            if is_element(part) and self.algebra is None:
                self.algebra = part.algebra
            elif is_matrix(part) and part.is_square and part.rows > 1:
                self.size = part.rows

    def unified(self, value: Any) -> Any:
        return _mapped(value, lambda expr: expr.xreplace(self.twins)) if self.twins else value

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
            sides = [{call.func for call in _functions(side)} for side in (step.left, step.right)]
            moving = {
                c.func
                for e in _expressions([step.left, step.right])
                for d in e.atoms(sp.Derivative)
                for c in d.atoms(AppliedUndef)
            }
            self.arbitrary |= {f for f in sides[0] & sides[1] if f in moving or f.__name__ in "fgh"}
        condition = sp.And(*self.conditions).xreplace(self.twins)
        return Judge(steps, condition, self.arbitrary, self.clock).verdict(read_as)


def _is_label(side: Any, others: list[Any], given: Any) -> bool:
    """Say whether the first side only names the rest, as in G(θ) = ..."""
    if isinstance(side, AppliedUndef):
        is_used = side.func in {call.func for call in _functions(others)}
        return not is_used and not {side, side.func} & set(given)
    return isinstance(side, sp.Symbol) and side not in _symbols(others) and side not in given


def _shown(statements: list[Any]) -> Any:
    def plain(s: Any) -> Any:
        is_equation = isinstance(s, Chain) and len(s.sides) == 2 and all(map(is_scalar, s.sides))
        return sp.Eq(*s.sides, evaluate=False) if is_equation else s

    return plain(statements[0]) if len(statements) == 1 else [plain(s) for s in statements]


def _chain_steps(statements: list[Any], given: Any) -> list[Step]:
    steps: list[Step] = []
    count = 0
    for statement in statements:
        if not isinstance(statement, Chain):
            raise InvalidInput(f"claim is {statement}, which is no equation. Give a reference too.")
        first, *rest = sides = statement.sides
        is_named = (
            len(rest) > 1 and _is_label(first, rest, given) and not isinstance(rest[0], sp.Symbol)
        )
        steps += [Step(a, b, count + k) for k, (a, b) in enumerate(pairwise(sides), 1)][is_named:]
        count += len(rest)
    return steps


def _steps_against(claim: Any, reference: Any, given: Any) -> list[Step]:
    if isinstance(reference, Chain):
        first, value = reference.sides[0], reference.sides[-1]
        if isinstance(claim, Chain) and not _is_label(first, [value], ()):
            if not isinstance(first, (sp.Derivative, sp.Symbol, AppliedUndef)):
                raise InvalidInput(
                    "A reference equation must be solved for a name or a derivative."
                )
            sides = [_mapped(side, lambda expr: _using(expr, first, value)) for side in claim.sides]
            return [Step(a, b, k) for k, (a, b) in enumerate(pairwise(sides), 1)]
        given, reference = [item for item in given if item != first], value
    if not isinstance(claim, Chain):
        return [Step(claim, reference)]
    first, *rest = claim.sides
    steps = [Step(a, b, k) for k, (a, b) in enumerate(pairwise(claim.sides), 1)]
    if _is_label(first, [*rest, reference], given):
        return [Step(rest[0], reference, 1), *steps[1:]]
    return [*steps, Step(rest[-1], reference)]


def _using(expr: sp.Expr, name: sp.Expr, value: sp.Expr) -> sp.Expr:
    return expr.doit(integrals=False, sums=False).subs(name, value)


def verify(
    claim: Any,
    reference: Any = None,
    where: Any = None,
    *,
    symbols: Any = (),
    algebra: Any = None,
    seconds: float = SECONDS,
) -> Verdict:
    r"""Check that `claim` equals `reference` for all real values in `where`.

    Each is text, an expression, a matrix, an element or a `Metric`, which brings its domain. With
    no reference the claim is an equation or a chain a = b = c. `where` is a condition, as SymPy
    or text, or {symbol: (lower, upper)} with open ends. `symbols` and `algebra` are as for
    `parse`. After `seconds` the verdict is "undecided".

    >>> verify(r"\log(1-\theta^2) = \log(1-\theta) + \log(1+\theta)", where="|θ| < 1").status
    'proved'
    >>> verify("sqrt(x^2)", "x", where={"x": (-1, 1)})
    refuted at x = -1/2: 1/2 against -1/2
      read as: sqrt(x**2)
    """
    context = Context(symbols, algebra, seconds)
    reference, claim = context.take(reference, "reference"), context.take(claim, "claim")
    if claim is None:
        raise InvalidInput("claim is None. Give a formula.")
    context.restrict(where)
    if reference is None:
        statements = context.statements(claim)
        return context.judge(_chain_steps(statements, context.given), _shown(statements))
    reference = context.single(reference, "reference")
    context.learn(reference, is_text=True)
    given = list(context.given)
    claim = context.single(claim, "claim")
    steps = _steps_against(claim, reference, given)
    verdict = context.judge(steps, _shown([claim]))
    used = _symbols([side for step in steps for side in (step.left, step.right)])
    known = {context.twins.get(symbol, symbol) for symbol in _symbols(reference)}
    if not verdict and (strangers := sorted(map(str, used - known))):
        note = f"The claim has {', '.join(strangers)}, which the reference lacks"
        note += f"; it has {', '.join(sorted(map(str, known)))}." if known else "."
        return replace(verdict, hint=f"{verdict.hint} {note}" if verdict.hint else note)
    return verdict


def verify_solution(
    equations: Any, solution: Mapping[Any, Any], where: Any = None, *, seconds: float = SECONDS
) -> Verdict:
    r"""Check that functions solve differential equations, for all real values in `where`.

    `equations` is one or a list of: `Eq`, an expression that should vanish, or text. Initial
    conditions are equations too. `solution` maps each function, as `x(t)`, `x` or text, to its
    formula. The `step` of a refutation is the number of the equation that fails.

    >>> verify_solution([r"\dot\theta = -\theta", r"\theta(0) = a"], {"θ(t)": "a e^{-t}"}).status
    'proved'
    """
    if not isinstance(solution, Mapping) or not solution:
        raise InvalidInput(
            f"solution must map functions to formulas, as {{x(t): ...}}, not {solution!r}."
        )
    context = Context((), None, seconds)
    is_many = isinstance(equations, (list, tuple, sp.MatrixBase))
    listed = [e for e in (equations if is_many else [equations]) if e is not sp.true]
    listed = [context.take(equation, "an equation") for equation in listed]
    for function in solution:
        if not isinstance(function, (str, sp.FunctionClass)):
            context.take(function, "a key of solution")
    formulas = [context.take(formula, "a solution") for formula in solution.values()]
    context.restrict(where)
    calls = [context.single(f, "a key of solution") if isinstance(f, str) else f for f in solution]
    context.learn([call for call in calls if isinstance(call, AppliedUndef)])
    statements = context.statements(listed)
    context.learn(statements)
    forms = {}
    for call, formula in zip(calls, formulas, strict=True):
        call = _applied(call, _functions(statements))
        value = context.unified(context.single(formula, "a solution"))
        if not is_scalar(value):
            raise InvalidInput(f"The solution for {call} must be a scalar formula, not {value}.")
        forms[call.func] = sp.Lambda(context.unified(call).args, value)
    chains = [s.sides if isinstance(s, Chain) else (s, sp.S.Zero) for s in statements]
    steps = []
    for number, sides in enumerate(chains, 1):
        solved = [_mapped(context.unified(s), lambda e: with_functions(e, forms)) for s in sides]
        steps += [Step(a, b, number) for a, b in pairwise(solved)]
    left = {
        call.func
        for call in _functions([side for step in steps for side in (step.left, step.right)])
    }
    if circular := left & forms.keys():
        raise InvalidInput(
            f"The solution is written in terms of {circular.pop()}, which it should give."
        )
    return context.judge(steps, _shown(statements))


def _applied(key_of_solution: Any, calls: set[Any]) -> Any:
    """Return the function that a key names, applied to its variables."""
    name = name_of(key_of_solution) if not isinstance(key_of_solution, Chain) else ""
    same = [
        call
        for call in calls
        if call.func in (key_of_solution, getattr(key_of_solution, "func", None))
    ]
    same = same or [call for call in calls if key(call.func.__name__) == key(name)]
    if not same:
        known = ", ".join(sorted({str(call.func) for call in calls})) or "none"
        raise InvalidInput(
            f"solution gives {key_of_solution}, but the equations' functions are: {known}."
        )
    if isinstance(key_of_solution, AppliedUndef):
        return same[0].func(*key_of_solution.args)
    plain = {call for call in same if all(type(argument) is sp.Symbol for argument in call.args)}
    if len(plain) != 1:
        raise InvalidInput(f"The variable of {name} is not clear. Write the key as {name}(t).")
    return plain.pop()
