"""The map ρ → Σ_j (2 V_j ρ V_j* − V_j* V_j ρ − ρ V_j* V_j), and what its kernel tells."""

from typing import Any

import numpy as np
import scipy

from qsymb.core import InvalidInput, NotConverged
from qsymb.transport.numeric.space import Space, dagger, hermitian_part


class Dissipator:
    """That map, for jumps given as sparse rows (J, d²) of their entries, each times a weight."""

    def __init__(self, rows: Any, weights: np.ndarray, d: int) -> None:
        self._matrix = None
        if d > 8 and (np.diff(rows.indptr).astype(float) ** 2).sum() <= len(weights) * d**3 / 4:
            self._matrix = _superoperator(rows * weights[:, None], d)
        else:
            self._jumps = (rows.toarray() * weights[:, None]).reshape(-1, d, d)
            self._loss = (dagger(self._jumps) @ self._jumps).sum(axis=0)

    def __call__(self, rho: np.ndarray) -> np.ndarray:
        if self._matrix is not None:
            return (self._matrix @ rho.reshape(-1, self._matrix.shape[0]).T).T.reshape(rho.shape)
        gain = (self._jumps @ rho[..., None, :, :] @ dagger(self._jumps)).sum(axis=-3)
        return 2 * gain - self._loss @ rho - rho @ self._loss


def _superoperator(rows: Any, d: int) -> Any:
    pairs = (rows.T @ rows.conj()).tocoo()
    (a, c), (b, e) = np.divmod(pairs.row, d), np.divmod(pairs.col, d)
    gain = scipy.sparse.csr_array((pairs.data, (a * d + b, c * d + e)), shape=pairs.shape)
    stacked, one = rows.reshape(-1, d), scipy.sparse.eye_array(d)
    loss = stacked.conj().T @ stacked
    return (2 * gain - scipy.sparse.kron(loss, one) - scipy.sparse.kron(one, loss.T)).tocsr()


def row_norms(rows: Any) -> np.ndarray:
    """Return the Frobenius norm of each jump."""
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    return np.sqrt(np.bincount(owners, abs(rows.data) ** 2, rows.shape[0]))


def probe(d: int) -> np.ndarray:
    """Return a fixed generic matrix: a linear identity that holds for it holds for all."""
    return np.random.default_rng(0).normal(size=(d, d, 2)) @ [1, 1j]


def undo_double_commutator(dissipator: Dissipator, image: np.ndarray) -> np.ndarray:
    """Return the least A with Σ_j [V_j*, [V_j, A]] = image, for jumps closed under adjoints."""
    operator = scipy.sparse.linalg.LinearOperator(
        (image.size,) * 2, lambda a: -dissipator(a.reshape(image.shape)).ravel(), dtype=complex
    )
    solution, failed = scipy.sparse.linalg.cg(
        operator, image.ravel(), rtol=1e-14, maxiter=100 + 10 * image.size
    )
    if failed:
        raise NotConverged("The jumps are too close to conserving a quantity to tell if they do.")
    return solution.reshape(image.shape)


def check_ergodic(rows: Any, space: Space) -> None:
    """Raise `InvalidInput`, naming a conserved quantity, if any commutes with all the jumps."""
    d = space.dimension
    norms = row_norms(rows)
    dissipator = Dissipator(rows, 1 / np.where(norms > 0, norms, 1), d)
    generic = space.traceless(space.join(space.blocks(hermitian_part(probe(d)))))
    image = -dissipator(generic)
    conserved = generic
    if abs(image).max() > 1e-13:
        conserved = generic - undo_double_commutator(dissipator, image)
    if np.linalg.norm(conserved) < 1e-6:
        return
    values, vectors = np.linalg.eigh(conserved)
    top = vectors[:, values > values[-1] - 1e-6 * np.ptp(values)]
    projector = np.real_if_close((top @ dagger(top)).round(6)) + 0
    raise InvalidInput(
        "The jumps are not ergodic: they all commute with the projector\n"
        f"{np.array2string(projector, threshold=64)}\n"
        "so it is a conserved quantity, and states that differ in it are infinitely far apart. "
        "Add a jump that changes it."
    )
