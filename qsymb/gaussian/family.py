"""The moments of a parametrised state and their derivatives, in floats, gate by gate."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from qsymb.gaussian import circuit
from qsymb.gaussian.state import GaussianState
from qsymb.transport.density.source import differentiated


class Jets(NamedTuple):
    """Arrays (points, 1 + p, …) of each value, followed by its derivatives."""

    mean: np.ndarray
    excess: np.ndarray
    cov: np.ndarray
    hbar: float


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply two jets of matrices by Leibniz's rule."""
    result = a[:, :1] @ b
    if a.shape[1] > 1:
        result[:, 1:] += a[:, 1:] @ b[:, :1]
    return result


@lru_cache(maxsize=16)
def _compiled(state: GaussianState, parameters: tuple[sp.Symbol, ...]) -> tuple[Any, Any]:
    """Return each step's action, as floats or as positions in the output of one function."""
    entries: dict[sp.Expr, int] = {}

    def positions(part: np.ndarray) -> np.ndarray:
        found = [entries.setdefault(sp.S(entry), len(entries)) for entry in part.flat]
        return np.reshape(found, part.shape)

    actions = []
    for step in state.steps:
        moves = any(getattr(value, "free_symbols", None) for value in step.arguments)
        action = circuit.action_of(step, state.hbar if moves else float(state.hbar), moves)
        parts = [part if part is None or not moves else positions(part) for part in action[:3]]
        actions.append((step, moves, parts))
    return actions, differentiated(parameters, entries or [0], 1)


def moment_jets(state: GaussianState, parameters: tuple[sp.Symbol, ...], points: Any) -> Jets:
    """Return the moments and their first derivatives at points (n, p)."""
    actions, function = _compiled(state, parameters)
    values, slopes = function(points)
    table = np.concatenate([values[:, None], slopes], axis=1)
    lead = table.shape[:2]
    mean, excess = np.zeros((*lead, 0, 1)), np.zeros((*lead, 0, 0))
    for step, moves, parts in actions:
        own = np.array(step.quadratures)
        matrix, shift, added = (
            part if part is None else table[..., part] if moves else part[None, None]
            for part in parts
        )
        if step.name == "reduce":
            mean, excess = mean[:, :, own], excess[:, :, own[:, None], own]
        elif step.name in circuit.SOURCES:
            mean = np.pad(mean, [(0, 0), (0, 0), (0, len(own)), (0, 0)])
            excess = np.pad(excess, [(0, 0), (0, 0), (0, len(own)), (0, len(own))])
        elif matrix is not None:
            mean[:, :, own] = _product(matrix, mean[:, :, own])
            excess[:, :, own] = _product(matrix, excess[:, :, own])
            excess[..., own] = _product(matrix, excess[..., own].mT).mT
        if shift is not None:
            mean[:, : shift.shape[1], own] += shift[..., None]
        if added is not None:
            excess[:, : added.shape[1], own[:, None], own] += added
    hbar, cov = float(state.hbar), excess.copy()
    cov[:, 0] += np.eye(cov.shape[-1])
    return Jets(mean[..., 0], excess, cov * hbar / 2, hbar)
