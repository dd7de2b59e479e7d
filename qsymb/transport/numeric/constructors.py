"""Calculi of jumps from what users know about their systems, with the checks of Definition 2.2."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from qsymb.algebra import Clifford
from qsymb.core import InvalidInput, as_array, as_count, check_memory
from qsymb.transport.numeric.dissipator import check_ergodic, probe
from qsymb.transport.numeric.jumps import JumpCalculus
from qsymb.transport.numeric.space import ROUNDING, Space, dagger


def clifford_space(n: int) -> Space:
    """Return the space of the arrays of Cl(n), with the normalised trace."""
    return Space(2 ** (n // 2), 1 + n % 2, scale=2.0 ** (-n // 2))


def _mixed(space: Space) -> np.ndarray:
    """Return the logarithm of the maximally mixed state."""
    return -np.log(space.scale * space.dimension) * space.one + 0j


def fermionic(n: int) -> JumpCalculus:
    """Return the calculus ∇_j A = (Q_j A − Γ(A) Q_j)/2 on the arrays of Cl(n).

    >>> q1, q2 = Clifford(2).generators
    >>> rho, bivector = (1 + 0.25j * q1 * q2).to_array(), (q1 * q2).to_array()
    >>> np.allclose(fermionic(2).generator(rho), -0.5j * bivector)
    True
    """
    generators, space = Clifford(n).generators, clifford_space(n)
    check_memory(f"The calculus of Cl({n})", 256 * space.dimension**2, "Use fewer generators.")
    # Γ exchanges the two blocks for odd n, and flips the sign of odd parity for even n.
    signs = (-1.0) ** np.bitwise_count(np.arange(space.dimension))
    grading = np.roll(space.one, space.size, axis=0) if n % 2 else np.diag(signs)
    # The phase makes each U* Q_j self-adjoint.
    unturn = scipy.sparse.csr_array(-0.5j * grading)
    rows = scipy.sparse.vstack([as_rows((unturn @ q.to_array())[None]) for q in generators], "csr")
    return JumpCalculus(space, rows, np.zeros(n), _mixed(space), (1j * grading, space.one))


def depolarizing(d: int, rate: float = 1.0) -> JumpCalculus:
    """Return the calculus of dρ/dt = rate (1/d − ρ), with jumps √(rate/2d) |a⟩⟨b| in row order."""
    space, strength = Space(as_count(d, "d", 2)), as_array(rate, "rate")
    if strength.ndim or strength <= 0:
        raise InvalidInput(f"rate must be a positive number, not {rate}.")
    check_memory(f"Depolarising {d} levels", 256 * d**2, "Use a smaller system.")
    rows = scipy.sparse.eye_array(d * d, dtype=complex, format="csr") * np.sqrt(strength / (2 * d))
    return JumpCalculus(space, rows, np.zeros(d * d), _mixed(space))


def as_operators(values: Sequence[Any], name: str) -> np.ndarray:
    """Return square matrices of one size, dense or SciPy sparse, as an array (J, d, d)."""
    matrices = [
        as_array(value.toarray() if scipy.sparse.issparse(value) else value, name, complex)
        for value in values
    ]
    shapes = sorted({matrix.shape for matrix in matrices})
    if len(shapes) != 1 or len(shapes[0]) != 2 or not 2 <= shapes[0][0] == shapes[0][1]:
        raise InvalidInput(
            f"{name} must be a list of square matrices of one size, 2 or more; got shapes {shapes}."
        )
    return np.array(matrices)


def as_rows(jumps: np.ndarray) -> Any:
    """Return jumps (J, d, d) as the sparse rows (J, d²) that a calculus stores."""
    return scipy.sparse.csr_array(jumps.reshape(len(jumps), -1))


def lindblad(
    jumps: Sequence[Any],
    sigma: Any = None,
    left: np.ndarray | None = None,
    right: np.ndarray | None = None,
    space: Space | None = None,
) -> JumpCalculus:
    """Return the calculus ∇_j A = V_j right(A) − left(A) V_j, by default the commutator [V_j, A].

    `left` and `right` are the unitaries U of the automorphisms A → U A U*; `implementing_unitary`
    finds them. For elements of Cl(n), `space` is `clifford_space(n)`.

    >>> lindblad([[[0, 1], [0, 0]], [[0, 0], [1, 0]]], np.diag([0.75, 0.25])).frequencies
    array([-1.09861229,  1.09861229])
    """
    commuted = as_operators(jumps, "jumps")
    space = space or Space(commuted.shape[-1])
    turn = None
    if left is not None or right is not None:
        turn = (space.one if left is None else left, space.one if right is None else right)
        commuted = dagger(turn[0]) @ commuted @ turn[1]
    frequencies, log_sigma = np.zeros(len(commuted)), _mixed(space)
    if sigma is not None:
        sigma = space.state(sigma, "sigma")
        if sigma.shape != space.shape or not space.is_faithful(sigma):
            raise InvalidInput("sigma must be one faithful state, with no zero eigenvalue.")
        frequencies, log_sigma = _frequencies(commuted, sigma), space.log(sigma)
    _check_closed_under_adjoints(commuted)
    rows = as_rows(commuted)
    check_ergodic(rows, space)
    return JumpCalculus(space, rows, frequencies, log_sigma, turn)


def _frequencies(jumps: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return the ω_j in σ V_j = e^(−ω_j) V_j σ."""
    frequencies = np.zeros(len(jumps))
    for j in np.flatnonzero(jumps.any(axis=(1, 2))):
        before, after = sigma @ jumps[j], jumps[j] @ sigma
        sizes = np.linalg.norm(before), np.linalg.norm(after)
        noise = 1e-15 * np.linalg.norm(jumps[j]) * np.linalg.norm(sigma) / min(sizes)
        if np.linalg.norm(before / sizes[0] - after / sizes[1]) > ROUNDING + noise:
            raise InvalidInput(
                f"jumps[{j}] breaks detailed balance: σ V σ⁻¹ is not a multiple of V. "
                "Lindblad.from_collapse_operators finds sigma and splits such operators."
            )
        frequencies[j] = np.log(sizes[1] / sizes[0])
    return frequencies


