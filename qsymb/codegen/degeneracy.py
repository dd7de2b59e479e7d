"""A search for the places where a metric's coordinates degenerate.

Polar ones do at the origin, a temperature at infinity, and a time as the state comes to rest.
"""

from collections.abc import Sequence

import numpy as np

from qsymb.codegen.elementary import elementary
from qsymb.codegen.functions import lacking
from qsymb.codegen.graph import Node
from qsymb.codegen.zeros import evaluate, scattered

STARTS, STEPS = 48, 30
# A pivot that falls to this part of its first value is on its way to 0.
FALL = 1e-6


@np.errstate(all="ignore")
def degenerate_points(pivots: Sequence[Node], n_args: int) -> np.ndarray:
    """Return points at which G, with these pivots, is ever nearer to singular; maybe none.

    Each search takes Newton's steps on one pivot, nearly doubled since a definite matrix has no
    simple zero. It ends when the pivot stops falling, which for a regular G is almost at once.
    """
    found = [np.empty((0, n_args))]
    if not any(pivot.varies for pivot in pivots) or lacking(elementary(pivots), "numpy"):
        return found[0]
    run, random = evaluate(pivots, n_args), np.random.default_rng(0)
    points = scattered(random, n_args)
    values = run(points)
    # A metric that is nowhere definite, such as Schwarzschild's, is searched all the same.
    is_real = np.isfinite(values).all(axis=1)
    is_definite = is_real & (values > 0).all(axis=1)
    inside = points[is_definite if is_definite.any() else is_real]
    if not len(inside):
        # The domain is out of reach, so nothing is ruled out: every check fails at this point.
        return np.full((1, n_args), np.nan)
    own = np.repeat([n for n, pivot in enumerate(pivots) if pivot.varies], STARTS)
    points = inside[random.integers(len(inside), size=len(own))]
    # A third of the searches move the constants too, but not to infinity, which only scales G.
    moves_all = (np.arange(len(own)) % 3 == 0) & (n_args > len(pivots))
    moves = moves_all[:, None] | (np.arange(n_args) < len(pivots))
    rows, stencil = np.arange(len(own)), np.vstack([np.zeros(n_args), np.eye(n_args)])
    first, last, length = np.abs(run(points)[rows, own]), np.inf, np.ones(len(own))
    for _ in range(STEPS):
        spacing = 1e-4 * np.minimum(length, 1 + np.abs(points).max(axis=1))[:, None]
        values = run((points[:, None] + spacing[:, None] * stencil).reshape(-1, n_args))
        jet = values.reshape(len(rows), n_args + 1, -1)[np.arange(len(rows)), :, own[rows]]
        slopes = (jet[:, 1:] / jet[:, :1] - 1) / spacing * moves[rows]
        step = 1.8 * slopes / (slopes**2).sum(axis=1, keepdims=True)
        size, length = np.abs(jet[:, 0]), np.linalg.norm(step, axis=1)
        falls = (size < last / 2) & np.isfinite(length) & (length > 1e-9)
        has_fallen = falls & (size < FALL * first[rows])
        found.append(points[has_fallen & ((length < 1e-3) | ~moves_all[rows])])
        if not falls.any():
            break
        points, rows, last, length = (a[falls] for a in (points - step, rows, size, length))
    return np.concatenate(found)
