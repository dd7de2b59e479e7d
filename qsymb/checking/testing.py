"""Comparing two sides at points, in ball arithmetic."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import sympy as sp
from flint import acb, arb, fmpq

from qsymb.checking import balls
from qsymb.checking.balls import Point
from qsymb.checking.programs import Program
from qsymb.checking.sampling import Sampler, bends, rounded
from qsymb.core import precision

DIGITS = 50
BITS = 400
DEEP_BITS = 6000
POINTS = 120
POINTS_WITH_INTEGRALS = 10


@dataclass(frozen=True)
class Separation:
    """A point of the domain at which the balls of the two sides are disjoint."""

    point: Point
    left: Any
    right: Any
    bits: int

    @property
    def is_real(self) -> bool:
        return all(acb(value).imag.contains(0) for value in (self.left, self.right))

    def values(self) -> tuple[sp.Expr, sp.Expr]:
        """Return both values, with enough digits to show that they differ."""
        with precision(self.bits):
            left, right = acb(self.left), acb(self.right)
            gap = (abs(left) + abs(right)) / abs(left - right)
            shared = float(gap.log().mid()) / math.log(10) if gap.is_finite() else 0
            digits = min(max(int(shared) + 5, 12), 120)
            return shown(self.left, digits), shown(self.right, digits)


def shown(value: Any, digits: int) -> sp.Expr:
    """Return a value as a short exact number if it is one, and else rounded."""
    if isinstance(value, fmpq) and value.height_bits() < 24:
        return sp.Rational(int(value.p), int(value.q))

    def part(real: arb) -> sp.Expr:
        if real.contains(0):
            return sp.S.Zero
        mantissa, exponent = map(int, real.mid().man_exp())
        return sp.Float(sp.Float((int(mantissa < 0), abs(mantissa), exponent), digits + 10), digits)

    value = acb(value)
    return part(value.real) + sp.I * part(value.imag)


class Comparison:
    """Two sides on a domain, and the tally of the points at which they have been compared."""

    def __init__(self, left: sp.Expr, right: sp.Expr, sampler: Sampler) -> None:
        self.left, self.right, self.sampler = left, right, sampler
        self.domain = sampler.domain
        # SymPy cancels equal terms in the difference, which lets a tiny error show.
        self.program = Program([left, right, left - right], self.domain.clock)
        numbers = [value for value in self.program.initial if value is not None]
        self.bits = BITS + 2 * min(max((n.height_bits() for n in numbers), default=0), 20_000)
        self.matches = self.defined = self.blurred = 0
        self.failures: list[Point] = []
        self.suspicion: Separation | None = None

    def at(self, point: Point, bits: int = 0) -> Separation | None:
        """Compare at one point, raising the precision until the answer is clear."""
        ladder = [bits] if bits else [self.bits, 4 * self.bits, 16 * self.bits]
        for bits in ladder[: 2 if self.program.has_integrals else 3]:
            self.program.estimates = bits > self.bits
            with precision(bits):
                left, right, difference = self.program(point)
                if not (balls.is_defined(left) and balls.is_defined(right)):
                    if self.program.has_integrals:
                        break
                    continue
                self.defined += 1
                gaps = [acb(left - right), acb(difference)]
                if any(gap.is_finite() and not gap.contains(0) for gap in gaps):
                    found = Separation(point, left, right, bits)
                    if self.program.is_rigorous:
                        return found
                    self.suspicion = found
                    return None
                size = acb(left).abs_lower().max(acb(right).abs_lower())
                if gaps[0].abs_upper() <= (size if size > 0 else 1) * arb(10) ** -DIGITS:
                    # Between huge sides, even 50 digits can hide an added constant.
                    is_blurred = not gaps[0].abs_upper() <= arb(10) ** -DIGITS
                    if is_blurred and bits < ladder[-1] and not self.program.has_integrals:
                        continue
                    self.matches += 1
                    self.blurred += is_blurred and not self.program.has_integrals
                    return None
        return self._with_exact_integers(point)

    def _with_exact_integers(self, point: Point) -> Separation | None:
        """Balls cannot tell that exp(2πi/n) is 1 at n = 1, but SymPy can."""
        sides = sp.Tuple(self.left, self.right)
        whole = sides.free_symbols & self.domain.whole & point.keys()
        values = {symbol: sp.Integer(int(point[symbol].p)) for symbol in whole}
        if values and sides.has(sp.Piecewise):
            cases = {case: case.xreplace(values) for case in sides.atoms(sp.Eq)}
            settled = sides.xreplace({k: v for k, v in cases.items() if v in (True, False)})
            if settled != sides:
                inner = Comparison(settled[0], settled[1], self.sampler)
                found = inner.at(point)
                self.defined += inner.defined
                self.matches += inner.matches
                self.failures += inner.failures
                return found
        self.failures.append(point)
        return None

    def search(self, points: Iterable[Point], patience: int = 0) -> Separation | None:
        """Return a separation, preferring among the next `patience` points one with real values."""
        found = None
        for point in points:
            separation = self.at(point)
            if separation is not None and separation.is_real:
                return separation
            found = found or separation
            patience -= found is not None
            if patience < 0 or self.suspicion:
                break
        return found

    def probe(self) -> Separation | None:
        """Try a few simple points, which is enough to refute nearly every false claim."""
        points = self.sampler.simple
        return self.search(points[:3] if self.program.has_integrals else points, len(points))

    def survey(self) -> tuple[Separation | None, bool]:
        """Try points all over the domain; return any separation, and whether the sides agree."""
        count = POINTS_WITH_INTEGRALS if self.program.has_integrals else POINTS
        self.matches, self.blurred, self.failures = 0, 0, []
        scattered = list(islice(self.sampler.scattered(), count)) or self.sampler.simple
        found = self.search(scattered, count)
        # Isolated failures are poles, or cancellation past all precision; many are a region.
        agrees = self.matches >= 0.9 * len(scattered) or (
            self.program.has_integrals and self.matches >= 0.6 * len(scattered)
        )
        agrees = agrees and self.blurred <= self.matches / 3
        found = found or self.search(self._beside_bends(scattered), count)
        for point in (
            self.sampler.simple[:3] if found is None and not self.program.has_integrals else ()
        ):
            found = found or self.at(point, max(DEEP_BITS, self.bits))
        return found, agrees and found is None and self.suspicion is None

    def _beside_bends(self, scattered: list[Point]) -> Iterator[Point]:
        if self.program.has_integrals:
            return
        others = sorted(bends(self.left) | bends(self.right), key=sp.default_sort_key)
        corners = list(self.sampler.corners())
        starts = self.sampler.simple[:1]
        if len(self.domain.symbols) > 1:
            starts += scattered[:3] + corners[:8]
        yield from corners
        islands = (
            p for bend in others for p in self.sampler.beyond(bend, scattered[:40] + corners)
        )
        for start in chain(starts, islands):
            yield start
            for symbol in self.domain.symbols:
                yield from self.sampler.along(start, symbol, others)

    def simplified(self, found: Separation) -> Separation:
        """Return a separation at rounder numbers, where there is one nearby."""
        for symbol in () if self.program.has_integrals else found.point:
            value = found.point[symbol]
            for denominator in (1, 2, 10, 100, 10**4, 10**8, 10**16):
                if value.q <= max(denominator, 10):
                    break
                point = {**found.point, symbol: rounded(value, denominator)}
                simpler = self.at(point) if self.domain.contains(point) else None
                if simpler is not None and simpler.is_real >= found.is_real:
                    found = simpler
                    break
        return found
