"""Information matrices of a density by quadrature."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, NotConverged
from qsymb.transport.density.density import Density
from qsymb.transport.density.quadrature import Quadrature, Table
from qsymb.transport.density.source import DifferencedSource, differentiated


@lru_cache(maxsize=256)
def fault(density: Density, symbols: tuple[sp.Symbol, ...], point: tuple[float, ...]) -> str:
    """Return why this is no density at a point, or nothing if it is one."""
    try:
        Quadrature(density, symbols, point).normalised()
    except InvalidInput as error:
        return str(error)
    except NotConverged:
        return "its integral diverges, or converges too slowly for floats"
    return ""


def information(quadrature: Quadrature, is_fisher: bool, count: int) -> np.ndarray:
    """Return the Fisher-Rao or the Wasserstein matrix of the first `count` symbols."""

    def field(table: Table) -> np.ndarray:
        return (table.change if is_fisher else table.flow)[..., :count]

    def integrands(table: Table) -> np.ndarray:
        return table.per_mass(field(table)) * field(table)

    table = quadrature.normalised().settle(integrands, floor=1e-300)
    lost, moved = (table.total(part[..., :count]) for part in (table.gain, table.terms))
    if (np.abs(lost) > 1e-7 * moved + 1e-12).any():
        raise NotConverged(
            "The density has a jump that moves with a parameter. State its place by a condition "
            f"that is linear in {quadrature.density.x}."
        )
    products = table.per_mass(field(table))[..., None] * field(table)[..., None, :]
    matrix = table.total(products.reshape(*products.shape[:2], -1)).reshape(count, count)
    return (matrix + matrix.T) / 2


def check_fisher(density: Density, symbols: Any, point: Any, parameters: Any) -> None:
    """Refuse a density that jumps at a place that moves, or that starts there too steeply."""
    x, inner = density.x, sp.And(density.x > density.lower, density.x < density.upper)
    pdf = differentiated((*symbols, x), [sp.Piecewise((density.pdf, inner), (0, True))], 0)
    for place in (density.lower, density.upper, *density.kinks):
        if place.has(*parameters):
            centre = float(place.xreplace(dict(zip(symbols, point, strict=True))))
            offsets = (1 + abs(centre)) * np.array([-1e-11, 1e-11, -1e-9, 1e-9])
            near, far = pdf(np.array([[*point, centre + h] for h in offsets]))[0].reshape(2, 2)
            # For f ~ distance^k, the information is finite only if k > 1.
            gap, wider = np.ptp(near), np.ptp(far)
            if gap > 1e-3 * near.max() and gap > wider / 101:
                raise InvalidInput(
                    f"The Fisher-Rao metric is infinite: the density jumps or starts steeply at "
                    f"{place}, which moves with a parameter. Leave that parameter out, or use "
                    "wasserstein_metric()."
                )


class DensitySource(DifferencedSource):
    """The numeric metric of a density, where it is one."""

    def __init__(self, density: Density, parameters: Any, is_fisher: bool) -> None:
        width = density.upper - density.lower
        super().__init__(density, parameters, [width] if width.has(*parameters) else [])
        self.positive = tuple(x for x in self.positive if not x.has(sp.oo, -sp.oo))
        self.is_fisher = is_fisher

    def at(self, point: np.ndarray) -> Quadrature:
        return Quadrature(self.subject, self.parameters, point)

    def around(self, points: np.ndarray) -> np.ndarray:
        if self.is_fisher:
            check_fisher(self.subject, self.parameters, points[0], self.parameters)
        return np.array([information(self.at(x), self.is_fisher, len(x)) for x in points])

    def explain(self, point: np.ndarray) -> str:
        return f"pdf is no density there: {fault(self.subject, self.parameters, tuple(point))}"

    def margin(self, points: np.ndarray) -> np.ndarray:
        stated = super().margin(points)
        valid = [
            (margins > 0).all() and not fault(self.subject, self.parameters, tuple(point))
            for point, margins in zip(points, stated, strict=True)
        ]
        return np.column_stack([stated, np.where(valid, 1.0, -1.0)])
