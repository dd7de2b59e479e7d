"""What the solvers of paths return."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsymb.core import InvalidInput, as_array

PLOT_POINTS = 201


def axes(ax: Any = None, **options: Any) -> Any:
    """Return `ax`, or the Matplotlib axes of a new figure, made with `options`."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.figure(layout="constrained").add_subplot(**options)


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """A solved path: `path(t)` is the point at a time, or at an array of times, in [0, time].

    `length` is ∫ √(x′·G·x′) dt and `cost` is the action, which is length² for a geodesic.
    `error` estimates from above the relative error of both, and that of the points as a
    fraction of the length. `curve` takes times (n,) to points (n, ...), and `labels` name the
    coordinates in pictures.

    >>> path = Path(lambda t: np.outer(t, [3, 4]), length=5.0, cost=25.0, error=0.0)
    >>> path(0.5)
    array([1.5, 2. ])
    """

    curve: Any
    length: Any
    cost: Any
    error: float
    time: float = 1.0
    labels: tuple[str, ...] = ()

    def times(self, t: Any) -> np.ndarray:
        """Return `t` as an array, having checked that it lies in [0, time]."""
        t = as_array(t, "t")
        outside = t[(t < -1e-12 * self.time) | (t > (1 + 1e-12) * self.time)]
        if outside.size:
            raise InvalidInput(f"t must lie in [0, {self.time:g}], but it is {outside[0]:g}.")
        return np.clip(t, 0, self.time)

    def sample(self, function: Any, t: Any) -> Any:
        """Apply a function of a flat array of times to `t` of any shape."""
        t = self.times(t)
        values = function(np.ravel(t))
        return values.reshape(t.shape + values.shape[1:])

    def __call__(self, t: Any) -> Any:
        return self.sample(self.curve, t)

    def velocity(self, t: Any) -> Any:
        """Return the derivative of the path with respect to time."""
        return self.sample(self.curve.derivative, t)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw each coordinate against time, and return the Matplotlib axes."""
        ax = axes(ax)
        t = np.linspace(0, self.time, PLOT_POINTS)
        columns = self.curve(t).reshape(len(t), -1).T
        labels = self.labels or [f"$x_{{{i}}}$" for i in range(len(columns))]
        for column, label in zip(columns, labels, strict=True):
            ax.plot(t, column, **{"label": label, **style})
        ax.set_xlabel("$t$")
        ax.legend()
        return ax

    def __repr__(self) -> str:
        length, cost = (
            f"{value:.12g}" if isinstance(value, float) else str(value)
            for value in (self.length, self.cost)
        )
        return f"{type(self).__name__}(length={length}, cost={cost}, error={self.error:.1e})"


@dataclass(frozen=True, eq=False, repr=False)
class PathBatch:
    """The paths for a batch of end points. Index it or loop over it to get each `Path`.

    `length`, `cost` and `error` have the batch's shape, which also leads that of `batch(t)`.
    """

    paths: np.ndarray

    def _gather(self, values: list[Any]) -> np.ndarray:
        array = np.array(values, dtype=float)
        return array.reshape(self.paths.shape + array.shape[1:])

    @property
    def length(self) -> np.ndarray:
        return self._gather([path.length for path in self.paths.flat])

    @property
    def cost(self) -> np.ndarray:
        return self._gather([path.cost for path in self.paths.flat])

    @property
    def error(self) -> np.ndarray:
        return self._gather([path.error for path in self.paths.flat])

    def __call__(self, t: Any) -> np.ndarray:
        return self._gather([path(t) for path in self.paths.flat])

    def velocity(self, t: Any) -> np.ndarray:
        """Return the derivative of each path with respect to time."""
        return self._gather([path.velocity(t) for path in self.paths.flat])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.paths[index]
        return chosen if isinstance(chosen, Path) else PathBatch(chosen)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw all the paths, with one colour for each coordinate, and return the axes."""
        ax = axes(ax)
        for position, path in enumerate(self.paths.flat):
            ax.set_prop_cycle(None)
            path.plot(ax, **({**style, "label": None} if position else style))
        return ax

    def __repr__(self) -> str:
        return f"PathBatch(length={np.array2string(self.length, separator=', ', threshold=20)})"
