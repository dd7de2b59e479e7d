"""A Riemannian metric in coordinates."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb import codegen
from qsymb.core import (
    InvalidInput,
    NoClosedForm,
    as_array,
    as_symbols,
    check_memory,
    constants_of,
    run_tasks,
)
from qsymb.geometry import flows
from qsymb.geometry.chart import Chart
from qsymb.geometry.closed_forms import ClosedForms
from qsymb.geometry.definition import Derived, Written, pull_back, read_substitution
from qsymb.geometry.descent import descend
from qsymb.geometry.fit import Fit
from qsymb.geometry.geodesics import least_action
from qsymb.geometry.path import Path, PathBatch
from qsymb.geometry.sources import FormulaSource, assumed_margins, compiled_jets


class Metric(ClosedForms):
    """The metric ds² = Σ G_ij dx_i dx_j, with its closed forms, numbers, solvers and code.

    `domain` is a SymPy condition on the coordinates, or a list of them. Numeric methods also keep
    to the signs that the coordinates' assumptions state, and to where G is finite and real.

    >>> x, y = sp.symbols("x y")
    >>> plane = Metric(sp.eye(2) / y**2, [x, y], domain=y > 0)
    >>> plane.scalar_curvature()
    -2
    >>> round(plane.geodesic([0, 1], [0, 2]).length, 10)  # log 2
    0.6931471806
    """

    _definition: Any
    _source: Any

    def __init__(self, matrix: Any, coordinates: Any, domain: Any = None) -> None:
        coordinates = _coordinates(coordinates)
        self.__setstate__((coordinates, Written.checked(matrix, coordinates, domain), None))

    @classmethod
    def _make(cls, coordinates: Any, definition: Any, source: Any = None) -> Metric:
        metric = object.__new__(cls)
        metric.__setstate__((_coordinates(coordinates), definition, source))
        return metric

    @classmethod
    def from_scalars(
        cls,
        rows: list[list[Any]],
        coordinates: Any,
        domain: Any = None,
        readable: Callable[[], Any] | None = None,
    ) -> Metric:
        """Return the metric with `rows` of exact scalars, which reach SymPy only when asked for.

        `domain` may be a callable that gives the condition, and `readable` gives the `Formula`
        to print. Each must pickle, and is called on first use.
        """
        return cls._make(coordinates, Derived(list(map(list, rows)), domain, readable))

    @classmethod
    def from_numeric(cls, source: Any, coordinates: Any) -> Metric:
        """Return a metric that has numbers and no closed forms.

        For points (n, p), `source.margin(points)` is (n,), or (n, conditions): positive in the
        domain and 0 on its boundary. `source.jets(points, order)`, called only in the domain,
        is (G,) for order 0 and (G, dG) for order 1, with dG[n, k, i, j] = ∂_k G_ij. The source
        may also have a `tolerance` for the solvers, `constants` with `subs(values)`, and
        `explain(point)`, which says why a point is outside the domain.
        """
        return cls._make(coordinates, None, source)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.coordinates, self._definition, self._source

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self).update(zip(("coordinates", "_definition", "_source"), state, strict=True))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Metric cannot be changed; make a new one to set {name}.")

    @property
    def _closed(self) -> Any:
        if self._definition is None:
            raise NoClosedForm(
                "This metric is numeric, so it has no closed forms or generated code. Evaluate "
                "it at points and use its solvers, or derive it without numeric=True."
            )
        return self._definition

    @property
    def matrix(self) -> sp.ImmutableMatrix:
        """G as a SymPy matrix."""
        return self._closed.matrix

    @property
    def formula(self) -> Any:
        """G as the straight-line program from which code is generated."""
        return self._closed.formula

    @property
    def domain(self) -> Boolean:
        """The condition on the coordinates, as a SymPy expression."""
        return self._closed.domain

    @cached_property
    def constants(self) -> tuple[sp.Symbol, ...]:
        """The free symbols other than the coordinates, in the order of their names."""
        if self._definition is None:
            return tuple(getattr(self._source, "constants", ()))
        return constants_of(self._definition.free_symbols, self.coordinates)

    def subs(self, *args: Any) -> Metric:
        """Return the metric with symbols replaced, given as `(symbol, value)` or as a dict.

        A constant takes its value. A coordinate is renamed by a new symbol, and otherwise
        removed: the result is the metric induced where it has that value.

        >>> r, phi, a = sp.symbols("r phi a")
        >>> Metric(sp.diag(1, a * r**2), [r, phi]).subs({a: 0.5, r: 3}).matrix
        Matrix([[9/2]])
        """
        values = read_substitution(args, self.coordinates + self.constants)
        if not values:
            return self
        if self._definition is None:
            if not set(values) <= set(self.constants):
                raise InvalidInput(
                    "A numeric metric takes values only for its constants. To fix a parameter, "
                    "substitute it in the state and leave it out of the model's parameters."
                )
            return self.from_numeric(self._source.subs(values), self.coordinates)
        images = [values.get(x, x) for x in self.coordinates]
        kept = [x for x in dict.fromkeys(images) if x.is_Symbol and x not in self.constants]
        unknown = set().union(*(x.free_symbols for x in images)) - {*kept, *self.constants}
        if unknown or not kept:
            raise InvalidInput(
                "subs must leave a coordinate, and bring in no new one. To change coordinates use "
                "metric.pullback(values, coordinates); for G at a point, call metric(point)."
            )
        return self._make(kept, pull_back(self._definition, self.coordinates, values, tuple(kept)))

    def pullback(self, values: Any, coordinates: Any, domain: Any = None) -> Metric:
        """Return Jᵀ G J in new `coordinates`, given the old ones' `values` as a dict or a list.

        >>> x, y, r, phi = sp.symbols("x y r phi")
        >>> polar = [r * sp.cos(phi), r * sp.sin(phi)]
        >>> Metric(sp.eye(2), [x, y]).pullback(polar, [r, phi], r > 0).matrix.diagonal()
        Matrix([[1, r**2]])
        """
        old, new = self.coordinates, _coordinates(coordinates)
        if not isinstance(values, dict):
            if len(values) != len(old):
                raise InvalidInput(f"values must have an entry for each of {old}.")
            values = dict(zip(old, values, strict=True))
        values = read_substitution((values,), old + self.constants)
        return self._make(new, pull_back(self._closed, old, values, new, domain))

    @cached_property
    def chart(self) -> Chart:
        """The metric as its solvers see it."""
        if self.constants:
            raise InvalidInput(
                f"The metric has the constants {self.constants}, which need values. Fix them "
                f"first, as in metric.subs({{{self.constants[0]}: 0.5}})."
            )
        names = tuple(x.name for x in self.coordinates)
        labels = tuple(map(_label, self.coordinates))
        if self._definition is None:
            return Chart(self._source, names, labels, order=1)
        stated = [] if self.domain is sp.true else sp.And.make_args(sp.to_nnf(self.domain, False))
        conditions = [*stated, *(sign for x in self.coordinates for sign in assumed_margins(x))]
        return Chart(FormulaSource(self, conditions), names, labels, 2, tuple(conditions))

    def __call__(self, points: Any) -> np.ndarray:
        """Return G at points of the domain: shape (..., p) to (..., p, p)."""
        points = self.chart.points(points, "points")
        p = points.shape[-1]
        check_memory("The metric at these points", 8 * p * points.size, "Use smaller batches.")
        matrices = self.chart.checked_jets(points.reshape(-1, p), 0, "The point")[0]
        return matrices.reshape(*points.shape, p)

    def acceleration(self, x: Any, v: Any) -> np.ndarray:
        """Return −Γ^k_ij v^i v^j, for points and velocities (..., p) that broadcast together."""
        x, v = self._broadcast(x=x, v=v)
        p = x.shape[-1]
        return self.chart.checked_acceleration(x.reshape(-1, p), v.reshape(-1, p)).reshape(x.shape)

    def geodesic(self, start: Any, end: Any) -> Any:
        """Return the shortest `Path` from `start` to `end`, at constant speed for t in [0, 1].

        Ends may lie on the boundary. Batches (..., p) of them give a `PathBatch`.
        """
        return self._each(lambda a, b: least_action(self, a, b), start=start, end=end)

    def shoot(self, start: Any, velocity: Any, time: float = 1.0) -> Any:
        """Return the geodesic `Path` that leaves `start` with `velocity`; batches broadcast."""
        time = _duration(time)
        return self._each(
            lambda x, v: flows.shoot(self.chart, x, v, time), start=start, velocity=velocity
        )

    def gradient_flow(self, objective: Any, start: Any, time: float) -> Any:
        """Return the `Path` that solves x′ = −G⁻¹∇R for t in [0, time]; starts may be a batch.

        The objective R is an expression, or a function from a point to R and ∇R. The path's
        `cost` is ∫ x′·G·x′ dt, which is how far R falls.
        """
        time, jets = _duration(time), self._objective_jets(objective)
        return self._each(
            lambda x: flows.gradient_flow(self.chart, lambda points: jets(points)[1], x, time),
            start=start,
        )

    def minimize(self, objective: Any, start: Any) -> Fit:
        """Return the `Fit` that natural gradient descent reaches from `start`, in the domain.

        The objective R is an expression, or a function from a point to R and ∇R.
        """
        jets = self._objective_jets(objective)
        return descend(lambda x: tuple(part[0] for part in jets(x[None])), self, start)

    def _objective_jets(self, objective: Any) -> Callable[[np.ndarray], Any]:
        if callable(objective) and not isinstance(objective, sp.Basic):
            return lambda points: _call_objective(objective, points)
        expr = self._objective(objective)
        if others := expr.free_symbols - set(self.coordinates):
            raise InvalidInput(
                f"objective has the symbols {sorted(others, key=str)}, which are not among the "
                f"coordinates {self.coordinates}. Give them values with subs."
            )
        return compiled_jets(self.coordinates, expr, 1)

    def _broadcast(self, **arguments: Any) -> tuple[np.ndarray, ...]:
        arrays = [self.chart.points(value, name) for name, value in arguments.items()]
        if len({array.shape for array in arrays}) == 1:
            return tuple(arrays)
        try:
            return tuple(np.broadcast_arrays(*arrays))
        except ValueError:
            shapes = " and ".join(f"{n} {a.shape}" for n, a in zip(arguments, arrays, strict=True))
            raise InvalidInput(f"The shapes of {shapes} do not broadcast together.") from None

    def _each(self, solve: Callable[..., Path], **arguments: Any) -> Path | PathBatch:
        arrays = self._broadcast(**arguments)
        if arrays[0].ndim == 1:
            return solve(*arrays)
        paths = np.empty(arrays[0].shape[:-1], dtype=object)
        indices = list(np.ndindex(paths.shape))
        paths.flat[:] = run_tasks(lambda i: solve(*(a[i] for a in arrays)), indices, "paths")
        return PathBatch(paths)

    def lambdify(self, backend: str = "numpy", quantity: str = "metric") -> Any:
        """Return a function of the coordinates, then any velocities, then the constants.

        `quantity` is "metric", "inverse", "christoffel", "acceleration" or "curvature".
        """
        return codegen.lambdify_metric(self, backend, quantity)

    def export(self, language: str, name: str, quantity: str = "metric") -> str:
        """Return standalone "c" or "python" source for a quantity, as in `lambdify`."""
        return codegen.export_metric(self, language, name, quantity)

    def __repr__(self) -> str:
        names = ", ".join(map(str, self.coordinates))
        if self._definition is None:
            return f"Numeric metric in ({names})"
        return f"Metric in ({names}):\n{self._definition.readable}"

    def _latex(self, printer: Any) -> str:
        return printer._print(self._definition.readable if self._definition else repr(self))

    def _repr_latex_(self) -> str | None:
        return rf"$\displaystyle {sp.latex(self)}$" if self._definition else None


def _coordinates(value: Any) -> tuple[sp.Symbol, ...]:
    coordinates = as_symbols(value, "coordinates")
    if not coordinates:
        raise InvalidInput("coordinates is empty; a metric needs at least one.")
    return coordinates


def _label(symbol: sp.Symbol) -> str:
    """Return a name for Matplotlib, as mathematics only if that is sure to draw."""
    name = symbol.name
    plain = name.isascii() and name.replace("_", "", 1).isalnum()
    return f"${sp.latex(sp.Symbol(name))}$" if plain else name.replace("$", r"\$").lstrip("_")


def _duration(time: Any) -> float:
    if type(time) is float and 0 <= time < np.inf:
        return time
    array = as_array(time, "time")
    if array.ndim or array < 0:
        raise InvalidInput(f"time must be one number that is not negative, but it is {time}.")
    return float(array)


def _call_objective(objective: Callable[..., Any], points: np.ndarray) -> tuple[np.ndarray, ...]:
    results = [objective(point) for point in points]
    try:
        values, gradients = zip(*results, strict=True)
        return np.reshape(values, len(points)), np.reshape(gradients, points.shape)
    except TypeError, ValueError:
        raise InvalidInput(
            "objective must be a SymPy expression, or a function that returns its value and its "
            f"gradient, but it returned {results[0]!r}."
        ) from None
