"""The entry points: numeric functions and standalone source."""

from typing import Any

from qsymb.codegen.expressions import Expressions
from qsymb.codegen.targets.c import c_function, check_identifier
from qsymb.codegen.targets.compiled import Compiled, MpmathFunction, NumbaFunction, NumpyFunction
from qsymb.codegen.targets.python import python_module
from qsymb.codegen.tasks import ArrayTask, MetricTask, Task, choose
from qsymb.core import as_symbols


def _tensorflow(task: Task) -> Compiled:
    from qsymb.codegen.targets.tensorflow import TensorflowFunction

    return TensorflowFunction(task)


BACKENDS: dict[str, Any] = {
    "numpy": NumpyFunction,
    "numba": NumbaFunction,
    "mpmath": MpmathFunction,
    "tensorflow": _tensorflow,
}
LANGUAGES = {"python": python_module, "c": c_function}


def _task(args: Any, expr: Any) -> Task:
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


def _source(task: Task, language: str, name: str) -> str:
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
