"""Sines and cosines, and the splitting of arguments that they share with exponentials."""

from collections.abc import Iterator

import flint
import sympy as sp

from qsymb.scalars.field import Atom, Field, Poly
from qsymb.scalars.scalar import ONE, ZERO, Scalar

# exp(0.123456 t) is not tied to exp(t): that would take polynomials of degree 15,625.
MAX_HEIGHT = 24


class Multiple(Atom):
    """A function of unit·argument, where the detail is the unit's numerator and denominator."""

    kind = ""

    def prepare(self) -> None:
        self.family = (self.kind, self.arguments[0].key)
        self.unit = flint.fmpq(*self.detail)
        super().prepare()

    def angle(self, argument: sp.Expr) -> sp.Expr:
        return sp.Rational(*self.detail) * argument

    def steps_in(self, field: Field) -> tuple[Multiple, int]:
        """Return the field's atom of this type and family, and how many of its units make ours."""
        for atom in field.atoms:
            if isinstance(atom, type(self)) and atom.family == self.family:
                return atom, int(self.unit / atom.unit)
        raise LookupError("the field lacks this family")


def multiples(x: Scalar) -> Iterator[tuple[int, tuple[int, int], Scalar]]:
    """Split a non-zero x into terms sign·unit·argument, each argument in a standard form."""
    whole, rest = divmod(x.num, x.den)
    for poly, den in ((whole, x.field.one), (rest, x.den)):
        for powers, coefficient in poly.terms():
            argument = Scalar.reduced(x.field, x.field.context.term(1, powers), den)
            unit = abs(coefficient)
            if max(unit.p, unit.q) > MAX_HEIGHT:
                argument, unit = argument * unit, flint.fmpq(1)
            yield (1 if coefficient > 0 else -1), (int(unit.p), int(unit.q)), argument


class Cosine(Multiple):
    kind = "angle"

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.cos(self.angle(*arguments))

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return cos_sin(arguments[0] * self.unit)[0]

    def slope(self, symbol: sp.Symbol) -> Scalar:
        (x,) = self.arguments
        return -Scalar.of(Sine(self.detail, x)) * x.diff(symbol) * self.unit

    def inside(self, field: Field) -> Poly:
        finer, steps = self.steps_in(field)
        return _evaluate(flint.fmpz_poly.chebyshev_t(steps), field, finer)


class Sine(Multiple):
    kind = "angle"

    def prepare(self) -> None:
        super().prepare()
        self.depth += 1
        self.cosine = Cosine(self.detail, *self.arguments)
        self.relation = (2, 1 - Scalar.of(self.cosine) ** 2)

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.sin(self.angle(*arguments))

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return cos_sin(arguments[0] * self.unit)[1]

    def slope(self, symbol: sp.Symbol) -> Scalar:
        return Scalar.of(self.cosine) * self.arguments[0].diff(symbol) * self.unit

    def inside(self, field: Field) -> Poly:
        finer, steps = self.steps_in(field)
        cosine, _ = self.cosine.steps_in(field)
        factor = _evaluate(flint.fmpz_poly.chebyshev_u(steps - 1), field, cosine)
        return field.gens[field.index[finer]] * factor


def _evaluate(polynomial: flint.fmpz_poly, field: Field, atom: Atom) -> Poly:
    value = field.zero
    for coefficient in reversed(polynomial.coeffs()):
        value = value * field.gens[field.index[atom]] + coefficient
    return value


def cos_sin(x: Scalar) -> tuple[Scalar, Scalar]:
    """Return the cosine and sine of a real x, expanded by the addition theorems."""
    from qsymb.scalars.reading import to_scalar

    cos, sin = ONE, ZERO
    for sign, unit, argument in multiples(x):
        angle = sp.Rational(*unit) * argument.expr
        known = sp.cos(angle), sp.sin(angle)
        if angle.is_number and not any(value.has(sp.cos, sp.sin) for value in known):
            c, s = map(to_scalar, known)
        else:
            if argument.expr == sp.pi:
                # Tied to each other, multiples of π would hide relations such as cos(π) = −1.
                argument, unit = argument * flint.fmpq(*unit), (1, 1)
            c, s = Scalar.of(Cosine(unit, argument)), Scalar.of(Sine(unit, argument))
        cos, sin = cos * c - sign * sin * s, sin * c + sign * cos * s
    return cos, sin
