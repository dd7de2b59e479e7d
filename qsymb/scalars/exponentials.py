"""Exponentials, logarithms and the logarithmic mean."""

import flint
import sympy as sp

from qsymb.scalars.field import Atom, Field, Poly, content
from qsymb.scalars.periodic import Multiple, cos_sin, multiples
from qsymb.scalars.radicals import Root, either_root, factors, root, sign
from qsymb.scalars.scalar import ONE, ZERO, I, Scalar, common, over_one_denominator


class Exponential(Multiple):
    kind = "exponent"

    def prepare(self) -> None:
        super().prepare()
        self.nonnegative = self.is_real

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.exp(self.angle(*arguments))

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return exp(arguments[0] * self.unit)

    def slope(self, symbol: sp.Symbol) -> Scalar:
        return Scalar.of(self) * self.arguments[0].diff(symbol) * self.unit

    def inside(self, field: Field) -> Poly:
        finer, steps = self.steps_in(field)
        return field.gens[field.index[finer]] ** steps


class Logarithm(Atom):
    def prepare(self) -> None:
        super().prepare()
        number = self.arguments[0].rational
        self.nonnegative = number is not None and number > 1

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.log(*arguments)

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return log(*arguments)

    def slope(self, symbol: sp.Symbol) -> Scalar:
        (x,) = self.arguments
        return x.diff(symbol) / x


class Atanh(Atom):
    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.atanh(*arguments)

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return atanh(*arguments)

    def slope(self, symbol: sp.Symbol) -> Scalar:
        (x,) = self.arguments
        return x.diff(symbol) / (1 - x * x)


class Mean(Atom):
    """An atom that is smooth where its elementary form, `unfolded`, is 0/0."""

    @property
    def is_elementary(self) -> bool:
        """Whether the unfolded form has no logarithm, as between Boltzmann weights."""
        return False

    def unfolded(self) -> Scalar:
        raise NotImplementedError


class AtanhRatio(Mean):
    """atanh(r)/r for the argument r². The root is not an atom of its field."""

    nonnegative = True

    @property
    def radius(self) -> Scalar:
        return _upright(either_root(self.arguments[0]))

    def unfolded(self) -> Scalar:
        return atanh(self.radius) / self.radius

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return atanh_ratio(*arguments)

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.atanh(self.radius.expr) / self.radius.expr

    def slope(self, symbol: sp.Symbol) -> Scalar:
        (u,) = self.arguments
        return (1 / (1 - u) - Scalar.of(self)) * u.diff(symbol) / (2 * u)


class LogarithmicMean(Mean):
    """(a − b)/log(a/b), for coprime polynomials a and b of equal sign."""

    @property
    def is_elementary(self) -> bool:
        return _is_exponential(self.arguments[0] / self.arguments[1])

    def unfolded(self) -> Scalar:
        a, b = self.arguments
        return (a - b) / log(a / b)

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return log_mean(*arguments)

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        a, b = self.arguments
        return (a - b).expr / log(a / b).expr

    def slope(self, symbol: sp.Symbol) -> Scalar:
        a, b = self.arguments
        mean, da, db = Scalar.of(self), a.diff(symbol), b.diff(symbol)
        return mean * (da - db - mean * (da / a - db / b)) / (a - b)


def exp(x: Scalar) -> Scalar:
    """Return eˣ as a product of one atom for each term of x."""
    result = ONE
    if not x.is_real and x.real.is_real:
        cos, sin = cos_sin(x.imag)
        x, result = x.real, cos + I * sin
    for direction, unit, argument in multiples(x):
        atom = argument.atoms[0] if argument.atoms else None
        if isinstance(atom, Logarithm) and argument == Scalar.of(atom):
            result *= root(atom.arguments[0], unit[1]) ** (direction * unit[0])
        else:
            result *= Scalar.of(Exponential(unit, argument)) ** direction
    return result


def _log_of_number(number: flint.fmpq) -> Scalar:
    result = ZERO
    for side, integer in ((1, number.p), (-1, number.q)):
        for prime, power in integer.factor_smooth(32):
            result += side * int(power) * Scalar.of(Logarithm(None, Scalar.of(int(prime))))
    return result


