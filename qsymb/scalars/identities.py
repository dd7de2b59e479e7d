"""A zero test that also knows the laws of logarithms."""

from qsymb.scalars.exponentials import Atanh, Logarithm, Mean, log
from qsymb.scalars.field import Atom
from qsymb.scalars.parts import Part
from qsymb.scalars.radicals import factors
from qsymb.scalars.scalar import Scalar, total


def _log_of_size(x: Scalar) -> Scalar:
    """Return log|x| as a sum over irreducible factors."""
    number, powers = factors(x)
    return log(Scalar.of(abs(number))) + total(n * _log_of_factor(f) for f, n in powers)


def _log_of_factor(factor: Scalar) -> Scalar:
    for position, degree, power, _ in factor.field.relations:
        even = factor.polynomial(factor.num.subs({position: 0}))
        if degree == 2 and factor != even:
            if not even:
                return _log_of_size(factor.polynomial(power)) / 2
            if even.num.leading_coefficient() < 0:
                # Of a + b·r and a − b·r, the second is the norm over the first.
                conjugate = factor - 2 * even
                return _log_of_size(factor * conjugate) - _log_of_size(conjugate)
            break
    square = factor * factor
    return log(square) / 2 if len(factor.num) == 1 else Scalar.of(Logarithm(None, square)) / 2


def _in_basic_logarithms(atom: Atom) -> Scalar:
    (x,) = atom.arguments
    return _log_of_size(x) if isinstance(atom, Logarithm) else _log_of_size((1 + x) / (1 - x)) / 2


def vanishes(x: Scalar) -> bool:
    """Say whether x is zero wherever its logarithms are real; False is no proof."""
    while hidden := [atom for atom in x.atoms if isinstance(atom, (Mean, Part))]:
        atom = hidden[0]
        x = x.substitute({atom: atom.unfolded() if isinstance(atom, Mean) else atom.arguments[0]})
    logarithms = [a for a in x.atoms if isinstance(a, (Logarithm, Atanh)) and a.is_real]
    if len(logarithms) > 1:
        x = x.numerator.substitute({atom: _in_basic_logarithms(atom) for atom in logarithms})
    return not x
