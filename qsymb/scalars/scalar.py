"""Exact scalars: reduced fractions of polynomials over atoms."""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import flint
import sympy as sp

from qsymb.core import InvalidInput, check_size
from qsymb.scalars.field import Atom, Field, Poly, digest, field_of, sparse_terms, union

MAX_TERMS = 50_000
MAX_TERM_PRODUCTS = 4_000_000
MAX_DEGREE = 10_000
REMEDY = "For a metric, pass numeric=True; otherwise give some symbols values."
# Longer denominators are not tried for cancellation against their conjugates.
_SHORT_DENOMINATOR = 16


def times(a: Poly, b: Poly) -> Poly:
    """Multiply two polynomials, unless that passes a limit."""
    products = len(a) * len(b)
    if products <= MAX_TERMS:
        return a * b
    check_size("A product in this formula", products, MAX_TERM_PRODUCTS, "pairs of terms", REMEDY)
    product = a * b
    check_size("This formula", len(product), MAX_TERMS, "terms", REMEDY)
    return product


def _operator(method: Callable[[Scalar, Scalar], Any]) -> Callable[[Scalar, Any], Any]:
    """Bring the other operand into the same field before `method` runs."""

    def aligned(self: Scalar, other: Any) -> Any:
        if not isinstance(other, Scalar):
            if not isinstance(other, (int, flint.fmpq)):
                return NotImplemented
            other = Scalar(self.field, self.field.context.constant(other), self.field.one)
        elif other.field is not self.field:
            field = union(self.field, other.field)
            self, other = self.lifted(field), other.lifted(field)
        return method(self, other)

    return aligned


