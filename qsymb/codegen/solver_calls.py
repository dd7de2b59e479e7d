"""Functions for solvers: one array of points in, with as little overhead as can be."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qsymb.codegen.expressions import Expressions
from qsymb.codegen.machine.evaluator import Evaluator
from qsymb.codegen.program import DERIVATIVE_TOLERANCE, Program
from qsymb.codegen.tasks import ArrayTask, MetricTask, Task
from qsymb.core import InvalidInput, as_count, as_symbols

# Solvers use a metric's second derivatives for Newton steps alone, which correct themselves.
HESSIAN_TOLERANCE = 1e-5


class Batched:
    """A function from points (n, p) to a tuple of arrays, of shapes (n, *shape)."""

    def __init__(self, build: Callable[[], Program], shapes: list[tuple[int, ...]]) -> None:
        self._recipe = build, shapes
        program = build()
        self._evaluator = Evaluator(program)
        self._is_complex, self._n_args = program.is_complex, len(program.args)
        self._pieces = []
        start = 0
        for shape in shapes:
            self._pieces.append((slice(start, start := start + math.prod(shape)), shape))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._recipe

    def _flat(self, points: Any) -> np.ndarray:
        points = np.ascontiguousarray(points, float)
        if points.ndim != 2 or points.shape[1] != self._n_args:
            raise InvalidInput(f"points must have shape (n, {self._n_args}), not {points.shape}.")
        flat = self._evaluator.at_points(points)
        return flat.view(complex) if self._is_complex else flat

    def __call__(self, points: Any) -> Any:
        flat = self._flat(points)
        rows = (len(flat),)
        return tuple([flat[:, columns].reshape(rows + shape) for columns, shape in self._pieces])


def _joined(program: Program, n_variables: int, order: int, later: float) -> Program:
    """Return the values and their derivatives, with the tolerance `later` from the second on."""
    levels = [program.derivative(rank, n_variables) for rank in range(order + 1)]
    outputs = [node for level in levels for node in level.outputs]
    first = [tolerance for level in levels[:2] for tolerance in level.tolerances]
    return replace(
        program,
        outputs=outputs,
        scales=[scale for level in levels for scale in level.scales],
        tolerances=first + [later] * (len(outputs) - len(first)),
    )


def _jet_program(task: Task, n_variables: int, order: int, later: float) -> Program:
    return task.program().mapped(lambda program: _joined(program, n_variables, order, later))


def _jets(task: Task, n_variables: int, order: int, later: float) -> Batched:
    ranks = range(as_count(order, "order") + 1)
    build = partial(_jet_program, task, n_variables, order, later)
    return Batched(build, [(n_variables,) * rank + task.expressions.shape for rank in ranks])


def jets(args: Any, expr: Any, order: int) -> Batched:
    """Return a function from points (n, p) to (f, df[n, k, ...], d2f[n, k, l, ...], …).

    The arrays are complex if `expr` is. They hold NaN where `expr` is not defined.

    >>> import sympy as sp
    >>> x, y = sp.symbols("x y")
    >>> jets([x, y], x**2 * y, 1)([[3.0, 2.0]])
    (array([18.]), array([[12.,  9.]]))
    """
    symbols = as_symbols(args, "args")
    task = ArrayTask(symbols, Expressions.of(expr), in_norm=True)
    return _jets(task, len(symbols), order, DERIVATIVE_TOLERANCE)


def metric_jets(metric: Any, order: int) -> Batched:
    """Return a function from points (n, p) to (G, dG[n, k, i, j], d2G[n, k, l, i, j], …)."""
    return _jets(MetricTask.of(metric, "metric"), len(metric.coordinates), order, HESSIAN_TOLERANCE)


def metric_acceleration(metric: Any) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from points and velocities, side by side in C-contiguous floats (n, 2p)."""
    return Evaluator(MetricTask.of(metric, "acceleration").program()).at_points
