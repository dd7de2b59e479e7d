"""A value over named parts, and how it prints."""

import itertools
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.printing.defaults import Printable

from qsymb.scalars.writing import length

# A matrix whose rows have more nodes than this prints entry by entry.
WIDE = 55


def _is_wide(value: Any) -> bool:
    if not isinstance(value, sp.MatrixBase) or value.cols == 1:
        return False
    return sum(max(map(length, value.col(j))) for j in range(value.cols)) > WIDE


def _is_symmetric(matrix: sp.MatrixBase) -> bool:
    return matrix == matrix.T


def _entries(matrix: sp.MatrixBase) -> list[tuple[int, int, sp.Expr]]:
    """Return the entries, without those below the diagonal of a symmetric matrix."""
    places, halved = itertools.product(*map(range, matrix.shape)), _is_symmetric(matrix)
    return [(i, j, matrix[i, j]) for i, j in places if i <= j or not halved]


def _text_lines(name: str, value: Any, printer: Any) -> list[str]:
    if not _is_wide(value):
        text = printer._print(value)
        return [f"{name} = {' '.join(text.split())}"]
    lines = [f"{name}[{i}, {j}] = {printer._print(entry)}" for i, j, entry in _entries(value)]
    return lines + [f"{name}[j, i] = {name}[i, j]"] * _is_symmetric(value)


def _latex_lines(name: str, value: Any, printer: Any) -> list[str]:
    if not _is_wide(value):
        return [f"{name} &= {printer._print(value)}"]
    lines = [f"{name}_{{{i + 1},{j + 1}}} &= {printer._print(e)}" for i, j, e in _entries(value)]
    return lines + [f"{name}_{{j,i}} &= {name}_{{i,j}}"] * _is_symmetric(value)


@dataclass(frozen=True, repr=False)
class Formula(Printable):
    """A value written over `parts`, each a symbol and its definition by earlier ones."""

    value: Any
    parts: tuple[tuple[Any, Any], ...] = ()

    def expanded(self) -> Any:
        """Return the value with every part written out."""
        full: dict[Any, Any] = {}
        for name, definition in self.parts:
            full[name] = definition.xreplace(full)
        return self.value.xreplace(full)

    @property
    def length(self) -> int:
        """The number of nodes that there are to read."""
        values = [self.value, *(part for _, part in self.parts)]
        return sum(
            sum(length(entry) for _, _, entry in _entries(v))
            if isinstance(v, sp.MatrixBase)
            else length(v)
            for v in values
        )

    def _sympystr(self, printer: Any) -> str:
        whole = isinstance(self.value, (sp.MatrixBase, sp.Expr)) and not _is_wide(self.value)
        if whole and not isinstance(self.value, sp.MatMul):
            lines = [printer._print(self.value)]
        else:
            lines = _text_lines("G", self.value, printer)
        parts = [
            f"  {line}"
            for name, part in self.parts
            for line in _text_lines(name.name, part, printer)
        ]
        return "\n".join(lines + (["where", *parts] if parts else []))

    def _latex(self, printer: Any) -> str:
        if not self.parts and not _is_wide(self.value):
            return printer._print(self.value)
        lines = _latex_lines("G", self.value, printer)
        for name, part in self.parts:
            lines += _latex_lines(printer._print(name), part, printer)
        return r"\begin{aligned} " + r" \\ ".join(lines) + r" \end{aligned}"
