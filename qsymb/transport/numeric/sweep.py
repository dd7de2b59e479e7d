"""Cholesky's method for the Hessian of a spline, whose pieces couple only at their vertices."""

import numpy as np
import scipy

from qsymb.transport.numeric.action import Action


class Sweep:
    """The factor, piece by piece in the order of time, with both ends of the path held fixed."""

    def __init__(self, action: Action, bend: np.ndarray | None = None) -> None:
        self._coefficients = action.spline.pieces()[1]
        self._n = n = self._coefficients.shape[2]
        self._factors: list[tuple[np.ndarray, np.ndarray]] = []
        carried = None
        for piece in range(len(action.widths)):
            hessian = action.hessian(piece, bend)
            if carried is None:
                hessian = hessian[n:, n:]
            else:
                hessian[:n, :n] += carried
            factor = _cholesky(hessian[:-n, :-n])
            coupling = _solve(factor, hessian[:-n, -n:])
            carried = hessian[-n:, -n:] - coupling.T @ coupling
            self._factors.append((factor, coupling))

    def step(self, gradient: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        """Return Newton's step, its gain, and the least action's gradient in the path's end."""
        n, halves, carried = self._n, [], None
        for (factor, coupling), local in zip(self._factors, gradient, strict=True):
            inner = local[1:-1].ravel()
            side = inner if carried is None else np.concatenate([local[0] + carried, inner])
            halves.append(_solve(factor, side))
            carried = local[-1] - halves[-1] @ coupling
        parts = [np.zeros(n)]
        for (factor, coupling), half in zip(self._factors[::-1], halves[::-1], strict=True):
            parts.append(-_solve(factor, half + coupling @ parts[-1][:n], transposed=True))
        step = np.concatenate([np.zeros(n), *parts[::-1]]).reshape(-1, n)
        return step, sum(half @ half for half in halves) / 2, np.asarray(carried)

    def tails(self) -> np.ndarray:
        """Return what each piece's last two pairs of modes are worth: shape (pieces, 2).

        That is the rise in the action if they were dropped, and the lower modes made up for it.
        """
        size = 4 * self._n
        images = [
            local[-5:-1].ravel() @ factor[-size:, -size:]
            for (factor, _), local in zip(self._factors, self._coefficients, strict=True)
        ]
        return (np.reshape(images, (len(images), 2, -1)) ** 2).sum(axis=2) / 2


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    """Return the lower factor. Next to the boundary, rounding may call for a heavier diagonal."""
    factor, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=1)
    for shift in 30.0 ** np.arange(-10, 5) if failed else ():
        heavier = matrix + np.diag(shift * abs(matrix.diagonal()))
        factor, failed = scipy.linalg.lapack.dpotrf(heavier, lower=1)
        if not failed:
            break
    return factor


def _solve(factor: np.ndarray, side: np.ndarray, transposed: bool = False) -> np.ndarray:
    return scipy.linalg.lapack.dtrtrs(factor, side, lower=1, trans=transposed)[0]
