"""Proving the sign of a scalar on a region given by inequalities."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import flint
import sympy as sp
from flint import acb, fmpq

from qsymb.checking import balls
from qsymb.checking.programs import Program
from qsymb.core import precision
from qsymb.scalars import Scalar, common, to_scalar
from qsymb.scalars.exponentials import Exponential, Logarithm
from qsymb.scalars.field import Atom, Poly, coefficients_in
from qsymb.scalars.periodic import Cosine, Sine
from qsymb.scalars.radicals import Root, factors

Interval = tuple[Any, Any]  # closed, with rational ends; None is an infinite end
MAX_BOXES = 48
MAX_TERMS = 400
MAX_DEGREE = 200
_HAIR = fmpq(1, 2**60)


def is_small(x: Scalar) -> bool:
    """Say whether a scalar can be factored at once."""
    degree = max(x.num.total_degree(), x.den.total_degree())
    return x.size <= MAX_TERMS and degree <= MAX_DEGREE


def real_roots(polynomial: flint.fmpq_poly) -> list[Interval]:
    """Return the real roots in order, each in a narrow interval; a rational root is exact."""
    found = []
    for factor, _ in polynomial.factor()[1] if polynomial.degree() > 0 else ():
        if factor.degree() == 1:
            found.append((-factor[0] / factor[1],) * 2)
            continue
        with precision(200):
            for root, _ in factor.complex_roots():
                if root.imag.is_zero():
                    ends = (root.real.lower(), root.real.upper())
                    found.append(tuple(balls.midpoint(acb(end)) for end in ends))
    return sorted(found)


class Signs:
    """Knows that each of `facts` is at least 0, and more than 0 if its flag is set.

    `meanings` gives the formula and the range of each symbol that stands for a function's value.
    """

    def __init__(self, facts: Iterable[tuple[Scalar, bool]], meanings: dict[Any, Any]) -> None:
        self.meanings = meanings
        self.facts: list[tuple[Scalar, bool]] = []
        self.box: dict[Atom, Interval] = {}
        self.is_empty = False
        self.known: dict[Any, int] = {}
        for fact in facts:
            self.assume(*fact)

    def assume(self, x: Scalar, is_strict: bool) -> None:
        if not x.is_real or not is_small(x):
            return
        below = self.of(x.denominator)
        x = x.numerator * (below or x.denominator)
        self.facts.append((x, is_strict))
        if self.of(-x) > 0 and (is_strict or self.is_strict(-x)):
            self.is_empty = True
        for fact, _ in reversed(self.facts):
            for atom in fact.atoms:
                self._narrow(fact, atom)
        self.known.clear()

    def _narrow(self, fact: Scalar, atom: Atom) -> None:
        """Bound one atom, if the rest of the fact is a sum of terms that cannot help it."""
        position = fact.field.index[atom]
        powers = coefficients_in(fact.num, position)
        rest = powers.get(0, fact.field.zero)
        if not all(c.is_constant() for power, c in powers.items() if power):
            return
        number = rest(*[0] * len(fact.field.atoms))
        others = fact.polynomial(number - rest)
        if others and not self._covers(others, 1):
            constant = self._enclosure(fact.polynomial(rest))
            if constant is None:
                return
            number = constant[1]
        coefficients = [
            powers[k].leading_coefficient() if k in powers else 0 for k in range(1, max(powers) + 1)
        ]
        polynomial = flint.fmpq_poly([number, *coefficients])
        lower, upper = self.range(atom)
        roots = [
            r
            for r in real_roots(polynomial)
            if (lower is None or r[1] >= lower) and (upper is None or r[0] <= upper)
        ]
        if (
            roots
            and polynomial(roots[0][0] - _HAIR) < 0
            and _alone(polynomial, roots[0][0] - _HAIR, lower, roots[0][0])
        ):
            lower = roots[0][0] if lower is None else max(lower, roots[0][0])
        if (
            roots
            and polynomial(roots[-1][1] + _HAIR) < 0
            and _alone(polynomial, roots[-1][1] + _HAIR, roots[-1][1], upper)
        ):
            upper = roots[-1][1] if upper is None else min(upper, roots[-1][1])
        self.box[atom] = lower, upper

    def _enclosure(self, x: Scalar) -> Interval | None:
        """Return bounds on a constant."""
        if any(s not in self.meanings or self.meanings[s][0].free_symbols for s in x.free_symbols):
            return None
        expr = x.expr.xreplace({symbol: self.meanings[symbol][0] for symbol in x.free_symbols})
        try:
            with precision(200):
                value = acb(Program([expr])({})[0])
                if not value.is_finite() or not 1e-300 < abs(value) < 1e300:
                    return None
                lower, upper = acb(value.real.lower()), acb(value.real.upper())
                return balls.midpoint(lower), balls.midpoint(upper)
        except balls.Unsupported:
            return None

    def range(self, atom: Atom) -> Interval:
        if atom in self.box:
            return self.box[atom]
        if ("range", atom) not in self.known:
            self.known["range", atom] = self._enclosure(Scalar.of(atom)) or self._range(atom)  # type: ignore[assignment]
        return self.known["range", atom]  # type: ignore[return-value]

    def _range(self, atom: Atom) -> Interval:
        zero, one = fmpq(0), fmpq(1)
        if isinstance(atom, (Sine, Cosine)):
            pi = to_scalar(sp.pi)
            angle = atom.arguments[0] * atom.unit + (pi / 2 if isinstance(atom, Cosine) else 0)
            for turn in (0, -1, 1, 2):
                if self.of(angle - turn * pi) > 0 and self.of((turn + 1) * pi - angle) > 0:
                    return (-one, zero) if turn % 2 else (zero, one)
            return -one, one
        if isinstance(atom, Exponential):
            return {1: (one, None), -1: (zero, one), 0: (zero, None)}[self.of(atom.arguments[0])]
        if isinstance(atom, Logarithm):
            return {1: (zero, None), -1: (None, zero), 0: (None, None)}[
                self.of(atom.arguments[0] - 1)
            ]
        if not atom.arguments and atom.detail in self.meanings:
            _, (lower, upper), like = self.meanings[atom.detail]
            sign = 0 if like is None else self.of(like)
            return (zero if sign > 0 else lower), (zero if sign < 0 else upper)
        return (zero if atom.nonnegative else None), None

    def of(self, x: Scalar) -> int:
        """Return 1 if x ≥ 0 on the region, −1 if x ≤ 0, and 0 if neither can be shown."""
        if (number := x.rational) is not None:
            return 1 if number >= 0 else -1
        if not x.is_real or not is_small(x):
            return 0
        number, powers = factors(x)
        sign = 1 if number > 0 else -1
        for factor, power in powers:
            if power % 2 and sign:
                sign *= self.of_factor(factor)
        if sign or len(powers) == 1:
            return sign
        return self._from_facts(x.numerator * x.denominator)

    def of_factor(self, x: Scalar) -> int:
        key = x.key
        if key not in self.known:
            # A question that comes up while it is being answered stays open.
            self.known[key] = 0
            self.known[key] = self._plain(x) or self._by_squaring(x) or self._from_facts(x)
        return self.known[key]

    def _plain(self, x: Scalar) -> int:
        if (constant := self._enclosure(x)) is not None:
            return 1 if constant[0] > 0 else -1 if constant[1] < 0 else 0
        for fact, _ in self.facts:
            if fact.size == x.size and (ratio := (x / fact).rational) is not None:
                return 1 if ratio > 0 else -1
        return 1 if self._covers(x, MAX_BOXES) else -1 if self._covers(-x, MAX_BOXES) else 0

    def _by_squaring(self, x: Scalar) -> int:
        """Find the sign of a + b·r, for a square root r, from those of a, b and a² − b²r²."""
        for atom in x.atoms:
            if isinstance(atom, Root) and atom.detail == 2:
                even = x.polynomial(x.num.subs({x.field.index[atom]: 0}))
                odd = x - even
                first, second = self.of(even), self.of(odd / Scalar.of(atom)) * atom.nonnegative
                if first == second or not even:
                    return second
                norm = even * even - odd * odd
                larger = self.of(norm) if norm else 0
                return first if larger > 0 else second if larger < 0 else 0
        return 0

    def _from_facts(self, x: Scalar) -> int:
        for fact, is_strict in self.facts:
            own, fact = common([x, fact])
            quotient, remainder = divmod(fact.num, own.num)
            if is_strict and remainder.is_zero() and (sign := self.of(own.polynomial(quotient))):
                return sign
        return 1 if self._exceeds_facts(x, 2) else -1 if self._exceeds_facts(-x, 2) else 0

    def _exceeds_facts(self, x: Scalar, depth: int) -> bool:
        """Say whether x is a positive multiple of some facts, plus something plainly positive."""
        for fact, _ in self.facts[:8]:
            own, fact = common([x, fact])
            terms = own.num.to_dict()
            ratios = {terms[m] / c for m, c in fact.num.to_dict().items() if m in terms}
            for ratio in sorted(ratio for ratio in ratios if ratio > 0)[:3]:
                rest = own - fact * ratio
                if self._covers(rest, 4) or (depth > 1 and self._exceeds_facts(rest, depth - 1)):
                    return True
        return False

    def is_strict(self, x: Scalar) -> bool:
        """Say whether x is positive, and nowhere zero, on the region."""
        if not x or self.of(x) <= 0:
            return False
        if x.rational is not None:
            return True
        if any(strict and (x / fact).rational is not None for fact, strict in self.facts if fact):
            return True
        return all(self._is_nowhere_zero(factor) for factor, power in factors(x)[1] if power > 0)

    def _is_nowhere_zero(self, x: Scalar) -> bool:
        if len(x.num) == 1 and isinstance(x.atoms[0], Exponential):
            return True
        if len(x.num) == 1 and isinstance(x.atoms[0], Root):
            return self.is_strict(x.atoms[0].arguments[0])
        if len(x.num) == 1 and isinstance(x.atoms[0], Logarithm):
            excess = x.atoms[0].arguments[0] - 1
            return self.is_strict(excess) or self.is_strict(-excess)
        if len(x.atoms) == 1 and isinstance(x.atoms[0], Exponential):
            exponent = x.atoms[0].arguments[0]
            if (x / (Scalar.of(x.atoms[0]) - 1)).rational is not None:
                return self.is_strict(exponent) or self.is_strict(-exponent)
        x = x * self.of_factor(x)
        for fact, is_strict in self.facts:
            own, fact = common([x, fact])
            if (
                is_strict
                and own
                and ((fact.num % own.num).is_zero() or self._covers(own - fact, 4))
            ):
                return True
        return bool(x) and self._covers(x - _HAIR, MAX_BOXES)

    def _covers(self, x: Scalar, budget: int) -> bool:
        """Say whether a polynomial is at least 0 on the box, halved up to `budget` times."""
        if not x.is_real or len(x.atoms) > 12:
            return False
        pending = [{x.field.index[atom]: self.range(atom) for atom in x.atoms}]
        for count in range(budget):
            box = pending.pop(0)
            signs = _coefficient_signs(x.num, box)
            if signs - {1}:
                if signs == {-1} or not box or _is_negative_inside(x.num, box):
                    return False
                position = list(box)[count % len(box)]
                position = next((p for p, ends in box.items() if ends == (None, None)), position)
                cut = _inside(box[position])
                halves = (box[position][0], cut), (cut, box[position][1])
                pending += [box | {position: half} for half in halves]
            if not pending:
                return True
        return False


def _alone(polynomial: flint.fmpq_poly, probe: fmpq, lower: Any, upper: Any) -> bool:
    """Say whether `probe` lies in the same gap between roots as the stretch (lower, upper)."""
    ends = [end for end in (lower, upper, probe) if end is not None]
    edges = [None, *(end for root in real_roots(polynomial) for end in root), None]
    gaps = list(pairwise(edges))[::2]
    return any((a is None or a <= min(ends)) and (b is None or max(ends) <= b) for a, b in gaps)


def _inside(interval: Interval) -> fmpq:
    lower, upper = interval
    if lower is None:
        return fmpq(0) if upper is None else upper - 1 - abs(upper)
    return lower + 1 + abs(lower) if upper is None else (lower + upper) / 2


def _is_negative_inside(poly: Poly, box: dict[int, Interval]) -> bool:
    return poly.subs({p: _inside(ends) for p, ends in box.items()}).leading_coefficient() < 0


def _coefficient_signs(poly: Poly, box: dict[int, Interval]) -> set[int]:
    """Map the box onto the positive orthant, where the signs of the coefficients tell."""
    for position, (lower, upper) in box.items():
        u, powers = poly.context().gen(position), coefficients_in(poly, position)
        if lower is None and upper is None:
            if any(power % 2 for power in powers):
                return {1, -1}
            continue
        if lower is None or upper is None:
            top, bottom = (upper - u if lower is None else lower + u), u**0
        else:
            top, bottom = lower + upper * u, 1 + u
        degree = max(powers, default=0)
        if len(poly) * (degree + 1) > 50 * MAX_TERMS:
            return {1, -1}
        poly = sum((c * top**k * bottom ** (degree - k) for k, c in powers.items()), 0 * u)
    return {1 if coefficient > 0 else -1 for coefficient in poly.coeffs()}
