"""Parametric families of quantum states and their information geometry."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb.algebra import Element
from qsymb.algebra.spectral import annihilator
from qsymb.core import InvalidInput, as_count, as_symbols, constants_of
from qsymb.geometry import Fit, Metric, Path
from qsymb.scalars import ONE
from qsymb.scalars.reading import counts_as_real
from qsymb.transport import numeric as arrays
from qsymb.transport import states
from qsymb.transport.calculi import Fermionic, MarkovChain
from qsymb.transport.calculus import Calculus
from qsymb.transport.exact.metrics import Fisher, Wasserstein
from qsymb.transport.family import ModelSource, SymbolicFamily
from qsymb.transport.means import fisher_mean, wasserstein_mean
from qsymb.transport.numeric.space import ROUNDING


def _read_state(state: Any, calculus: Calculus | None) -> Element:
    if calculus is not None:
        return calculus.to_element(state, "state")
    if not isinstance(state, Element) and states.as_matrix(state, "state").shape[1:] == (1,):
        probabilities = states.diagonal(state, "state")
        if probabilities.exact_trace() == ONE:
            return probabilities
    return states.as_operator(state, "state")


class Model:
    """A family of states ρ(θ), with the calculus and the mean of its Wasserstein geometry.

    `state` is an element, a matrix, a ket, or a Markov chain's probability vector. Its symbols
    other than `parameters` are constants. A Clifford state has the fermionic calculus by default.

    >>> from qsymb import Clifford
    >>> theta, (Q,) = sp.Symbol("theta"), Clifford(1).generators
    >>> Model(1 + theta * Q, [theta]).wasserstein_metric().matrix
    Matrix([[atanh(theta)/theta]])
    """

    def __init__(
        self, state: Any, parameters: Any, calculus: Calculus | None = None, mean: str = "log"
    ) -> None:
        if calculus is None and isinstance(state, Element) and state.algebra.graded:
            calculus = Fermionic(state.algebra.size)
        self._define(as_symbols(parameters, "parameters"), calculus, mean)
        self.state = _read_state(state, calculus)
        for parameter in self.parameters:
            self._check_parameter(parameter)
        self.state = states.normalised(states.self_adjoint(self.state, "state"), "state")
        self._margin = states.best_margin(self.state, "state")

    def _define(self, parameters: tuple[sp.Symbol, ...], calculus: Any, mean: str) -> None:
        if not parameters:
            raise InvalidInput("parameters is empty; a model needs at least one.")
        if calculus is not None and not isinstance(calculus, Calculus):
            raise InvalidInput(
                f"calculus must be a Calculus, such as Lindblad(jumps), not {calculus!r}."
            )
        wasserstein_mean(mean)
        self.parameters, self.calculus, self.mean = parameters, calculus, mean

    def _check_parameter(self, parameter: sp.Symbol) -> None:
        if not counts_as_real(parameter):
            raise InvalidInput(f"The parameter {parameter} is complex. Use its two real parts.")
        symbols = self.state.free_symbols
        if parameter not in symbols and parameter.name in {
            s.name for s in symbols - set(self.parameters)
        }:
            raise InvalidInput(
                f"The parameter {parameter} is not in the state, which has another symbol of that "
                "name. Symbols with different assumptions are different; use the same one in both."
            )

    @staticmethod
    def from_function(
        f: Callable[[Any], Any],
        n_parameters: int,
        calculus: Calculus,
        mean: str = "log",
        jacobian: Callable[[Any], Any] | None = None,
    ) -> Model:
        """Return the numeric model of a function from an array θ to a state.

        `jacobian(θ)` gives the list of the ∂_i ρ; without it they are found to about 1e-7.
        """
        return _FunctionModel(f, n_parameters, calculus, mean, jacobian)

    def constants(self, with_calculus: bool = True) -> tuple[sp.Symbol, ...]:
        """Return the symbols of the state and the calculus that are not parameters, by name."""
        symbols = self.state.free_symbols
        if with_calculus and self.calculus is not None:
            symbols |= self.calculus.free_symbols
        return constants_of(symbols, self.parameters)

    def subs(self, *arguments: Any) -> Model:
        """Return the model with values for constants or parameters: `old, new` or a dict."""
        values = dict([arguments]) if len(arguments) == 2 else dict(*arguments)
        calculus = self.calculus and self.calculus.subs(values)
        kept = [parameter for parameter in self.parameters if parameter not in values]
        return Model(self.state.subs(values), kept, calculus, self.mean)

    def _transport(self) -> Calculus:
        """Return the calculus, if this model has a Wasserstein geometry."""
        if self.calculus is None:
            raise InvalidInput(
                "The Wasserstein geometry needs a calculus: pass Model(state, parameters, "
                "Lindblad(jumps, sigma)), or another one."
            )
        if self._margin <= ROUNDING and not self._has_full_rank():
            raise InvalidInput(
                "state is nowhere faithful: it always has the eigenvalue 0. Mix in some of the "
                'maximally mixed state, or use fisher_metric("sld").'
            )
        return self.calculus

    def _has_full_rank(self) -> bool:
        """Tell a zero eigenvalue from a very small one."""
        if self.state.inexact:
            return self._margin > 1e-15
        blocks = self.state.algebra.blocks(self.state.coefficients)
        return all(annihilator(self.state, block)[0][0] for block in blocks)

    def _domain(self, with_calculus: bool) -> Boolean:
        own = states.domain([self.state])
        return own & self._transport().domain() if with_calculus else own

    def _derived(self, kind: Wasserstein | Fisher) -> Metric:
        found = kind.closed_form(self.state, [self.state.diff(x) for x in self.parameters])
        domain = partial(self._domain, isinstance(kind, Wasserstein))
        return Metric.from_scalars(found.rows, self.parameters, domain, found.readable)

    def wasserstein_metric(self, numeric: bool = False) -> Metric:
        """Return G_ij = Re⟨∂_i ρ, (−Δ_ρ)⁻¹ ∂_j ρ⟩, in closed form unless `numeric`."""
        calculus = self._transport()
        if numeric:
            return Metric.from_numeric(ModelSource(self, None), self.parameters)
        return self._derived(Wasserstein(calculus.exact, self.mean))

    def fisher_metric(self, kind: str = "sld", numeric: bool = False) -> Metric:
        """Return the metric Σ |dρ_ab|²/m(λ_a, λ_b), in closed form unless `numeric`.

        `kind` is "sld" (the quantum Fisher information, also of pure and rank-deficient
        families), "bkm", "rld" or "wigner-yanase".
        """
        fisher_mean(kind)
        if numeric:
            return Metric.from_numeric(ModelSource(self, kind), self.parameters)
        return self._derived(Fisher(kind))

    def _family(self, vectors: bool) -> Any:
        return SymbolicFamily(self.state, self.parameters, vectors)

    @cached_property
    def _transported(self) -> tuple[Any, arrays.NumericCalculus]:
        """The family and the calculus on arrays."""
        calculus = self._transport()
        if constants := self.constants():
            raise InvalidInput(f"The constants {constants} need values. Give them with model.subs.")
        if shared := calculus.free_symbols:
            raise InvalidInput(
                f"The calculus depends on the parameters {set(shared)}, which only the closed-form "
                "metric allows. Give the calculus its own symbols or numbers."
            )
        return self._family(isinstance(calculus, MarkovChain)), calculus.numeric

    def numeric_source(self, kind: str | None) -> Any:
        """Return the source of the numeric Fisher metric of a kind, or else the Wasserstein one."""
        if kind is None:
            return arrays.WassersteinSource(*self._transported, self.mean)
        algebra = self.calculus.algebra if self.calculus else self.state.algebra
        scale = 1 / algebra.array_dimension if algebra.graded else 1
        return arrays.FisherSource(self._family(False), kind, scale)

    def fit(self, target: Any, start: Any, loss: str = "wasserstein") -> Fit:
        """Return the parameters closest to a state, by the Wasserstein natural gradient.

        The loss is W²(ρ(θ), target), or S(ρ(θ)‖target) for "relative_entropy".
        """
        array, metric = self._transport().to_array(target, "target"), self.wasserstein_metric(True)
        return arrays.fit(*self._transported, self.mean, metric, array, start, loss)

    def bridge(self, start: Any, end: Any, beta: float) -> Path:
        """Return the Schrödinger bridge inside the model, as a path of parameters."""
        if self.mean != "log":
            raise InvalidInput(f"A bridge is defined for the log mean, not {self.mean!r}.")
        return arrays.model_bridge(
            *self._transported, self.wasserstein_metric(True), start, end, beta
        )

    def __repr__(self) -> str:
        return f"Model({self.state}, {list(self.parameters)}, {self.calculus}, mean={self.mean!r})"


class _FunctionModel(Model):
    """A model that has numbers only."""

    def __init__(self, f: Any, n_parameters: int, calculus: Any, mean: str, jacobian: Any) -> None:
        count = as_count(n_parameters, "n_parameters", 1)
        self._define(sp.symbols(f"theta_:{count}"), calculus, mean)
        if not callable(f) or calculus is None or not (jacobian is None or callable(jacobian)):
            raise InvalidInput("from_function needs a calculus, and functions as f and jacobian.")
        self._f, self._jacobian, self._margin = f, jacobian, 1.0

    def constants(self, with_calculus: bool = True) -> tuple[sp.Symbol, ...]:
        symbols = self._transport().free_symbols if with_calculus else ()
        return constants_of(symbols)

    def subs(self, *arguments: Any) -> Model:
        calculus = self._transport().subs(*arguments)
        return _FunctionModel(self._f, len(self.parameters), calculus, self.mean, self._jacobian)

    def _family(self, vectors: bool) -> Any:
        to_array = self._transport().to_array
        return arrays.FunctionFamily(self._f, len(self.parameters), to_array, self._jacobian)

    def wasserstein_metric(self, numeric: bool = False) -> Metric:
        return super().wasserstein_metric(numeric=True)

    def fisher_metric(self, kind: str = "sld", numeric: bool = False) -> Metric:
        return super().fisher_metric(kind, numeric=True)

    def __repr__(self) -> str:
        return f"<Model of a function of {len(self.parameters)} parameters, with {self.calculus}>"
