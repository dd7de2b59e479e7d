"""The entry points: numeric functions, standalone source, and derivatives for solvers."""

import math
from typing import Any

import numpy as np

from qsymb.codegen.compiled import Compiled, MpmathFunction, NumbaFunction, NumpyFunction
from qsymb.codegen.evaluator import Evaluator
from qsymb.codegen.exports import c_function, check_identifier, python_module
from qsymb.codegen.tasks import ArrayTask, Expressions, MetricTask, choose, jet_program
from qsymb.core import InvalidInput, as_count, as_symbols


def _tensorflow(task: ArrayTask | MetricTask) -> Compiled:
    from qsymb.codegen.tensors import TensorflowFunction

    return TensorflowFunction(task)


BACKENDS: dict[str, Any] = {
    "numpy": NumpyFunction,
    "numba": NumbaFunction,
    "mpmath": MpmathFunction,
    "tensorflow": _tensorflow,
}
LANGUAGES = {"python": python_module, "c": c_function}


def _task(args: Any, expr: Any) -> ArrayTask | MetricTask:
    if hasattr(expr, "coordinates"):
        return MetricTask.of(expr, "metric", args)
    return ArrayTask(as_symbols(args, "args"), Expressions.of(expr))


def lambdify(args: Any, expr: Any, backend: str = "numpy") -> Compiled:
    """Return `expr` as a numeric function of `args` that is right at removable singularities.

    `expr` is an expression, a matrix, an array, a nested list or a `Metric`; `backend` is "numpy",
    "numba", "mpmath" or "tensorflow". The result of a call has the broadcast shape of its
    arguments, followed by the shape of `expr`.

    >>> import sympy as sp
    >>> x = sp.Symbol("x")
    >>> lambdify([x], (1 - sp.cos(x)) / x**2)([0, 1e-9])
    array([0.5, 0.5])
    """
    choose("backend", backend, BACKENDS)
    return BACKENDS[backend](_task(args, expr))


def lambdify_metric(metric: Any, backend: str = "numpy", quantity: str = "metric") -> Compiled:
    """Return one quantity as a function of the coordinates, any velocities, and the constants."""
    choose("backend", backend, BACKENDS)
    return BACKENDS[backend](MetricTask.of(metric, quantity))


def _source(task: ArrayTask | MetricTask, language: str, name: str) -> str:
    choose("language", language, LANGUAGES)
    check_identifier(name)
    return LANGUAGES[language](task.program(), name)


def export(args: Any, expr: Any, language: str, name: str) -> str:
    """Return standalone source for `expr`, in "python" or "c".

    The Python module defines `name(*args)`, and the C99 file defines
    `void name(const double *x, double *out)`, with `out` in row-major order.

    >>> import sympy as sp
    >>> r = sp.Symbol("r")
    >>> print(export([r], r * sp.sin(r), "c", "wave"))
    /* wave gives the value...
    void wave(const double *x, double *out)
    {
        const double r = x[0];
        const double t1 = r*sin(r);
        out[0] = t1;
    }
    """
    return _source(_task(args, expr), language, name)


def export_metric(metric: Any, language: str, name: str, quantity: str = "metric") -> str:
    """Return standalone source for one quantity, with arguments as in `lambdify_metric`."""
    return _source(MetricTask.of(metric, quantity), language, name)


class Jets:
    """A function from points (n, p) to an array's values and its derivatives up to some order."""

    def __init__(self, args: Any, expressions: Expressions, order: int, n_variables: int) -> None:
        self._recipe = (args, expressions, order, n_variables)
        self._evaluator = Evaluator(jet_program(*self._recipe))
        self._is_complex = self._evaluator.program.is_complex
        self._n_args = len(args)
        self._pieces = []
        start = 0
        for rank in range(order + 1):
            shape = (n_variables,) * rank + expressions.shape
            self._pieces.append((slice(start, start := start + math.prod(shape)), shape))

    def __reduce__(self) -> tuple[Any, ...]:
        return Jets, self._recipe

    def __call__(self, points: Any) -> tuple[np.ndarray, ...]:
        points = np.ascontiguousarray(points, float)
        if points.ndim != 2 or points.shape[1] != self._n_args:
            raise InvalidInput(f"points must have shape (n, {self._n_args}), not {points.shape}.")
        flat = self._evaluator.at_points(points)
        if self._is_complex:
            flat = flat.view(complex)
        rows = (len(flat),)
        return tuple([flat[:, columns].reshape(rows + shape) for columns, shape in self._pieces])


def jets(args: Any, expr: Any, order: int) -> Jets:
    """Return a function from points (n, p) to (f, df[n, k, ...], d2f[n, k, l, ...], …).

    The arrays are complex if `expr` is. They hold NaN where `expr` is not defined.

    >>> import sympy as sp
    >>> x, y = sp.symbols("x y")
    >>> jets([x, y], x**2 * y, 1)([[3.0, 2.0]])
    (array([18.]), array([[12.,  9.]]))
    """
    symbols = as_symbols(args, "args")
    return Jets(symbols, Expressions.of(expr), as_count(order, "order"), len(symbols))


def metric_jets(metric: Any, order: int) -> Jets:
    """Return a function from points (n, p) to (G, dG[n, k, i, j], d2G[n, k, l, i, j], …)."""
    args = (*metric.coordinates, *metric.constants)
    return Jets(args, Expressions.of(metric), as_count(order, "order"), len(metric.coordinates))
