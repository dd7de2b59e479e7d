"""What follows from a metric G by differentiating its program."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations, combinations_with_replacement, product

from qsymb.codegen.graph.derivatives import derivatives, jacobian
from qsymb.codegen.graph.nodes import Node, ancestry, rewrite
from qsymb.codegen.program import DERIVATIVE_TOLERANCE, TOLERANCE, norm_scales

Matrix = list[list[Node]]
# An acceleration that cancels to nothing is measured against this share of its terms.
LEAST_ACCELERATION = 2.0**-10
# A part of a tensor that is below this share of its norm is measured against that share.
LEAST_PART = 2.0**-40
# A component of an acceleration is measured against at most this multiple of itself.
MOST_MULTIPLE = 64


@dataclass(frozen=True)
class Tensor:
    """Flat, row-major entries, with the `units` and `scales` that a `Program` has."""

    entries: list[Node]
    units: list[Node]
    scales: list[Node]


def vector_scales(components: Sequence[Node], lengths: Sequence[Node]) -> list[Node]:
    """Return the scales of a vector's components, from its length in the unit of each."""
    pairs = zip(components, lengths, strict=True)
    both = ((MOST_MULTIPLE * abs(x) + LEAST_PART * length, length) for x, length in pairs)
    return [(own < length).select(own, length) for own, length in both]


class Geometry:
    """The nodes of G, its derivatives and its inverse."""

    def __init__(self, entries: Sequence[Node], coordinates: Sequence[Node]) -> None:
        self.coordinates = coordinates
        self.size = size = len(coordinates)
        self.axis = range(size)
        self.graph = entries[0].graph
        # Reading one triangle makes the symmetry exact, and halves the work.
        self.flat = [entries[min(i, j) * size + max(i, j)] for i in self.axis for j in self.axis]
        self.g = self._square(self.flat)

    def _square(self, flat: Sequence[Node]) -> Matrix:
        return [list(flat[i * self.size : (i + 1) * self.size]) for i in self.axis]

    def _dot(self, a: Sequence[Node], b: Sequence[Node]) -> Node:
        return self.graph.sum(x * y for x, y in zip(a, b, strict=True))

    @cached_property
    def _factors(self) -> tuple[Matrix, list[int]]:
        """G's LU factors and order of rows. A positive matrix needs no pivoting for accuracy."""
        rows, order = [list(row) for row in self.g], list(self.axis)
        for k in self.axis:
            n = next((i for i in self.axis[k:] if rows[i][k] is not self.graph.zero), k)
            rows[k], rows[n], order[k], order[n] = rows[n], rows[k], order[n], order[k]
            for i in self.axis[k + 1 :]:
                for j in self.axis[k + 1 :]:
                    rows[i][j] -= rows[i][k] * rows[k][j] * (1 / rows[k][k])
                rows[i][k] *= 1 / rows[k][k]
        return rows, order

    @cached_property
    def lengths(self) -> list[Node]:
        """√|G_kk|, the length of a unit step in each coordinate."""
        return [abs(self.g[k][k]).call("sqrt") for k in self.axis]

    def _solve(self, right: Sequence[Node]) -> list[Node]:
        rows, order = self._factors
        x = [right[i] for i in order]
        for i in self.axis:
            x[i] -= self._dot(rows[i][:i], x[:i])
        for i in reversed(self.axis):
            x[i] = (x[i] - self._dot(rows[i][i + 1 :], x[i + 1 :])) * (1 / rows[i][i])
        return x

    @cached_property
    def _slopes(self) -> list[Matrix]:
        return [self._square(row) for row in jacobian(self.flat, self.coordinates)]

    @cached_property
    def _bends(self) -> list[Node]:
        return derivatives(self.flat, self.coordinates, 2)[2]

    def _first_kind(self) -> dict[tuple[int, int], list[Node]]:
        """Return Γ_{l,ij} = (∂_i G_lj + ∂_j G_li − ∂_l G_ij)/2 over l, for each (i, j)."""
        dg = self._slopes

        def symbol(k: int, i: int, j: int) -> Node:
            # Two of the three terms are the same node when k is i or j; let those cancel first.
            i, j = (j, i) if j == k else (i, j) if i == k else sorted((i, j))
            return (dg[i][k][j] - dg[k][i][j] + dg[j][k][i]) / 2

        pairs = product(self.axis, repeat=2)
        return {(i, j): [symbol(k, i, j) for k in self.axis] for i, j in pairs}

    def metric(self) -> Tensor:
        """Return G_ij, whose error counts against √|G_ii G_jj|."""
        return self._against_diagonal(self.g)

    def _against_diagonal(self, matrix: Matrix) -> Tensor:
        roots = [abs(matrix[k][k]).call("sqrt") for k in self.axis]
        pairs = list(product(self.axis, repeat=2))
        units = [roots[i] * roots[j] for i, j in pairs]
        scales = [self.graph.zero if i == j else roots[i] * roots[j] for i, j in pairs]
        return Tensor([matrix[i][j] for i, j in pairs], units, scales)

    @cached_property
    def _inverse(self) -> Matrix:
        solve, node = self._solve, self.graph.node
        columns = [solve([node(int(i == j)) for i in self.axis]) for j in self.axis]
        return [[columns[min(i, j)][max(i, j)] for j in self.axis] for i in self.axis]

    def inverse(self) -> Tensor:
        return self._against_diagonal(self._inverse)

    def christoffel(self) -> Tensor:
        """Return Γᵏ_ij = Gᵏˡ Γ_{l,ij}, whose error counts against the length of ∇_i ∂_j."""
        solve, s, indices = self._solve, self.lengths, list(product(self.axis, repeat=3))
        raised = {pair: solve(lowered) for pair, lowered in self._first_kind().items()}
        entries = [raised[i, j][k] for k, i, j in indices]
        units = [s[i] * s[j] * (1 / s[k]) for k, i, j in indices]
        over_lengths = [1 / length for length in s]
        own = {pair: norm_scales(vector, over_lengths) for pair, vector in raised.items()}
        scales = [
            own[i, j][k] + LEAST_PART * whole
            for (k, i, j), whole in zip(indices, norm_scales(entries, units), strict=True)
        ]
        return Tensor(entries, units, scales)

    def acceleration(self) -> Tensor:
        """Return −Γᵏ_ij vⁱ vʲ, for velocities in the arguments after the coordinates."""
        graph, s = self.graph, self.lengths
        v = [graph.argument(self.size + k) for k in self.axis]
        dg, pairs = self._slopes, list(combinations_with_replacement(self.axis, 2))

        def weight(k: int, i: int, j: int) -> Node:
            if i == j:
                return dg[k][i][i] / 2 - dg[i][k][i] if i != k else -dg[k][k][k] / 2
            i, j = (j, i) if j == k else (i, j)
            return dg[k][i][j] - dg[i][k][j] - dg[j][k][i]

        terms = [[v[i] * v[j] * weight(k, i, j) for i, j in pairs] for k in self.axis]
        entries = self._solve([graph.sum(row) for row in terms])
        units = [1 / length for length in s]
        least = self._dot([graph.sum(map(abs, row)) for row in terms], units) * LEAST_ACCELERATION
        norm = (self._dot(list(map(abs, entries)), s) + least) * self.size**-0.5
        return Tensor(entries, units, vector_scales(entries, [norm * unit for unit in units]))

    def curvature(self) -> Tensor:
        """Return gᵃᶜ gᵇᵈ R_abcd, summed over the independent components alone."""
        lowered, solve, inverse = self._first_kind(), self._solve, self._inverse
        raised = {pair: solve(column) for pair, column in lowered.items()}

        def bend(k: int, m: int, i: int, j: int) -> Node:
            return self._bends[((k * self.size + m) * self.size + i) * self.size + j]

        planes = list(combinations(self.axis, 2))
        terms = []
        for n, (a, b) in enumerate(planes):
            for c, d in planes[n:]:
                riemann = (
                    (bend(b, c, a, d) + bend(a, d, b, c) - bend(a, c, b, d) - bend(b, d, a, c)) / 2
                    + self._dot(lowered[b, c], raised[a, d])
                    - self._dot(lowered[b, d], raised[a, c])
                )
                area = inverse[a][c] * inverse[b][d] - inverse[a][d] * inverse[b][c]
                terms.append((2 if (a, b) == (c, d) else 4) * (area * riemann))
        return Tensor([self.graph.sum(terms)], [self.graph.one], [self.graph.zero])


