"""The set of points on which a claim is made."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import sympy as sp
from flint import fmpq

from qsymb.checking.balls import Clock, Point, Unsupported, sign_of
from qsymb.checking.programs import Program
from qsymb.checking.proof import Inequality, Prover, solved_linear
from qsymb.core import InvalidInput, check_size
from qsymb.scalars import to_scalar
from qsymb.scalars.reading import counts_as_real

MAX_CASES = 64
_ASSUMED = [
    ("positive", 1, True), ("negative", -1, True), ("nonnegative", 1, False),
    ("nonpositive", -1, False),
]  # fmt: skip


def _cases(condition: Any) -> list[list[Inequality]]:
    """Return a condition as a union of regions, each given by inequalities."""
    if condition in (sp.true, sp.false):
        return [[]] if condition else []
    if isinstance(condition, sp.Or):
        return [case for part in condition.args for case in _cases(part)]
    if isinstance(condition, sp.And):
        parts = [_cases(part) for part in condition.args]
        check_size("where", sp.prod(map(len, parts)), MAX_CASES, "cases", "Check it in parts.")
        return [[item for case in choice for item in case] for choice in product(*parts)]
    if isinstance(condition, (sp.Not, sp.Implies, sp.Xor, sp.ITE)):
        return _cases(condition.to_nnf(simplify=False))
    if isinstance(condition, sp.Contains) and isinstance(
        condition.args[1], (sp.Interval, sp.Union)
    ):
        return _cases(condition.args[1].as_relational(condition.args[0]))
    if not getattr(condition, "is_Relational", False) or isinstance(condition, sp.Eq):
        raise InvalidInput(
            f"where holds {condition}, which is neither an inequality nor an equation that is "
            "linear in some symbol. Write the domain by parameters, and substitute them."
        )
    if isinstance(condition, sp.Ne):
        return [[(side * (condition.lhs - condition.rhs), True)] for side in (1, -1)]
    larger, smaller = condition.gts, condition.lts
    if larger is sp.oo or smaller is -sp.oo:
        return [[]]
    if larger is -sp.oo or smaller is sp.oo:
        return []
    is_strict = isinstance(condition, (sp.Lt, sp.Gt))
    if isinstance(smaller, sp.Abs) and smaller.args[0].is_polynomial() and not smaller.has(sp.I):
        return [[(larger - side * smaller.args[0], is_strict) for side in (1, -1)]]
    return [[(larger - smaller, is_strict)]]


def _assumed(symbol: sp.Symbol) -> list[Inequality]:
    for name, side, is_strict in _ASSUMED:
        if getattr(symbol, f"is_{name}"):
            return [
                (side * symbol - 1, False)
                if symbol.is_integer and is_strict
                else (side * symbol, is_strict)
            ]
    return []


class Domain:
    """The real points that satisfy `condition` and the symbols' own assumptions.

    `substitution` removes the symbols that an equation fixes, and writes complex ones by their
    parts; `symbols` are those that remain, and `provers` hold one region each.
    """

    def __init__(
        self, condition: Any, symbols: Iterable[Any], whole: set[Any], clock: Clock
    ) -> None:
        self.condition, self.clock = condition, clock
        self.named = sorted({*symbols, *condition.free_symbols}, key=sp.default_sort_key)
        self.substitution: dict[Any, Any] = {}
        for symbol in self.named:
            if not counts_as_real(symbol):
                real, imag = (
                    sp.Dummy(f"Re {symbol}", real=True),
                    sp.Dummy(f"Im {symbol}", real=True),
                )
                self.substitution[symbol] = sp.I * imag + (0 if symbol.is_imaginary else real)
        self.whole = whole | {symbol for symbol in self.named if symbol.is_integer}
        remaining = self._without_equations(condition)
        assumed = [item for symbol in self.named for item in _assumed(symbol)]
        self.regions = [
            [(self.reduced(expr), is_strict) for expr, is_strict in assumed + case]
            for case in _cases(remaining)
        ]
        images = [self.reduced(symbol) for symbol in self.named]
        self.symbols = sorted(
            set().union(*(i.free_symbols for i in images)), key=sp.default_sort_key
        )
        self.provers = [p for region in self.regions if not (p := Prover(region, clock)).is_empty]
        if not self.provers:
            raise InvalidInput(f"where is {condition}, which holds nowhere: the domain is empty.")
        self.borders = list({expr: None for p in self.provers for expr, _ in p.inequalities})
        try:
            self.margins = Program(self.borders, clock)
            self.images = Program(images, clock)
        except Unsupported as error:
            raise InvalidInput(f"where cannot be tested at a point: {error}.") from None

    def _without_equations(self, condition: Any) -> Any:
        parts = []
        for part in sp.And.make_args(condition):
            if isinstance(part, sp.Eq):
                difference = self.reduced(part.lhs - part.rhs)
                if solution := solved_linear(difference):
                    self.substitution = {
                        s: e.subs(solution) for s, e in self.substitution.items()
                    } | solution
                    continue
                part = sp.Eq(difference, 0)
            parts.append(part)
        return sp.And(*parts)

    def reduced(self, expr: sp.Expr) -> sp.Expr:
        return expr.subs(self.substitution, simultaneous=True) if self.substitution else expr

    def contains(self, point: Point) -> bool:
        """Say whether a point is certainly in the domain."""
        signs = dict(zip(self.borders, map(sign_of, self.margins(point)), strict=True))
        is_inside = any(
            all(
                signs[expr] == 1 or (signs[expr] == 0 and not strict)
                for expr, strict in p.inequalities
            )
            for p in self.provers
        )
        if not is_inside or not (self.whole or any(s.is_nonzero for s in self.named)):
            return is_inside
        return all(map(self._may_take, self.named, self.images(point), strict=True))

    def _may_take(self, symbol: sp.Symbol, value: Any) -> bool:
        if symbol not in self.whole:
            return not (symbol.is_nonzero and value == 0)
        if not isinstance(value, fmpq) or value.q != 1:
            return False
        number = sp.Integer(int(value.p))
        kinds = [
            kind for kind in ("even", "odd", "prime", "nonzero") if getattr(symbol, f"is_{kind}")
        ]
        return all(getattr(number, f"is_{kind}") for kind in kinds)

    def boxes(self) -> list[dict[Any, Any]]:
        """Return, for each region, bounds on each symbol."""
        atoms = {symbol: to_scalar(symbol).atoms[0] for symbol in self.symbols}
        return [
            {s: p.rewriter.signs.range(atom) for s, atom in atoms.items()} for p in self.provers
        ]

    def exact(self, point: Point) -> dict[Any, Any]:
        """Return a point in the user's symbols."""
        values = {
            symbol: sp.Rational(int(value.p), int(value.q)) for symbol, value in point.items()
        }
        return {symbol: self.reduced(symbol).xreplace(values) for symbol in self.named}

    def fixes_sign(self, expr: sp.Expr) -> bool:
        """Say whether an expression provably keeps one sign throughout each region."""
        return all(prover.fixes_sign(expr) for prover in self.provers)

    def proves(self, left: sp.Expr, right: sp.Expr) -> bool:
        return all(prover.proves(left, right) for prover in self.provers)
