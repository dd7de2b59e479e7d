"""A lowered function: what every backend starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sympy as sp

from qsymb.codegen.graph import Node

if TYPE_CHECKING:
    from qsymb.codegen.guard import Guard


@dataclass(frozen=True)
class Check:
    """Values whose error is measured together, against the sum of their sizes and `floor`.

    A `sharp` check is for formulas so long that a running bound would doubt ordinary points.
    """

    values: Sequence[Node]
    floor: Node | int = 0
    tolerance: float = 1e-12
    sharp: bool = False


@dataclass(frozen=True)
class Program:
    """Outputs in row-major order; a complex entry is two of them, the real part first.

    A point that fails one of the `checks` is redone with more digits. The outputs in each of the
    `norms` need only be accurate against the largest of them. A `guard` is the one check that
    exports and TensorFlow make too.
    """

    args: tuple[sp.Symbol, ...]
    outputs: Sequence[Node]
    shape: tuple[int, ...]
    is_complex: bool
    checks: Sequence[Check]
    norms: Sequence[range]
    description: str
    guard: "Guard | None" = None