@dataclass(frozen=True)
class Quantity:
    """What code for a metric can give. `description` goes into the header of an export.

    `closed_form` names a formula that some metrics have at hand, which may be the shorter one.
    """

    tensor: Callable[[Geometry], Tensor]
    rank: int
    tolerance: float
    description: str
    takes_velocities: bool = False
    closed_form: str | None = None


QUANTITIES = {
    "metric": Quantity(Geometry.metric, 2, TOLERANCE, "the metric G[i, j]"),
    "inverse": Quantity(Geometry.inverse, 2, TOLERANCE, "the inverse metric"),
    "christoffel": Quantity(
        Geometry.christoffel,
        3,
        DERIVATIVE_TOLERANCE,
        "the Christoffel symbols Gamma[k, i, j], with k the upper index",
    ),
    "acceleration": Quantity(
        Geometry.acceleration,
        1,
        DERIVATIVE_TOLERANCE,
        "the geodesic acceleration, -Gamma[k, i, j] v[i] v[j]",
        takes_velocities=True,
    ),
    "curvature": Quantity(
        Geometry.curvature,
        0,
        DERIVATIVE_TOLERANCE,
        "the scalar curvature",
        closed_form="curvature_formula",
    ),
}


def economical(values: Sequence[Node]) -> list[Node]:
    """Return the values with one reciprocal for each shared divisor and one tail a u ≥ 0."""
    nodes = ancestry(values)
    divisors = Counter(node.args[1] for node in nodes if node.op == "div")
    highest: dict[Node, int] = {}
    for node in nodes:
        if node.op == "atanhtail" and node.args[0] in node.graph.nonnegative:
            highest[node.args[0]] = max(node.detail[0], highest.get(node.args[0], 0))

    def rule(node: Node, *args: Node) -> Node | None:
        if node.op == "div" and divisors[node.args[1]] > 1:
            return args[0] * (1 / args[1])
        if node.op != "atanhtail" or node.args[0] not in highest:
            return None
        tail = args[0].call("atanhtail", detail=(highest[node.args[0]], 0))
        for k in reversed(range(node.detail[0], highest[node.args[0]])):
            tail = args[0] * tail + Fraction(1, 2 * k + 1)
        return tail

    return rewrite(values, rule)
