"""Geodesic equations that print with named parts."""

from collections.abc import Callable, Iterable
from typing import Any

import sympy as sp

from qsymb.scalars.writing import length

# Equations with more nodes than this print over named parts.
_SHORT = 120


class Equations(list):
    """A list of `Eq`. A long one prints `readable()`: the left sides, and a column of the right."""

    def __init__(self, equations: Iterable[sp.Eq], readable: Callable[[], Any]) -> None:
        super().__init__(equations)
        self._readable, self._original = readable, list(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _lines(self) -> tuple[list[Any], list[Any]] | None:
        if self != self._original or sum(map(length, self)) <= _SHORT:
            return None
        names, formula = self._readable()
        return list(zip(names, formula.value, strict=True)), list(formula.parts)

    def __repr__(self) -> str:
        if (lines := self._lines()) is None:
            return super().__repr__()
        equations, parts = ([f"{left} = {right}" for left, right in group] for group in lines)
        return "\n".join(equations + ["where"] * bool(parts) + [f"  {part}" for part in parts])

    def _latex(self, printer: Any) -> str:
        equations, parts = self._lines() or ([equation.args for equation in self], [])
        rows = (" &= ".join(map(printer._print, sides)) for sides in equations + parts)
        return r"\begin{aligned} " + r" \\ ".join(rows) + r" \end{aligned}"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {sp.latex(self)}$"


class Rate(sp.Symbol):
    """A coordinate's name with primes, which LaTeX prints as dots."""

    def _latex(self, printer: Any) -> str:
        name = self.name.rstrip("'")
        accent = r"\ddot" if self.name.endswith("''") else r"\dot"
        return f"{accent}{{{printer._print(sp.Symbol(name))}}}"
