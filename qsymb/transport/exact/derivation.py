"""From a linear system to the shortest closed form of a metric, and to the form that prints."""

import contextlib
import itertools
from dataclasses import dataclass

from qsymb.core import TooLarge, check_size
from qsymb.scalars import ONE, Formula, Scalar, named, readable, readable_system
from qsymb.scalars.parts import Part
from qsymb.scalars.scalar import REMEDY
from qsymb.scalars.writing import SEARCHED, length
from qsymb.transport.exact.systems import Rows, System, symmetric

MAX_SYMBOLS = 1_000_000
# Terms of an entry: an expanded matrix up to SHORT is always kept; none past _LONG is attempted.
SHORT = 30
_LONG = 600
# Nodes: a formula up to this long prints solved, even if its system would be shorter.
_READABLE = 260


def longest(rows: Rows) -> int:
    return max(x.size for x in itertools.chain(*rows))


def _weight(rows: Rows) -> int:
    return max(x.weight for x in itertools.chain(*rows))


@dataclass(frozen=True)
class Derivation:
    """A metric's entries and, if it has them, the real A and B with G = factor·Bᵀ A⁻¹ B."""

    rows: Rows
    system: tuple[Scalar, Rows, Rows] | None = None

    def readable(self) -> Formula:
        if self.system is None:
            return readable(self.rows)
        if longest(self.rows) > SEARCHED // 2:
            return readable_system(*self.system)
        solved = readable(self.rows)
        if solved.length <= _READABLE:
            return solved
        return min(solved, readable_system(*self.system), key=lambda formula: formula.length)


def _solved(system: System) -> Rows:
    """Return the expanded form if it is short, else the form that is shortest when written out."""
    forms = []
    with contextlib.suppress(TooLarge):
        forms.append(system.expanded_form(_LONG))
        if longest(forms[0]) <= SHORT:
            return forms[0]
    with contextlib.suppress(TooLarge):
        forms.append(system.form_over_entries(_LONG))
    return min(forms, key=_weight) if forms else system.form_over_steps(8)


def derive(system: System, scale: Scalar = ONE, scales: list[Scalar] | None = None) -> Derivation:
    """Solve a system whose map is `scale` times, and whose targets are `scales` times too large."""
    rows, scales = _solved(system), scales or [ONE] * system.count
    has_parts = any(isinstance(atom, Part) for x in itertools.chain(*rows) for atom in x.atoms)

    def entry(i: int, j: int) -> Scalar:
        factor = scale / (scales[i] * scales[j])
        return rows[i][j] * (named(factor, 3, positive=True) if has_parts else factor)

    result = symmetric(entry, system.count)
    # The weight bounds the length, and needs no conversion to SymPy.
    if (symbols := _weight(result)) > MAX_SYMBOLS:
        if symbols < 1000 * MAX_SYMBOLS:
            symbols = max(length(x.expr) for x in itertools.chain(*result))
        check_size("This formula, written out,", symbols, MAX_SYMBOLS, "symbols", REMEDY)
    if not system.basis or not all(
        x.is_real for x in itertools.chain(*system.matrix, *system.sides)
    ):
        return Derivation(result)
    sides = [[x / s for x, s in zip(row, scales, strict=True)] for row in system.sides]
    return Derivation(result, (scale, system.matrix, sides))
