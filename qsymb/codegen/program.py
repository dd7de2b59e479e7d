"""A lowered function: what every backend starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from qsymb.codegen.graph import Node


@dataclass(frozen=True)
class Group:
    """Outputs whose error is measured together, against the sum of their sizes and `floor`'s."""

    positions: Sequence[int]
    floor: Node | None = None
    tolerance: float = 1e-12


@dataclass(frozen=True)
class Program:
    """Outputs in row-major order; a complex entry is two of them, the real part first.

    A program with no `groups` is stable by construction, and its rounding errors are not tracked.
    """

    args: tuple[sp.Symbol, ...]
    outputs: Sequence[Node]
    shape: tuple[int, ...]
    is_complex: bool
    groups: Sequence[Group]
    description: str
