"""Adaptive quadrature of a density at one value of its parameters.

The support is cut at the density's landmarks. From each of them, x = anchor + width·eᵗ runs
halfway to the next, so a peak or a singularity of any width there is resolved by panels in t.
The cuts move with the parameters, which takes care of moving ends, kinks and jumps.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import legendre

from qsymb.core import InvalidInput, NotConverged
from qsymb.transport.density.density import Density
from qsymb.transport.density.source import differentiated

ORDER, MAX_PANELS, TOLERANCE = 24, 4000, 1e-11
# The range of t. Further out, a heavy tail would underflow while it still counted.
NEAREST, FARTHEST = -700, 140
NODES, WEIGHTS = legendre.leggauss(ORDER)
_TO_SERIES = np.linalg.inv(legendre.legvander(NODES, ORDER - 1))
_TO_ANTIDERIVATIVE = legendre.legint(_TO_SERIES, lbnd=-1)
_RUNNING = legendre.legvander(NODES, ORDER) @ _TO_ANTIDERIVATIVE
_y = sp.Dummy("y", positive=True)


@dataclass
class _Stretch:
    """Panels between the values `edges` of t; `shape` is (anchor, width) with its derivatives."""

    function: Callable[[np.ndarray], Any]
    shape: tuple[np.ndarray, np.ndarray]
    rises: bool
    is_endless: bool
    edges: np.ndarray


def _cancels_at_anchor(part: sp.Basic) -> bool:
    return bool(part.is_Add and part.is_polynomial(_y) and part.subs(_y, 0).expand() == 0)


def _roughness(values: np.ndarray) -> np.ndarray:
    """Return the size of the last Legendre coefficients on each panel."""
    return np.abs(_TO_SERIES[-2:] @ values).sum(axis=1)


class Table:
    """A function's values on the nodes (panel, node), in the order of x.

    `mass` is f·dx/dτ for the panel's own variable τ; `gain` and `drift` are the derivatives of
    `mass` and `x` in each parameter, and `change` is that of f at a fixed x, times dx/dτ.
    `terms` is the size of what may have cancelled in `gain`.
    """

    def __init__(self, stretches: list[_Stretch], point: np.ndarray) -> None:
        parts = [self._evaluate(stretch, point) for stretch in stretches]
        self.x, self.dx, self.mass, self.drift, self.gain, self.change, self.terms = (
            np.concatenate(column) for column in zip(*parts, strict=True)
        )

    @staticmethod
    def _evaluate(stretch: _Stretch, point: np.ndarray) -> tuple[np.ndarray, ...]:
        edges = stretch.edges[:: 1 if stretch.rises else -1, None]
        half = np.diff(edges, axis=0) / 2
        y = np.exp(edges[:-1] + half * (1 + NODES))[..., None]
        points = np.column_stack([np.tile(point, (y.size, 1)), y.ravel()])
        # Far out a formula may overflow; a real loss of mass shows in the total.
        f, slopes = (
            np.where(np.isfinite(part), part, 0).reshape(*y.shape[:2], -1)
            for part in stretch.function(points)
        )
        (anchor, width), motion = stretch.shape
        dy, drift = y * half[..., None], motion[:, 0] + motion[:, 1] * y
        gain = (slopes[..., :-1] * width + f * motion[:, 1]) * dy
        change = (slopes[..., :-1] * width - slopes[..., -1:] * drift) * dy
        terms = (abs(slopes[..., :-1] * width) + abs(f * motion[:, 1])) * abs(dy)
        return anchor + width * y, width * dy, f * width * dy, drift, gain, change, terms

    @staticmethod
    def total(values: np.ndarray) -> np.ndarray:
        return (WEIGHTS @ values).sum(axis=0)

    @staticmethod
    def running(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the integrals up to each node, and from it on."""
        panels = WEIGHTS @ values
        zero = np.zeros_like(panels[:1])
        before = np.cumsum(np.vstack([zero, panels[:-1]]), axis=0)
        after = np.cumsum(np.vstack([zero, panels[:0:-1]]), axis=0)[::-1]
        return (
            before[:, None] + _RUNNING @ values,
            after[:, None] + _RUNNING[::-1, ::-1] @ values,
        )

    def per_mass(self, values: np.ndarray) -> np.ndarray:
        return np.divide(values, self.mass, out=np.zeros_like(values), where=self.mass > 1e-290)

    @cached_property
    def flow(self) -> np.ndarray:
        """`mass` times the velocity −∂F/f with which it moves, for each parameter."""
        # Each tail is summed from its own end, so that it keeps its relative accuracy.
        (left, right), sizes = self.running(self.gain), self.running(self.terms)
        flux = np.where(sizes[0] < sizes[1], left, -right)
        noise = 1e-14 * np.abs(np.minimum(*sizes)) + 10 * _roughness(self.gain)[:, None]
        flow = self.mass * self.drift - flux * self.dx
        flow[np.abs(flow) < noise * self.dx] = 0
        stranded = (self.mass <= 1e-290) & (self.dx > 0) & (np.abs(flux) > 1e-9 * sizes[0][-1, -1])
        if (stranded & (flow != 0)).any():
            raise InvalidInput("A parameter moves mass across a gap, so the metric is infinite.")
        return flow

    def locate(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the panel and the τ at which the distribution function has these values."""
        reached = np.cumsum((WEIGHTS @ self.mass)[:, 0])
        shares = np.clip(shares, 1e-300, 1 - 1e-15) * reached[-1]
        panels = np.searchsorted(reached, shares)
        wanted = shares - np.append(0, reached)[panels]
        series = (_TO_ANTIDERIVATIVE @ self.mass)[panels, :, 0].T
        slope, low, high = legendre.legder(series), -np.ones(len(panels)), np.ones(len(panels))
        tau = np.zeros(len(panels))
        for _ in range(50):
            miss = legendre.legval(tau, series, tensor=False) - wanted
            if (np.abs(miss) <= 1e-15 * shares).all():
                break
            low, high = np.where(miss <= 0, tau, low), np.where(miss >= 0, tau, high)
            newton = tau - miss / legendre.legval(tau, slope, tensor=False)
            tau = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        return panels, tau

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        panels, tau = self.locate(shares)
        return legendre.legval(tau, (_TO_SERIES @ self.x)[panels, :, 0].T, tensor=False)

    def partial(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the integrals of `values` up to the quantiles of `shares`."""
        panels, tau = self.locate(shares)
        sums = WEIGHTS @ values
        series = (_TO_ANTIDERIVATIVE @ values)[panels].transpose(1, 2, 0)
        return (np.cumsum(sums, axis=0) - sums)[panels] + legendre.legval(tau, series, False).T


class Quadrature:
    """The integrals of a density whose free symbols are `symbols`, at the values `point`."""

    def __init__(self, density: Density, symbols: tuple[sp.Symbol, ...], point: Any) -> None:
        self.density, self.symbols, self.point = density, symbols, np.asarray(point, float)
        self.stretches = list(self._stretches())

    def _values(self, exprs: Any) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = differentiated((*self.symbols, _y), exprs, 1)(np.r_[self.point, 1][None])
        return values[0], slopes[0, :-1]

    def _cuts(self) -> list[sp.Expr]:
        density = self.density
        ends = (density.lower, density.upper)
        finite = list(dict.fromkeys(c for c in (*ends, *density.landmarks) if not c.is_infinite))
        places = dict(zip(finite, self._values(finite)[0], strict=True))
        lower, upper = (float(end) if end.is_infinite else places[end] for end in ends)
        if not lower < upper:
            raise InvalidInput(f"the interval from {lower:.6g} to {upper:.6g} is empty")
        inner = [c for c in finite if lower < places[c] < upper]
        return [ends[0], *sorted(inner, key=places.__getitem__), ends[1]]

    def _stretches(self) -> Iterator[_Stretch]:
        for a, b in pairwise(self._cuts()):
            for anchor, other, rises in ((a, b, True), (b, a, False)):
                if anchor.is_infinite:
                    continue
                is_endless = bool(other.is_infinite)
                width = sp.sign(other) if is_endless else other - anchor
                pdf = self.density.pdf.xreplace({self.density.x: anchor + width * _y})
                pdf = pdf.replace(_cancels_at_anchor, sp.expand)
                edges = np.r_[-36, -24, -16, -10, -6, -4, -2]
                edges = np.r_[edges, [-1, 0, 1, 2, 3] if is_endless else -np.log(2)]
                function = differentiated((*self.symbols, _y), [pdf], 1)
                yield _Stretch(function, self._values([anchor, width]), rises, is_endless, edges)

    def settle(self, integrands: Any = lambda table: table.mass, floor: float = 0.0) -> Table:
        """Return a table that resolves the density, its gains and these (panel, node, k) values.

        Errors below `floor` are let pass.
        """
        while True:
            with np.errstate(all="ignore"):
                table = Table(self.stretches, self.point)
                values = np.dstack([table.gain, table.mass, integrands(table)])
            if not np.isfinite(values).all():
                raise self._failure()
            sizes = WEIGHTS @ np.abs(values)
            allowed = TOLERANCE * sizes.sum(axis=0) + floor
            allowed[: len(self.point)] += TOLERANCE * table.total(table.terms) + 1e-18
            rough = (_roughness(values) > allowed).any(axis=1)
            heavy = (sizes > 1e-3 * allowed).any(axis=1)
            if len(rough) > MAX_PANELS:
                raise self._failure()
            counts = np.cumsum([len(stretch.edges) - 1 for stretch in self.stretches])[:-1]
            marks = zip(
                self.stretches, np.split(rough, counts), np.split(heavy, counts), strict=True
            )
            changes = [self._refine(*mark) for mark in marks]
            if not any(changes):
                return table

    def _refine(self, stretch: _Stretch, rough: np.ndarray, heavy: np.ndarray) -> bool:
        if not stretch.rises:
            rough, heavy = rough[::-1], heavy[::-1]
        edges = stretch.edges
        new = [((edges[1:] + edges[:-1]) / 2)[rough]]
        if heavy[0]:
            new.append(edges[0] - np.arange(4, 4 - edges[0], 4)[:25])
        if heavy[-1] and stretch.is_endless:
            new.append(edges[-1] + np.arange(2, 2 + min(edges[-1], 20), 2))
        stretch.edges = np.unique(np.concatenate([edges, *new]))
        if edges[0] < NEAREST or edges[-1] > FARTHEST or np.diff(stretch.edges).min() < 1e-12:
            raise self._failure()
        return len(stretch.edges) > len(edges)

    def _failure(self) -> NotConverged:
        return NotConverged(
            f"An integral of the density does not settle at {self.point}. It is infinite if the "
            "tails are too heavy, as Cauchy's are for a scale, or if a singularity is too strong."
        )

    def normalised(self) -> Quadrature:
        """Check that the function is a density, or raise `InvalidInput` with the reason."""
        for attempt in range(6):
            table = self.settle(floor=1e-20)
            total = table.total(table.mass)[0]
            if table.mass.min() < -1e-14:
                raise InvalidInput(f"it is negative at {table.x.flat[table.mass.argmin()]:.6g}")
            if total > 1 - 1e-9:
                break
            for stretch in self.stretches:
                # The missing mass may lie further out, or in a peak between the nodes.
                further = stretch.edges[-1] + np.arange(1, 9 * stretch.is_endless)
                finer = (stretch.edges[1:] + stretch.edges[:-1]) / 2 if attempt % 2 else []
                stretch.edges = np.unique(np.r_[stretch.edges, further, finer])
        if not abs(total - 1) < 1e-9:
            raise InvalidInput(f"it integrates to {total:.10g}, not 1")
        return self
