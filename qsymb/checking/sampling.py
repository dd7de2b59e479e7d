"""Points of a domain: simple ones, scattered ones, and those beside each bend of a formula."""

import random
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, pairwise, product
from typing import Any

import numpy as np
import scipy
import sympy as sp
from flint import acb, fmpq, fmpq_poly

from qsymb.checking import balls
from qsymb.checking.balls import Point
from qsymb.checking.domain import Domain
from qsymb.checking.programs import Program
from qsymb.checking.signs import MAX_DEGREE, real_roots
from qsymb.core import InvalidInput

_SIMPLE = [fmpq(*pair) for pair in [
    (1, 2), (1, 3), (1, 4), (1, 1), (2, 1), (-1, 2), (3, 1), (1, 5), (-1, 3), (-2, 1), (2, 3),
    (-1, 1), (3, 4), (1, 10), (-1, 4), (5, 1), (-3, 1),
]]  # fmt: skip
_BENDING_AT_ZERO = (sp.Abs, sp.sign, sp.log, sp.Heaviside, sp.arg, sp.acot, sp.atan2)
_BENDING_AT_ONE = (sp.asin, sp.acos, sp.atanh, sp.acosh, sp.acoth, sp.asec, sp.acsc, sp.asech)


def bends(expr: sp.Expr) -> set[sp.Expr]:
    """Return the expressions at whose zeros `expr` may stop being analytic."""
    found = set()
    for part in sp.preorder_traversal(expr):
        if part.is_Pow and not (part.exp.is_Integer and part.exp > 0):
            found.add(part.base)
        elif isinstance(part, _BENDING_AT_ZERO):
            found.update(part.args)
        elif isinstance(part, _BENDING_AT_ONE):
            found.update((part.args[0] - 1, part.args[0] + 1))
        elif isinstance(part, (sp.floor, sp.ceiling)):
            found.update(part.args[0] - k for k in (-1, 0, 1, 2))
        elif isinstance(part, (sp.Max, sp.Min, sp.KroneckerDelta, sp.Rel)):
            found.update(a - b for a in part.args for b in part.args)
        elif isinstance(part, balls.Provided):
            found.add(part.args[1])
    return {bend for bend in found if bend.free_symbols and bend.free_symbols <= expr.free_symbols}


def rounded(value: fmpq, denominator: int) -> fmpq:
    """Return the nearest fraction whose denominator is at most this."""
    near = Fraction(int(value.p), int(value.q)).limit_denominator(denominator)
    return fmpq(near.numerator, near.denominator)


