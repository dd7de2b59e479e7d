"""Distances, geodesics and Schrödinger bridges over all states."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from qsymb.core import InvalidInput, NotConverged, as_array, run_tasks
from qsymb.geometry import Path
from qsymb.geometry.legendre import Spline
from qsymb.transport.means import wasserstein_mean
from qsymb.transport.numeric import pictures
from qsymb.transport.numeric.action import Problem
from qsymb.transport.numeric.calculus import NumericCalculus
from qsymb.transport.numeric.solver import Solution, check_fits, solve


@dataclass(frozen=True, eq=False)
class StateCurve:
    """The states along a spline, as arrays. `convert` gives one the form that the user chose."""

    problem: Problem
    spline: Spline
    convert: Callable[[np.ndarray], Any] = np.asarray

    def __call__(self, t: np.ndarray) -> np.ndarray:
        space, states = self.problem.calculus.space, self.problem.states(self.spline(t))
        states[t == 1] = self.problem.end
        # Between the solver's nodes, a path that leans on the boundary can graze it.
        outside = space.eigenvalues(states).min(axis=-1) < 0
        clipped = space.compose(*space.eigh(states[outside]))
        states[outside] = clipped / space.spread(space.trace(clipped).real)
        return states

    def derivative(self, t: np.ndarray) -> np.ndarray:
        return self.problem.calculus.space.element(self.spline.derivative(t))


class StatePath(Path):
    """A path of states. Each comes back in the form of the path's first end.

    `error` bounds the relative error of `cost`. For a bridge that costs next to nothing, it is
    relative to a ten-thousandth of the path's kinetic action instead.
    """

    def sample(self, function: Any, t: Any) -> Any:
        t = self.times(t)
        values = [self.curve.convert(array) for array in function(np.ravel(t))]
        return np.reshape(values, t.shape + np.shape(values)[1:]) if t.ndim else values[0]

    def potential(self, t: Any) -> Any:
        """Return the Φ(t) with ρ′ = −Δ_ρ Φ.

        Along a geodesic, (ρ′, Φ′) is `calculus.geodesic_flow(ρ, Φ)`. That fixes Φ up to a constant,
        which is chosen so that Φ(0) has mean zero in ρ(0). A bridge's Φ always has mean zero.
        """
        return self.sample(self._potentials, t)

    def _potentials(self, t: np.ndarray) -> np.ndarray:
        problem, rho = self.curve.problem, self.curve(t)
        space = problem.calculus.space
        phi = problem.calculus.laplacian(rho, problem.mean).solve(self.curve.derivative(t))
        # K is homogeneous in ρ, so the geodesic flow raises ⟨ρ, Φ⟩ at the rate W²/2.
        mean = 0 if problem.beta else t * self.cost / 2
        return phi + space.spread(mean - space.inner(rho, phi).real) * space.one

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw a qubit's path in the Bloch ball and any other's eigenvalues; return the axes."""
        flat = ax is not None and ax.name != "3d"
        if flat or self.curve.problem.calculus.space.size != 2 or self.curve.problem.start.size > 4:
            return self.plot_eigenvalues(ax, **style)
        return self.plot_bloch(ax, **style)

    def plot_bloch(self, ax: Any = None, **style: Any) -> Any:
        """Draw the path of a qubit in the Bloch ball, and return the 3D axes."""
        return pictures.bloch_ball(self.curve, self.curve.problem.calculus.space, ax, style)

    def plot_eigenvalues(self, ax: Any = None, **style: Any) -> Any:
        """Draw the eigenvalues, or a chain's probabilities, against time, and return the axes."""
        return pictures.spectrum(self.curve, self.curve.problem.calculus.space, ax, style)


def as_strength(beta: Any) -> float:
    """Return a bridge's β, which is one number and not negative."""
    strength = as_array(beta, "beta")
    if strength.ndim or strength < 0:
        raise InvalidInput(f"beta must be one number that is not negative, not {beta}.")
    return float(strength)


def one_state(array: np.ndarray, numeric: NumericCalculus, name: str) -> np.ndarray:
    """Return `array`, having checked that it is a single state."""
    state = numeric.space.state(array, name)
    if state.shape != numeric.space.shape:
        raise InvalidInput(f"{name} must have shape {numeric.space.shape}, not {state.shape}.")
    return state


def _states(calculus: Any, mean: str, values: dict[str, Any]) -> list[np.ndarray]:
    wasserstein_mean(mean)
    if not hasattr(calculus, "numeric"):
        raise InvalidInput(
            "calculus must be a Calculus, such as Lindblad(jumps) or Fermionic(n), "
            f"not {type(calculus).__name__}."
        )
    numeric = calculus.numeric
    return [one_state(calculus.to_array(v, name), numeric, name) for name, v in values.items()]


