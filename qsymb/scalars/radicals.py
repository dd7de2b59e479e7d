"""Signs, absolute values and roots of scalars."""

from collections.abc import Sequence

import flint
import sympy as sp

from qsymb.scalars.field import Atom, Poly, factorisation, sparse_terms
from qsymb.scalars.periodic import Cosine, Sine
from qsymb.scalars.scalar import ONE, I, Scalar


class Root(Atom):
    """q·(p/q)^(1/n) for the argument p/q and the detail n; q makes its relation polynomial."""

    def prepare(self) -> None:
        super().prepare()
        (x,) = self.arguments
        self.relation = (self.detail, x.numerator * x.denominator ** (self.detail - 1))
        self.nonnegative = self.is_real and x.den.is_one()

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        """Return the root without its factor q, which the writer cancels first."""
        return sp.root(arguments[0], self.detail)

    def subs(self, values: dict[sp.Symbol, Scalar], done: dict[Atom, Scalar]) -> Scalar:
        (x,) = self.arguments
        return x.denominator.replaced(values, done) * root(x.replaced(values, done), self.detail)

    def conjugate(self) -> Scalar:
        (x,) = self.arguments
        return x.denominator.conjugate() * root(x.conjugate(), self.detail)

    def slope(self, symbol: sp.Symbol) -> Scalar:
        assert self.relation
        degree, power = self.relation
        return Scalar.of(self) * power.diff(symbol) / (degree * power)


class Absolute(Atom):
    """|p| for a real polynomial p."""

    nonnegative = True

    def prepare(self) -> None:
        super().prepare()
        self.relation = (2, self.arguments[0] ** 2)

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.Abs(arguments[0])

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return absolute(arguments[0])

    def slope(self, symbol: sp.Symbol) -> Scalar:
        (x,) = self.arguments
        return Scalar.of(self) * x.diff(symbol) / x


def sign(x: Scalar, positive: Sequence[Scalar] = ()) -> int:
    """Return 1 if x ≥ 0 everywhere, −1 if x ≤ 0 everywhere, and 0 if neither is plain to see.

    The scalars in `positive` are taken to be positive.
    """
    if not x.is_real:
        return 0
    if not x.free_symbols and x.rational is None and x.expr.is_comparable:
        return 1 if x.expr > 0 else -1
    plain = _termwise_sign(x, x.num) * _termwise_sign(x, x.den)
    for known in positive:
        plain = plain or sign(x / known)
    return plain


def _termwise_sign(x: Scalar, poly: Poly) -> int:
    signs = set()
    for monomial, coefficient in sparse_terms(poly):
        if any(power % 2 and not x.field.atoms[i].nonnegative for i, power in monomial):
            return 0
        signs.add(1 if coefficient > 0 else -1)
    return signs.pop() if len(signs) == 1 else 0


def factors(x: Scalar) -> tuple[flint.fmpq, list[tuple[Scalar, int]]]:
    """Return a number and irreducible polynomials with their powers, whose product is x."""
    (above, upper), (below, lower) = factorisation(x.num), factorisation(x.den)
    powers = [(x.polynomial(f), int(n)) for f, n in upper]
    return above / below, powers + [(x.polynomial(f), -int(n)) for f, n in lower]


def absolute(x: Scalar, positive: Sequence[Scalar] = ()) -> Scalar:
    if not x.is_real:
        return sqrt(x * x.conjugate())
    if known := sign(x, positive):
        return known * x
    number, powers = factors(x)
    result = Scalar.of(abs(number))
    for factor, power in powers:
        known = 1 if power % 2 == 0 else sign(factor, positive)
        result *= (known * factor if known else Scalar.of(Absolute(None, factor))) ** power
    return result


