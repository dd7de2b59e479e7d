"""What every differential calculus does with numbers.

Representations, all NumPy arrays; `calculus.space` checks and measures them:

- Matrix and Pauli algebras: the complex d × d matrix itself, with the ordinary trace.
- Cl(n): the complex matrix of `element.to_array()`, of size d = 2^⌈n/2⌉. Blades are unitary and
  `space.scale` is 1/d, so the state 1 + θQ is the identity plus θ times a blade.
- Markov chains: the real vector of length d.

A field has one component for each jump, on the axis before the element's own. For a chain it is a
d × d table over ordered pairs of states. Methods broadcast over leading axes.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from qsymb.core import InvalidInput, as_array, check_size
from qsymb.transport.numeric.space import Space

_DENSE_EXPONENTIAL = 400
_MAX_RATE_EVALUATIONS = 10**6


class NumericLaplacian(ABC):
    """Δ_ρ at states of shape (..., element). Arguments broadcast against those leading axes."""

    def __init__(self, calculus: NumericCalculus, rho: np.ndarray) -> None:
        self.calculus = calculus
        self.space = calculus.space
        self.eigenvalues, self.eigenvectors = self.space.eigh(rho)

    def apply(self, a: Any) -> np.ndarray:
        """Return Δ_ρ a = div L_ρ ∇a, which is negative semidefinite."""
        return self.calculus.divergence(self.multiply(self.calculus.gradient(a)))

    def solve(self, x: Any) -> np.ndarray:
        """Return the traceless Φ with −Δ_ρ Φ = x."""
        x = self.space.operator(x, "x")
        trace = abs(self.space.trace(x))
        if (trace > 1e-10 * self.space.scale * abs(x).sum(axis=self.space.axes)).any():
            raise InvalidInput(
                f"x has a trace of size {trace.max():.6g}, but every Δ_ρ Φ is traceless."
            )
        axis = -len(self.space.shape) - 1
        return self.potentials(np.expand_dims(x, axis)).squeeze(axis)

    @abstractmethod
    def multiply(self, field: Any) -> np.ndarray:
        """Return L_ρ on each component of a field."""

    @abstractmethod
    def potentials(self, tangents: np.ndarray) -> np.ndarray:
        """Return `solve` of p traceless elements at each state: shape (..., p, element)."""

    @abstractmethod
    def forces(self, potentials: np.ndarray) -> np.ndarray:
        """Return the gradients in ρ of Re⟨Φ_i, −Δ_ρ Φ_j⟩: shape (..., p, p, element)."""


class NumericCalculus(ABC):
    """A calculus on arrays, made by one of the functions in `constructors` or by `markov_chain`.

    `space` describes its arrays, `sigma` is its stationary state and `log_sigma` the logarithm.
    """

    space: Space
    sigma: np.ndarray
    log_sigma: np.ndarray

    @abstractmethod
    def gradient(self, a: Any) -> np.ndarray:
        """Return the field ∇a."""

    @abstractmethod
    def divergence(self, field: Any) -> np.ndarray:
        """Return −Σ_j ∇_j* field_j."""

    @abstractmethod
    def generator(self, rho: Any) -> np.ndarray:
        """Return dρ/dt. It is linear, and takes any element."""

    @abstractmethod
    def laplacian(self, rho: Any, mean: str = "log") -> NumericLaplacian:
        """Return Δ_ρ for a positive ρ, normalised or not."""

    @abstractmethod
    def expansion(self, rho: np.ndarray, mean: str) -> Any:
        """Return −Δ_ρ and its derivatives in `space.basis`, as an `expansions.Expansion`."""

    def laplacian_copies(self, p: int) -> int:
        """Return how many arrays of a state's size a Laplacian needs to solve for p tangents."""
        return (6 + p) * self.space.dimension

    def expansion_bytes(self, mean: str) -> float:
        """Return the working memory of `expansion` for one state."""
        return 16 * 8 * self.space.dimension**2

    def evolve(self, rho: Any, t: Any) -> np.ndarray:
        """Return the solution of dρ/dt = generator(ρ) at t ≥ 0, which may be an array of times."""
        rho, times = self.space.operator(rho, "rho"), as_array(t, "t")
        if (times < 0).any():
            raise InvalidInput(f"t must not be negative, but it is {times.min():g}.")
        limit = self.space.spread(self.space.trace(rho)) * self.sigma
        excess = self.space.flatten(rho - limit)
        decay = self._decay_densely if self.sigma.size <= _DENSE_EXPONENTIAL else self._decay
        left = decay(excess, times)
        return limit + left.reshape(left.shape[:-1] + self.space.shape)

    @cached_property
    def _damped_generator(self) -> np.ndarray:
        """The generator on rows, with σ damped too, so that rounding dies out at long times."""
        units = np.eye(self.sigma.size).reshape(-1, *self.space.shape)
        matrix = self.space.flatten(self.generator(units))
        return matrix - abs(matrix).max() * np.outer(self.space.trace(units), self.sigma)

    def _decay_densely(self, excess: np.ndarray, times: np.ndarray) -> np.ndarray:
        matrix = self._damped_generator
        times = np.minimum(times, 1e30 / abs(matrix).max())
        flows = scipy.linalg.expm(times[..., None, None] * matrix)
        return (excess[..., None, :] @ flows)[..., 0, :]

    def _decay(self, excess: np.ndarray, times: np.ndarray) -> np.ndarray:
        size, evaluations = abs(excess).max(), 0

        def rate(_: float, y: np.ndarray) -> np.ndarray:
            nonlocal evaluations
            evaluations += 1
            remedy = "The rates differ too widely for so long a time."
            check_size("evolve", evaluations, _MAX_RATE_EVALUATIONS, "steps", remedy)
            return self.generator(y.reshape(-1, *self.space.shape)).ravel()

        def settled(_: float, y: np.ndarray) -> float:
            return abs(y).max() - 1e-13 * size

        settled.terminal = True  # type: ignore[attr-defined]
        stops, which = np.unique(times, return_inverse=True)
        found = np.zeros((len(stops), excess.size), excess.dtype)
        found[stops == 0] = excess.ravel()
        if size > 0 and stops[-1] > 0:
            options = {"rtol": 1e-13, "atol": 1e-15 * size, "t_eval": stops, "events": settled}
            run = scipy.integrate.solve_ivp(
                rate, (0, stops[-1]), excess.ravel(), "DOP853", **options
            )
            found[: len(run.t)] = np.reshape(run.y, (excess.size, -1)).T
        members = np.arange(excess[..., 0].size).reshape(excess.shape[:-1])
        return found.reshape(len(stops), -1, excess.shape[-1])[which, members]

    def relative_entropy(self, rho: Any) -> np.ndarray:
        """Return S(ρ‖σ), the trace of ρ (log ρ − log σ)."""
        return self.space.relative_entropy(self.space.state(rho, "rho"), self.log_sigma)

    def fisher_information(self, rho: Any) -> np.ndarray:
        """Return I(ρ) = −dS/dt = ‖∇(log ρ − log σ)‖²_ρ, which is infinite unless ρ is faithful."""
        rho = self.space.state(rho, "rho")
        rate = self.space.inner(self.generator(rho), self.log_sigma - self.space.log(rho)).real
        return np.where(self.space.is_faithful(rho), np.maximum(rate, 0), np.inf)[()]

    def geodesic_flow(self, rho: Any, phi: Any, mean: str = "log") -> tuple[np.ndarray, np.ndarray]:
        """Return (ρ′, Φ′) = (∂H/∂Φ, −∂H/∂ρ) for H = ⟨Φ, −Δ_ρ Φ⟩/2."""
        laplacian, phi = self.laplacian(rho, mean), self.space.operator(phi, "phi")
        if mean not in ("arithmetic", "anticommutator") and laplacian.eigenvalues.min() == 0:
            raise InvalidInput(f"rho has a zero eigenvalue, where the {mean} mean has no slope.")
        axis = -len(self.space.shape) - 1
        force = laplacian.forces(np.expand_dims(phi, axis)).squeeze((axis - 1, axis))
        return -laplacian.apply(phi), -force / 2
