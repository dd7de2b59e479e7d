"""Parametrised families of Gaussian states and mixtures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, NoClosedForm, as_expr, as_symbols
from qsymb.gaussian import closed_metrics, fitting
from qsymb.gaussian.mixture import GaussianMixture
from qsymb.gaussian.mixture_metric import MixtureSource
from qsymb.gaussian.numeric_metrics import StateSource
from qsymb.gaussian.state import GaussianState, check_same_modes
from qsymb.geometry import Fit, Metric
from qsymb.transport.density.source import check_fit, check_parameters
from qsymb.transport.means import fisher_mean


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """A `GaussianState` or `GaussianMixture` that depends on `parameters`.

    Its metrics live where the state is physical, and the weights are positive.

    >>> r, n = sp.symbols("r N")
    >>> GaussianModel(GaussianState.thermal(n).squeeze(0, r), [n]).fisher_metric().matrix
    Matrix([[1/(N*(N + 1))]])
    """

    state: Any
    parameters: Any

    def __post_init__(self) -> None:
        if not isinstance(self.state, (GaussianState, GaussianMixture)):
            raise InvalidInput(
                "state must be a GaussianState or a GaussianMixture, "
                f"not {type(self.state).__name__}."
            )
        object.__setattr__(self, "parameters", as_symbols(self.parameters, "parameters"))
        check_parameters(self.parameters, self.state.free_symbols, "state")
        if sp.S(self.state.hbar).has(*self.parameters):
            raise InvalidInput("hbar fixes the units, so it cannot depend on the parameters.")

    @cached_property
    def _margins(self) -> list[sp.Expr]:
        """Expressions that are all positive in the domain."""
        states = getattr(self.state, "states", [self.state])
        margins = [margin for state in states for margin in closed_metrics.physical_margins(state)]
        margins += [as_expr(weight, "a weight") for weight in getattr(self.state, "weights", [])]
        return [margin for margin in margins if margin.has(*self.parameters)]

    def _closed(self, rows: np.ndarray) -> Metric:
        domain = sp.And(*(margin > 0 for margin in self._margins))
        return Metric.from_scalars(rows.tolist(), self.parameters, domain)

    def _source(self, kind: str | None = None) -> StateSource:
        return StateSource(self.state, self.parameters, self._margins, kind)

    def wasserstein_metric(self, numeric: bool = False) -> Metric:
        """Return G_ij = ∂_i mean·∂_j mean + tr(S_i·cov·S_j), where {S_i, cov} = ∂_i cov.

        A mixture must have one mode, and its metric is always numeric.
        """
        if isinstance(self.state, GaussianMixture):
            if self.state.modes > 1:
                raise InvalidInput(
                    f"the metric of a mixture needs one mode, but it has {self.state.modes}."
                )
            source = MixtureSource(self.state, self.parameters, self._margins)
            return Metric.from_numeric(source, self.parameters)
        if numeric:
            return Metric.from_numeric(self._source(), self.parameters)
        cov, _, means, covs = closed_metrics.pulled_back(self.state, self.parameters, False)
        return self._closed(closed_metrics.wasserstein_form(cov, means, covs))

    def fisher_metric(self, kind: str = "sld", numeric: bool = False) -> Metric:
        """Return the quantum Fisher information, or the "bkm", "rld" or "wigner-yanase" metric."""
        fisher_mean(kind)
        if isinstance(self.state, GaussianMixture):
            raise NoClosedForm("qsymb has no Fisher metric of a mixture; use wasserstein_metric().")
        if numeric:
            return Metric.from_numeric(self._source(kind), self.parameters)
        tangents = closed_metrics.pulled_back(self.state, self.parameters, True)
        return self._closed(closed_metrics.fisher_form(tangents, kind, self.state.signs))

    def fit(
        self, target: GaussianState, start: Any, loss: str = "wasserstein", physical: bool = True
    ) -> Fit:
        """Descend W² or S(ρ(θ)‖target) from `start`, along the Wasserstein natural gradient.

        W is `gaussian.distance(ρ(θ), target, physical)`.
        """
        if isinstance(self.state, GaussianMixture):
            raise InvalidInput(
                "a mixture has no fit. Use model.wasserstein_metric().minimize(objective, start)."
            )
        check_same_modes(self.state, target)
        source = self._source()
        check_fit(loss, source.constants)
        return fitting.fit(source, target.floats, start, loss, physical)
