"""Wasserstein distances, geodesics and Schrödinger bridges between Gaussian states."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from qsymb.core import NoClosedForm, TooLarge, as_expr, is_exact
from qsymb.gaussian import bures, checks, exact
from qsymb.gaussian.circuit import Moments
from qsymb.gaussian.closed_transport import (
    ClosedBridge,
    closed_bridge,
    is_worth_trying,
    splits_into_modes,
)
from qsymb.gaussian.constrained import Route, physical_route
from qsymb.gaussian.path import Covariances, GaussianPath
from qsymb.gaussian.spectrum import check_resolved, independent_blocks
from qsymb.gaussian.state import GaussianState, check_same_modes


def distance(a: GaussianState, b: GaussianState, physical: bool = True) -> Any:
    """Return W, the length of the shortest path of Gaussian states from `a` to `b`.

    With `physical=False` the path may break the uncertainty principle, and
    W² = |Δmean|² + tr(A + B − 2√(AB)). Exact states give a closed form where there is one.

    >>> distance(GaussianState.vacuum(1), GaussianState.thermal(4))
    2*sqrt(2)
    """
    check_same_modes(a, b)
    if a.free_symbols or b.free_symbols or (a.is_exact and b.is_exact):
        cost = _solve(a, b, sp.S.Zero, physical, path=False).cost
        return math.sqrt(cost) if isinstance(cost, float) else sp.sqrt(cost)
    return math.sqrt(_solve_floats(a.floats, b.floats, 0.0, physical, path=False).cost)


def geodesic(a: GaussianState, b: GaussianState, physical: bool = True) -> GaussianPath:
    """Return the shortest path from `a` to `b`, at constant speed for t in [0, 1].

    >>> geodesic(GaussianState.vacuum(1), GaussianState.thermal(4))(sp.S.Half)
    GaussianState([0, 0], [[4, 0], [0, 4]], hbar=2)
    """
    return bridge(a, b, 0, physical)


def bridge(a: GaussianState, b: GaussianState, beta: Any, physical: bool = True) -> GaussianPath:
    """Return the path of least ∫∫ |m|²/W dz dt with ∂W/∂t + div m = β·ΔW, for Wigner functions W.

    Its cost is zero if diffusion alone gets there, that is, if b.cov = a.cov + 2β·I.

    >>> bridge(GaussianState.vacuum(1), GaussianState.thermal(1), beta=1).cost
    0
    """
    check_same_modes(a, b)
    beta = checks.read_number(beta, "beta")
    checks.check_range(beta, "beta")
    cost, error, curve, middle = _solve(a, b, beta, physical, path=True)
    return GaussianPath((a, b), beta, curve, middle, cost, error)


class _Solution(NamedTuple):
    cost: Any
    error: float = 0.0
    curve: Covariances | None = None
    middle: np.ndarray | None = None


def _solve(a: GaussianState, b: GaussianState, beta: Any, physical: bool, path: bool) -> _Solution:
    if a.free_symbols or b.free_symbols or getattr(beta, "free_symbols", None):
        if physical and not splits_into_modes(a.scalars.cov, b.scalars.cov):
            raise NoClosedForm(
                "Between these states the uncertainty principle may bind for some values of the "
                "symbols, and then there is no closed form. Substitute numbers, or pass "
                "physical=False for the classical answer."
            )
        cost, middle = _solve_exactly(a, b, beta, path)
        return _Solution(cost, middle=middle)
    closed = None
    if a.is_exact and b.is_exact and is_exact(beta):
        with suppress(NoClosedForm, TooLarge):
            if is_worth_trying(a.scalars.cov, b.scalars.cov):
                closed = _solve_exactly(a, b, beta, path)
    if closed and not path and (not physical or splits_into_modes(a.scalars.cov, b.scalars.cov)):
        return _Solution(closed.cost)
    numeric = _solve_floats(a.floats, b.floats, float(beta), physical, path)
    if closed is None or numeric.error:
        return numeric
    return numeric._replace(cost=closed.cost, middle=closed.middle)


def _solve_exactly(a: GaussianState, b: GaussianState, beta: Any, path: bool) -> ClosedBridge:
    start, end, shift, noise = exact.to_arrays(
        [a.scalars.cov, b.scalars.cov, b.scalars.mean - a.scalars.mean, as_expr(beta, "beta")]
    )
    cost, middle = closed_bridge(start, end, noise[()], a.signs | b.signs, path)
    return ClosedBridge(cost + sp.Add(*(entry.expr**2 for entry in shift)), middle)


def _solve_floats(a: Moments, b: Moments, beta: float, physical: bool, path: bool) -> _Solution:
    """Solve block by block. The error is 0 unless the constraint binds."""
    shift, size = b.mean - a.mean, len(a.mean)
    total, unit = float(shift @ shift), a.hbar / 2
    if not path and (not physical or size == 2):
        return _Solution(total + bures.squared_distance(a, b))
    chains, error = [], 0.0
    for block in independent_blocks(a.cov, b.cov):
        index = np.ix_(block, block)
        ends = [Moments(m.mean[block], m.cov[index], m.excess[index], m.hbar) for m in (a, b)]
        free = bures.Chain(
            np.array([0.0, 1.0]), np.array([m.cov for m in ends]) / unit, beta / unit
        )
        cost = 0.0 if beta else bures.squared_distance(*ends) / unit
        binds = physical and len(block) > 2 and bool(beta or cost)
        for cov in free.nodes if path or binds else []:
            check_resolved(cov)
        cost = free.cost if beta else cost
        route = physical_route(free, cost, points=path) if binds else Route(free)
        chains.append((block, route.chain))
        total, error = total + (cost + route.surcharge) * unit, max(error, route.error)
    return _Solution(total, error, Covariances(chains, unit, physical))