class Scalar:
    """num/den over a field of atoms: coprime, reduced by the relations, with `den` monic.

    Zero has one form only. Other values have one form unless a root stays in the denominator,
    where it is left whenever clearing it would lengthen the fraction.
    """

    def __init__(self, field: Field, num: Poly, den: Poly) -> None:
        self.field, self.num, self.den = field, num, den

    @staticmethod
    def of(value: Atom | int | flint.fmpq) -> Scalar:
        if isinstance(value, Atom):
            field = field_of([value])
            return Scalar(field, field.reduce(value.inside(field)), field.one)
        field = field_of([])
        return Scalar(field, field.context.constant(value), field.one)

    @staticmethod
    def reduced(field: Field, num: Poly, den: Poly) -> Scalar:
        """Return num/den in normal form."""
        num, den = field.reduce(num), field.reduce(den)
        if den.is_zero():
            raise ZeroDivisionError("division by an expression that is identically zero")
        fraction = _cancelled(field, num, den)
        for position, degree, _, _ in field.relations:
            if fraction.den.is_one():
                break
            if degree == 2 and not fraction.den.derivative(position).is_zero():
                fraction = fraction._cleared_if_shorter(position)
        return fraction

    def _cleared(self, position: int) -> Scalar:
        """Clear one square root from the denominator, if its conjugate is no zero divisor."""
        field = self.field
        conjugate = 2 * self.den.subs({position: 0}) - self.den
        norm = field.reduce(times(self.den, conjugate))
        if norm.is_zero():
            return self
        return _cancelled(field, field.reduce(times(self.num, conjugate)), norm)

    def _cleared_if_shorter(self, position: int) -> Scalar:
        field = self.field
        if self.den.subs({position: 0}).is_zero():
            root = field.gens[position]
            return _cancelled(field, field.reduce(self.num * root), field.reduce(self.den * root))
        if field.atoms[position].depth < 0 or not self.denominator.free_symbols:
            return self._cleared(position)
        if len(self.den) > _SHORT_DENOMINATOR or len(self.num) < 2:
            return self
        cleared = self._cleared(position)
        return cleared if cleared.size < self.size else self

    def rationalised(self, roots: Container[Atom] | None = None) -> Scalar:
        """Return the same value with no square root, or none of `roots`, in the denominator."""
        value = self
        for position, degree, _, _ in self.field.relations:
            wanted = roots is None or self.field.atoms[position] in roots
            if wanted and degree == 2 and not value.den.derivative(position).is_zero():
                value = value._cleared(position)
        return value

    def lifted(self, field: Field) -> Scalar:
        """Return the same value in a larger field."""
        if field is self.field:
            return self
        num, den = field.lift(self.num, self.field), field.lift(self.den, self.field)
        return Scalar(field, num, den) if field.holds(self.field) else self.reduced(field, num, den)

    def pruned(self) -> Scalar:
        """Return the same value in the field of just the atoms that it uses."""
        field = field_of(self.atoms)
        if field.atoms == self.field.atoms:
            return self
        positions = {self.field.index[atom]: field.index[atom] for atom in self.atoms}
        num, den = (p.project_to_context(field.context, positions) for p in (self.num, self.den))
        return Scalar(field, num, den)

    def polynomial(self, poly: Poly) -> Scalar:
        """Return a polynomial of this scalar's field as a scalar."""
        return Scalar(self.field, poly, self.field.one)

    @property
    def numerator(self) -> Scalar:
        return self.polynomial(self.num)

    @property
    def denominator(self) -> Scalar:
        return self.polynomial(self.den)

    @_operator
    def __add__(self, other: Scalar) -> Scalar:
        if not other or not self:
            return self or other
        if self.den == other.den:
            if self.den.is_one():
                return self.polynomial(self.num + other.num)
            return self.reduced(self.field, self.num + other.num, self.den)
        shared = self.den.gcd(other.den)
        own, others = self.den / shared, other.den / shared
        num = times(self.num, others) + times(other.num, own)
        return self.reduced(self.field, num, times(self.den, others))

    def __mul__(self, other: Any) -> Scalar:
        if isinstance(other, Scalar):
            for x, number in ((self, other), (other, self)):
                if number.den.is_one() and number.num.is_constant() and number:
                    return Scalar(x.field, x.num * number.num.leading_coefficient(), x.den)
        return self._times(other)

    @_operator
    def _times(self, other: Scalar) -> Scalar:
        if self.den.is_one() and other.den.is_one():
            return self.polynomial(self.field.reduce(times(self.num, other.num)))
        first, second = self.num.gcd(other.den), other.num.gcd(self.den)
        num = times(self.num / first, other.num / second)
        den = times(self.den / second, other.den / first)
        if self.field.relations or num.is_zero():
            return self.reduced(self.field, num, den)
        return Scalar(self.field, num, den)

    @_operator
    def __sub__(self, other: Scalar) -> Scalar:
        return self + -other

    @_operator
    def __truediv__(self, other: Scalar) -> Scalar:
        return self * other.inverse()

    @_operator
    def __rsub__(self, other: Scalar) -> Scalar:
        return other - self

    @_operator
    def __rtruediv__(self, other: Scalar) -> Scalar:
        return other / self

    @_operator
    def __eq__(self, other: Scalar) -> bool:
        if self.den == other.den:
            return self.num == other.num
        return bool(self.field.relations) and not self - other

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Scalar:
        return Scalar(self.field, -self.num, self.den)

    def __bool__(self) -> bool:
        return not self.num.is_zero()

    def inverse(self) -> Scalar:
        return self.reduced(self.field, self.den, self.num)

    def __pow__(self, exponent: int) -> Scalar:
        check_size("This power", abs(exponent), MAX_DEGREE, "factors", REMEDY)
        if exponent < 0:
            return self.inverse() ** -exponent
        if exponent <= 1:
            return self if exponent else self.polynomial(self.field.one)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    @cached_property
    def atoms(self) -> tuple[Atom, ...]:
        """The atoms that occur, deepest first."""
        degrees = zip(self.field.atoms, self.num.degrees(), self.den.degrees(), strict=True)
        return tuple(atom for atom, above, below in degrees if above > 0 or below > 0)

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(atom.symbols for atom in self.atoms))

    @property
    def size(self) -> int:
        """The number of terms above and below the line."""
        return len(self.num) + len(self.den)

    @cached_property
    def weight(self) -> int:
        """Roughly the number of leaves in `expr`, with every atom written out in full."""
        atoms = self.field.atoms
        return sum(
            1 + sum(atoms[position].weight for position, _ in monomial)
            for poly in (self.num, self.den)
            for monomial, _ in sparse_terms(poly)
        )

    @property
    def rational(self) -> flint.fmpq | None:
        """The value, if it is a rational number."""
        if self.num.is_constant() and self.den.is_one():
            return self.num.leading_coefficient()
        return None

    @cached_property
    def key(self) -> Hashable:
        """The form of this scalar, which is the same in every field that holds its atoms."""
        atoms = self.field.atoms
        return tuple(
            tuple(
                (tuple(_power_key(atoms[i], n) for i, n in monomial), int(c.p), int(c.q))
                for monomial, c in sparse_terms(poly)
            )
            for poly in (self.num, self.den)
        )

    @property
    def digest(self) -> str:
        own = self.pruned()
        texts = (str(list(sparse_terms(poly))) for poly in (own.num, own.den))
        return digest(*texts, *(atom.label for atom in own.field.atoms))

    def diff(self, symbol: sp.Symbol) -> Scalar:
        moving = [atom for atom in self.atoms if symbol in atom.symbols]
        for atom in moving:
            if symbol not in atom.slopes:
                atom.slopes[symbol] = atom.slope(symbol)

        def along(poly: Poly) -> Scalar:
            partials = ((poly.derivative(self.field.index[a]), a.slopes[symbol]) for a in moving)
            return total(self.polynomial(p) * slope for p, slope in partials if not p.is_zero())

        return (along(self.num) - self * along(self.den)) / self.denominator

    def substitute(self, values: Mapping[Atom, Scalar]) -> Scalar:
        """Replace atoms by scalars, all at once."""
        if not any(atom in values for atom in self.atoms):
            return self
        own = self.pruned()
        images = common(values[a] if a in values else Scalar.of(a) for a in own.field.atoms)
        field = images[0].field
        degrees = [max(a, b, 0) for a, b in zip(own.num.degrees(), own.den.degrees(), strict=True)]

        def homogeneous(poly: Poly) -> Poly:
            result = field.zero
            for powers, coefficient in poly.terms():
                term = field.context.constant(coefficient)
                for image, power, degree in zip(images, powers, degrees, strict=True):
                    term = times(times(term, image.num**power), image.den ** (degree - power))
                result += term
            check_size("This formula", len(result), MAX_TERMS, "terms", REMEDY)
            return result

        return self.reduced(field, homogeneous(own.num), homogeneous(own.den))

    def replaced(self, values: dict[sp.Symbol, Scalar], done: dict[Atom, Scalar]) -> Scalar:
        """Replace symbols by scalars; `done` collects the new value of each atom."""
        for atom in self.atoms:
            if atom not in done and not atom.symbols.isdisjoint(values):
                done[atom] = atom.subs(values, done)
        return self.substitute(done)

    def subs(self, values: Mapping[Any, Any]) -> Scalar:
        """Replace symbols, or other subexpressions, all at once."""
        from qsymb.scalars.reading import to_scalar

        images = {old: to_scalar(new) for old, new in values.items()}
        if not all(isinstance(old, sp.Symbol) for old in images):
            exprs = {old: new.expr for old, new in images.items()}
            return to_scalar(self.expr.subs(exprs, simultaneous=True).doit(integrals=False))
        try:
            return self.replaced(images, {})
        except ZeroDivisionError:
            raise InvalidInput(
                f"The formula divides by zero at {dict(values)}. Put these values in before "
                "deriving it, or evaluate it with qsymb.lambdify, which takes the limit."
            ) from None

    def conjugate(self) -> Scalar:
        unreal = [atom for atom in self.atoms if not atom.is_real]
        if [atom.depth for atom in unreal] == [-1]:
            position = self.field.index[unreal[0]]
            num, den = (2 * poly.subs({position: 0}) - poly for poly in (self.num, self.den))
            return (
                Scalar(self.field, num, den)
                if den == self.den
                else self.polynomial(num) / self.polynomial(den)
            )
        return self.substitute({atom: atom.conjugate() for atom in unreal})

    @property
    def is_real(self) -> bool:
        return all(atom.is_real for atom in self.atoms)

    @property
    def real(self) -> Scalar:
        return self if self.is_real else (self + self.conjugate()) / 2

    @property
    def imag(self) -> Scalar:
        return ZERO if self.is_real else (self.conjugate() - self) * I / 2

    @cached_property
    def expr(self) -> sp.Expr:
        """The value as a short plain SymPy expression."""
        from qsymb.scalars.writing import to_sympy

        return to_sympy(self)

    def __complex__(self) -> complex:
        if self.den.is_one() and all(atom.depth < 0 for atom in self.atoms):
            return sum((float(c) * 1j ** len(m) for m, c in sparse_terms(self.num)), 0j)
        return complex(self.expr)

    def __repr__(self) -> str:
        return f"Scalar({self.expr})"

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.pruned()
        terms = [
            [(tuple(map(int, powers)), int(c.p), int(c.q)) for powers, c in poly.terms()]
            for poly in (own.num, own.den)
        ]
        return _unpickle, (own.field.atoms, *terms)


