"""The means m(a, b) behind every Wasserstein and Fisher metric.

Each is written once, as `m(a, b, ops)`, from arithmetic operators and the `sqrt` and `log_mean` of
the namespace `ops`. That is `qsymb.scalars` for exact work; `on_arrays` supplies NumPy's.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from qsymb.core import InvalidInput

Mean = Callable[[Any, Any, Any], Any]


def logarithmic(a: Any, b: Any, ops: Any) -> Any:
    """Return (a − b)/(log a − log b)."""
    return ops.log_mean(a, b)


def arithmetic(a: Any, b: Any, ops: Any) -> Any:
    """Return (a + b)/2."""
    return (a + b) / 2


def geometric(a: Any, b: Any, ops: Any) -> Any:
    """Return √(ab)."""
    return ops.sqrt(a * b)


def harmonic(a: Any, b: Any, ops: Any) -> Any:
    """Return 2ab/(a + b)."""
    return 2 * a * b / (a + b)


def binomial(a: Any, b: Any, ops: Any) -> Any:
    """Return ((√a + √b)/2)²."""
    return (arithmetic(a, b, ops) + geometric(a, b, ops)) / 2


# "anticommutator" differs from "arithmetic" in its arguments: ρ on both sides, with no Γ and no ω.
MEANS: dict[str, Mean] = {
    "log": logarithmic,
    "arithmetic": arithmetic,
    "geometric": geometric,
    "harmonic": harmonic,
    "anticommutator": arithmetic,
}

FISHER_MEANS: dict[str, Mean] = {
    "sld": arithmetic,
    "bkm": logarithmic,
    "rld": harmonic,
    "wigner-yanase": binomial,
}


def wasserstein_mean(mean: str) -> Mean:
    """Return the mean of that name.

    >>> wasserstein_mean("harmonic")(1, 3, None)
    1.5
    """
    return _look_up(MEANS, mean, "mean")


def fisher_mean(kind: str) -> Mean:
    """Return the mean that defines that kind of Fisher metric."""
    return _look_up(FISHER_MEANS, kind, "kind")


def _look_up(table: dict[str, Mean], key: str, name: str) -> Mean:
    if not isinstance(key, str) or key not in table:
        raise InvalidInput(f"{name} must be one of {', '.join(map(repr, table))}, not {key!r}.")
    return table[key]


def _log_mean(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # Above and below the bar stands the same rounded ratio, so nothing cancels as a nears b.
    ratio = a / b
    return b * np.where(ratio == 1, 1, (ratio - 1) / np.log(ratio))


_ARRAYS = SimpleNamespace(sqrt=np.sqrt, log_mean=_log_mean)


def on_arrays(mean: Mean, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return a mean of arrays that are zero, positive, or complex and near the positive axis.

    >>> on_arrays(logarithmic, np.array([0.3, 0.0, 1.0]), np.array([0.3, 0.0, 0.0]))
    array([0.3, 0. , 0. ])
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        values = mean(a, b, _ARRAYS)
    return np.where(np.isnan(values), 0, values)
