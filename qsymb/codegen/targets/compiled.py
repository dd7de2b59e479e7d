"""What the functions that `lambdify` returns have in common."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.program import USUAL
from qsymb.codegen.tasks import Task, count_operations
from qsymb.core import InvalidInput, as_array


class Compiled:
    """A numeric function of `args`. Its result has their broadcast shape, followed by `shape`."""

    backend: str
    form = USUAL

    def __init__(self, task: Task) -> None:
        self._task = task
        self._program = task.program(self.form)
        self.args = self._program.args
        self.shape = self._program.shape

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._task,)

    def __repr__(self) -> str:
        names = ", ".join(arg.name for arg in self.args)
        return (
            f"<{self.backend} function of ({names}): "
            f"shape {self.shape}, {self.operations} operations>"
        )

    @property
    def source(self) -> str:
        """The generated code."""
        raise NotImplementedError

    @cached_property
    def operations(self) -> int:
        """The floating-point operations for one point, with both sides of each branch counted."""
        return count_operations(in_floats(self._program.outputs))

    def __call__(self, *values: Any) -> Any:
        if len(values) != len(self.args):
            names = ", ".join(arg.name for arg in self.args)
            raise InvalidInput(
                f"This function takes {len(self.args)} arguments ({names}), not {len(values)}."
            )
        return self._evaluate(values)

    def _evaluate(self, values: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def _broadcast(self, arrays: list[np.ndarray]) -> tuple[int, ...]:
        shapes = {array.shape for array in arrays}
        try:
            return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            found = ", ".join(f"{x} {a.shape}" for x, a in zip(self.args, arrays, strict=True))
            raise InvalidInput(f"The arguments' shapes do not broadcast: {found}.") from None


def real_array(value: Any, symbol: sp.Symbol) -> np.ndarray:
    is_real = isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "fiub"
    if is_real or isinstance(value, float):
        return np.asarray(value)
    return as_array(value, symbol.name)
