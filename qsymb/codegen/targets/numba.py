"""The Numba backend: machine code at once, which nopython mode may call."""

from functools import cached_property
from typing import Any

import numpy as np

from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.functions import require
from qsymb.codegen.machine.evaluator import Evaluator
from qsymb.codegen.targets.numpy import NumpyFunction
from qsymb.codegen.tasks import Task

# Numba copies a kernel's address into its callers, and never frees those.
_IN_USE: list[Evaluator] = []


def _redo(index: int, point: np.ndarray, out: np.ndarray) -> None:
    _IN_USE[index].redo(point[:, None], out[None], np.ones(1))


def jitted(evaluator: Evaluator) -> Any:
    """Return a Numba function of scalars that runs the evaluator's machine code."""
    # Only a caller under `numba.njit` needs Numba itself, which is slow to import.
    import numba

    (kernel, workspace), width, shape = evaluator.kernel(), evaluator.width, evaluator.program.shape
    _IN_USE.append(evaluator)
    index = _IN_USE.index(evaluator)
    count = len(evaluator.program.args)
    kind = np.complex128 if evaluator.program.is_complex else np.float64
    shaped = numba.njit((lambda flat: flat.reshape(shape)) if shape else (lambda flat: flat[0]))

    layout = np.array([(8 * position, 0) for position in range(count)], np.int64)

    # Numba pickles a function that has object mode in it, so this one holds no machine code.
    @numba.njit
    def redo(point: np.ndarray, out: np.ndarray) -> None:
        with numba.objmode():
            _redo(index, point, out)

    @numba.njit
    def function(*values: float) -> Any:
        if len(values) != count:
            raise TypeError("A compiled function got the wrong number of arguments.")
        point, out, flags = np.empty(count), np.empty(width), np.empty(1 + workspace, np.uint8)
        position = 0
        for value in numba.literal_unroll(values):
            point[position] = value
            position += 1  # noqa: SIM113 (Numba cannot unroll an enumerate)
        if kernel(point.ctypes.data, layout.ctypes, 1, out.ctypes, flags.ctypes):
            redo(point, out)
        return shaped(out.view(kind))

    return function


class NumbaFunction(NumpyFunction):
    """Machine code from the second call on. Code under `numba.njit` may call it, on scalars."""

    backend = "numba"
    is_eager = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        require(in_floats(self._program.outputs), "c", "The numba backend")

    @cached_property
    def _jitted(self) -> Any:
        return jitted(self._evaluator.extended)

    @property
    def _numba_type_(self) -> Any:
        return self._jitted._numba_type_
