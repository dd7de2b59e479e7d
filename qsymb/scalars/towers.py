"""Means of eigenvalues that stay smooth where a square root in them vanishes.

An eigenvalue c + r with r = √u is not smooth at u = 0, and its projector has 1/r. But any smooth
function of it is f_even + r·f_odd, with both parts smooth in u. So a mean of two eigenvalues is
computed here as a polynomial in their roots, with each coefficient a named part that never divides
by u. In sums over the spectrum the roots then cancel exactly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb.scalars.exponentials import Exponential
from qsymb.scalars.field import Atom
from qsymb.scalars.parts import Part, named
from qsymb.scalars.radicals import Root
from qsymb.scalars.reading import Leaf
from qsymb.scalars.scalar import ONE, ZERO, Scalar, atoms_within, common, total

# With this many halvings Boole's rule is exact to rounding for ratios up to e²⁰⁰.
_HALVINGS = 12
# A root is small if it splits its eigenvalues by less than the root of this, relative to their sum.
_SMALL = sp.Rational(1, 200)


class _Twin(Root):
    """A second copy of a root, for the second argument of a mean."""


def _split(x: Scalar, root: Atom) -> tuple[Scalar, Scalar]:
    """Return c and b in x = c + b·root, for a root that is not in the denominator."""
    if root not in x.atoms:
        return x, ZERO
    position = x.field.index[root]
    even, odd = x.num.subs({position: 0}), x.num.derivative(position)
    return Scalar.reduced(x.field, even, x.den), Scalar.reduced(x.field, odd, x.den)


def _opaque(x: Scalar) -> Scalar:
    """Return x as ± one atom. Over a common denominator, its derivatives would cancel."""
    if x.rational is not None or (x.den.is_one() and len(x.num) == x.num.total_degree() == 1):
        return x.pruned()
    sign = 1 if x.num.coeffs()[-1] > 0 else -1
    return Scalar.of(Part(None, x * sign)) * sign


class _Number:
    """A polynomial in `roots`, outermost first, whose coefficients are named at each step."""

    def __init__(self, x: Scalar, roots: list[Atom]) -> None:
        self.roots = roots
        self.x = self._named(x)

    def _top(self, x: Scalar) -> Atom | None:
        return next((root for root in self.roots if root in x.atoms), None)

    def _named(self, x: Scalar) -> Scalar:
        if (root := self._top(x)) is None:
            return _opaque(x)
        even, odd = _split(x, root)
        return self._named(even) + self._named(odd) * Scalar.of(root)

    def _with(self, x: Scalar) -> _Number:
        return _Number(x, self.roots)

    def __add__(self, other: _Number) -> _Number:
        return self._with(self.x + other.x)

    def __mul__(self, other: _Number | int) -> _Number:
        return self._with(self.x * (other.x if isinstance(other, _Number) else other))

    __rmul__ = __mul__

    def __truediv__(self, other: _Number | int) -> _Number:
        return self * other.inverse() if isinstance(other, _Number) else self._with(self.x / other)

    def __rtruediv__(self, other: int) -> _Number:
        return self.inverse() * other

    def _parts(self, root: Atom) -> tuple[_Number, _Number, _Number]:
        """Return c, b·root and the norm c² − b²·root²."""
        even, _ = _split(self.x, root)
        odd = self.x - even
        return self._with(even), self._with(odd), self._with(even * even - odd * odd)

    def inverse(self) -> _Number:
        if (root := self._top(self.x)) is None:
            return self._with(1 / self.x)
        even, odd, norm = self._parts(root)
        return self._with(even.x - odd.x) / norm

    def sqrt(self) -> _Number:
        """Return the root of a number that is positive for every choice of signs."""
        if (root := self._top(self.x)) is None:
            return self._with(Scalar.of(_Positive(None, self.x)))
        even, odd, norm = self._parts(root)
        middle = ((even + norm.sqrt()) / 2).sqrt()
        return middle + odd / middle / 2


class _Positive(Atom):
    """The square root of a positive scalar, with no relation to it."""

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return sp.sqrt(arguments[0], evaluate=False)


def _log_mean(a: _Number, b: _Number) -> _Number:
    """Use L(a, b) = L(√a, √b)·(√a + √b)/2 until a/b is near 1, then Boole's rule on ∫aˢb¹⁻ˢ."""
    factors = []
    for _ in range(_HALVINGS):
        a, b = a.sqrt(), b.sqrt()
        factors.append((a + b) / 2)
    root_a, root_b = a.sqrt(), b.sqrt()
    quarters = root_a.sqrt() * root_b.sqrt() * (root_a + root_b)
    result = (7 * (a + b) + 32 * quarters + 12 * (root_a * root_b)) / 90
    for factor in factors:
        result = result * factor
    return result


