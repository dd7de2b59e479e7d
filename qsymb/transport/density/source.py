"""The base of numeric metrics that have values but no formula for their derivatives."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, as_expr, constants_of
from qsymb.geometry.sources import assumed_margins, compiled_jets

_OFFSETS = np.array([-2.0, -1.0, 1.0, 2.0])
_WEIGHTS = np.array([1.0, -8.0, 8.0, -1.0]) / 12


def differentiated(parameters: tuple[sp.Symbol, ...], exprs: Iterable[Any], order: int) -> Any:
    """Return a function from points (n, p) to the values (n, k) and their derivatives (n, p, k)."""
    return compiled_jets(parameters, sp.ImmutableDenseNDimArray(list(exprs)), order)


class DifferencedSource(ABC):
    """A source for `Metric.from_numeric`, on the domain where all of `positive` are positive.

    `subject` is what the metric is of. It has `free_symbols` and `subs`.
    """

    tolerance = 1e-8

    def __init__(self, subject: Any, parameters: tuple[sp.Symbol, ...], positive: Any) -> None:
        self.subject, self.parameters = subject, parameters
        signs = [sign.gts - sign.lts for x in parameters for sign in assumed_margins(x)]
        self.positive = tuple(dict.fromkeys([*positive, *signs]))

    @abstractmethod
    def around(self, points: np.ndarray) -> np.ndarray:
        """Return G at points (n, p) near the first, with errors that vary smoothly among them."""

    def matrices(self, points: np.ndarray) -> np.ndarray:
        """Return G at any points (n, p) of the domain."""
        p = len(self.parameters)
        return np.reshape([self.around(point[None]) for point in points], (-1, p, p))

    @property
    def constants(self) -> tuple[sp.Symbol, ...]:
        symbols = self.subject.free_symbols.union(*(x.free_symbols for x in self.positive))
        return constants_of(symbols, self.parameters)

    def subs(self, values: dict[sp.Symbol, Any]) -> Self:
        values = {symbol: as_expr(value, str(symbol)) for symbol, value in values.items()}
        fixed = copy.copy(self)
        fixed.subject = self.subject.subs(values)
        fixed.positive = tuple(x.subs(values) for x in self.positive)
        return fixed

    def margin(self, points: np.ndarray) -> np.ndarray:
        if not self.positive:
            return np.empty((len(points), 0))
        return differentiated(self.parameters, self.positive, 0)(points)[0]

    def _steps(self, point: np.ndarray) -> np.ndarray:
        """Return a step for each parameter that is small beside its distance to the boundary."""
        steps = 1e-3 * np.maximum(1, 1e-3 * abs(point))
        for _ in range(20):
            reach = np.diag(256 * steps)
            inside = (self.margin(point + np.vstack([reach, -reach])) > 0).all(axis=1)
            clear = inside.reshape(2, -1).all(axis=0)
            if clear.all():
                break
            steps[~clear] /= 4
        return steps

    def _with_slopes(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps, p = self._steps(point), len(point)
        stencil = point + (_OFFSETS[:, None, None] * np.diag(steps)).reshape(-1, p)
        values = self.around(np.vstack([point, stencil]))
        rises = np.tensordot(_WEIGHTS, values[1:].reshape(-1, p, p, p), 1)
        return values[0], rises / steps[:, None, None]

    def jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        if not order:
            return (self.matrices(points),)
        p = len(self.parameters)
        values, slopes = np.empty((len(points), p, p)), np.empty((len(points), p, p, p))
        for row, point in enumerate(points):
            values[row], slopes[row] = self._with_slopes(point)
        return values, slopes


def check_parameters(parameters: Sequence[sp.Symbol], symbols: set[sp.Symbol], name: str) -> None:
    """Refuse no parameters, or one that the model does not depend on."""
    if not parameters:
        raise InvalidInput("parameters is empty; a model needs at least one.")
    for parameter in parameters:
        if parameter not in symbols:
            twin = parameter.name in {symbol.name for symbol in symbols}
            hint = " It has a symbol of that name with other assumptions." if twin else ""
            raise InvalidInput(f"the {name} does not depend on the parameter {parameter}.{hint}")


def check_fit(loss: str, constants: Sequence[sp.Symbol]) -> None:
    """Refuse an unknown loss, or a model that still has symbols other than its parameters."""
    if loss not in ("wasserstein", "relative_entropy"):
        raise InvalidInput(f'loss must be "wasserstein" or "relative_entropy", not {loss!r}.')
    if constants:
        raise InvalidInput(f"fit needs values for {constants}. Substitute them in the model.")
