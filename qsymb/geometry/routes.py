"""First guesses for a shortest path: detours around hills, and routes through a winding domain."""

from collections.abc import Iterator

import numpy as np
import scipy

from qsymb.geometry.action import DEGREE, NODES, Action, Problem
from qsymb.geometry.chart import Chart, quadratic
from qsymb.geometry.legendre import Spline, gauss, gauss_basis

DETOURS = np.array([0.0, 0.12, 0.25, 0.45, 0.75, 1.2, 2.0])
DETOUR_NODES = 8
WAYPOINTS = 600
NEIGHBOURS = 14


def _rough_costs(problem: Problem, points: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """Return the actions of curves at constant speed, from samples (curves, Gauss nodes, p)."""
    flat, weights = points.reshape(-1, points.shape[2]), gauss(points.shape[1])[1]
    squares = quadratic(problem.chart.matrices(flat), velocities.reshape(flat.shape))
    costs = (np.sqrt(squares).reshape(points.shape[:2]) @ weights) ** 2
    good = np.isfinite(costs)
    if problem.potential and good.any():
        heights = problem.potential(points[good].reshape(-1, points.shape[2]))[0]
        costs[good] += heights.reshape(-1, points.shape[1]) @ weights
    return np.where(good, costs, np.inf)


def detours(found: Action) -> Iterator[Spline]:
    """Yield bent copies of a locally shortest path that lie beyond a ridge of the action."""
    problem, spline = found.problem, found.spline
    ends = spline.coefficients[[0, -1]]
    chord = ends[1] - ends[0]
    middle = found.jets[0][len(found.points) // 2]
    if len(chord) == 1 or not chord.any():
        return
    root = np.linalg.cholesky(middle)
    # Orthonormal under G, at right angles to the chord and as long as it.
    along = chord @ root
    normals = np.linalg.svd(along[None])[2][1:] @ np.linalg.inv(root) * np.linalg.norm(along)
    normals = np.concatenate([normals, -normals])
    values, slopes = gauss_basis(2, DETOUR_NODES)
    bends = (DETOURS[:, None, None] * normals / values[:, 1].min()).reshape(-1, 1, len(chord))
    bends = bends[len(normals) - 1 :]
    points = values[:, ::2] @ ends + values[:, 1:2] * bends
    costs = _rough_costs(problem, points, chord + slopes[:, 1:2] * bends)
    table = np.vstack([np.full(len(normals), costs[0]), costs[1:].reshape(-1, len(normals))])
    # Moving out from the chord, a fall after a rise marks another valley. So does any fall on
    # the side away from the path that was found.
    falls = table[1:] < table[:-1]
    side = normals @ middle @ (found.points[len(found.points) // 2] - ends.mean(axis=0))
    beyond = np.logical_or.accumulate(~falls, axis=0) | (side <= 0)
    valleys = falls & beyond & np.vstack([~falls[1:], np.ones(len(normals), bool)])
    valleys &= table[1:] < found.cost + found.scale
    chosen = 1 + np.flatnonzero(valleys)
    for index in chosen[np.argsort(costs[chosen])][:3]:
        guess = Spline.polygon(np.array([0.0, 1.0]), ends, DEGREE)
        guess.coefficients[1] = bends[index, 0]
        yield guess


def _roadmap(chart: Chart, ends: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, object]:
    """Return points of the domain near the ends, and the lengths of clear segments between them."""
    p = len(reach)
    cube = scipy.stats.qmc.Halton(p, scramble=False).random(8 * WAYPOINTS + 1)[1:]
    cloud = ends.mean(axis=0) + reach * (2 * cube - 1)
    cloud = cloud[chart.inside(cloud)][:WAYPOINTS]
    points = np.concatenate([ends, cloud[chart.usable(cloud)]])
    count = min(NEIGHBOURS, len(points) - 1)
    near = scipy.spatial.KDTree(points / reach).query(points / reach, range(2, count + 2))[1]
    pairs = np.column_stack([np.repeat(np.arange(len(points)), count), near.ravel()])
    first, second = np.unique(np.sort(pairs), axis=0).T
    chords = points[second] - points[first]
    samples = points[first, None] + gauss(8)[0][:, None] * chords[:, None]
    clear = chart.inside(samples.reshape(-1, p)).reshape(len(chords), -1).all(axis=1)
    first, second, chords = first[clear], second[clear], chords[clear, None]
    samples = points[first, None] + gauss(2)[0][:, None] * chords
    costs = _rough_costs(Problem(chart, None, reach), samples, np.repeat(chords, 2, axis=1))
    graph = scipy.sparse.csr_array((np.sqrt(costs), (first, second)), shape=(len(points),) * 2)
    return points, graph


def _tightened(chart: Chart, points: np.ndarray, distances: np.ndarray) -> Spline:
    """Return the polygon through a route's points, less those that a clear segment can skip."""
    kept, nodes = [0], gauss(NODES)[0][:, None]
    longest = max(2, len(points) // 3)
    while kept[-1] < len(points) - 1:
        here = kept[-1]
        ahead = points[here + 1 : here + 1 + longest, None]
        clear = chart.usable(points[here] + nodes * (ahead - points[here])).all(axis=1)
        kept.append(here + 1 + int(np.flatnonzero(clear).max(initial=0)))
    return Spline.polygon(distances[kept] / distances[-1], points[kept], DEGREE)


def routes(problem: Problem, ends: np.ndarray) -> Iterator[Spline]:
    """Yield up to three short and unlike routes inside the domain, by Dijkstra's algorithm."""
    chart = problem.chart
    if ends.shape[1] == 1:
        return
    even = np.full(ends.shape[1], np.linalg.norm(ends[1] - ends[0]) or 1.0)
    for reach in (even, 3 * even, 10 * even, 40 * even, 2 * problem.sizes):
        points, graph = _roadmap(chart, ends, reach)
        distances, parents = scipy.sparse.csgraph.dijkstra(
            graph, directed=False, indices=[0, 1], return_predecessors=True
        )
        if np.isfinite(distances[0, 1]):
            break
    else:
        return
    through = distances.sum(axis=0)
    halfway = np.abs(np.subtract(*distances)) < 0.3 * distances[0, 1]
    options = halfway & (through < 1.25 * distances[0, 1])
    options[0] = not options.any()
    for _ in range(3):
        if not options.any():
            return
        route = [via := int(np.where(options, through, np.inf).argmin())]
        while route[0] != 0:
            route.insert(0, parents[0, route[0]])
        before = len(route)
        while route[-1] != 1:
            route.append(parents[1, route[-1]])
        covered = np.append(
            distances[0, route[:before]], through[via] - distances[1, route[before:]]
        )
        yield _tightened(chart, points[route], covered)
        # A waypoint in plain sight of this one leads to the same path.
        sight = points[via] + gauss(16)[0][:, None] * (points[options, None] - points[via])
        options[options] = ~chart.usable(sight).all(axis=1)
        options[via] = False