def _check_closed_under_adjoints(jumps: np.ndarray) -> None:
    """Check that Σ |V_j⟩⟨V_j| = Σ |V_j*⟩⟨V_j*|, which is all that any result depends on."""
    generic = probe(jumps.shape[-1]).ravel()
    rows, mirrored = (family.reshape(len(jumps), -1) for family in (jumps, dagger(jumps)))
    image, mirror_image = ((family.conj() @ generic) @ family for family in (rows, mirrored))
    if np.linalg.norm(image - mirror_image) > ROUNDING * np.linalg.norm(image):
        raise InvalidInput(
            "jumps are not closed under adjoints, which breaks detailed balance. Add the adjoint "
            "of each; for operators that carry their rates, use Lindblad.from_collapse_operators."
        )


def implementing_unitary(
    automorphism: Callable[[np.ndarray], np.ndarray], space: Space, name: str
) -> np.ndarray:
    """Return the U with automorphism(A) = U A U*, for a function on the arrays of `space`."""
    columns = []
    for k, unit in enumerate(space.one + 0j):
        image = automorphism(np.outer(unit, space.one[k - k % space.size]))
        if k % space.size == 0:
            anchor = np.linalg.eigh(image)[1][:, -1]
        columns.append(image @ anchor)
    unitary = np.transpose(columns)
    generic = space.join(space.blocks(probe(space.dimension)))
    misses = (
        unitary @ dagger(unitary) - space.one,
        automorphism(generic) @ unitary - unitary @ generic,
    )
    if np.abs(misses).max() > ROUNDING * space.dimension:
        raise InvalidInput(f"{name} is no automorphism: it must keep sums, products and adjoints.")
    return unitary