def _unpickle(atoms: tuple[Atom, ...], *terms: list[tuple[tuple[int, ...], int, int]]) -> Scalar:
    stored = Field(atoms, related=False)
    num, den = (stored.context.from_dict({m: flint.fmpq(p, q) for m, p, q in t}) for t in terms)
    field = field_of(atoms)
    return Scalar.reduced(field, field.lift(num, stored), field.lift(den, stored))


def _power_key(atom: Atom, power: int) -> Hashable:
    # exp(t) and exp(t/2)² are one thing.
    if atom.family and atom.nonnegative:
        return atom.family, str(flint.fmpq(*atom.detail) * power)
    return atom, power


def _cancelled(field: Field, num: Poly, den: Poly) -> Scalar:
    if not den.is_constant():
        shared = num.gcd(den)
        if not shared.is_one():
            num, den = num / shared, den / shared
    lead = den.leading_coefficient()
    return Scalar(field, num, den) if lead == 1 else Scalar(field, num / lead, den / lead)


def common(scalars: Iterable[Scalar]) -> list[Scalar]:
    """Return these scalars in one field, where arithmetic needs no conversions."""
    scalars = list(scalars)
    fields = {scalar.field for scalar in scalars}
    if len(fields) <= 1:
        return scalars
    field = field_of(atom for field in fields for atom in field.atoms)
    return [scalar.lifted(field) for scalar in scalars]