def _path_of(solution: Solution, convert: Callable[[np.ndarray], Any]) -> StatePath:
    action = solution.action
    length = action.cost**0.5
    if action.problem.beta:
        length = action.weights @ np.sqrt(action.squared_speeds)
    curve = StateCurve(action.problem, action.spline, convert)
    return StatePath(curve, float(length), float(action.cost), solution.error)


def check_converged(solution: Solution, convert: Callable[[np.ndarray], Any] = np.asarray) -> None:
    """Raise `NotConverged` unless a solution meets its tolerance."""
    if not solution.error <= solution.tolerance:
        raise NotConverged(
            f"The path reached a relative error of {solution.error:.1e}, not "
            f"{solution.tolerance:.0e}, at cost {solution.action.cost:.9g}. Its eigenvalues or the "
            "rates span too many orders of magnitude, or a finer path would not fit in memory. "
            "The exception's .best is that path.",
            best=_path_of(solution, convert),
        )


def _join(problem: Problem, sharpen: bool, convert: Callable[[np.ndarray], Any]) -> StatePath:
    check_fits(problem)
    if problem.is_trivial:
        rest = np.zeros((2, len(problem.calculus.space.basis)))
        return StatePath(StateCurve(problem, Spline(np.arange(2.0), rest), convert), 0.0, 0.0, 0.0)
    solution = solve(problem, sharpen)
    check_converged(solution, convert)
    return _path_of(solution, convert)


def _between(a: Any, b: Any, calculus: Any, mean: str, beta: float, sharpen: bool) -> StatePath:
    start, end = _states(calculus, mean, {"a": a, "b": b})
    like = a if hasattr(a, "algebra") else as_array(a, "a", complex)
    problem = Problem(calculus.numeric, mean, start, end, beta)
    return _join(problem, sharpen, partial(calculus.from_array, like=like))


def geodesic(a: Any, b: Any, calculus: Any, mean: str = "log") -> StatePath:
    """Return the path from `a` to `b` that minimises ∫ ⟨ρ′, (−Δ_ρ)⁻¹ ρ′⟩ dt over all states.

    >>> from qsymb import MarkovChain
    >>> path = geodesic([0.9, 0.1], [0.1, 0.9], MarkovChain([[0, 1], [1, 0]]))
    >>> path(0.5).round(12)
    array([0.5, 0.5])
    """
    return _between(a, b, calculus, mean, 0.0, sharpen=True)


def distance(a: Any, b: Any, calculus: Any, mean: str = "log") -> float:
    """Return the Wasserstein distance W, the length of `geodesic(a, b, calculus, mean)`.

    >>> from qsymb import Clifford, Fermionic
    >>> (q,) = Clifford(1).generators
    >>> round(distance(1 - 0.9 * q, 1 + 0.9 * q, Fermionic(1)), 9)
    1.917604351
    """
    return _between(a, b, calculus, mean, 0.0, sharpen=False).length


def bridge(a: Any, b: Any, calculus: Any, beta: float) -> StatePath:
    """Return the Schrödinger bridge: the least ∫ ‖m‖² dt with ρ′ + div m = β generator(ρ).

    Its `cost` equals ∫ (‖ρ′‖² + β² I(ρ)) dt + 2β (S(b‖σ) − S(a‖σ)), with the log mean. It is zero
    if `b` is `calculus.evolve(a, beta)`, and W² if β is 0.

    >>> from qsymb import MarkovChain
    >>> chain = MarkovChain([[0, 1], [1, 0]])
    >>> bridge([0.9, 0.1], chain.evolve([0.9, 0.1], 0.5), chain, 0.5).cost < 1e-15
    True
    """
    return _between(a, b, calculus, "log", as_strength(beta), sharpen=True)


def _length(numeric: NumericCalculus, mean: str, ends: tuple[np.ndarray, np.ndarray]) -> float:
    return _join(Problem(numeric, mean, *ends), False, np.asarray).length


def distance_matrix(
    states: Iterable[Any], calculus: Any, mean: str = "log", executor: Executor | None = None
) -> np.ndarray:
    """Return the symmetric matrix of the distances W between all pairs of `states`.

    Each pair is one task for `executor`, which may be any `concurrent.futures.Executor`.

    >>> from qsymb import MarkovChain
    >>> chain = MarkovChain([[0, 2], [2, 0]])
    >>> distance_matrix([[0.9, 0.1], [0.6, 0.4]], chain, "arithmetic").round(9)
    array([[0. , 0.3],
           [0.3, 0. ]])
    """
    if not np.iterable(states):
        raise InvalidInput(f"states must be a list of states, not {type(states).__name__}.")
    arrays = _states(calculus, mean, {f"states[{i}]": state for i, state in enumerate(states)})
    pairs, task = list(combinations(arrays, 2)), partial(_length, calculus.numeric, mean)
    upper = np.zeros((len(arrays),) * 2)
    upper[np.triu_indices(len(arrays), 1)] = run_tasks(task, pairs, "Distances", executor)
    return upper + upper.T