_OPERATIONS = SimpleNamespace(sqrt=_Number.sqrt, log_mean=_log_mean)


def _tanh_over_root(w: sp.Expr) -> sp.Expr:
    """Return tanh(√w)/√w, which near 0 is Lambert's continued fraction."""
    u, fraction = sp.Dummy(), sp.Integer(19)
    for odd in range(17, 0, -2):
        fraction = odd + u / fraction
    near = sp.cancel(1 / fraction).xreplace({u: w})
    return sp.Piecewise((near, w < sp.Rational(1, 4)), (sp.tanh(sp.sqrt(w)) / sp.sqrt(w), True))


class Tower:
    """The square roots that make some scalars singular, and ways to compute clear of them."""

    def __init__(self, singular: Iterable[Scalar]) -> None:
        singular = list(singular)
        self.roots: list[Atom] = [
            atom
            for atom in reversed(atoms_within(singular))
            if isinstance(atom, Root) and atom.detail == 2 and self._divides(atom, singular)
        ]
        self._twins: dict[Atom, Scalar] = {}
        for root in reversed(self.roots):
            self._twins[root] = Scalar.of(_Twin(2, root.arguments[0].substitute(self._twins)))
        self._originals = {twin.atoms[0]: Scalar.of(root) for root, twin in self._twins.items()}

    @staticmethod
    def _divides(root: Root, scalars: list[Scalar]) -> bool:
        norm = root.arguments[0].inverse().rationalised().denominator
        pairs = (common([norm, x.denominator]) for x in scalars)
        return any(not a.num.gcd(b.num).is_constant() for a, b in pairs)

    def _mirrored(self, x: Scalar, root: Atom) -> Scalar:
        """Return x with the sign of a root changed."""
        flip = {root: -Scalar.of(root)}
        inside = (a for a in x.atoms if isinstance(a, Exponential) and root in a.arguments[0].atoms)
        return x.substitute(flip | {a: a.rebuild(a.arguments[0].substitute(flip)) for a in inside})

    @property
    def is_nested(self) -> bool:
        return any(set(root.arguments[0].atoms) & set(self.roots) for root in self.roots)

    def in_parts(self, f: Callable[[Scalar, Scalar], Scalar], a: Scalar, b: Scalar) -> Scalar:
        """Return f(a, b) as even + root·odd, with each part named unless it is short."""

        def split(roots: list[Atom], a: Scalar, b: Scalar) -> list[tuple[Scalar, Scalar]]:
            if not roots:
                return [(ONE, f(a, b))]
            root, *others = roots
            own, mirrored = (
                split(others, a, b),
                split(others, self._mirrored(a, root), self._mirrored(b, root)),
            )
            r, pairs = Scalar.of(root), list(zip(own, mirrored, strict=True))
            evens = [(factor, (x + y) / 2) for (factor, x), (_, y) in pairs]
            return evens + [(factor * r, (x - y) / (2 * r)) for (factor, x), (_, y) in pairs]

        def part(x: Scalar) -> Scalar:
            involved = set(atoms_within([x])) & set(self.roots)
            return named(x, 0) if involved else x

        return total(factor * part(x) for factor, x in split(self.roots, a, b))

    def polynomial(self, x: Scalar) -> Scalar:
        """Return x as a polynomial in the roots, also where they stand in exponents."""
        values: dict[Any, Scalar] = {}
        for atom in x.atoms:
            if isinstance(atom, Exponential) and set(atom.arguments[0].atoms) & set(self.roots):
                half = atom.arguments[0] * atom.unit / 2
                tanh = half * Scalar.of(Leaf(_tanh_over_root((half * half).expr)))
                values[atom] = (1 + tanh) / (1 - tanh)
        return x.substitute(values).rationalised(self.roots)

    def mean(self, mean: Callable[[Any, Any, Any], Any], a: Scalar, b: Scalar) -> Scalar:
        """Return a mean, given as a function (a, b, operations), of polynomials in the roots."""
        roots = sorted([*self.roots, *self._originals], key=lambda atom: -atom.depth)
        result = mean(_Number(a, roots), _Number(b.substitute(self._twins), roots), _OPERATIONS)
        return result.x.substitute(self._originals)

    def near_singular(self, eigenvalues: Iterable[Scalar]) -> Boolean:
        """Return the condition that some root is too small for the plain closed form."""
        eigenvalues, conditions = list(eigenvalues), []
        for root in self.roots:
            pairs = ((x, self._mirrored(x, root)) for x in eigenvalues)
            contrasts = [((a - b) / (a + b)) ** 2 for a, b in pairs if a != b and a + b]
            conditions.append(sp.And(*{x.expr < _SMALL for x in contrasts}))
        return sp.Or(*conditions)
