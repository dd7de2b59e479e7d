"""Normal modes: the symplectic eigenvalues ν = (2N + 1)·ħ/2 and their thermal photon numbers N."""

from typing import Any

import numpy as np
import scipy

from qsymb import scalars
from qsymb.core import EPSILON, TooLarge
from qsymb.gaussian import checks
from qsymb.gaussian.circuit import Moments
from qsymb.gaussian.moments import symplectic_form

MAX_CONDITION = 1e11


def check_resolved(cov: np.ndarray) -> None:
    """Refuse a covariance whose narrowest direction is lost in the rounding of its entries."""
    scale = np.sqrt(cov.diagonal())
    least = np.linalg.eigvalsh(cov / np.outer(scale, scale))[0]
    if least * MAX_CONDITION < 1:
        raise TooLarge(
            "this state is too strongly squeezed for floats: its covariance has a condition "
            f"number above {MAX_CONDITION:.0e}. Give exact input, such as integers or Rationals."
        )


def independent_blocks(*matrices: np.ndarray, width: int = 2) -> list[np.ndarray]:
    """Return the index sets, in groups of `width`, that no matrix couples to each other."""
    groups = len(matrices[0]) // width
    coupled = sum(m.astype(bool).reshape(groups, width, groups, width) for m in matrices)
    coupled = np.any(coupled, axis=(1, 3))
    if coupled[0].all():
        return [np.arange(groups * width)]
    count, labels = scipy.sparse.csgraph.connected_components(coupled)
    return [np.flatnonzero(labels.repeat(width) == label) for label in range(count)]


def normal_modes(cov: np.ndarray, excess: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return N, and complex rows w with w·cov·w† = diag(2N + 1), for cov in units of ħ/2.

    The operators w·(x₁, p₁, …)/√ħ annihilate the normal modes. An N that rounding could have made
    is 0. Give `excess` if it has more digits than cov − I, so that weak light keeps them.
    """
    check_resolved(cov)
    modes, form = len(cov) // 2, 1j * symplectic_form(len(cov) // 2)
    whitener = np.linalg.inv(np.linalg.cholesky(cov))
    reciprocals, vectors = np.linalg.eigh(whitener @ form @ whitener.T)
    rows = vectors[:, modes:].T.conj() @ whitener / np.sqrt(reciprocals[modes:, None])
    photons, noise = (1 / reciprocals[modes:] - 1) / 2, checks.rounding(cov)
    if excess is not None and (size := np.linalg.norm(excess)) < 1:
        creators = rows - rows @ form
        numbers = rows @ excess @ rows.T.conj() / 2 + creators @ creators.T.conj() / 4
        photons, mixing = np.linalg.eigh(numbers)
        rows, noise = mixing.T.conj() @ rows, 8 * EPSILON * (size + modes * EPSILON)
    return np.where(photons > noise, photons, 0.0), rows


def entropy(photons: np.ndarray) -> float:
    """Return Σ (N + 1) log(N + 1) − N log N."""
    n = photons[photons > 0]
    return float(np.sum(np.log1p(n) + n * np.log1p(1 / n)))


def exact_spectrum(moments: Moments, transposed: tuple[int, ...] = ()) -> list[scalars.Scalar]:
    """Return the symplectic eigenvalues in units of ħ/2, after transposing the given modes."""
    form = symplectic_form(len(moments.mean) // 2, transposed).astype(object)
    values: list[Any] = []
    for block in independent_blocks(moments.cov):
        index = np.ix_(block, block)
        root = form[index] @ (moments.cov[index] * (2 / moments.hbar))
        values += map(positive_root, eigenvalues(-(root @ root), repeats=2))
    return values


def positive_root(square: scalars.Scalar) -> scalars.Scalar:
    """Return the root of a positive scalar, unnested where that needs no new root."""
    root = scalars.either_root(square)
    plain = root.is_real and set(root.atoms) <= set(square.field.atoms)
    return scalars.radicals.absolute(root) if plain else scalars.sqrt(square)


def characteristic_polynomial(matrix: np.ndarray, repeats: int = 1) -> list[Any]:
    """Return the coefficients, leading one first, with eigenvalues that repeat counted once."""
    power, sums, coefficients = matrix, [matrix.trace() / repeats], [scalars.ONE]
    for order in range(1, len(matrix) // repeats + 1):
        if order > 1:
            sums.append(scalars.total((power * matrix.T).flat) / repeats)
            power = power @ matrix if order < len(matrix) // repeats else power
        pairs = zip(reversed(coefficients), sums, strict=True)
        coefficients.append(-scalars.total(c * s for c, s in pairs) / order)
    return coefficients


def eigenvalues(matrix: np.ndarray, repeats: int = 1) -> list[scalars.Scalar]:
    """Return the eigenvalues of an array of scalars, one for every `repeats` equal ones."""
    polynomial, found = characteristic_polynomial(matrix, repeats), []
    for root in scalars.distinct_roots(polynomial[::-1]):
        while len(polynomial) > 1:
            quotient = [polynomial[0]]
            for coefficient in polynomial[1:]:
                quotient.append(coefficient + root * quotient[-1])
            if quotient.pop():
                break
            polynomial = quotient
            found.append(root)
    return found