def log(x: Scalar) -> Scalar:
    """Return the principal logarithm. Exponentials leave it; so does all of a plain monomial."""
    if not x:
        raise ZeroDivisionError("the logarithm of an expression that is identically zero")
    number, powers = factors(x)
    result, rest = ZERO, x
    splits = number > 0 and all(len(f.num) == 1 and sign(f) > 0 for f, _ in powers)
    for factor, power in powers:
        atom = factor.atoms[0]
        if len(factor.num) == 1 and isinstance(atom, Exponential) and atom.is_real:
            result += power * atom.arguments[0] * atom.unit
        elif splits and isinstance(atom, Root):
            result += power * log(atom.arguments[0]) / atom.detail
        elif splits:
            result += power * Scalar.of(Logarithm(None, factor))
        else:
            continue
        rest /= factor**power
    if rest.rational is not None and rest.rational > 0:
        return result + _log_of_number(rest.rational)
    if sign(rest) < 0:
        from qsymb.scalars.reading import to_scalar

        return result + log(-rest) + I * to_scalar(sp.pi)
    return result + Scalar.of(Logarithm(None, rest))


def _upright(x: Scalar) -> Scalar:
    """Return x or −x, whichever has a positive constant term, or else a positive first term."""
    last = len(x.num) - 1
    by_first = any(x.num.monomial(last)) or any(isinstance(a, Exponential) for a in x.atoms)
    return x if x.num.coefficient(0 if by_first else last) > 0 else -x


def atanh(x: Scalar) -> Scalar:
    if not x:
        return x
    if x * x == 1:
        raise ZeroDivisionError("atanh(±1) is infinite")
    standard = _upright(x)
    return Scalar.of(Atanh(None, standard)) * (1 if standard is x else -1)


def atanh_ratio(square: Scalar) -> Scalar:
    """Return atanh(r)/r, given r²."""
    if square == 1:
        raise ZeroDivisionError("atanh(±1) is infinite")
    return Scalar.of(AtanhRatio(None, square)) if square else ONE


def _roots_in(x: Scalar) -> int:
    return sum(isinstance(atom, Root) and bool(atom.symbols) for atom in x.atoms)


def log_mean(a: Scalar, b: Scalar) -> Scalar:
    """Return (a − b)/log(a/b) for positive a and b, with the part that can be 0/0 as an atom.

    >>> from qsymb.scalars import to_scalars
    >>> x = sp.Symbol("x")
    >>> log_mean(*to_scalars([1 + x, 1 - x])).expr
    x/atanh(x)
    """
    if not a or not b:
        return ZERO
    if a == b:
        return a
    ratio = a / b
    if not ratio.free_symbols:
        return (a - b) / log(ratio)
    contrast = (ratio - 1) / (ratio + 1)
    square = contrast * contrast
    centred = not contrast.denominator.free_symbols or not (a + b).free_symbols
    if (centred or _roots_in(square) < _roots_in(ratio)) and not _is_exponential(ratio):
        return (a + b) / (2 * atanh_ratio(square))
    # The mean is symmetric and homogeneous, so one atom serves every pair with this ratio.
    top, bottom = _coprime_pair(a, b)
    gap = top - bottom
    pair = (top, bottom) if _upright(gap) is gap else (bottom, top)
    return a / top * Scalar.of(LogarithmicMean(None, *pair))


def _is_exponential(x: Scalar) -> bool:
    return x.size == 2 and all(isinstance(atom, Exponential) for atom in x.atoms)


def _coprime_pair(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """Return polynomials with integer coefficients, no common factor and the ratio a/b."""
    a, b = common([a, b])
    (top, bottom), _ = over_one_denominator([a, b])
    shared = top.gcd(bottom)
    top, bottom = top / shared, bottom / shared
    scale = content(top, bottom) * (1 if (top + bottom).coeffs()[-1] > 0 else -1)
    return a.polynomial(top / scale), a.polynomial(bottom / scale)
