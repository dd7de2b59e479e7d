"""Losses between a family of densities and a target, with their gradients."""

from collections.abc import Callable

import numpy as np
import sympy as sp

from qsymb.transport.density.density import Density
from qsymb.transport.density.numeric import DensitySource
from qsymb.transport.density.quadrature import Quadrature, Table
from qsymb.transport.density.source import differentiated

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def to_samples(source: DensitySource, samples: np.ndarray) -> Loss:
    """Return W² to the samples: the k-th of n takes the mass between the quantiles k/n."""
    centre = samples.mean()
    ordered, shares = np.sort(samples) - centre, np.arange(1, len(samples)) / len(samples)

    def moments(table: Table) -> np.ndarray:
        return np.dstack([(table.x - centre) * table.mass, 2 * table.flow])

    def squares(table: Table) -> np.ndarray:
        return (table.x - centre) * moments(table)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        table = source.at(point).normalised().settle(squares)
        values = moments(table)
        running = np.vstack([0 * values[0, 0], table.partial(values, shares), table.total(values)])
        own, shared = table.total(squares(table)), ordered @ np.diff(running, axis=0)
        return own[0] - 2 * shared[0] + np.mean(ordered**2), own[1:] - shared[1:]

    return loss


def to_density(source: DensitySource, target: Density) -> Loss:
    """Return W², with each point of the model sent to the same quantile of the target."""
    mirror = Density(target.pdf.subs(target.x, -target.x), target.x, -target.upper, -target.lower)
    # Upper quantiles come from the mirror image, since 1 − F has no digits left in the tail.
    lower, upper = (
        Quadrature(side, (), ()).normalised().settle(lambda t: t.x**2 * t.mass)
        for side in (target, mirror)
    )
    spread = np.ptp(lower.quantiles(np.array([0.1, 0.9])))

    def integrands(table: Table) -> np.ndarray:
        below, above = (share.ravel() for share in table.running(table.mass))
        images, is_low = np.empty_like(below), below < above
        images[is_low] = lower.quantiles(np.maximum(below[is_low], 1e-18))
        images[~is_low] = -upper.quantiles(np.maximum(above[~is_low], 1e-18))
        shift = table.x - images.reshape(table.x.shape)
        return shift * np.dstack([shift * table.mass, 2 * table.flow])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        floor = 1e-12 * spread * min(spread, 1)
        totals = Table.total(integrands(source.at(point).normalised().settle(integrands, floor)))
        return totals[0], totals[1:]

    return loss


def relative_entropy(source: DensitySource, target: Density) -> Loss:
    """Return ∫ f log(f/target) dx, which is infinite unless the target's support holds f's."""
    model = source.subject
    ratio = model.pdf / target.pdf.subs(target.x, model.x)
    integrand = Density(model.pdf * sp.log(ratio), model.x, model.lower, model.upper)
    inside = sp.And(target.x >= target.lower, target.x <= target.upper)
    support = sp.Piecewise((_support(target.pdf), inside), (0, True))
    covers = differentiated((target.x,), [support], 0)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        own = source.at(point).normalised().settle()
        missed = covers(own.x.reshape(-1, 1))[0].reshape(own.x.shape) == 0
        if own.total(own.mass * missed)[0] > 1e-14:
            return np.inf, np.zeros(len(point))
        table = Quadrature(integrand, source.parameters, point).settle(floor=1e-14)
        return table.total(table.mass)[0], table.total(table.gain)

    return loss


def _support(pdf: sp.Expr) -> sp.Expr:
    """Return an expression that is 0 where `pdf` is switched off, and that never underflows."""
    if isinstance(pdf, sp.Piecewise):
        return sp.Piecewise(*((_support(case), holds) for case, holds in pdf.args))
    if pdf.is_Add or pdf.is_Mul:
        return pdf.func(*map(_support, pdf.args))
    return pdf if pdf == 0 or isinstance(pdf, (sp.Heaviside, sp.Max)) else sp.S.One
