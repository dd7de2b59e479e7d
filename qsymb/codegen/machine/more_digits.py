"""The points that floats cannot give: in 30 digits, then in 60, then in as many as they need."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from qsymb.codegen.accuracy.balls import Balls
from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.functions import in_primitives, lacking
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.graph.printing import define
from qsymb.codegen.machine.numpy_source import numpy_kernel
from qsymb.codegen.multidouble.interpreter import MultiDouble, has_operations
from qsymb.codegen.program import Program
from qsymb.core import progress

# FLINT takes about a second for so many operations.
WORTH_A_PROGRESS_BAR = 10**6


class MoreDigits:
    """The outputs (n, width) of a program at finite points (n, arguments)."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._multidoubles: dict[int, MultiDouble] = {}

    @cached_property
    def _primitives(self) -> list[Node]:
        return in_primitives([*self._program.exact.outputs, *self._program.exact.scales])

    @cached_property
    def has_multidoubles(self) -> bool:
        return has_operations(self._primitives)

    @cached_property
    def _balls(self) -> Balls:
        exact = self._program.exact
        return Balls(exact.outputs, exact.signs, exact.scales)

    @cached_property
    def _beyond(self) -> Callable[..., None] | None:
        program = self._program
        if program.is_beyond is None or program.form.extended:
            return None
        nodes = in_floats([program.is_beyond])
        nodes = [nodes[0].graph.true] if lacking(nodes, "numpy") else nodes
        return define(numpy_kernel(nodes, [f"x{k}" for k in range(len(program.args))]), "kernel")

    def is_beyond(self, points: np.ndarray) -> np.ndarray:
        """Tell which points should go to the program's extended form instead."""
        found = np.zeros((len(points), 1), bool)
        if self._beyond is not None:
            with np.errstate(all="ignore"):
                self._beyond(*points.T, found)
        return found[:, 0]

    def in_multidoubles(self, points: np.ndarray, n_limbs: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs, and which rows of them are accurate."""
        if n_limbs not in self._multidoubles:
            self._multidoubles[n_limbs] = MultiDouble(self._program, self._primitives, n_limbs)
        return self._multidoubles[n_limbs](points)

    def _in_balls(self, points: np.ndarray) -> list[list[float]]:
        keys = list(map(tuple, points.tolist()))
        distinct: Iterable[tuple[float, ...]] = (unique := dict.fromkeys(keys))
        if len(unique) * self._program.length > WORTH_A_PROGRESS_BAR:
            distinct = progress(unique, "Points that need more digits")
        values = {key: [float(ball) for ball in self._balls(key, 56)] for key in distinct}
        return [values[key] for key in keys]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        out, rows = np.empty((len(points), len(self._program.outputs))), np.arange(len(points))
        for n_limbs in (2, 4):
            if len(rows) and self.has_multidoubles:
                out[rows], is_accurate = self.in_multidoubles(points[rows], n_limbs)
                rows = rows[~is_accurate]
        if len(rows):
            out[rows] = self._in_balls(points[rows])
        return out
