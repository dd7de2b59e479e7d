"""Mixtures of Gaussian states."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from qsymb import scalars
from qsymb.core import InvalidInput, as_array, as_expr, is_exact
from qsymb.gaussian import checks, exact
from qsymb.gaussian.observables import read_points
from qsymb.gaussian.plotting import plot_wigner
from qsymb.gaussian.state import GaussianState, check_same_modes


class GaussianMixture:
    """The state Σ weights[k]·states[k], whose Wigner function is a mixture of normal densities.

    >>> cat = [GaussianState.vacuum(1).displace(0, alpha) for alpha in (-1, 1)]
    >>> GaussianMixture([sp.S.Half, sp.S.Half], cat).cov
    Matrix([
    [5, 0],
    [0, 1]])
    """

    def __init__(self, weights: Sequence[Any], states: Sequence[GaussianState]) -> None:
        if not np.iterable(weights) or not np.iterable(states):
            raise InvalidInput("weights and states must be lists, with one weight for each state.")
        self._weights = tuple(checks.read_number(weight, "a weight") for weight in weights)
        self._states = tuple(states)
        if len(self._weights) != len(self._states) or not self._states:
            raise InvalidInput(
                f"there are {len(self._weights)} weights for {len(self._states)} states; "
                "give one for each, and at least one."
            )
        for weight, state in zip(self._weights, self._states, strict=True):
            check_same_modes(self._states[0], state)
            checks.check_range(weight, "a weight")
        total = scalars.normal_form(sum(as_expr(weight, "a weight") for weight in self._weights))
        if total.free_symbols or abs(total - 1) > checks.TOLERANCE:
            shown = total if total.free_symbols or self.is_exact else float(total)
            raise InvalidInput(f"weights must sum to 1, but their sum is {shown}. Divide by it.")

    @property
    def weights(self) -> tuple[Any, ...]:
        """The probability of each state."""
        return tuple(as_expr(w, "a weight") if self.is_exact else float(w) for w in self._weights)

    @property
    def states(self) -> tuple[GaussianState, ...]:
        """The components."""
        return self._states

    @property
    def modes(self) -> int:
        """The number of modes."""
        return self._states[0].modes

    @property
    def hbar(self) -> Any:
        """The ħ of [x, p] = iħ."""
        return self._states[0].hbar

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The symbols of the weights and states."""
        parts = (*self._weights, *self._states)
        return set().union(*(getattr(part, "free_symbols", ()) for part in parts))

    @property
    def is_exact(self) -> bool:
        """Whether results are SymPy objects: there is a symbol, or else no float."""
        plain = is_exact(self._weights) and all(state.is_exact for state in self._states)
        return plain or bool(self.free_symbols)

    @cached_property
    def _moments(self) -> tuple[Any, Any]:
        parts = [state.scalars if self.is_exact else state.floats for state in self._states]
        weights = exact.to_arrays([self.weights])[0] if self.is_exact else np.array(self.weights)
        means = np.array([part.mean for part in parts])
        mean = weights @ means
        within = np.tensordot(weights, [part.cov for part in parts], 1)
        cov = within + (means - mean).T * weights @ (means - mean)
        if self.is_exact:
            return exact.to_sympy(mean), exact.to_sympy(cov)
        mean.flags.writeable = cov.flags.writeable = False
        return mean, cov

    @property
    def mean(self) -> Any:
        """Σ w_k·mean_k."""
        return self._moments[0]

    @property
    def cov(self) -> Any:
        """Σ w_k·(cov_k + (mean_k − mean)(mean_k − mean)ᵀ)."""
        return self._moments[1]

    def wigner(self, x: Any) -> Any:
        """Return the Wigner function, which integrates to 1, for x of shape (..., 2n)."""
        points = read_points(x, self.modes, self.free_symbols, self.is_exact)
        convert = partial(as_expr, name="a weight") if points.dtype == object else float
        pairs = zip(self._weights, self._states, strict=True)
        terms = [state.wigner_at(points) * convert(weight) for weight, state in pairs]
        return sum(terms[1:], terms[0])

    def subs(self, *substitutions: Any) -> GaussianMixture:
        """Substitute as SymPy does, in the weights and in the states."""
        weights = [w.subs(*substitutions) if isinstance(w, sp.Expr) else w for w in self._weights]
        return GaussianMixture(weights, [state.subs(*substitutions) for state in self._states])

    def plot(self, mode: int = 0, ax: Any = None) -> Any:
        """Draw the Wigner function of one mode, as a surface on 3D axes, and return the axes."""
        weights = as_array(self._weights, "weights")
        return plot_wigner(weights.tolist(), [state.floats for state in self._states], mode, ax)

    def __repr__(self) -> str:
        return f"GaussianMixture({list(self.weights)}, {list(self._states)})"
