"""Geodesics and bridges that keep cov + iν ≥ 0 at all times (ħ = 2).

The path is a chain of free bridges, physical at its nodes. That is exact wherever the constraint
is slack. Where it binds with acceleration a, a chord of duration h misses the true arc by a·h²/8
and its action by a²·h³/12. The multipliers give a, which corrects the action and refines the mesh.
"""

from typing import NamedTuple

import numpy as np

from qsymb.core import EPSILON, NotConverged, check_size, one_blas_thread
from qsymb.gaussian.bures import Chain, information
from qsymb.gaussian.interior import Solution, minimize_action
from qsymb.gaussian.moments import symplectic_form

TOLERANCE = 1e-6
MAX_MODES = 12
MAX_PIECES = 4000
# Entries in the diagonal blocks of Newton's system: the limit, and what is spent on points alone.
MAX_ENTRIES = 30_000_000
POINT_ENTRIES = 10_000_000


class Route(NamedTuple):
    """A chain, the action that the constraint adds to the free one, and the relative error."""

    chain: Chain
    surcharge: float = 0.0
    error: float = 0.0


def repair(covs: np.ndarray, unit: float = 1.0) -> np.ndarray:
    """Return a small real addition that makes each cov + i·unit·ν positive."""
    values, vectors = np.linalg.eigh(covs + 1j * unit * symplectic_form(covs.shape[-1] // 2))
    # 2·Re(v·v†) ≥ v·v†, and it widens the narrow quadrature, which is the cheap one to move.
    missing = ((vectors * np.maximum(-values, 0)[:, None]) @ vectors.mT.conj()).real
    return missing + missing.mT


def _squared_gaps(covs: np.ndarray) -> np.ndarray:
    """Return about how far each covariance is from the physical ones, squared, beyond rounding."""
    noise = 16 * EPSILON * covs.trace(axis1=1, axis2=2)[:, None, None] * np.eye(covs.shape[-1])
    return information(covs, repair(covs + noise)[:, None])[:, 0, 0]


def _first_mesh(free: Chain) -> np.ndarray:
    """Return even times, graded towards an end where a narrow quadrature changes quickly."""
    p, q, _ = free.coupling
    rates = np.linalg.svdvals(np.concatenate([q, p]))[:, 0] ** 2
    if free.beta:
        rates = rates + free.beta / np.linalg.eigvalsh(free.nodes)[:, 0]
    start, end = (0.5 ** np.arange(4, min(np.log2(rate) + 2, 40)) for rate in rates)
    return np.sort(np.concatenate([np.linspace(0, 1, 9), start, 1 - end]))


def _crossings(free: Chain) -> np.ndarray:
    """Return times that include one in each interval where the free path is unphysical."""
    size = free.nodes.shape[-1]
    form, (start, end) = 1j * symplectic_form(size // 2), free.nodes
    middle = free(np.array([0.5]))[0]
    noise = 16 * EPSILON * (start + end).trace() * np.eye(size)
    # A quadratic lies in the hull of its ends and this control point.
    if np.linalg.eigvalsh(2 * middle - (start + end) / 2 + form)[0] >= 0:
        return np.zeros(0)
    centre = middle + form + noise
    if np.linalg.eigvalsh(centre)[0] <= noise[0, 0] / 2:
        return np.array([0.5])
    # With u = 1/(t − ½), the zeros of det(cov(t) + iν) solve a quadratic eigenproblem.
    terms = np.linalg.solve(centre, np.hstack([end - start, 2 * (start + end) - 4 * middle]))
    u = np.linalg.eigvals(np.vstack([-terms, np.eye(size, 2 * size)]))
    roots = np.sort(0.5 + 1 / u.real[(abs(u.real) > 2) & (abs(u.imag) < 1e-3 * abs(u.real))])
    edges = np.concatenate([[0], roots, [1]])
    return (edges[:-1] + edges[1:]) / 2


def _free_error(free: Chain, cost: float) -> float:
    """Return how far the free path strays from the physical states, relative to its length."""
    suspects = _crossings(free)
    if not suspects.size or not cost:
        return 0.0
    t = np.concatenate(
        [suspects[(suspects > 1e-12) & (suspects < 1 - 1e-12)], _first_mesh(free)[1:-1]]
    )
    worst = 0.0
    # A few at a time, so that a large unphysical problem is found out at once.
    for some in np.array_split(t, min(len(t), 1 + len(t) * free.nodes[0].size // 10_000)):
        worst = max(worst, np.max(_squared_gaps(free(some)) / (some * (1 - some))))
        if worst > TOLERANCE * cost:
            break
    return float(np.sqrt(worst / cost))


def solve_on(times: np.ndarray, coarse: Chain, tolerance: float) -> Solution:
    """Solve on a finer mesh, starting from just inside the physical states."""
    nodes, t = coarse(times), times[1:-1, None, None]
    lift = repair(nodes[1:-1])
    depths = lift.trace(axis1=1, axis2=2)[:, None, None]
    floor = 256 * EPSILON * nodes[1:-1].trace(axis1=1, axis2=2)[:, None, None]
    margin = np.max(depths) * t * (1 - t) + floor
    nodes[1:-1] += lift + margin * np.eye(nodes.shape[-1])
    chain = Chain(times, nodes, coarse.beta)
    return minimize_action(chain, max(chain.cost - coarse.cost, 10 * tolerance), tolerance)


def _deficits(solution: Solution) -> tuple[np.ndarray, np.ndarray]:
    """Return the action that each chord misses: by the multipliers, and a safer estimate."""
    chain, widths = solution.chain, solution.chain.widths
    pulls = solution.forces * (2 / (widths[:-1] + widths[1:]))[:, None, None]
    squares = np.sum(pulls @ chain.nodes[1:-1] * pulls, axis=(1, 2))
    squares = np.concatenate([squares[:1], squares, squares[-1:]])
    predicted = widths**3 * (squares[:-1] + squares[1:]) / 24
    seen = 16 / 3 * _squared_gaps(chain(chain.times[:-1] + widths / 2)) / widths
    # `repair` may overshoot twofold.
    return predicted, np.maximum(predicted, seen / 4)


def _subdivided(times: np.ndarray, parts: np.ndarray) -> np.ndarray:
    ends = np.concatenate([[0], np.cumsum(parts)])
    return np.interp(np.arange(ends[-1] + 1), ends, times)


@one_blas_thread()
def physical_route(free: Chain, cost: float, points: bool, tolerance: float = TOLERANCE) -> Route:
    """Return the cheapest physical path between the ends of `free`, whose action is `cost`.

    The action meets the tolerance. With `points`, so do the points if the mesh for it is not huge.
    """
    stray = _free_error(free, cost)
    if stray <= tolerance / 2 or (stray**2 <= tolerance / 1000 and not points):
        return Route(free, 0.0, stray if points else stray**2)
    size = free.nodes.shape[-1]
    remedy = "Pass physical=False for the classical answer, which ignores the constraint."
    what = "The path leaves the physical states, and holding it inside them"
    check_size(what, size // 2, MAX_MODES, "coupled modes", remedy)
    entries = (size * (size + 1) // 2) ** 2
    most, most_for_points = (min(n // entries, MAX_PIECES) for n in (MAX_ENTRIES, POINT_ENTRIES))

    times, chain, last = _first_mesh(free), free, np.inf
    gap, best = tolerance / 20, None
    for _ in range(20):
        solution = solve_on(times, chain, gap * cost)
        chain = solution.chain
        predicted, deficits = _deficits(solution)
        total, missed = chain.cost + predicted.sum() - solution.gap / 2, deficits.sum() / cost
        error = min(missed, max(abs(total - last) / cost, missed / 20)) + solution.gap / cost
        offsets = np.sqrt(0.75 * deficits * chain.widths / cost)
        point_error = max(offsets.max(), np.sqrt(solution.gap / cost) / 2)
        if error <= tolerance:
            surcharge = max(total - free.cost, 0.0)
            found = Route(chain, surcharge, max(error, point_error) if points else error)
            best = min(best or found, found, key=lambda route: route.error)
            if not points or (offsets.max() <= tolerance and gap < tolerance / 20):
                return best
            parts = np.sqrt(offsets / (0.7 * tolerance))
            parts = np.ceil(np.clip(parts * min(1, most_for_points / parts.sum()), 1, 64))
            if gap < tolerance / 20 and (len(times) > most_for_points / 1.5 or best is not found):
                return best
            gap = tolerance**2
        elif best:
            return best
        else:
            roots = np.cbrt(deficits / cost)
            wanted = min(missed / 3, 8 * tolerance)
            parts = np.ceil(np.clip(roots * np.sqrt(roots.sum() / wanted), 1, 8))
            if parts.sum() > most or not np.isfinite(error):
                break
        times, last = _subdivided(times, parts), total
    if best:
        return best
    raise NotConverged(
        f"The physical path reached a relative error of {error:.1e}, not {tolerance:.0e}, on "
        f"{len(times) - 1} pieces. {remedy}"
    )