def over_one_denominator(scalars: list[Scalar]) -> tuple[list[Poly], Poly]:
    """Return numerators and their least common denominator, for scalars of one field."""
    den = scalars[0].den
    for scalar in scalars:
        if scalar.den != den:
            den = times(den, scalar.den / den.gcd(scalar.den))
    return [s.num if s.den == den else times(s.num, den / s.den) for s in scalars], den


def total(scalars: Iterable[Scalar]) -> Scalar:
    """Return the sum, cancelling only once."""
    terms = common(scalar for scalar in scalars if scalar)
    if len(terms) <= 1:
        return terms[0] if terms else ZERO
    nums, den = over_one_denominator(terms)
    return Scalar.reduced(terms[0].field, sum(nums[1:], nums[0]), den)


def atoms_within(scalars: Iterable[Scalar]) -> list[Atom]:
    """Return the atoms of these scalars and of their atoms' arguments, innermost first."""
    found: set[Atom] = set()
    pending = [atom for scalar in scalars for atom in scalar.atoms]
    while pending:
        if (atom := pending.pop()) not in found:
            found.add(atom)
            pending += [inner for argument in atom.arguments for inner in argument.atoms]
    return sorted(found, key=lambda atom: (atom.depth, atom.label))


class ImaginaryUnit(Atom):
    """i. It is always cleared from denominators, which keeps it out of gcds."""

    def prepare(self) -> None:
        super().prepare()
        self.depth, self.is_real, self.relation = -1, False, (2, Scalar.of(-1))

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.I

    def conjugate(self) -> Scalar:
        return -I


ZERO, ONE = Scalar.of(0), Scalar.of(1)
I = Scalar.of(ImaginaryUnit())
