"""Polynomials written about the point where their terms cancel.

Algebra multiplies (T − 273)² + 1 or (ω − ω₀)² + γ² out, and then floats lose digits just where the
physics is. The centre of a·tⁿ + b·tⁿ⁻¹ + … is t = −b/(na), the mean of its roots.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import comb

from qsymb.codegen.graph.nodes import Node

Powers = frozenset[tuple[Node, int]]
Polynomial = dict[Powers, Fraction]

# Away from its centre, the centred form may have terms that are this many times larger.
MOST_GROWTH = 4
MOST_TERMS = 2000
MOST_DEGREE = 32


def _times(powers: Mapping[Node, int], *factors: tuple[Node | None, int]) -> Powers:
    product = dict(powers)
    for base, n in factors:
        if base is not None:
            product[base] = product.get(base, 0) + n
    return frozenset((base, n) for base, n in product.items() if n)


def _substituted(p: Polynomial, old: Node, new: Node, c: Fraction, unit: Node | None) -> Polynomial:
    """Return p with new + c·unit in place of old; a unit of None is 1."""
    result: Polynomial = defaultdict(Fraction)
    for powers, coefficient in p.items():
        rest = dict(powers)
        n = rest.pop(old, 0)
        for k in range(n + 1):
            result[_times(rest, (new, k), (unit, n - k))] += coefficient * comb(n, k) * c ** (n - k)
    return {powers: coefficient for powers, coefficient in result.items() if coefficient}


def _centres(p: Polynomial) -> Iterator[tuple[Node, Fraction, Node | None]]:
    """Yield (t, c, unit) where the highest power of an argument t suggests a centre c·unit."""
    leading: dict[Node, tuple[int, Powers]] = {}
    for powers in p:
        for base, n in powers:
            if base.op == "arg" and n > leading.get(base, (0,))[0]:
                leading[base] = n, powers
    arguments = sorted(leading, key=lambda argument: argument.detail)
    for t in arguments:
        n, powers = leading[t]
        for unit in [None, *arguments] if 1 < n <= MOST_DEGREE else ():
            if unit is not t and (b := p.get(_times(dict(powers), (t, -1), (unit, 1)))):
                yield t, -b / (n * p[powers]), unit


def _centred_once(p: Polynomial) -> Polynomial | None:
    for t, c, unit in _centres(p):
        offset = t - (c if unit is None else unit * c)
        centred = _substituted(p, t, offset, c, unit)
        if len(centred) < len(p):
            sizes = {powers: abs(coefficient) for powers, coefficient in centred.items()}
            grown = _substituted(sizes, offset, t, abs(c), unit)
            if all(key in p and size / abs(p[key]) <= MOST_GROWTH for key, size in grown.items()):
                return centred
    return None


def centred(
    terms: list[tuple[Fraction, dict[Node, int]]],
) -> list[tuple[Fraction, dict[Node, int]]]:
    """Return the same sum of terms in fewer of them, if a centre allows that at no loss elsewhere.

    >>> from qsymb.codegen.graph.nodes import Graph
    >>> t = Graph().argument(0)
    >>> square = [(Fraction(1), {t: 2}), (Fraction(-16), {t: 1}), (Fraction(64), {})]
    >>> centred(square) == [(1, {t - 8: 2})]
    True
    """
    p = {frozenset(powers.items()): coefficient for coefficient, powers in terms}
    if not 2 < len(p) == len(terms) <= MOST_TERMS or (better := _centred_once(p)) is None:
        return terms
    # Sets have no fixed order, but a program must be the same in every run.
    return centred(
        [(c, dict(sorted(powers, key=lambda pair: pair[0].index))) for powers, c in better.items()]
    )
