"""Named parts: long scalars kept whole as atoms, so that formulas over them stay small."""

import sympy as sp

from qsymb.scalars.field import Atom, content
from qsymb.scalars.scalar import I, Scalar

LONG = 6


class Part(Atom):
    """Its argument, under a name. A relation between parts is not seen."""

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return arguments[0]

    def rebuild(self, *arguments: Scalar) -> Scalar:
        return named(arguments[0], LONG)

    def slope(self, symbol: sp.Symbol) -> Scalar:
        return named(self.arguments[0].diff(symbol), LONG)


def named(x: Scalar, longer_than: int, positive: bool = False) -> Scalar:
    """Return x, as a multiple of one atom if it has more than so many terms.

    Multiples of each other share an atom. For an x that is `positive`, so is the atom.
    """
    if x.size <= longer_than or not x:
        return x
    if not x.is_real and x.real.is_real:
        return named(x.real, longer_than) + I * named(x.imag, longer_than)
    scale = content(x.num) / content(x.den) * (1 if positive or x.num.coeffs()[-1] > 0 else -1)
    return Scalar.of(Part(None, x / scale)) * scale
