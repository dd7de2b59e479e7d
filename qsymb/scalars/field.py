"""Atoms, and the rings of FLINT polynomials in them."""

from __future__ import annotations

import hashlib
import threading
import weakref
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, lru_cache, reduce
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import flint
import sympy as sp

if TYPE_CHECKING:
    from qsymb.scalars.scalar import Scalar

Poly = Any  # flint.fmpq_mpoly
Monomial = tuple[tuple[int, int], ...]  # pairs of an atom's position and its power

_atoms: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
_atoms_lock = threading.RLock()


class Atom:
    """A variable of the polynomials that stands for a function of `arguments`.

    Equal atoms are one object. An atom may obey a `relation` (n, p), meaning atomⁿ = p. Atoms of
    one `family`, such as exp(t) and exp(t/2), differ in `unit` and never share a field: the one
    whose unit divides the others' replaces them.
    """

    arguments: tuple[Scalar, ...]
    detail: Any
    nonnegative = False
    family: Hashable = None
    relation: tuple[int, Scalar] | None = None

    def __new__(cls, detail: Any = None, *arguments: Scalar) -> Self:
        key: Any = (cls, detail, *(argument.key for argument in arguments))
        with _atoms_lock:
            atom = _atoms.get(key)
            if atom is None:
                atom = object.__new__(cls)
                atom.detail = detail
                atom.arguments = tuple(argument.pruned() for argument in arguments)
                atom.prepare()
                _atoms[key] = atom
        return atom

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.detail, *self.arguments)

    def prepare(self) -> None:
        """Set the attributes that follow from the arguments."""
        inner = {atom for argument in self.arguments for atom in argument.atoms}
        self.depth: int = 1 + max((max(atom.depth, 0) for atom in inner), default=0)
        self.symbols: frozenset[sp.Symbol] = frozenset().union(*(a.symbols for a in inner))
        self.is_real: bool = all(atom.is_real for atom in inner)
        self.weight: int = 1 + sum(argument.weight for argument in self.arguments)
        text = [type(self).__name__, *(argument.digest for argument in self.arguments)]
        self.label: str = digest(*text, "" if self.family else str(self.detail))

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        """Return the atom in plain SymPy, given its arguments in SymPy."""
        raise NotImplementedError

    def rebuild(self, *arguments: Scalar) -> Scalar:
        """Return the same function of other arguments."""
        raise NotImplementedError

    def slope(self, symbol: sp.Symbol) -> Scalar:
        """Return the derivative."""
        raise NotImplementedError

    def conjugate(self) -> Scalar:
        return self.rebuild(*(argument.conjugate() for argument in self.arguments))

    def subs(self, values: dict[sp.Symbol, Scalar], done: dict[Atom, Scalar]) -> Scalar:
        return self.rebuild(*(argument.replaced(values, done) for argument in self.arguments))

    def inside(self, field: Field) -> Poly:
        """Return the atom as a polynomial of a field that holds it or a finer relative."""
        return field.gens[field.index[self]]

    @cached_property
    def expr(self) -> sp.Expr:
        return self.build(*(argument.expr for argument in self.arguments))

    @cached_property
    def slopes(self) -> dict[sp.Symbol, Scalar]:
        return {}


def digest(*parts: str) -> str:
    """Return a short name for an atom that sorts the same way in every process."""
    return hashlib.blake2b(" ".join(parts).encode(), digest_size=10).hexdigest()


