"""Matrices of scalars as formulas over named parts: for reading, and for numeric code."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from qsymb.scalars.exponentials import AtanhRatio, LogarithmicMean, Mean, log
from qsymb.scalars.field import Atom
from qsymb.scalars.formula import Formula
from qsymb.scalars.parts import Part
from qsymb.scalars.radicals import Root
from qsymb.scalars.scalar import Scalar, atoms_within
from qsymb.scalars.special import AtanhTail, LogMean
from qsymb.scalars.writing import SEARCHED, Writer, length, unfolded

Rows = Sequence[Sequence[Scalar]]

# Lengths, in nodes: a formula up to SHORT prints whole; a repeated factor past SHARED gets a name.
SHORT = 45
SHARED = 9


class _Naming:
    """Writes scalars, and gives each part a name."""

    def __init__(self) -> None:
        self.parts: list[tuple[Any, Any]] = []
        self.meanings: dict[Atom, sp.Expr] = {}
        self.roots: list[Atom] = []

    def write(self, x: Scalar) -> sp.Expr:
        return Writer(x, self.meaning, self.roots).write()

    def matrix(self, rows: Rows) -> sp.ImmutableMatrix:
        # Innermost first, so that a long chain of parts needs no deep recursion.
        for atom in atoms_within(itertools.chain(*rows)):
            self.meaning(atom)
        written: dict[Any, sp.Expr] = {}
        for x in itertools.chain(*rows):
            if x.key not in written:
                written[x.key] = self.write(x)
        return sp.ImmutableMatrix([[written[x.key] for x in row] for row in rows])

    def meaning(self, atom: Atom) -> sp.Expr:
        if atom not in self.meanings:
            self.meanings[atom] = self.define(atom)
        return self.meanings[atom]

    def define(self, atom: Atom) -> sp.Expr:
        value = atom.build(*map(self.write, atom.arguments))
        return self.name("a", value) if isinstance(atom, Part) else value

    def name(self, letter: str, definition: sp.Expr) -> sp.Symbol:
        self.parts.append((sp.Dummy(letter), definition))
        return self.parts[-1][0]


class _Smooth(_Naming):
    def define(self, atom: Atom) -> sp.Expr:
        if isinstance(atom, AtanhRatio):
            return AtanhTail(0, self.write(atom.arguments[0]))
        if isinstance(atom, LogarithmicMean):
            return LogMean(*map(self.write, atom.arguments))
        if isinstance(atom, Part):
            # Nobody reads these, and there are hundreds: no search for their shortest form.
            return self.name("a", Writer(atom.arguments[0], self.meaning, searched=0).write())
        return super().define(atom)


class _Readable(_Naming):
    def define(self, atom: Atom) -> sp.Expr:
        if isinstance(atom, AtanhRatio):
            radius = self.write(atom.radius)
            return self.name("k", sp.atanh(radius) / radius)
        if isinstance(atom, LogarithmicMean):
            a, b = atom.arguments
            return self.name("m", self.write(a - b) / self.write(log(a / b)))
        if not isinstance(atom, Root) or not atom.symbols or atom.arguments[0].size <= 2:
            return super().define(atom)
        (square,) = atom.arguments
        others, self.roots = self.roots, []
        name = self.name("r" if square.num.leading_coefficient() > 0 else "s", super().define(atom))
        self.roots = [*others, atom] if name.name == "r" and square.den.is_one() else others
        return name


def smooth(rows: Rows) -> Formula:
    """Return a matrix as a formula in which the means stay smooth functions."""
    naming = _Smooth()
    value = naming.matrix(rows)
    return Formula(value, tuple(naming.parts))


def readable(rows: Rows) -> Formula:
    """Return a matrix as a formula in which roots, means and shared factors have names."""
    entries = list(itertools.chain(*rows))
    if sum(x.weight for x in entries if x) <= 8 * SHORT:
        plain = sp.ImmutableMatrix([[x.expr for x in row] for row in rows])
        if sum(length(entry) for entry in plain if entry.args) <= SHORT:
            return Formula(plain)
    forms = [rows]
    elementary = {a for x in entries for a in x.atoms if isinstance(a, Mean) and a.is_elementary}
    if 0 < len(elementary) <= 2 and max(x.size for x in entries) <= SEARCHED:
        forms.append([[unfolded(x, only_elementary=True) for x in row] for row in rows])
    formulas = (_with_names([form], lambda matrix: (matrix, [])) for form in forms)
    return min(formulas, key=lambda formula: formula.length)


def readable_system(factor: Scalar, a: Rows, b: Rows) -> Formula:
    """Return factor·Bᵀ A⁻¹ B for real A and B, with the matrices as its last parts."""

    def assembled(scale: Any, left: Any, right: Any) -> tuple[Any, list[Any]]:
        A, B = sp.MatrixSymbol("A", *left.shape), sp.MatrixSymbol("B", *right.shape)
        return scale[0] * B.T * A.I * B, [(A, left), (B, right)]

    return _with_names([[[factor]], a, b], assembled)


def _with_names(matrices: list[Rows], assemble: Callable[..., tuple[Any, list[Any]]]) -> Formula:
    naming = _Readable()
    written = [naming.matrix(rows) for rows in matrices]
    parts, written = _with_shared_factors(naming.parts, written)
    taken = {s.name for rows in matrices for row in rows for x in row for s in x.free_symbols}
    parts, symbols = _lettered(parts, written, taken)
    value, last_parts = assemble(*(matrix.xreplace(symbols) for matrix in written))
    return Formula(value, (*parts, *last_parts))


def _with_shared_factors(parts: list[Any], matrices: list[Any]) -> tuple[list[Any], list[Any]]:
    """Name each long sum that is a factor in several places."""
    exprs = [part for _, part in parts] + list(dict.fromkeys(itertools.chain(*matrices)))
    bases = [factor.as_base_exp()[0] for expr in exprs for factor in sp.Mul.make_args(expr)]
    counts = Counter(base for base in bases if base.is_Add and length(base) > SHARED)
    names = {base: sp.Dummy("D") for base, count in counts.items() if count > 1}
    result, pending = [], dict(names)
    for name, definition in parts:
        result += [(pending.pop(base), base) for base in list(pending) if definition.has(base)]
        result.append((name, definition.xreplace(names)))
    result += [(name, base) for base, name in pending.items()]
    return result, [matrix.xreplace(names) for matrix in matrices]


def _lettered(
    parts: list[Any], matrices: list[Any], taken: set[str]
) -> tuple[list[Any], dict[Any, Any]]:
    """Drop unused parts, and name the rest r, m_1, m_2, … clear of the user's symbols."""
    used = set().union(*(matrix.free_symbols for matrix in matrices))
    kept: list[Any] = []
    for name, definition in reversed(parts):
        if name in used:
            used |= definition.free_symbols
            kept.insert(0, (name, definition))
    counts = Counter(name.name for name, _ in kept)
    symbols = {}
    for name, _ in kept:
        numbered = (f"{name.name}_{n}" for n in itertools.count(1))
        choices = itertools.chain([name.name] if counts[name.name] == 1 else [], numbered)
        text = next(c for c in choices if c not in taken and c.replace("_", "") not in taken)
        taken.add(text)
        symbols[name] = sp.Symbol(text)
    return [(symbols[name], part.xreplace(symbols)) for name, part in kept], symbols
