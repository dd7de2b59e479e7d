"""Spectral decompositions in closed form, from a polynomial that annihilates the element."""

from __future__ import annotations

import random
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sympy as sp

from qsymb.scalars import ONE, Scalar, distinct_roots, total

if TYPE_CHECKING:
    from qsymb.algebra.element import Element


@dataclass(frozen=True)
class Eigenspace:
    """An eigenvalue, its projector P, and (A − value)·P where that is not zero."""

    value: Scalar
    projector: Element
    nilpotent: Element | None = None


def rank(projector: Element, side: int) -> int:
    """Return the rank of a projector in the representation by matrices of this side."""
    share = (projector.exact_trace() / projector.algebra.one.exact_trace()).rational
    assert share is not None
    return int(share * side)


def annihilator(a: Element, block: Element) -> tuple[list[Scalar], list[Element]]:
    """Return a monic polynomial that vanishes on a·block, constant first, and the powers used.

    If n eigenvalues share the block equally, Newton's identities give their polynomial from the
    traces of n powers, with no elimination. At the latest, n is the rank and it is Cayley-Hamilton.
    """
    size, weight = rank(block, a.algebra.array_dimension), block.exact_trace()
    powers, traces = [block], [ONE]
    for n in range(1, size + 1):
        powers.append(powers[-1] * a)
        traces.append(powers[-1].exact_trace() / weight)
        if size % n == 0:
            coefficients = [ONE]
            for k in range(1, n + 1):
                terms = (c * trace for c, trace in zip(coefficients, traces[1:], strict=False))
                coefficients.insert(0, -total(terms) * n / k)
            if n == size or not a.algebra.combination(zip(coefficients, powers, strict=True)):
                break
    return coefficients, powers


def _refuse_early(a: Element, block: Element) -> None:
    """Raise `NoClosedForm` from one rational point, before the symbolic powers are formed."""
    plain = all(atom.depth <= 0 for x in a.coefficients.values() for atom in x.atoms)
    polynomial = all(not x.denominator.free_symbols for x in a.coefficients.values())
    if plain and polynomial and len(a.free_symbols) > 3:
        draw = random.Random(0)
        point = {s: draw.randint(2, 40) for s in sorted(a.free_symbols, key=sp.default_sort_key)}
        distinct_roots(annihilator(a.subs(point), block)[0])


def _times_root_factor(polynomial: list[Scalar], root: Scalar) -> list[Scalar]:
    """Multiply a polynomial by t − root."""
    pairs = zip([root * 0, *polynomial], [*polynomial, root * 0], strict=True)
    return [lower - root * own for lower, own in pairs]


def _eigenspaces_in(a: Element, block: Element, self_adjoint: bool) -> list[Eigenspace]:
    _refuse_early(a, block)
    coefficients, powers = annihilator(a, block)
    values = distinct_roots(coefficients)
    excess = 0 if self_adjoint else len(powers) - 1 - len(values)
    spaces = []
    for value in values:
        lagrange, scale = [ONE], ONE
        for other in values:
            if other is not value:
                lagrange, scale = _times_root_factor(lagrange, other), scale * (value - other)
        projector = a.algebra.combination(zip(lagrange, powers, strict=False))
        projector = projector.scaled(scale.inverse().rationalised())
        nilpotent = None
        if excess and (a - value) * projector:
            # The first power clears the other Jordan blocks; the second, the rest of this one.
            projector = block - (block - projector ** (excess + 1)) ** (excess + 1)
            nilpotent = (a - value) * projector or None
        spaces.append(Eigenspace(value, projector, nilpotent))
    return spaces


def decompose(a: Element) -> list[Eigenspace]:
    """Return the eigenspaces of an element, one for each distinct eigenvalue."""
    a = type(a)(a.algebra, a.coefficients)
    self_adjoint = not a - a.dagger()
    merged: list[Eigenspace] = []
    for block in a.algebra.blocks(a.coefficients):
        for space in _eigenspaces_in(a, block, self_adjoint):
            twin = next((known for known in merged if known.value == space.value), None)
            if twin is not None:
                merged = [known for known in merged if known is not twin]
                projector = twin.projector + space.projector
                nilpotent = None if self_adjoint else (a - space.value) * projector or None
                space = Eigenspace(space.value, projector, nilpotent)
            merged.append(space)
    return merged
