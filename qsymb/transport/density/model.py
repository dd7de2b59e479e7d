"""Parametric families of densities on a line."""

import random
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, NoClosedForm, NotConverged, as_array, as_symbols, constants_of
from qsymb.geometry import Fit, Metric, descend
from qsymb.transport.density import fitting
from qsymb.transport.density.closed import ClosedForm, tidy
from qsymb.transport.density.density import Density
from qsymb.transport.density.numeric import DensitySource, check_fisher, fault, information
from qsymb.transport.density.quadrature import Quadrature
from qsymb.transport.density.source import check_fit, check_parameters
from qsymb.transport.means import fisher_mean

# Where to look for values of the symbols at which the formula is a density.
_RANGES = [(0.1, 0.9), (1, 9), (0.01, 0.3), (-1, 1), (-9, 9), (0.1, 3)]


class DensityModel:
    """The densities `pdf` on an `interval` (x, lower, upper), whose ends may hold parameters.

    Its metrics are in closed form where their integrals reduce to gamma and beta functions,
    and numeric otherwise.

    >>> x, a, b = sp.symbols("x a b")
    >>> DensityModel(1 / (b - a), (x, a, b), [a, b]).wasserstein_metric().matrix
    Matrix([
    [1/3, 1/6],
    [1/6, 1/3]])
    """

    def __init__(self, pdf: Any, interval: Any, parameters: Any) -> None:
        self._density = density = Density.read(pdf, interval, "pdf")
        self.pdf, self.interval = density.pdf, (density.x, density.lower, density.upper)
        self.parameters = as_symbols(parameters, "parameters")
        if density.x in self.parameters:
            raise InvalidInput(f"{density.x} is the variable, so it cannot be a parameter.")
        check_parameters(self.parameters, density.free_symbols, "density")
        self._symbols = (*self.parameters, *constants_of(density.free_symbols, self.parameters))
        witness = next(self._valid(self._candidates()), None)
        if witness is None:
            first = next(self._candidates())
            raise InvalidInput(
                "pdf is no probability density for any values that were tried. At "
                f"{ {symbol: float(value) for symbol, value in first.items()} }, "
                f"{fault(density, self._symbols, _floats(first))}."
            )
        self._witness = witness

    def _candidates(self) -> Iterator[dict[sp.Symbol, sp.Expr]]:
        draw = random.Random(0)
        for turn in range(60):
            ranges = [
                _RANGES[turn % 6] if turn < 30 else draw.choice(_RANGES) for _ in self._symbols
            ]
            values = [sp.Rational(round(997 * draw.uniform(*ends)) or 1, 997) for ends in ranges]
            yield {s: _allowed(s, value) for s, value in zip(self._symbols, values, strict=True)}

    def _valid(self, points: Any) -> Iterator[dict[sp.Symbol, sp.Expr]]:
        return (p for p in points if not fault(self._density, self._symbols, _floats(p)))

    def _closed(self, is_fisher: bool) -> Metric:
        form = ClosedForm(self._density, dict(self._witness))
        matrix = (form.fisher if is_fisher else form.wasserstein)(self.parameters).applyfunc(tidy)
        domain = form.region.condition()
        # The signs were read at one point, so the result must pass a check at others.
        confirmed = False
        for point in islice(self._valid(p for p in self._candidates() if domain.subs(p)), 3):
            quadrature = Quadrature(self._density, self._symbols, _floats(point))
            try:
                expected = information(quadrature, is_fisher, len(self.parameters))
            except NotConverged:
                continue
            found = np.array(matrix.xreplace(point).evalf(30), complex)
            confirmed = np.abs(found - expected).max() <= 1e-7 * np.abs(expected).max()
            if not confirmed:
                break
        if not confirmed:
            raise NoClosedForm("Quadrature does not confirm the closed form.")
        return Metric(matrix, self.parameters, domain)

    def _metric(self, is_fisher: bool, numeric: bool) -> Metric:
        if not numeric:
            try:
                return self._closed(is_fisher)
            except NoClosedForm:
                pass
        source = DensitySource(self._density, self.parameters, is_fisher)
        return Metric.from_numeric(source, self.parameters)

    def wasserstein_metric(self, numeric: bool = False) -> Metric:
        """Return G_ij = ∫ ∂_i F ∂_j F / f dx, where F is the distribution function."""
        return self._metric(False, numeric)

    def fisher_metric(self, kind: str = "sld", numeric: bool = False) -> Metric:
        """Return the Fisher-Rao metric ∫ ∂_i f ∂_j f / f dx, to which every `kind` reduces."""
        fisher_mean(kind)
        # An exponent may make it finite for some values only.
        for point in islice(self._valid(self._candidates()), 6):
            try:
                check_fisher(self._density, self._symbols, _floats(point), self.parameters)
            except InvalidInput as error:
                refusal = error
            else:
                return self._metric(True, numeric)
        raise refusal

    def fit(self, target: Any, start: Any, loss: str = "wasserstein") -> Fit:
        """Descend W² or ∫ f log(f/target) from `start`, along the Wasserstein natural gradient.

        `target` is an array of samples, a density in the model's variable, or a pair
        `(pdf, (x, lower, upper))`. A bare density lives between the model's fixed ends.
        """
        source = DensitySource(self._density, self.parameters, False)
        check_fit(loss, source.constants)
        is_pair = isinstance(target, tuple) and len(target) == 2 and np.iterable(target[1])
        if is_pair or isinstance(target, sp.Expr):
            build = fitting.to_density if loss == "wasserstein" else fitting.relative_entropy
            objective = build(source, self._target(*target) if is_pair else self._target(target))
        elif loss != "wasserstein":
            raise InvalidInput('The relative entropy to samples is infinite. Use "wasserstein".')
        else:
            samples = np.atleast_1d(as_array(target, "target").squeeze())
            if samples.ndim > 1 or not samples.size:
                raise InvalidInput(
                    f"target must be a list of samples, not of shape {samples.shape}."
                )
            objective = fitting.to_samples(source, samples)
        return descend(objective, Metric.from_numeric(source, self.parameters), start)

    def _target(self, pdf: Any, interval: Any = None) -> Density:
        x, lower, upper = self.interval
        fixed = (x, lower if lower.is_number else -sp.oo, upper if upper.is_number else sp.oo)
        target = Density.read(pdf, interval or fixed, "target")
        if target.free_symbols:
            raise InvalidInput(f"target has the symbols {target.free_symbols}. Give them values.")
        if reason := fault(target, (), ()):
            raise InvalidInput(
                f"target is no density from {target.lower} to {target.upper}: {reason}. To give "
                "it an interval of its own, pass (pdf, (x, lower, upper))."
            )
        return target

    def __repr__(self) -> str:
        return f"DensityModel({self.pdf}, {self.interval}, {list(self.parameters)})"


def _floats(point: dict[sp.Symbol, sp.Expr]) -> tuple[float, ...]:
    return tuple(map(float, point.values()))


def _allowed(symbol: sp.Symbol, value: sp.Expr) -> sp.Expr:
    """Return a value near this one that fits the symbol's assumptions."""
    value = sp.sign(value) * sp.ceiling(abs(value)) if symbol.is_integer else value
    return abs(value) if symbol.is_nonnegative else -abs(value) if symbol.is_nonpositive else value
