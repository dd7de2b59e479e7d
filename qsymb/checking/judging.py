"""Reaching a verdict on a list of equalities between scalars, matrices, elements or tuples."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb.checking import balls
from qsymb.checking.balls import Clock, OutOfTime, Unsupported
from qsymb.checking.closed import carried_out
from qsymb.checking.domain import Domain
from qsymb.checking.hints import slip
from qsymb.checking.reading.values import is_element, is_matrix, is_scalar
from qsymb.checking.sampling import Sampler
from qsymb.checking.testing import BITS, Comparison, Separation
from qsymb.checking.verdict import Verdict
from qsymb.core import InvalidInput, as_exact_matrix, as_expr, precision

Entry = tuple[Any, sp.Expr, sp.Expr]


def entries(left: Any, right: Any) -> tuple[list[Entry], tuple[int, int] | None]:
    """Return the labelled pairs of scalars that must be equal, and their shape as a matrix."""
    if isinstance(left, tuple) or isinstance(right, tuple):
        parts = [_components(left, right), _components(right, left)]
        if len(parts[0]) != len(parts[1]):
            raise _mismatch(left, right)
        nested = [entries(a, b)[0] for a, b in zip(*parts, strict=True)]
        return [
            (k if e is None else (k, e), a, b) for k, part in enumerate(nested) for e, a, b in part
        ], None
    if is_element(left) or is_element(right):
        algebra = (left if is_element(left) else right).algebra
        if is_element(left) and is_element(right) and left.algebra != right.algebra:
            raise InvalidInput(
                f"The sides lie in different algebras, {algebra} and {right.algebra}."
            )
        lifted = [
            s if is_element(s) else algebra(s) if is_matrix(s) else s * algebra.one
            for s in (left, right)
        ]
        first, second = (side.terms() for side in lifted)
        blades = dict.fromkeys([*second, *first])
        return [(b, first.get(b, sp.S.Zero), second.get(b, sp.S.Zero)) for b in blades], None
    if is_scalar(left) and is_scalar(right):
        return [(None, left, right)], (1, 1)
    shape = (left if is_matrix(left) else right).shape
    first, second = (
        side if is_matrix(side) else sp.zeros(*shape) if side == 0 else sp.Matrix([side])
        for side in (left, right)
    )
    if first.shape != second.shape:
        raise _mismatch(left, right)
    positions = [(i, j) for i in range(shape[0]) for j in range(shape[1])]
    return [(p if len(positions) > 1 else None, first[p], second[p]) for p in positions], shape


def _components(value: Any, other: Any) -> tuple[Any, ...]:
    if isinstance(value, tuple) or (is_matrix(value) and 1 in value.shape):
        return tuple(value)
    if is_scalar(value) and value == 0:
        return (value,) * len(other)
    if is_matrix(value):
        return tuple(value.row(k) for k in range(value.rows))
    return (value,)


def _mismatch(*sides: Any) -> InvalidInput:
    def shape(side: Any) -> str:
        if is_matrix(side):
            return f"a {side.rows}×{side.cols} matrix"
        return f"a tuple of {len(side)}" if isinstance(side, tuple) else "a single value"

    return InvalidInput(f"The sides differ in shape: {' against '.join(map(shape, sides))}.")


def exact(value: Any, name: str) -> Any:
    """Return a value in any accepted form as exact SymPy, an element, or a tuple of these."""
    if is_element(value):
        return value
    if isinstance(value, tuple) or (isinstance(value, list) and any(map(is_element, value))):
        return tuple(exact(part, name) for part in value)
    if isinstance(value, sp.MatrixExpr) and not is_matrix(value):
        value = value.as_explicit()
    is_array = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
    if is_array and len(getattr(value, "shape", ())) > 2:
        return tuple(exact(part, name) for part in value)
    result = as_exact_matrix(value, name) if is_array else as_expr(value, name)
    if not all(getattr(s, "is_Symbol", False) and s.is_commutative for s in result.free_symbols):
        raise InvalidInput(f"{name} holds symbols that are not scalars. Use an algebra's elements.")
    return result


def _examples(function: Any, count: int, turn: int) -> sp.Lambda:
    """Return one of several unrelated functions that can stand for an arbitrary one."""
    variables = sp.symbols(f"x:{count}") if count > 1 else (sp.Symbol("x"),)
    mixed = sum(
        sp.Rational(1, k + 1) * x * variables[k - 1] ** min(k, 1) for k, x in enumerate(variables)
    )
    weight = 3 + function
    forms = [
        (1 + mixed**2 + mixed**3) / weight,
        sp.exp(mixed / weight) / 2,
        -sp.sin(mixed + weight) / 2,
    ]
    return sp.Lambda(variables, forms[turn])


@dataclass
class Step:
    """One equality. `number` is its place in a chain, if it has one."""

    left: Any
    right: Any
    number: int | None = None
    notes: list[str] = field(default_factory=list)


class Judge:
    """Decides steps on one domain. `arbitrary` holds the functions that may be anything."""

    def __init__(
        self, steps: list[Step], condition: Any, arbitrary: set[Any], clock: Clock
    ) -> None:
        self.steps, self.arbitrary, self.clock, self.condition = steps, arbitrary, clock, condition
        self.tables = [entries(step.left, step.right) for step in steps]
        self.reason: str | None = None

    def verdict(self, read_as: Any) -> Verdict:
        self.read_as = read_as
        try:
            with precision(BITS):
                return self._verdict()
        except OutOfTime:
            reason = "Time ran out; allow more with `seconds`."
            return Verdict("undecided", read_as, hint=reason)

    def _prepare(self) -> None:
        sides = [side for table, _ in self.tables for entry in table for side in entry[1:]]
        symbols = set().union(*(side.free_symbols for side in sides))
        conditions, whole = [self.condition], set()
        for series in set().union(*(side.atoms(sp.Sum, sp.Product) for side in sides)):
            for _, lower, upper in series.limits:
                ends = lower.free_symbols | upper.free_symbols
                whole |= ends & symbols
                if ends and ends <= symbols and not upper.is_infinite and not lower.is_infinite:
                    conditions.append(upper - lower >= -1 + (lower == 0))
        self.domain = Domain(sp.And(*conditions), symbols, whole, self.clock)
        self.sampler = Sampler(self.domain)

    def _ready(self, expr: sp.Expr) -> sp.Expr:
        return self.domain.reduced(carried_out(expr, self.clock))

    def _verdict(self) -> Verdict:
        self._prepare()
        status = "proved"
        for step, (table, shape) in zip(self.steps, self.tables, strict=True):
            pairs = [(self._ready(left), self._ready(right)) for _, left, right in table]
            tests = {pair: self._comparisons(*pair) for pair in pairs}
            outcomes: dict[Any, str] = {}
            for is_thorough in (False, True):
                for (label, _, _), pair in zip(table, pairs, strict=True):
                    if pair in outcomes:
                        continue
                    if is_thorough and self._is_proved(pair, tests[pair]):
                        outcomes[pair] = "proved"
                        continue
                    agrees = False
                    for comparison, example in tests[pair]:
                        found, agrees = (
                            comparison.survey() if is_thorough else (comparison.probe(), False)
                        )
                        if found is not None and example is not None:
                            hints = [
                                example or slip(pairs, shape, self.sampler, found.point),
                                *step.notes,
                            ]
                            return self._refuted(comparison, found, step, label, hints)
                    if is_thorough:
                        outcomes[pair] = (
                            "agrees" if agrees and tests[pair][0][1] == "" else "undecided"
                        )
                        if outcomes[pair] == "undecided":
                            self.reason = self.reason or self._obstacle(tests[pair])
            ranks = ["undecided", "agrees", "proved"]
            status = min([status, *outcomes.values()], key=ranks.index)
        return Verdict(status, self.read_as, hint=self.reason if status == "undecided" else None)  # type: ignore[arg-type]

    def _is_proved(self, pair: tuple[sp.Expr, sp.Expr], tests: list[Any]) -> bool:
        """Prove a pair equal, provided that it has a value somewhere."""
        if tests and not any(test.defined for test, _ in tests):
            tests[0][0].search(islice(self.sampler.scattered(), 20))
            if not tests[0][0].defined:
                return False
        if not tests and any(side.has(sp.Sum, sp.Integral, sp.Product, sp.oo) for side in pair):
            return False
        return (pair[0] == pair[1] and not pair[0].has(balls.Provided)) or self.domain.proves(*pair)

    def _comparisons(self, left: sp.Expr, right: sp.Expr) -> list[tuple[Comparison, str | None]]:
        """Return the numeric tests of a pair, each with the functions that it has put in.

        That text is empty if there are none, and None if a mismatch would show nothing.
        """
        try:
            return list(self._instances(left, right))
        except Unsupported as error:
            self.reason = f"No proof was found, and {error}."
            return []

    def _instances(self, left: sp.Expr, right: sp.Expr) -> Iterator[tuple[Comparison, str | None]]:
        calls = left.atoms(AppliedUndef) | right.atoms(AppliedUndef)
        if not calls:
            yield Comparison(left, right, self.sampler), ""
            return
        arities = sorted({(call.func, len(call.args)) for call in calls}, key=str)
        undefined = sorted(
            {str(f) for f, _ in arities if f not in self.arbitrary or f._kwargs.keys() - {"real"}}
        )
        if len(dict(arities)) < len(arities):
            raise Unsupported("a function is used with different numbers of arguments")
        for turn in range(1 if undefined else 3):
            chosen = {f: _examples(k, count, turn) for k, (f, count) in enumerate(arities)}
            a, b = (self._ready(with_functions(side, chosen)) for side in (left, right))
            names = ", ".join(f"{f(*form.variables)} = {form.expr}" for f, form in chosen.items())
            yield Comparison(a, b, self.sampler), None if undefined else f"It fails for {names}."
        if undefined:
            self.undefined = undefined

    def _obstacle(self, tests: list[tuple[Comparison, str | None]]) -> str:
        comparison, example = tests[0]
        if example is None:
            return (
                f"No meaning is known for {', '.join(self.undefined)}. Define it with :=, or give "
                "it in `symbols` if the claim is about any function."
            )
        if example:
            return "It held for three sample functions, but no proof for all was found."
        if found := comparison.suspicion:
            left, right = found.values()
            return (
                f"The sides seem to differ at {self.domain.exact(found.point)}, {left} against "
                f"{right}, by a quadrature with no proven bound."
            )
        point = self.domain.exact(comparison.failures[0]) if comparison.failures else "some points"
        place = f", at {point}. Narrow `where`" if point else ""
        return f"A side is undefined, or could not be computed{place}."

    def _refuted(
        self, comparison: Comparison, found: Separation, step: Step, label: Any, hints: list[Any]
    ) -> Verdict:
        if not found.is_real and not (comparison.left.has(sp.I) or comparison.right.has(sp.I)):
            real = comparison.search(islice(self.sampler.scattered(), 40), 40)
            found = real if real is not None and real.is_real else found
            if not found.is_real:
                hints.append(
                    "A side is not real there. If that is outside your domain, give `where`."
                )
        found = comparison.simplified(found)
        hint = " ".join(filter(None, hints)) or None
        point = self.domain.exact(found.point)
        return Verdict("refuted", self.read_as, point, found.values(), step.number, label, hint)


def with_functions(expr: sp.Expr, functions: dict[Any, sp.Lambda]) -> sp.Expr:
    """Put formulas in place of functions, leaving derivatives to be carried out."""

    def by_symbol(derivative: sp.Derivative) -> sp.Expr:
        # SymPy writes f′(g(t)) as a derivative by g(t), which cannot outlive g.
        points = {v: sp.Dummy() for v in derivative.variables if not v.is_Symbol}
        inner = sp.Derivative(
            derivative.expr.xreplace(points), *[points.get(v, v) for v in derivative.variables]
        )
        return sp.Subs(inner, tuple(points.values()), tuple(points))

    def rebuilt(part: Any) -> Any:
        if not part.has(*functions):
            return part
        if isinstance(part, sp.Derivative) and not all(v.is_Symbol for v in part.variables):
            part = by_symbol(part)
        arguments = [rebuilt(argument) for argument in part.args]
        if part.func not in functions:
            return part.func(*arguments)
        form = functions[part.func]
        if len(arguments) != len(form.variables):
            raise InvalidInput(
                f"{part} does not have the {len(form.variables)} arguments of its solution."
            )
        body = carried_out(form.expr, Clock(60))
        return body.subs(dict(zip(form.variables, arguments, strict=True)), simultaneous=True)

    return rebuilt(expr)
