"""Exact proof that two expressions are equal on a region.

The normal form of their difference must vanish, if need be after a split into cases by sign.
An identity found so holds off a set without interior, and hence by continuity wherever both
sides are defined. Where a side may jump, as `sign` does, that set is a case of its own.
"""

from collections import defaultdict
from typing import Any

import sympy as sp
from flint import fmpq

from qsymb.checking.balls import Clock
from qsymb.checking.rewriting import NoProof, Rewriter
from qsymb.core import InvalidInput, TooLarge
from qsymb.scalars import ONE, Scalar
from qsymb.scalars.exponentials import Logarithm
from qsymb.scalars.field import coefficients_in
from qsymb.scalars.radicals import Root

MAX_SPLITS = 6
_UNDEFINED = (ZeroDivisionError, InvalidInput, TooLarge)
Inequality = tuple[sp.Expr, bool]  # an expression that is at least 0, and whether it is more


class Prover:
    """Proves equalities where all the `inequalities` hold."""

    def __init__(self, inequalities: list[Inequality], clock: Clock, depth: int = 0) -> None:
        self.inequalities, self.clock, self.depth = inequalities, clock, depth
        self.rewriter = Rewriter(inequalities, clock)
        self.is_empty = self.rewriter.signs.is_empty

    def proves(self, left: sp.Expr, right: sp.Expr) -> bool:
        if self.is_empty:
            return True
        rewriter = self.rewriter
        try:
            for _ in range(2):
                anchors = len(rewriter.anchors)
                if self._vanishes(rewriter(left) - rewriter(right)):
                    return True
                if len(rewriter.anchors) == anchors:
                    break
                rewriter.done = {}
        except NoProof:
            pass
        except _UNDEFINED:
            return False
        doubts, rewriter.doubts, rewriter.done = rewriter.doubts, [], {}
        for doubt, may_jump in doubts if self.depth < MAX_SPLITS else ():
            if not any(
                isinstance(symbol, sp.Dummy) and self._is_unknown(symbol)
                for symbol in doubt.free_symbols
            ):
                return self._by_cases(left, right, doubt.expr, may_jump)
        return False

    def fixes_sign(self, expr: sp.Expr) -> bool:
        try:
            return self.rewriter.signs.of(self.rewriter(expr)) != 0
        except (NoProof, *_UNDEFINED):
            return False

    def _is_unknown(self, symbol: sp.Symbol) -> bool:
        return any(symbol in value.free_symbols for value in self.rewriter.unknowns.values())

    def _by_cases(self, left: sp.Expr, right: sp.Expr, border: sp.Expr, may_jump: bool) -> bool:
        cases = [([*self.inequalities, (side * border, True)], left, right) for side in (1, -1)]
        if may_jump or self._is_thin():
            solution = solved_linear(border)
            if solution is None:
                return False
            inequalities = [(expr.subs(solution), strict) for expr, strict in self.inequalities]
            cases.append((inequalities, left.subs(solution), right.subs(solution)))
        return all(
            Prover(region, self.clock, self.depth + 1).proves(a, b) for region, a, b in cases
        )

    def _is_thin(self) -> bool:
        """Say whether the region may have points that are no limit of its inner points."""
        closed = [expr for expr, is_strict in self.inequalities if not is_strict]
        bounds = [expr for expr in closed if expr.as_coeff_Add()[1].as_coeff_Mul()[1].is_Symbol]
        is_point = any(
            lower is not None and lower == upper
            for lower, upper in self.rewriter.signs.box.values()
        )
        return len(bounds) < len(closed) or is_point

    def _vanishes(self, x: Scalar) -> bool:
        x = x.numerator
        return not x or self._logs_cancel(x) or self._angles_cancel(x) or self._roots_cancel(x)

    def _logs_cancel(self, x: Scalar) -> bool:
        """Σ qⱼ log fⱼ vanishes if the fⱼ are positive and Π fⱼ^qⱼ = 1."""
        logs = {x.field.index[a]: a for a in x.atoms if isinstance(a, Logarithm) and a.is_real}
        groups: dict[Any, list[tuple[Scalar, fmpq]]] = defaultdict(list)
        for powers, coefficient in x.num.terms() if logs else ():
            present = [position for position in logs if powers[position]]
            if len(present) != 1 or powers[present[0]] != 1:
                return False
            cofactor = tuple(0 if k in logs else int(power) for k, power in enumerate(powers))
            groups[cofactor].append((logs[present[0]].arguments[0], coefficient))
        for terms in groups.values():
            unit, product = fmpq(0), ONE
            for _, coefficient in terms:
                unit = unit.gcd(coefficient)
            for argument, coefficient in terms:
                if abs(coefficient / unit) > 24:
                    return False
                product *= argument ** int((coefficient / unit).p)
            if not self._roots_cancel((product - 1).numerator):
                return False
        return bool(groups)

    def _angles_cancel(self, x: Scalar) -> bool:
        """An angle vanishes if its cosine is 1 and it is less than a full turn."""
        rewriter = self.rewriter
        symbols = sorted(x.free_symbols & rewriter.tangents.keys(), key=sp.default_sort_key)
        weights = [x.diff(symbol) for symbol in symbols]
        if not symbols or not x.is_real or not all(weights):
            return False
        ratios = [(weight / weights[0]).rational for weight in weights]
        if None in ratios:
            return False
        unit = fmpq(0)
        for ratio in ratios:
            unit = unit.gcd(ratio)
        angle = x / (weights[0] * unit)
        for scale in (1, 2):
            cos, sin = rewriter.cos_sin(angle * scale)
            if not self._roots_cancel((cos - 1).numerator) and not self._roots_cancel(
                sin.numerator
            ):
                continue
            limit = fmpq(628, 100) if self._roots_cancel((cos - 1).numerator) else fmpq(314, 100)
            return all(rewriter.signs.of(limit + side * scale * angle) > 0 for side in (1, -1))
        return False

    def _roots_cancel(self, x: Scalar) -> bool:
        """a + b·r vanishes if a² = b²r² and the two terms differ in sign."""
        root = next((a for a in x.atoms if isinstance(a, Root) and a.detail == 2), None)
        if root is None or not x.is_real or x.size > 200:
            return not x or (root is not None and x.size <= 200 and self._parts_cancel(x))
        self.clock.check()
        powers = coefficients_in(x.num, x.field.index[root])
        even = x.polynomial(powers.get(0, x.field.zero))
        odd = x - even
        signs = self.rewriter.signs
        if not self._roots_cancel((even * even - odd * odd).numerator):
            return False
        return signs.of(even * odd) < 0 or signs.of(even) * signs.of(odd) < 0

    def _parts_cancel(self, x: Scalar) -> bool:
        is_plain = all(atom.is_real or atom.depth < 0 for atom in x.atoms)
        return is_plain and self._roots_cancel(x.real) and self._roots_cancel(x.imag)


def solved_linear(expr: sp.Expr) -> dict[sp.Symbol, sp.Expr] | None:
    """Solve expr = 0 for a symbol that it holds only as a constant multiple."""
    for symbol in sorted(expr.free_symbols, key=lambda s: (not s.is_integer, s.name), reverse=True):
        slope = expr.diff(symbol)
        if (
            slope.is_number
            and slope.is_nonzero
            and (rest := expr.subs(symbol, 0)).is_finite is not False
        ):
            if (expr - slope * symbol - rest).expand() == 0:
                return {symbol: -rest / slope}
    return None