class Field:
    """An ordered set of atoms, with their polynomial ring and their relations.

    Deeper atoms come first in a lexicographic order, so that atomⁿ leads its relation and a
    remainder on division is a normal form.
    """

    def __init__(self, atoms: tuple[Atom, ...], related: bool = True) -> None:
        self.atoms = atoms
        self.index = {atom: position for position, atom in enumerate(atoms)}
        # FLINT keeps every context for good, so the names must not depend on the atoms.
        self.context = flint.fmpq_mpoly_ctx.get(("x", len(atoms)), "lex")
        self.one = self.context.constant(1)
        self.zero = self.context.constant(0)
        self.relations: list[tuple[int, int, Poly, Poly]] = []
        for position, atom in reversed(list(enumerate(atoms))):
            if related and atom.relation:
                degree, value = atom.relation
                power = self.reduce(self.lift(value.num, value.field))
                self.relations.insert(
                    0, (position, degree, power, self.gens[position] ** degree - power)
                )

    @cached_property
    def gens(self) -> tuple[Poly, ...]:
        return self.context.gens()

    @cached_property
    def free(self) -> Field:
        """The same ring with the relations forgotten."""
        return Field(self.atoms, related=False) if self.relations else self

    def reduce(self, poly: Poly) -> Poly:
        for _, _, _, relation in self.relations:
            poly = poly % relation
        return poly

    def holds(self, other: Field) -> bool:
        """Say whether every atom of `other` is here as it is."""
        return _positions(other, self) is not None

    def lift(self, poly: Poly, source: Field) -> Poly:
        """Return a polynomial of a subfield in this one."""
        if poly.is_constant():
            return self.context.constant(poly.leading_coefficient())
        positions = _positions(source, self)
        if positions is None:
            return poly.compose(*(atom.inside(self) for atom in source.atoms), ctx=self.context)
        return poly.project_to_context(self.context, positions)


@lru_cache(maxsize=1024)
def _positions(source: Field, target: Field) -> dict[int, int] | None:
    if all(atom in target.index for atom in source.atoms):
        return {position: target.index[atom] for position, atom in enumerate(source.atoms)}
    return None


def field_of(atoms: Iterable[Atom]) -> Field:
    """Return the smallest field in which all these atoms can be written."""
    return _field_of(frozenset(atoms))


@lru_cache(maxsize=1024)
def _field_of(atoms: frozenset[Atom]) -> Field:
    needed: set[Atom] = set()
    pending = list(atoms)
    while pending:
        atom = pending.pop()
        if atom not in needed:
            needed.add(atom)
            pending.extend(atom.relation[1].field.atoms if atom.relation else ())
    units: dict[Hashable, flint.fmpq] = {}
    for atom in needed:
        if atom.family:
            unit = flint.fmpq(*atom.detail)
            units[atom.family] = unit.gcd(units.get(atom.family, unit))
    details = {family: (int(unit.p), int(unit.q)) for family, unit in units.items()}
    finest = {type(a)(details[a.family], *a.arguments) if a.family else a for a in needed}
    if finest != atoms:
        return _field_of(frozenset(finest))
    return Field(tuple(sorted(finest, key=lambda atom: (-atom.depth, atom.label))))


@lru_cache(maxsize=1024)
def union(first: Field, second: Field) -> Field:
    return field_of(first.atoms + second.atoms)


def sparse_terms(poly: Poly) -> Iterator[tuple[Monomial, flint.fmpq]]:
    """Yield each term's monomial and coefficient."""
    # `str(poly)` would be quicker for many variables, but python-flint never frees that text.
    positions = range(poly.context().nvars())
    for powers, coefficient in zip(poly.monoms(), poly.coeffs(), strict=True):
        yield tuple([(i, int(powers[i])) for i in compress(positions, powers)]), coefficient


def coefficients_in(poly: Poly, position: int) -> dict[int, Poly]:
    """Return the non-zero coefficients of the powers of one variable."""
    variable = poly.context().gen(position)
    coefficients, power = {}, 0
    while not poly.is_zero():
        poly, rest = divmod(poly, variable)
        if not rest.is_zero():
            coefficients[power] = rest
        power += 1
    return coefficients


def factorisation(poly: Poly) -> tuple[flint.fmpq, list[tuple[Poly, int]]]:
    """Return a number, and irreducible factors with coprime integer coefficients and powers."""
    linear = next((i for i, degree in enumerate(poly.degrees()) if degree == 1), None)
    if linear is None or len(poly) < 8:
        return poly.factor()
    # a·x + b is gcd(a, b) times an irreducible, which FLINT takes far longer to find out.
    shared = poly.derivative(linear).gcd(poly.subs({linear: 0}))
    number, others = factorisation(shared)
    rest = poly / shared
    scale = content(rest) * (1 if rest.leading_coefficient() > 0 else -1)
    return number * scale, [*others, (rest / scale, 1)]


def content(*polys: Poly) -> flint.fmpq:
    """Return the positive number whose removal leaves coprime integer coefficients."""
    return reduce(flint.fmpq.gcd, (c for poly in polys for c in poly.coeffs()), flint.fmpq(0))
