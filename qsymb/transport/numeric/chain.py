"""The calculus of a reversible Markov chain, whose states are probability vectors."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from qsymb.core import InvalidInput, as_array
from qsymb.transport.means import on_arrays, wasserstein_mean
from qsymb.transport.numeric.calculus import NumericCalculus, NumericLaplacian
from qsymb.transport.numeric.differences import pointwise_derivatives
from qsymb.transport.numeric.laplacian import UNREACHABLE
from qsymb.transport.numeric.space import Space


def markov_chain(rates: Any) -> ChainCalculus:
    """Return the calculus of the chain that jumps from i to j at `rates[i][j]`.

    >>> markov_chain([[0, 1], [3, 0]]).sigma
    array([0.75, 0.25])
    """
    rates = as_array(rates, "rates")
    if rates.ndim != 2 or len(rates) != rates.shape[1] or len(rates) < 2:
        raise InvalidInput(f"rates must be a square matrix of size 2 or more, not {rates.shape}.")
    rates = rates * (1 - np.eye(len(rates)))
    for i, j in np.argwhere(rates < 0)[:1]:
        raise InvalidInput(f"rates[{i}][{j}] is {rates[i, j]:g}, but a rate cannot be negative.")
    for i, j in np.argwhere((rates > 0) & (rates.T == 0))[:1]:
        raise InvalidInput(
            f"rates break detailed balance: state {i} jumps to {j}, but {j} never jumps back."
        )
    order, parents = scipy.sparse.csgraph.breadth_first_order(rates > 0, 0)
    if len(order) < len(rates):
        raise InvalidInput(
            f"rates are not ergodic: the probability of the states {sorted(order.tolist())} is a "
            "conserved quantity. Connect them to the others."
        )
    log_rates, log_sigma = np.log(np.where(rates > 0, rates, 1)), np.zeros(len(rates))
    for j in order[1:]:
        log_sigma[j] = log_sigma[parents[j]] + log_rates[parents[j], j] - log_rates[j, parents[j]]
    log_flux = log_sigma[:, None] + log_rates
    for i, j in np.argwhere((rates > 0) & (abs(log_flux - log_flux.T) > 1e-10))[:1]:
        raise InvalidInput(
            f"rates break detailed balance: around a cycle through the states {i} and {j}, the "
            "product of the rates depends on the direction."
        )
    return ChainCalculus(rates, log_sigma - scipy.special.logsumexp(log_sigma))


def _graph_laplacian(weights: np.ndarray) -> np.ndarray:
    return weights.sum(axis=-1, keepdims=True) * np.eye(weights.shape[-1]) - weights


def _rises(phi: np.ndarray) -> np.ndarray:
    return phi[..., None, :] - phi[..., :, None]


class ChainCalculus(NumericCalculus):
    """The diagonal of the calculus with jumps V_ij = (q_ij q_ji)^¼ |i⟩⟨j| / √2.

    Entry [i, j] of a field is the one entry of its component along V_ij.
    """

    def __init__(self, rates: np.ndarray, log_sigma: np.ndarray) -> None:
        self.space = Space(1, len(rates), vectors=True)
        self.rates, self.log_sigma, self.sigma = rates, log_sigma, np.exp(log_sigma)
        self.conductances = np.sqrt(rates * rates.T)

    def __repr__(self) -> str:
        return f"<ChainCalculus: {len(self.rates)} states>"

    def field(self, value: Any) -> np.ndarray:
        """Return `value` as a field, or raise `InvalidInput`."""
        field = as_array(value, "field")
        if field.shape[-2:] != self.rates.shape:
            raise InvalidInput(f"field must have shape {self.rates.shape}, not {field.shape}.")
        return field

    def gradient(self, a: Any) -> np.ndarray:
        return np.sqrt(self.conductances / 2) * _rises(self.space.operator(a, "a"))

    def divergence(self, field: Any) -> np.ndarray:
        flux = np.sqrt(self.conductances / 2) * self.field(field)
        return flux.sum(axis=-1) - flux.sum(axis=-2)

    def generator(self, rho: Any) -> np.ndarray:
        rho = self.space.operator(rho, "rho")
        return rho @ self.rates - rho * self.rates.sum(axis=1)

    def laplacian(self, rho: Any, mean: str = "log") -> ChainLaplacian:
        return ChainLaplacian(self, self.space.positive(rho, "rho"), mean)

    def expansion(self, rho: np.ndarray, mean: str) -> ChainLaplacian:
        return ChainLaplacian(self, rho, mean)


class ChainLaplacian(NumericLaplacian):
    """The graph Laplacian with weights m(p_i q_ij, p_j q_ji). It is also its own expansion."""

    calculus: ChainCalculus

    def __init__(self, calculus: ChainCalculus, rho: np.ndarray, mean: str) -> None:
        super().__init__(calculus, rho)
        self._mean = wasserstein_mean(mean)
        self._rates = calculus.conductances if mean == "anticommutator" else calculus.rates
        self._flux = rho[..., :, None] * self._rates
        self._weights = on_arrays(self._mean, self._flux, self._flux.mT)

    def multiply(self, field: Any) -> np.ndarray:
        conductances = self.calculus.conductances
        return self.calculus.field(field) * self._weights / np.where(conductances, conductances, 1)

    def potentials(self, tangents: np.ndarray) -> np.ndarray:
        matrix, columns = _graph_laplacian(self._weights), self.space.traceless(tangents).mT
        if self.eigenvalues.min() > 0:
            totals = np.einsum("...ii->...i", matrix)
            totals *= 1 + (np.arange(totals.shape[-1]) == totals.argmax(axis=-1)[..., None])
            return self.space.traceless(np.linalg.solve(matrix, columns).mT)
        found = np.linalg.pinv(matrix, hermitian=True) @ columns
        if abs(matrix @ found - columns).max() > 1e-9 * abs(columns).max():
            raise InvalidInput(UNREACHABLE)
        return found.mT

    @cached_property
    def _slopes_and_bends(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of weight [i, j] in p_i."""
        slopes, bends = pointwise_derivatives(self._mean, self._flux, self._flux.mT)
        return slopes * self._rates, bends * self._rates**2

    def forces(self, potentials: np.ndarray) -> np.ndarray:
        rises = _rises(potentials)
        return np.einsum("...ij,...pij,...qij->...pqi", self._slopes_and_bends[0], rises, rises)

    @property
    def matrix(self) -> np.ndarray:
        """The matrix of −Δ_ρ in `space.basis`."""
        return self.space.basis @ _graph_laplacian(self._weights) @ self.space.basis.T

    def derivatives(self, phi: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return what `Expansion.derivatives` describes."""
        basis, rises = self.space.basis, _rises(self.space.element(phi))
        slopes, bends = self._slopes_and_bends
        jacobian = -_graph_laplacian(slopes * rises).mT
        # A mean is homogeneous, so its second derivatives along (p_i, p_j) vanish.
        p = self.eigenvalues
        hessian = _graph_laplacian(bends * (p[..., None] * rises) ** 2)
        hessian /= p[..., :, None] * p[..., None, :]
        return basis @ jacobian @ basis.T, basis @ hessian @ basis.T
