"""Formulas over named parts: for reading, and for numeric code."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.printing.defaults import Printable

from qsymb.scalars.exponentials import AtanhRatio, LogarithmicMean, log
from qsymb.scalars.field import Atom
from qsymb.scalars.parts import Part
from qsymb.scalars.radicals import Root
from qsymb.scalars.scalar import Scalar, atoms_within
from qsymb.scalars.special import AtanhTail, LogMean
from qsymb.scalars.writing import Writer, length

Rows = Sequence[Sequence[Scalar]]

# Lengths, in nodes: a formula up to SHORT prints whole; a repeated factor past SHARED gets a name.
SHORT = 45
SHARED = 9


@dataclass(frozen=True, repr=False)
class Formula(Printable):
    """A value written over `parts`, each a symbol and its definition by earlier ones."""

    value: Any
    parts: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    def expanded(self) -> Any:
        """Return the value with every part written out."""
        full: dict[sp.Symbol, sp.Expr] = {}
        for name, definition in self.parts:
            full[name] = definition.xreplace(full)
        return self.value.xreplace(full)

    def _sympystr(self, printer: Any) -> str:
        lines = [f"  {name} = {printer.doprint(part)}" for name, part in self.parts]
        return "\n".join([printer.doprint(self.value), *(["where"] if lines else []), *lines])

    def _latex(self, printer: Any) -> str:
        if not self.parts:
            return printer._print(self.value)
        lines = [rf"{printer._print(name)} &= {printer._print(part)}" for name, part in self.parts]
        body = r" \\ ".join([rf"& {printer._print(self.value)}", r"& \text{where}", *lines])
        return rf"\begin{{aligned}} {body} \end{{aligned}}"


class _Naming:
    """Writes scalars, and gives each part a name."""

    def __init__(self) -> None:
        self.parts: list[tuple[sp.Symbol, sp.Expr]] = []
        self.meanings: dict[Atom, sp.Expr] = {}

    def write(self, x: Scalar) -> sp.Expr:
        return Writer(x, self.meaning).write()

    def matrix(self, rows: Rows) -> sp.ImmutableMatrix:
        for atom in atoms_within(itertools.chain(*rows)):
            if isinstance(atom, Part):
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
        return super().define(atom)


class _Readable(_Naming):
    def define(self, atom: Atom) -> sp.Expr:
        if isinstance(atom, AtanhRatio):
            radius = self.write(atom.radius)
            return self.name("k", sp.atanh(radius) / radius)
        if isinstance(atom, LogarithmicMean):
            a, b = atom.arguments
            return self.name("m", self.write(a - b) / self.write(log(a / b)))
        value = super().define(atom)
        is_long_root = isinstance(atom, Root) and atom.symbols and atom.arguments[0].size > 2
        return self.name("r", value) if is_long_root else value


def smooth(rows: Rows) -> Formula:
    """Return a matrix as a formula in which the means stay smooth functions."""
    naming = _Smooth()
    value = naming.matrix(rows)
    return Formula(value, tuple(naming.parts))


def readable(rows: Rows) -> Formula:
    """Return a matrix as a formula in which roots, means and shared factors have names."""
    entries = list(itertools.chain(*rows))
    if max(x.weight for x in entries) <= 4 * SHORT:
        plain = sp.ImmutableMatrix([[x.expr for x in row] for row in rows])
        if sum(map(length, set(plain))) <= SHORT:
            return Formula(plain)
    naming = _Readable()
    value = naming.matrix(rows)
    parts = _with_shared_factors(naming.parts, value)
    value = parts.pop()[1]
    return _lettered(value, parts, {s.name for x in entries for s in x.free_symbols})


def _with_shared_factors(parts: list[Any], value: sp.ImmutableMatrix) -> list[Any]:
    """Name each long sum that is a factor in several places; the value comes last."""
    exprs = [definition for _, definition in parts] + list(dict.fromkeys(value))
    bases = [factor.as_base_exp()[0] for expr in exprs for factor in sp.Mul.make_args(expr)]
    counts = Counter(base for base in bases if base.is_Add and length(base) > SHARED)
    names = {base: sp.Dummy("D") for base, count in counts.items() if count > 1}
    result, pending = [], dict(names)
    for name, definition in [*parts, (None, value)]:
        for base in [base for base in pending if definition.has(base)]:
            result.append((pending.pop(base), base))
        result.append((name, definition.xreplace(names)))
    return result


def _lettered(value: sp.ImmutableMatrix, parts: list[Any], taken: set[str]) -> Formula:
    """Drop unused parts, and name the rest r, m_1, m_2, … clear of the user's symbols."""
    used, kept = set(value.free_symbols), []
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
    renamed = tuple((symbols[name], part.xreplace(symbols)) for name, part in kept)
    return Formula(value.xreplace(symbols), renamed)
