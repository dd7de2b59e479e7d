"""The entry points: numeric functions and standalone source."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from qsymb.codegen.expressions import Expressions
from qsymb.codegen.targets.compiled import Compiled
from qsymb.codegen.targets.exports import check_identifier
from qsymb.codegen.tasks import ArrayTask, MetricTask, Task, choose
from qsymb.core import as_symbols


@dataclass(frozen=True)
class Target:
    """Where in `targets` a backend's class or a language's function is; imported on first use.

    `extra` names both an optional library that it needs and qsymb's extra that installs it.
    """

    module: str
    name: str
    extra: str | None = None

    def load(self) -> Any:
        try:
            if self.extra:
                import_module(self.extra)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"The {self.extra} backend needs the package {self.extra}. "
                f'Install the extra: pip install "qsymb[{self.extra}]"',
                name=error.name,
            ) from error
        return getattr(import_module(f"qsymb.codegen.targets.{self.module}"), self.name)


BACKENDS = {
    "numpy": Target("numpy", "NumpyFunction"),
    "numba": Target("numba", "NumbaFunction"),
    "mpmath": Target("mpmath", "MpmathFunction"),
    "tensorflow": Target("tensorflow", "TensorflowFunction", extra="tensorflow"),
    "jax": Target("jax", "JaxFunction", extra="jax"),
}
LANGUAGES = {"python": Target("python", "python_module"), "c": Target("c", "c_function")}


def _task(args: Any, expr: Any) -> Task:
    if hasattr(expr, "coordinates"):
        return MetricTask.of(expr, "metric", args)
    return ArrayTask(as_symbols(args, "args"), Expressions.of(expr))


def lambdify(args: Any, expr: Any, backend: str = "numpy") -> Compiled:
    """Return `expr` as a numeric function of `args` that is accurate at every point.

    `expr` is an expression, a matrix, an array, a nested list or a `Metric`; `backend` is "numpy",
    "numba", "mpmath", "tensorflow" or "jax". The result of a call has the broadcast shape of its
    arguments, followed by the shape of `expr`. A point where floats cancel or overflow is redone
    with more digits, and a removable singularity gives its limit.

    >>> import sympy as sp
    >>> x = sp.Symbol("x")
    >>> lambdify([x], (1 - sp.cos(x)) / x**2)([0, 1e-9])
    array([0.5, 0.5])
    """
    choose("backend", backend, BACKENDS)
    return BACKENDS[backend].load()(_task(args, expr))


def lambdify_metric(metric: Any, backend: str = "numpy", quantity: str = "metric") -> Compiled:
    """Return one quantity as a function of the coordinates, any velocities, and the constants."""
    choose("backend", backend, BACKENDS)
    return BACKENDS[backend].load()(MetricTask.of(metric, quantity))


def _source(task: Task, language: str, name: str) -> str:
    choose("language", language, LANGUAGES)
    check_identifier(name)
    return LANGUAGES[language].load()(task.program(), name)


def export(args: Any, expr: Any, language: str, name: str) -> str:
    """Return standalone source for `expr`, in "python" or "c".

    The Python module defines `name(*args)`, and the C99 file defines
    `void name(const double *x, double *out)`, with `out` in row-major order. Both open with the
    plain formula; what follows it checks each point, and redoes it with more digits if need be.

    >>> import sympy as sp
    >>> r = sp.Symbol("r")
    >>> print(export([r], r * sp.sin(r), "c", "wave"))
    /* wave gives the value...r*sin(r)...
    """
    return _source(_task(args, expr), language, name)


def export_metric(metric: Any, language: str, name: str, quantity: str = "metric") -> str:
    """Return standalone source for one quantity, with arguments as in `lambdify_metric`."""
    return _source(MetricTask.of(metric, quantity), language, name)
