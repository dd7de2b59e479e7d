"""The NumPy backend."""

import math
from typing import Any

import numpy as np

from qsymb.codegen.machine.evaluator import Evaluator
from qsymb.codegen.targets.compiled import Compiled, real_array
from qsymb.codegen.tasks import Task


class NumpyFunction(Compiled):
    backend = "numpy"
    is_eager = False

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._evaluator = Evaluator(self._program, self.is_eager)

    @property
    def source(self) -> str:
        return self._evaluator.source

    def _evaluate(self, values: tuple[Any, ...]) -> Any:
        shape: tuple[int, ...]
        if all(isinstance(value, float) for value in values):
            shape, out = (), self._evaluator.at_points(np.array([values]))
        else:
            arrays = list(map(real_array, values, self.args, strict=True))
            shape = self._broadcast(arrays)
            count = math.prod(shape)
            if count <= 1024:
                points = np.empty((*shape, len(arrays)))
                for position, array in enumerate(arrays):
                    points[..., position] = array
                out = self._evaluator.at_points(points.reshape(count, len(arrays)))
            else:
                out = self._evaluator.for_batches.at_arrays(arrays, count)
        out = out.view(complex) if self._program.is_complex else out
        return out.reshape(shape + self.shape)[()]
