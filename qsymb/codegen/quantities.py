"""What follows from a metric G by differentiating its program."""

from collections.abc import Callable, Sequence
from itertools import combinations, product

from qsymb.codegen.derivatives import jacobian
from qsymb.codegen.graph import Node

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

    def _solver(self) -> Callable[[Sequence[Node]], list[Node]]:
        """Return b ↦ G⁻¹b, by elimination. A positive matrix needs no pivoting for accuracy."""
        rows, order = [list(row) for row in self.g], list(self.axis)
        for k in self.axis:
            pivot = next((i for i in self.axis[k:] if rows[i][k] is not self.graph.zero), k)
            rows[k], rows[pivot], order[k], order[pivot] = (
                rows[pivot],
                rows[k],
                order[pivot],
                order[k],
            )
            for i in self.axis[k + 1 :]:
                upper = self.axis[k + 1 :]
                rows[i][k + 1 :] = [
                    rows[i][j] - rows[i][k] * rows[k][j] * (1 / rows[k][k]) for j in upper
                ]
                rows[i][k] = rows[i][k] * (1 / rows[k][k])

        def solve(right: Sequence[Node]) -> list[Node]:
            x = [right[i] for i in order]
            for i in self.axis:
                x[i] = x[i] - self._dot(rows[i][:i], x[:i])
            for i in reversed(self.axis):
                x[i] = (x[i] - self._dot(rows[i][i + 1 :], x[i + 1 :])) * (1 / rows[i][i])
            return x

        return solve

    def _slopes(self) -> list[Matrix]:
        return [self._square(row) for row in jacobian(self.flat, self.coordinates)]

    def _first_kind(self) -> dict[tuple[int, int], list[Node]]:
        """Return Γ_{l,ij} = (∂_i G_lj + ∂_j G_li − ∂_l G_ij)/2 as a list over l, for each (i, j)."""
        dg = self._slopes()

        def symbol(k: int, i: int, j: int) -> Node:
            # Two of the three terms are the same node when k is i or j; let those cancel first.
            i, j = (j, i) if j == k else (i, j) if i == k else sorted((i, j))
            return (dg[i][k][j] - dg[k][i][j] + dg[j][k][i]) / 2

        pairs = product(self.axis, repeat=2)
        return {(i, j): [symbol(k, i, j) for k in self.axis] for i, j in pairs}

    def rate(self) -> Node:
        """Return ‖∂G‖/‖G‖, the size that Christoffel symbols have unless they cancel."""
        slopes = dict.fromkeys(node for matrix in self._slopes() for row in matrix for node in row)
        return self.graph.sum(map(abs, slopes)) / self.graph.sum(map(abs, self.flat))

    def metric(self) -> list[Node]:
        return self.flat

    def inverse(self) -> list[Node]:
        solve, node = self._solver(), self.graph.node
        columns = [solve([node(int(i == j)) for i in self.axis]) for j in self.axis]
        return [columns[min(i, j)][max(i, j)] for i in self.axis for j in self.axis]

    def christoffel(self) -> list[Node]:
        solve = self._solver()
        raised = {pair: solve(lowered) for pair, lowered in self._first_kind().items()}
        return [raised[i, j][k] for k, i, j in product(self.axis, repeat=3)]

    def acceleration(self, v: Sequence[Node]) -> list[Node]:
        """Return −Γᵏ_ij vⁱ vʲ."""
        lowered = self._first_kind()
        pairs = [(i, j) for i, j in lowered if i <= j]
        weights = [v[i] * v[j] if i == j else 2 * (v[i] * v[j]) for i, j in pairs]
        force = [self._dot(weights, [lowered[pair][k] for pair in pairs]) for k in self.axis]
        return [-entry for entry in self._solver()(force)]

    def curvature(self) -> list[Node]:
        """Return gᵃᶜ gᵇᵈ R_abcd, summed over the independent components alone."""
        lowered, solve, inverse = self._first_kind(), self._solver(), self._square(self.inverse())
        raised = {pair: solve(column) for pair, column in lowered.items()}
        second = derivatives(self.flat, self.coordinates, 2)[2]

        def bend(k: int, m: int, i: int, j: int) -> Node:
            return second[((k * self.size + m) * self.size + i) * self.size + j]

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
