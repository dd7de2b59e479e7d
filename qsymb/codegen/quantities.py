"""What follows from a metric G by differentiating its program."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain, combinations, combinations_with_replacement, product

from qsymb.codegen.derivatives import jacobian
from qsymb.codegen.graph import Node, ancestry, rewrite

Matrix = list[list[Node]]


class Geometry:
    """The nodes of G, its derivatives and its inverse. Each quantity is flat and row-major."""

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

    def pivots(self) -> list[Node]:
        return [self._factors[0][k][k] for k in self.axis]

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

    def rate(self, order: int = 1) -> Node:
        """Return ‖∂G‖/‖G‖, the size of Christoffel symbols unless they cancel, or ‖∂²G‖/‖G‖."""
        slopes = dict.fromkeys(self._bends if order == 2 else chain(*chain(*self._slopes)))
        return self.graph.sum(map(abs, slopes)) / self.graph.sum(map(abs, self.flat))

    def metric(self) -> list[Node]:
        return self.flat

    def inverse(self) -> list[Node]:
        solve, node = self._solve, self.graph.node
        columns = [solve([node(int(i == j)) for i in self.axis]) for j in self.axis]
        return [columns[min(i, j)][max(i, j)] for i in self.axis for j in self.axis]

    def christoffel(self) -> list[Node]:
        solve = self._solve
        raised = {pair: solve(lowered) for pair, lowered in self._first_kind().items()}
        return [raised[i, j][k] for k, i, j in product(self.axis, repeat=3)]

    def acceleration(self, v: Sequence[Node]) -> list[Node]:
        """Return −Γᵏ_ij vⁱ vʲ."""
        dg, pairs = self._slopes, list(combinations_with_replacement(self.axis, 2))
        products = [v[i] * v[j] for i, j in pairs]

        def weight(k: int, i: int, j: int) -> Node:
            if i == j:
                return dg[k][i][i] / 2 - dg[i][k][i] if i != k else -dg[k][k][k] / 2
            i, j = (j, i) if j == k else (i, j)
            return dg[k][i][j] - dg[i][k][j] - dg[j][k][i]

        return self._solve(
            [self._dot(products, [weight(k, i, j) for i, j in pairs]) for k in self.axis]
        )

    def curvature(self) -> list[Node]:
        """Return gᵃᶜ gᵇᵈ R_abcd, summed over the independent components alone."""
        lowered, solve, inverse = self._first_kind(), self._solve, self._square(self.inverse())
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
        return [self.graph.sum(terms)]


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


def derivatives(values: Sequence[Node], variables: Sequence[Node], order: int) -> list[list[Node]]:
    """Return the flat arrays of derivatives of order 0 to `order`, with the new indices first."""
    count = len(variables)
    level: dict[tuple[int, ...], Sequence[Node]] = {(): values}
    result = [list(values)]
    for rank in range(1, order + 1):
        rows = jacobian([node for row in level.values() for node in row], variables)
        level = {
            (k, *index): rows[k][n * len(values) : (n + 1) * len(values)]
            for n, index in enumerate(level)
            for k in range(index[0] + 1 if index else count)
        }
        indices = product(range(count), repeat=rank)
        result.append([node for index in indices for node in level[tuple(sorted(index))]])
    return result
