"""Fitting a model to a state by the Wasserstein natural gradient, and bridges inside a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from qsymb.core import InvalidInput, NotConverged
from qsymb.geometry import Fit, Metric, Path, descend, least_action
from qsymb.transport.numeric.action import Problem
from qsymb.transport.numeric.calculus import NumericCalculus
from qsymb.transport.numeric.family import Family
from qsymb.transport.numeric.paths import as_strength, check_converged, one_state
from qsymb.transport.numeric.solver import check_fits, solve
from qsymb.transport.numeric.sources import family_jets, pairings


def fit(
    family: Family,
    calculus: NumericCalculus,
    mean: str,
    metric: Metric,
    target: np.ndarray,
    start: Any,
    loss: str = "wasserstein",
) -> Fit:
    """Return the θ downhill from `start` with the least W²(target, ρ(θ)), or S(ρ(θ)‖target)."""
    if loss not in ("wasserstein", "relative_entropy"):
        raise InvalidInput(f"loss must be 'wasserstein' or 'relative_entropy', not {loss!r}.")
    space, target = calculus.space, one_state(target, calculus, "target")
    if loss == "wasserstein":
        return _SquaredDistance(family, Problem(calculus, mean, target, target)).fit(metric, start)
    if not space.is_faithful(target):
        raise InvalidInput(
            "target has a zero eigenvalue, so S(ρ‖target) is infinite for every faithful ρ. "
            "Use loss='wasserstein'."
        )
    log_target = space.log(target)

    def entropy(theta: np.ndarray) -> tuple[float, np.ndarray]:
        rho, tangents = family_jets(family, space, theta[None], 1)
        gradient = pairings(space, tangents, space.log(rho) - log_target)
        return space.relative_entropy(rho, log_target)[0], gradient[0]

    return descend(entropy, metric, start)


class _SquaredDistance:
    """θ → W²(target, ρ(θ)), whose gradient in ρ is twice the geodesic's potential at that end."""

    def __init__(self, family: Family, problem: Problem) -> None:
        check_fits(problem)
        self._family, self._problem = family, problem
        self._seen: list[tuple[np.ndarray, float, np.ndarray]] = []

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        space = self._problem.calculus.space
        rho, tangents = (jet[0] for jet in family_jets(self._family, space, theta[None], 1))
        problem = replace(self._problem, end=rho)
        if problem.is_trivial:
            return 0.0, np.zeros(len(theta))
        solution = solve(problem)
        # Very near a pure target, W² is too small to resolve, and too small to matter.
        floor = 1e-15 * self._seen[0][1] if self._seen else 0.0
        if not solution.error * solution.action.cost < floor:
            check_converged(solution)
        value, gradient = solution.action.cost, space.coordinates(tangents) @ solution.momentum
        if self._seen:
            # Near the minimum the loss moves by less than its error, but its gradient still tells
            # by how much. Within that error, follow the gradient, so the line search sees no noise.
            near, known, slope = min(self._seen, key=lambda seen: np.linalg.norm(seen[0] - theta))
            continued = known + (slope + gradient) @ (theta - near) / 2
            value = continued if abs(continued - value) <= 2 * solution.error * value else value
        self._seen.append((theta, value, gradient))
        return value, gradient

    def fit(self, metric: Metric, start: Any) -> Fit:
        """Descend from `start`. If a geodesic fails, the error carries the best fit until then."""
        try:
            return descend(self, metric, start, floor=0)
        except NotConverged as error:
            if self._seen and not isinstance(error.best, Fit):
                theta, loss, _ = min(self._seen, key=lambda seen: seen[1])
                history = np.unique(np.minimum.accumulate([seen[1] for seen in self._seen]))[::-1]
                message = "No geodesic to the target was found at some step of the fit."
                raise NotConverged(message, best=Fit(theta, loss, history)) from error
            raise


def model_bridge(
    family: Family, calculus: NumericCalculus, metric: Metric, start: Any, end: Any, beta: float
) -> Path:
    """Return the path of parameters with the least ∫ (θ′·G·θ′ + β² I(ρ)) dt + 2β ΔS.

    `metric` is the family's Wasserstein metric with the log mean.
    """
    beta, space = as_strength(beta), calculus.space
    if beta == 0:
        return least_action(metric, start, end)

    def information(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rho, tangents = family_jets(family, space, points, 1)
        score, flow = space.log(rho) - calculus.log_sigma, calculus.generator(rho)
        slopes = pairings(space, calculus.generator(tangents), score)
        slopes += pairings(space, tangents, space.log_derivative(rho, flow))
        return -(beta**2) * space.inner(flow, score).real, -(beta**2) * slopes

    def with_entropies(path: Path) -> Path:
        first, last = calculus.relative_entropy(family_jets(family, space, path([0, 1]), 0)[0])
        cost = max(0.0, float(path.cost + 2 * beta * (last - first)))
        error = path.error * path.cost / max(cost, 1e-4 * path.cost, 1e-300)
        return replace(path, cost=cost, error=max(error, path.error))

    try:
        return with_entropies(least_action(metric, start, end, information))
    except NotConverged as error:
        error.best = error.best and with_entropies(error.best)
        raise
