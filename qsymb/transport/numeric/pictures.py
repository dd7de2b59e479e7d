"""Pictures of paths of states."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qsymb.core import InvalidInput
from qsymb.geometry.path import PLOT_POINTS, axes
from qsymb.transport.numeric.space import Space

Curve = Callable[[np.ndarray], np.ndarray]


def bloch_ball(curve: Curve, space: Space, ax: Any, style: dict[str, Any]) -> Any:
    """Draw a qubit's Bloch vector, with a dot at its start."""
    if (space.size, space.count) != (2, 1):
        raise InvalidInput("Only a qubit has a Bloch ball. Use plot_eigenvalues.")
    if ax is not None and ax.name != "3d":
        raise InvalidInput('ax must be made with projection="3d" to show the Bloch ball.')
    ax = axes(ax, projection="3d")
    if not ax.has_data():
        _draw_sphere(ax)
    rho = curve(np.linspace(0, 1, PLOT_POINTS)) * space.scale
    vector = 2 * rho[:, 1, 0].real, 2 * rho[:, 1, 0].imag, (rho[:, 0, 0] - rho[:, 1, 1]).real
    ax.plot(*vector, **{"marker": "o", "markevery": [0], **style})
    return ax


def _draw_sphere(ax: Any) -> None:
    angles = np.linspace(0, 2 * np.pi, 101)
    circle = np.array([np.cos(angles), np.sin(angles), 0 * angles])
    for axis, name in enumerate("xyz"):
        tip = np.eye(3)[axis]
        ax.plot(*np.roll(circle, axis, axis=0), color="0.75", linewidth=0.8)
        ax.plot(*np.outer(tip, [-1, 1]), color="0.75", linewidth=0.8, linestyle=":")
        ax.text(*(1.15 * tip), f"${name}$", ha="center", va="center")
    ax.set(xlim=(-1, 1), ylim=(-1, 1), zlim=(-1, 1))
    ax.set_box_aspect((1, 1, 1), zoom=1.35)
    ax.view_init(elev=20, azim=35)
    ax.set_axis_off()


def spectrum(curve: Curve, space: Space, ax: Any, style: dict[str, Any]) -> Any:
    """Draw the eigenvalues against time. Those of a matrix share one colour and one label."""
    ax, t = axes(ax), np.linspace(0, 1, PLOT_POINTS)
    for position, values in enumerate(space.eigenvalues(curve(t)).T):
        if space.vectors:
            ax.plot(t, values, **{"label": f"$p_{{{position}}}$", **style})
        else:
            (line,) = ax.plot(t, values, **style)
            style = {**style, "color": line.get_color(), "label": None}
    ax.set(xlabel="$t$", ylabel="probability" if space.vectors else "eigenvalue")
    if space.vectors and space.dimension <= 10:
        ax.legend()
    return ax
