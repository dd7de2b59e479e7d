"""Information matrices of a density in closed form.

The support is cut into frames x(y; θ) that move with the parameters, each chosen so that the
density g of y is as plain as can be. With K = ∂F/∂θ at fixed y, mass moves at the velocity
v = ∂x/∂θ − K/f, and G_ij = ∫ v_i v_j g dy. A support that moves needs no boundary terms.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from qsymb.core import NoClosedForm
from qsymb.transport.density.density import Density
from qsymb.transport.density.euler import Integrator, power_law, to_expr, y
from qsymb.transport.density.region import Region


@dataclass(frozen=True)
class Frame:
    """The density `pdf` along x = `position` for 0 < y < `end`; x rises if `direction` is 1."""

    pdf: sp.Expr
    position: sp.Expr
    end: sp.Expr
    direction: int


class ClosedForm:
    """The integrals of one density, in the region around a point where it is a density."""

    def __init__(self, density: Density, witness: dict[sp.Symbol, sp.Expr]) -> None:
        self.density, self.x, self.region = density, density.x, Region(witness)
        self.integrator = Integrator(self.region)
        self.frames = [frame for a, b in pairwise(self._cuts()) for frame in self._frames(a, b)]

    def _cuts(self) -> list[sp.Expr]:
        density, value = self.density, self.region.value
        ends = [density.lower, density.upper]
        kinks = [k for k in density.kinks if all(sp.expand(k - end) != 0 for end in ends)]
        ordered = sorted([*ends, *kinks], key=value)
        for a, b in pairwise(ordered):
            if a.is_finite is not False and b.is_finite is not False:
                self.region.require(b - a)
        return ordered[ordered.index(density.lower) : ordered.index(density.upper) + 1]

    def _frames(self, a: sp.Expr, b: sp.Expr) -> Iterator[Frame]:
        if a.is_infinite:
            inside = sp.Rational(1, 7) if b.is_infinite else b - 1
        else:
            inside = a + 1 if b.is_infinite else (a + b) / 2
        pdf = self.region.branch(self.density.pdf, self.x, inside)
        pdf = pdf.rewrite(HyperbolicFunction, sp.exp)
        if pdf == 0:
            return
        for end in (a, b):
            if not end.is_infinite and (height := sp.factor(pdf.subs(self.x, end))) != 0:
                if height.is_rational_function() and not height.has(sp.nan, sp.zoo):
                    self.region.require(height)
        if not a.is_infinite and not b.is_infinite:
            yield Frame(pdf, a + (b - a) * y, sp.S.One, 1)
        elif a.is_infinite and b.is_infinite:
            yield from map(self._scaled, self._line(pdf, self.x))
        elif b.is_infinite and any(_is_log_squared(part, self.x) for part in pdf.atoms(sp.Pow)):
            yield from map(self._scaled, self._line(pdf, a + sp.exp(self.x)))
        else:
            anchor, direction = (a, 1) if b.is_infinite else (b, -1)
            yield self._scaled(Frame(pdf, anchor + direction * y, sp.oo, direction))

    def _line(self, pdf: sp.Expr, position: sp.Expr) -> list[Frame]:
        """Cut the whole line of x at the centre of a quadratic, or take an exponential as y."""
        x, real = self.x, sp.Dummy(real=True)
        moved = pdf.xreplace({x: position.xreplace({x: real})})
        moved = sp.expand_log(moved, force=True).xreplace({real: x})
        exponents = [call.args[0] for call in moved.atoms(sp.exp)]
        parts = [*exponents, *(power.base for power in moved.atoms(sp.Pow))]
        polynomials = [sp.Poly(p, x) for p in sp.ordered(parts) if p.is_polynomial(x) and p.has(x)]
        if curved := [p for p in polynomials if p.degree() > 1]:
            degree, (top, below) = curved[-1].degree(), curved[-1].all_coeffs()[:2]
            centre = sp.factor(-below / (degree * top))
            return [Frame(pdf, position.subs(x, centre + k * y), sp.oo, k) for k in (-1, 1)]
        lines = [p for p in polynomials if p.as_expr().expand() in map(sp.expand, exponents)]
        if not lines:
            raise NoClosedForm("The density has no centre to integrate from.")
        slope, offset = min(lines, key=lambda p: abs(self.region.value(p.LC()))).all_coeffs()
        along = position.subs(x, sp.expand((sp.log(y) - offset) / slope))
        return [Frame(pdf, along, sp.oo, self.region.sign(slope))]

    def _scaled(self, frame: Frame) -> Frame:
        """Change y so that the b·y^n in the density's exponential or binomial becomes y."""
        powers = dict(next(iter(self.integrator.expand(self._weight(frame)))))
        kernels = [-powers[sp.E]] if sp.E in powers else [b - 1 for b in powers if b.is_Add]
        if len(kernels) != 1:
            return frame
        b, n = power_law(kernels[0])
        old = self.region.power(b, -1 / n) * y ** (1 / n)
        position = frame.position.xreplace({y: old})
        return replace(frame, position=position, direction=frame.direction * self.region.sign(n))

    def _weight(self, frame: Frame) -> sp.Expr:
        """Return g, the density of y."""
        weight = self._along(frame, frame.pdf) * frame.position.diff(y) * frame.direction
        return to_expr(self.integrator.expand(weight))

    def _along(self, frame: Frame, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({self.x: frame.position})

    def _gram(self, frame: Frame, fields: list[sp.Expr]) -> sp.Matrix:
        weight, matrix = self._weight(frame), sp.zeros(len(fields))
        for i, a in enumerate(fields):
            for j, b in enumerate(fields[: i + 1]):
                terms = (p * q * weight for p, q in _pairs(a, b))
                value = sp.Add(*(self.integrator.integral(term, frame.end) for term in terms))
                matrix[i, j] = matrix[j, i] = value
        return matrix

    def fisher(self, parameters: tuple[sp.Symbol, ...]) -> sp.Matrix:
        total = sp.zeros(len(parameters))
        for frame in self.frames:
            scores = [self._along(frame, _score(frame.pdf, p)) for p in parameters]
            total += self._gram(frame, scores)
        return total

    def wasserstein(self, parameters: tuple[sp.Symbol, ...]) -> sp.Matrix:
        total, below = sp.zeros(len(parameters)), sp.S.Zero
        for frame in self.frames:
            weight = self._weight(frame)
            mass = tidy(self.integrator.integral(weight, frame.end))
            start = below if frame.direction > 0 else below + mass
            velocities = []
            for p in parameters:
                flux = tidy(start.diff(p)) * frame.direction + self._gain(weight, p)
                v = frame.position.diff(p) - flux * frame.position.diff(y) / weight
                velocities.append(sp.factor(v) if v.is_rational_function(y) else v)
            total, below = total + self._gram(frame, velocities), below + mass
        return total

    def _gain(self, weight: sp.Expr, parameter: sp.Symbol) -> sp.Expr:
        """Return the derivative of the mass between 0 and y."""
        if all(tidy(c) == 0 for c in self.integrator.expand(weight.diff(parameter)).values()):
            return sp.S.Zero
        reach = sp.Dummy(positive=True)
        self.region.witness[reach] = sp.Rational(1, 3)
        mass = self.integrator.integral(reach * weight.xreplace({y: reach * y}), sp.S.One)
        self.region.positive = {p: None for p in self.region.positive if not p.has(reach)}
        return to_expr(self.integrator.expand(mass.diff(parameter).xreplace({reach: y})))


def _pairs(a: sp.Expr, b: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Multiply out first, so that a density cancels against itself before it is expanded."""
    return ((p, q) for p in sp.Add.make_args(a) for q in sp.Add.make_args(b))


def _score(pdf: sp.Expr, parameter: sp.Symbol) -> sp.Expr:
    """Return ∂ log pdf, a factor at a time."""
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(pdf))
    return sp.Add(*((n * sp.log(base)).diff(parameter) for base, n in powers))


def _is_log_squared(part: sp.Pow, x: sp.Symbol) -> bool:
    return part.exp == 2 and any(call.has(x) for call in part.base.atoms(sp.log))


def tidy(expr: sp.Expr) -> sp.Expr:
    """Return a short form of an integral's value."""
    expr = expr.replace(sp.beta, lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b))
    expr = expr.replace(sp.gamma, lambda a: sp.expand_func(sp.gamma(sp.expand(a))))
    expr = expr.replace(sp.polygamma, lambda n, a: sp.expand_func(sp.polygamma(n, sp.expand(a))))
    expanded = sp.expand(expr, multinomial=False, mul=False, log=False)
    return min(sp.factor(expanded), sp.expand(sp.factor(expanded)), key=sp.count_ops)
