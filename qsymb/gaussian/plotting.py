"""Pictures of one mode's phase space."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qsymb.gaussian import moments
from qsymb.gaussian.checks import read_modes
from qsymb.gaussian.circuit import Moments
from qsymb.geometry.path import axes

POINTS = 161
REACH = 3.5


def _quadratures(mode: int, size: int) -> slice:
    (mode,) = read_modes([mode], size // 2, "mode")
    return slice(2 * mode, 2 * mode + 2)


def plot_wigner(weights: Sequence[float], states: Sequence[Moments], mode: int, ax: Any) -> Any:
    """Draw one mode's Wigner function, as filled contours or on 3D axes as a surface."""
    own = _quadratures(mode, len(states[0].mean))
    means = np.array([state.mean[own] for state in states])
    covs = np.array([state.cov[own, own] for state in states])
    reach = REACH * np.sqrt(covs.diagonal(axis1=1, axis2=2))
    x, p = np.meshgrid(*np.linspace((means - reach).min(0), (means + reach).max(0), POINTS).T)
    values = sum(
        weight * moments.wigner(moments.NUMPY, mean, cov, np.stack([x, p], axis=-1))
        for weight, mean, cov in zip(weights, means, covs, strict=True)
    )
    ax = axes(ax)
    if ax.name == "3d":
        ax.plot_surface(x, p, values, cmap="viridis", rcount=POINTS // 2, ccount=POINTS // 2)
        ax.set_zlabel("$W$")
    else:
        ax.figure.colorbar(ax.contourf(x, p, values, levels=24), ax=ax, label="$W$")
        ax.set_aspect("equal" if 1 / 6 < np.ptp(x) / np.ptp(p) < 6 else "auto")
    ax.set(xlabel="$x$", ylabel="$p$")
    return ax


def plot_ellipses(
    times: np.ndarray, means: np.ndarray, covs: np.ndarray, mode: int, ax: Any, style: Any
) -> Any:
    """Draw one mode's ellipses of one standard deviation, coloured by time."""
    from matplotlib.collections import LineCollection

    own = _quadratures(mode, means.shape[-1])
    angles = np.linspace(0, 2 * np.pi, POINTS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    curves = means[:, None, own] + circle @ np.linalg.cholesky(covs[:, own, own]).mT
    ax = axes(ax)
    lines = ax.add_collection(LineCollection(list(curves), array=times, **style))
    ax.plot(*means[:, own].T, ":", color="grey")
    ax.figure.colorbar(lines, ax=ax, label="$t$")
    ax.set(xlabel="$x$", ylabel="$p$", aspect="equal")
    return ax
