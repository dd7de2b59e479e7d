"""Functions of eigenvalues, split into their even and odd parts in the spectrum's square roots.

An eigenvalue c + r with r = √u has a projector with 1/r in it. But any function of it is
f_even + r·f_odd, with both parts smooth in u, and in sums over the spectrum the roots then cancel.
"""

from collections.abc import Callable, Iterable

from qsymb.scalars.exponentials import Exponential
from qsymb.scalars.field import Atom
from qsymb.scalars.parts import named
from qsymb.scalars.radicals import Root
from qsymb.scalars.scalar import ONE, Scalar, atoms_within, common, total


class Tower:
    """The square roots that make some scalars singular."""

    def __init__(self, singular: Iterable[Scalar]) -> None:
        singular = list(singular)
        self.roots: list[Atom] = [
            atom
            for atom in reversed(atoms_within(singular))
            if isinstance(atom, Root) and atom.detail == 2 and self._divides(atom, singular)
        ]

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
