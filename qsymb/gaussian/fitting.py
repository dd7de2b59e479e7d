"""Losses between a family of Gaussian states and a target, with their gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qsymb.core import InvalidInput
from qsymb.gaussian import bures, constrained, spectrum
from qsymb.gaussian.circuit import Moments
from qsymb.gaussian.family import moment_jets
from qsymb.gaussian.numeric_metrics import StateSource
from qsymb.geometry import Fit, Metric, descend

# From a state to the loss, and its gradients in the mean and in the covariance.
Loss = Callable[[Moments], tuple[float, np.ndarray, np.ndarray]]


def _free_chain(state: Moments, target: Moments) -> bures.Chain:
    return bures.Chain(np.array([0.0, 1.0]), np.array([state.cov, target.cov]) * 2 / state.hbar, 0)


def squared_distance(target: Moments, mesh: np.ndarray | None = None) -> Loss:
    """Return W²: free, or held physical at the times of a mesh, which keeps the loss smooth."""

    def loss(state: Moments) -> tuple[float, np.ndarray, np.ndarray]:
        shift, chain = state.mean - target.mean, _free_chain(state, target)
        value = bures.squared_distance(state, target)
        if mesh is not None and value:
            chain = constrained.solve_on(mesh, chain, 1e-13 * chain.cost).chain
            value = chain.cost * state.hbar / 2
        return value + shift @ shift, 2 * shift, -chain.drifts[0] / chain.widths[0]

    return loss


def _gibbs(state: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Return N, and the H with log ρ = −x·H·x/2 + constant on the modes that are not pure."""
    photons, rows = spectrum.normal_modes(state.cov * 2 / state.hbar, None)
    rows = rows[photons > 0]
    energies = np.log1p(1 / photons[photons > 0])
    return photons, (rows.T.conj() * energies @ rows).real * 2 / state.hbar


def relative_entropy(target: Moments) -> Loss:
    """Return S(ρ‖target) = S(target) − S(ρ) + tr H·(cov − target's cov + Δmean·Δmeanᵀ)/2."""
    photons, energy = _gibbs(target)
    if not photons.all():
        raise InvalidInput(
            "target has a pure mode, so the relative entropy to it is infinite. "
            'Use loss="wasserstein".'
        )

    def loss(state: Moments) -> tuple[float, np.ndarray, np.ndarray]:
        shift, (own_photons, own_energy) = state.mean - target.mean, _gibbs(state)
        heat = np.vdot(energy, state.cov - target.cov) + shift @ energy @ shift
        value = heat / 2 + spectrum.entropy(photons) - spectrum.entropy(own_photons)
        return max(value, 0.0), energy @ shift, (energy - own_energy) / 2

    return loss


def fit(source: StateSource, target: Moments, start: Any, name: str, physical: bool) -> Fit:
    """Descend the named loss along the source's natural gradient."""

    def state_at(point: np.ndarray) -> tuple[Moments, np.ndarray, np.ndarray]:
        mean, excess, cov, hbar = moment_jets(source.subject, source.parameters, point[None])
        return Moments(mean[0, 0], cov[0, 0], excess[0, 0], hbar), mean[0, 1:], cov[0, 1:]

    def minimized(loss: Loss, start: Any) -> Fit:
        def pulled_back(point: np.ndarray) -> tuple[float, np.ndarray]:
            state, means, covs = state_at(point)
            value, by_mean, by_cov = loss(state)
            return value, means @ by_mean + np.tensordot(covs, by_cov)

        return descend(pulled_back, Metric.from_numeric(source, source.parameters), start)

    def route_from(point: np.ndarray, points: bool) -> tuple[constrained.Route, float]:
        state = state_at(point)[0]
        cost, shift = bures.squared_distance(state, target), state.mean - target.mean
        route = constrained.physical_route(
            _free_chain(state, target), cost * 2 / state.hbar, points
        )
        return route, cost + shift @ shift + route.surcharge * state.hbar / 2

    if name == "relative_entropy":
        return minimized(relative_entropy(target), start)
    free = minimized(squared_distance(target), start)
    # The constraint only adds cost, so a free minimum where it is slack is a physical one too.
    if not physical or not route_from(free.parameters, False)[0].surcharge:
        return free
    source.tolerance = constrained.TOLERANCE / 10
    mesh = route_from(free.parameters, True)[0].chain.times
    best = minimized(squared_distance(target, mesh), free.parameters).parameters
    first = Metric.from_numeric(source, source.parameters).chart.point(start, "start")
    history = [route_from(point, False)[1] for point in (first, free.parameters, best)]
    return Fit(best, history[-1], np.minimum.accumulate(history))
