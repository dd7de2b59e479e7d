"""The logarithmic barrier, for solutions that press against the boundary of the domain."""

import numpy as np

from qsymb.geometry.chart import Chart


def barrier(chart: Chart, points: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return −Σ log(margin), its gradient, and its Hessian in two parts, the first positive.

    The points (n, p) are in the domain, and `sizes` are the coordinates' scales. The margins
    are differenced and the logarithm is not, because only they stay smooth at the boundary.
    """
    n, p = points.shape
    steps = 1e-5 * sizes
    rows, columns = np.triu_indices(p, 1)
    axes = np.diag(steps)
    pairs = axes[rows] + axes[columns]
    offsets = np.concatenate([np.zeros((1, p)), axes, -axes, pairs, -pairs])
    margins = chart.margins((points + offsets[:, None]).reshape(-1, p)).reshape(len(offsets), n, -1)
    centre = margins[0]
    changes = np.nan_to_num((margins[1:] - centre) / centre, posinf=0, neginf=0)
    ahead, behind, both_ahead, both_behind = np.split(changes, [p, 2 * p, 2 * p + len(pairs)])
    slopes = (ahead - behind) / (2 * steps[:, None, None])
    along = (ahead + behind).sum(axis=2).T
    across = ((both_ahead + both_behind).sum(axis=2).T - along[:, rows] - along[:, columns]) / 2
    bends = along[:, None] * np.eye(p)
    bends[:, rows, columns] = bends[:, columns, rows] = across
    convex = np.einsum("inm,jnm->nij", slopes, slopes)
    return (
        -np.log(centre).sum(axis=1),
        -slopes.sum(axis=2).T,
        convex,
        -bends / np.outer(steps, steps),
    )