def _split_square(x: Scalar) -> tuple[Scalar, Scalar]:
    """Return w and a square-free p with x = w²·p."""
    field = x.field
    outside, sides = ONE, [x.num, x.den]
    for atom in field.atoms:
        for side, exponent in enumerate((1, -1)):
            # A relation hides the square in 1 − cos² = sin².
            while isinstance(atom, Cosine) and (sides[side] % (1 - atom.inside(field) ** 2)) == 0:
                sides[side] /= 1 - atom.inside(field) ** 2
                outside *= Scalar.of(Sine(atom.detail, *atom.arguments)) ** exponent
    number, powers = factors(x.polynomial(sides[0]) / x.polynomial(sides[1]))
    inside = Scalar.of(number)
    for factor, power in powers:
        half = int(power / 2)
        outside, inside = outside * factor**half, inside * factor ** (power - 2 * half)
    return outside, inside


def _root_of_number(number: flint.fmpq) -> Scalar:
    result = (I if number < 0 else ONE) / int(number.q)
    for prime, power in abs(number.p * number.q).factor_smooth(32):
        result *= int(prime) ** (power // 2)
        if power % 2:
            result *= Scalar.of(Root(2, Scalar.of(int(prime))))
    return result


def _root_of_square_free(x: Scalar, positive: Sequence[Scalar]) -> Scalar:
    """Return the principal root, with the factors that are known to be positive apart."""
    number, powers = factors(x)
    result, rest = _root_of_number(abs(number)), ONE if number > 0 else -ONE
    for factor, power in powers:
        if len(factor.num) == 1 and factor.atoms[0].family and factor.atoms[0].nonnegative:
            atom = factor.atoms[0]
            half = flint.fmpq(*atom.detail) / 2
            result *= Scalar.of(type(atom)((int(half.p), int(half.q)), *atom.arguments)) ** power
        elif known := sign(factor, positive):
            rest *= known
            result *= Scalar.of(Root(2, known * factor)) ** power
        else:
            rest *= factor**power
    if rest.rational is not None:
        return result * _root_of_number(rest.rational)
    return result * Scalar.of(Root(2, rest)) / rest.denominator


def sqrt(x: Scalar, positive: Sequence[Scalar] = ()) -> Scalar:
    """Return the principal square root; the scalars in `positive` are taken to be positive.

    >>> from qsymb.scalars import to_scalar
    >>> x = sp.Symbol("x")
    >>> sqrt(to_scalar(8 * x**2)).expr
    2*sqrt(2)*Abs(x)
    """
    if not x:
        return x
    if not x.is_real:
        return Scalar.of(Root(2, x)) / x.denominator
    outside, inside = _split_square(x.pruned())
    return absolute(outside, positive) * _root_of_square_free(inside, positive)


def root(x: Scalar, degree: int) -> Scalar:
    """Return the principal root of any degree."""
    if degree % 2 == 0:
        return root(sqrt(x), degree // 2)
    if degree == 1 or not x or x == 1:
        return x
    return Scalar.of(Root(degree, x)) / x.denominator


def either_root(x: Scalar) -> Scalar:
    """Return a y of either sign with y² = x, adjoining as simple a root as will do."""
    if not x:
        return x
    outside, inside = _split_square(x.rationalised())
    if not inside.den.is_one():
        outside, inside = outside / inside.denominator, inside.numerator * inside.denominator
    return outside * (_denested(inside) or _root_of_polynomial(inside))


def _root_of_polynomial(x: Scalar) -> Scalar:
    return _root_of_square_free(x, ()) if x.is_real else Scalar.of(Root(2, x))


def _denested(x: Scalar) -> Scalar | None:
    """Return √(a + b·s) as y + b·s/(2y), if the norm a² − b²s² is a square."""
    for position, degree, _, _ in x.field.relations:
        even = x.polynomial(x.num.subs({position: 0}))
        if degree == 2 and (odd := x - even):
            norm = even * even - odd * odd
            norm_root = either_root(norm) if norm else norm
            if not set(norm_root.atoms) <= set(x.field.atoms[position + 1 :]):
                return None
            halves = [(even + norm_root) / 2, (even - norm_root) / 2]
            y = either_root(min(filter(None, halves), key=lambda half: half.weight))
            result = y + odd / (2 * y)
            # A denominator here would be singular where the root itself is not.
            return None if result.denominator.free_symbols else result
    return None