class Sampler:
    """Draws points of a domain. The same domain always gives the same points."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.boxes = domain, domain.boxes()
        self.random = random.Random(0)
        self.simple = list(islice(self._simple(), 8 * len(self.boxes))) or [self._first()]

    def _simple(self) -> Iterator[Point]:
        choices = [
            {s: self._simple_values(s, *ends) for s, ends in box.items()} for box in self.boxes
        ]
        seen = []
        for turn in range(24):
            for choice in choices:
                point = {
                    symbol: values[(turn + k * (1 + turn // 3)) % len(values)]
                    for k, (symbol, values) in enumerate(choice.items())
                }
                if point not in seen and self.domain.contains(point):
                    seen.append(point)
                    yield point

    def _simple_values(self, symbol: Any, lower: Any, upper: Any) -> list[fmpq]:
        if symbol in self.domain.whole:
            start = lower.ceil() if lower is not None else 0 if upper is None else upper.floor() - 5
            return [fmpq(start + step) for step in (2, 3, 1, 0, 4, 5, -1, -2)]
        inside = [
            v for v in _SIMPLE if (lower is None or v > lower) and (upper is None or v < upper)
        ]
        if len(inside) > 2:
            return inside
        if lower is None or upper is None:
            side, end = (-1, upper) if lower is None else (1, lower)
            return [fmpq(end.floor() + side * step) for step in (2, 3, 5, 10)]
        width = upper - lower
        denominator = int((20 / width).ceil()) if width else int(lower.q)
        return inside + [rounded(lower + width * v, denominator) for v in _SIMPLE if 0 < v < 1]

    def _draw(self, symbol: Any, lower: Any, upper: Any, shrink: fmpq) -> fmpq:
        chance = self.random
        fraction = fmpq(chance.randrange(1, 10007), 10007)
        scale = fmpq(10) ** chance.choice((0, 0, 0, 0, 1, 1, 1, 2, 3, -1, -3, -9))
        if symbol in self.domain.whole:
            scale = fmpq(chance.choice((4, 8, 16, 40)))
        if lower is None and upper is None:
            value = chance.choice((-1, 1)) * fraction * scale * shrink
        elif lower is None or upper is None:
            value = upper - fraction * scale if lower is None else lower + fraction * scale * shrink
        else:
            fraction *= min(scale, 1)
            value = lower + (upper - lower) * chance.choice((fraction, 1 - fraction))
            centre = min(max(fmpq(0), lower), upper)
            value = centre + (value - centre) * shrink
        return fmpq(value.round()) if symbol in self.domain.whole else value

    def _candidate(self, turn: int) -> Point:
        # In many dimensions a ball or a simplex fills little of its box.
        shrink = fmpq(1, self.random.choice((1, 1, max(len(self.domain.symbols), 1))))
        box = self.boxes[turn % len(self.boxes)]
        return {symbol: self._draw(symbol, a, b, shrink) for symbol, (a, b) in box.items()}

    def scattered(self) -> Iterator[Point]:
        """Yield random points of all sizes, some very near the edges."""
        if not self.domain.symbols:
            return
        last = self.simple[0]
        for turn in range(1000):
            candidates = (self._candidate(4 * turn + turn + k) for k in range(4))
            point = next(filter(self.domain.contains, candidates), None)
            if point is None:
                # A thin domain is explored by walking along lines inside it.
                symbol = self.random.choice(self.domain.symbols)
                line = list(self.along(last, symbol, [], near=False))
                point = self.random.choice(line or [last])
            last = point
            yield point

    def corners(self) -> Iterator[Point]:
        """Yield points near the edges in every symbol at once."""
        for box in self.boxes:
            ends = []
            for symbol, (lower, upper) in box.items():
                hair = 0 if symbol in self.domain.whole else fmpq(1, 10**9)
                width = 1 if lower is None or upper is None else min(upper - lower, 1)
                far = fmpq(40 if symbol in self.domain.whole else 1001)
                low = -far - abs(upper or 0) if lower is None else lower + hair * width
                high = far + abs(lower or 0) if upper is None else upper - hair * width
                ends.append((low, high))
            choices = (
                product(*ends)
                if len(ends) < 6
                else ([self.random.choice(e) for e in ends] for _ in range(32))
            )
            yield from filter(
                self.domain.contains, (dict(zip(box, c, strict=True)) for c in choices)
            )

    def beyond(self, bend: sp.Expr, points: list[Point]) -> Iterator[Point]:
        """If `bend` has one sign at all these points, seek the island where it has the other."""
        program = Program([bend], self.domain.clock)
        values = [] if program.has_integrals else [(program(point)[0], point) for point in points]
        signs = {sign for value, _ in values if (sign := balls.sign_of(value))}
        if len(signs) != 1 or self.domain.fixes_sign(bend):
            return
        opposite = -signs.pop() * bend
        values = [
            (abs(complex(acb(value))), point) for value, point in values if balls.sign_of(value)
        ]
        start = min(values, key=lambda pair: pair[0])[1]
        for prover in self.domain.provers:
            point = self._deepest(
                start, [opposite, *(expr for expr, _ in prover.inequalities)], 400
            )
            point = {s: fmpq(v.round()) if s in self.domain.whole else v for s, v in point.items()}
            if self.domain.contains(point):
                yield point

    def along(self, point: Point, symbol: Any, others: Any, near: bool = True) -> Iterator[Point]:
        """Vary one symbol: between the zeros of the borders and of `others`, at and beside them."""
        exprs = [expr for expr in (*self.domain.borders, *others) if symbol in expr.free_symbols]
        zeros = sorted({zero for expr in exprs for zero in self._zeros(expr, point, symbol)})
        values = []
        if zeros:
            ends = [zeros[0] - 1 - abs(zeros[0]), *zeros, zeros[-1] + 1 + abs(zeros[-1])]
            for lower, upper in pairwise(ends):
                width = upper - lower
                fraction = fmpq(self.random.randrange(10, 91), 101)
                values.append(rounded(lower + width * fraction, int((1000 / width).ceil())))
                values += [lower + width / 10**12, upper - width / 10**12, upper] * near
        if symbol in self.domain.whole:
            values = list(dict.fromkeys(fmpq(v.floor() + step) for v in values for step in (0, 1)))
        return filter(self.domain.contains, ({**point, symbol: value} for value in values))

    def _zeros(self, expr: sp.Expr, point: Point, symbol: Any) -> list[fmpq]:
        try:
            parts = _as_fraction(expr, point, symbol)
            return [lower for part in parts for lower, _ in real_roots(part)]
        except balls.Unsupported:
            return self._sign_changes(expr, point, symbol)

    def _sign_changes(self, expr: sp.Expr, point: Point, symbol: Any) -> list[fmpq]:
        """Find zeros of any function, by bisection on a ladder of values."""
        program = Program([expr], self.domain.clock)
        if program.has_integrals:
            return []

        def sign(value: fmpq) -> int | None:
            return balls.sign_of(program({**point, symbol: value})[0])

        rungs = [fmpq(k, 7) for k in range(1, 49, 2)] + [
            fmpq(10) ** k for k in (-9, -3, 1, 2, 3, 6, 30)
        ]
        ladder = {point[symbol], *rungs, *(-rung for rung in rungs)}
        for lower, upper in (box[symbol] for box in self.boxes):
            if lower is not None and upper is not None:
                ladder.update(lower + (upper - lower) * fmpq(k, 17) for k in range(18))
        signed = [(value, sign(value)) for value in sorted(ladder)]
        zeros: list[Any] = []
        for (lower, first), (upper, second) in pairwise(signed):
            if first != second and len(zeros) < 8:
                for _ in range(50):
                    middle = (lower + upper) / 2
                    lower, upper = (middle, upper) if sign(middle) == first else (lower, middle)
                zeros.append(lower)
        return zeros

    def _first(self) -> Point:
        """Search for a point of a domain that holds no simple one."""
        domain = self.domain
        for turn in range(100 if domain.symbols else 0):
            point = self._candidate(turn)
            if domain.contains(point):
                return point
            for symbol in domain.symbols if turn < 8 else ():
                for found in self.along(point, symbol, []):
                    return found
        for turn in range(2 * len(self.boxes) if domain.symbols else 0):
            region = domain.provers[turn % len(self.boxes)].inequalities
            point = self._deepest(self._candidate(turn), [expr for expr, _ in region], 1500)
            for denominator in (1, 10, 10**3, 10**6, 10**15):
                near = {symbol: rounded(value, denominator) for symbol, value in point.items()}
                if domain.contains(near):
                    return near
        raise InvalidInput(
            f"where is {domain.condition}, and no point was found at which it holds: the domain "
            "is empty, or too thin to sample. Give each symbol's range."
        )

    def _deepest(self, start: Point, exprs: list[sp.Expr], effort: int) -> Point:
        """Make the least of these expressions as large as a simplex search can."""
        margins = Program(exprs, self.domain.clock)

        def at(x: np.ndarray) -> Point:
            exact = (fmpq(*float(value).as_integer_ratio()) for value in np.clip(x, -1e30, 1e30))
            return dict(zip(start, exact, strict=True))

        def violation(x: np.ndarray) -> float:
            values = [complex(acb(margin)) for margin in margins(at(x))]
            worst = max((abs(value.imag) - value.real for value in values), default=0.0)
            return float(np.clip(worst, -1, 1e300)) if np.isfinite(worst) else 1e300

        x = np.array([float(value) for value in start.values()])
        simplex = np.vstack([x, x + np.eye(len(x))])
        options = {"xatol": 1e-13, "fatol": 1e-30, "maxfev": effort, "initial_simplex": simplex}
        return at(scipy.optimize.minimize(violation, x, method="Nelder-Mead", options=options).x)


def _as_fraction(expr: sp.Expr, point: Point, symbol: Any) -> tuple[fmpq_poly, fmpq_poly]:
    """Return an expression as a ratio of polynomials in one symbol, the others being fixed."""
    one = fmpq_poly([1])
    if symbol not in expr.free_symbols:
        value = Program([expr])(point)[0]
        if not balls.is_defined(value):
            raise balls.Unsupported
        return one * balls.midpoint(value), one
    if expr == symbol:
        return fmpq_poly([0, 1]), one
    if expr.is_Pow and expr.exp.is_Integer:
        top, bottom = _as_fraction(expr.base, point, symbol)[:: 1 if expr.exp > 0 else -1]
        if max(top.degree(), bottom.degree(), 1) * abs(expr.exp) <= MAX_DEGREE:
            return top ** abs(int(expr.exp)), bottom ** abs(int(expr.exp))
    if not (expr.is_Add or expr.is_Mul):
        raise balls.Unsupported
    top, bottom = (0 * one if expr.is_Add else one), one
    for above, below in (_as_fraction(argument, point, symbol) for argument in expr.args):
        top, bottom = (top * below + above * bottom if expr.is_Add else top * above), bottom * below
        if max(top.degree(), bottom.degree()) > MAX_DEGREE:
            raise balls.Unsupported
    return top, bottom
