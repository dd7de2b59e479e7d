"""Definite linear systems on an invariant subspace, solved whole or over named parts."""

from collections.abc import Callable, Sequence
from functools import partial

from qsymb.algebra import Algebra, Element
from qsymb.core import InvalidInput
from qsymb.scalars import Scalar, SingularMatrix, named, solve, total
from qsymb.transport.exact.subspace import invariant_basis

Rows = list[list[Scalar]]


def symmetric(entry: Callable[[int, int], Scalar], n: int) -> Rows:
    upper = {(i, j): entry(i, j) for i in range(n) for j in range(i, n)}
    return [[upper[min(i, j), max(i, j)] for j in range(n)] for i in range(n)]


class System:
    """The equations M·Φ = X for a positive map M and each of some targets X."""

    def __init__(
        self,
        positive_map: Callable[[Element], Element],
        targets: Sequence[Element],
        algebra: Algebra,
        modulo_identity: bool,
    ) -> None:
        seeds = [algebra.one, *targets] if modulo_identity else targets
        pairs = invariant_basis(positive_map, seeds, algebra)
        if modulo_identity:
            # Constants are in the kernel, so Φ may do without one vector that they need.
            del pairs[max(set(pairs) & set(algebra.identity_keys))]
        self.algebra, self.basis = algebra, [vector for vector, _ in pairs.values()]
        self.matrix = [[v.inner(image) for _, image in pairs.values()] for v in self.basis]
        self.sides = [[v.inner(target) for target in targets] for v in self.basis]
        self.count = len(targets)

    def _solved(self, matrix: Rows, sides: Rows, **options: object) -> Rows:
        try:
            return solve(matrix, sides, **options)  # type: ignore[arg-type]
        except SingularMatrix:
            raise InvalidInput(
                "The state is not faithful: it has a zero eigenvalue, and no flow from it reaches "
                "this direction. Mix in a little of the maximally mixed state."
            ) from None

    def solutions(self) -> list[Element]:
        x = self._solved(self.matrix, self.sides)
        columns = ([row[i] for row in x] for i in range(self.count))
        return [self.algebra.combination(zip(c, self.basis, strict=True)) for c in columns]

    def _paired(self, sides: Rows, x: Rows, tidy: Callable[[Scalar], Scalar]) -> Rows:
        def entry(i: int, j: int) -> Scalar:
            return total(tidy(b[i].conjugate() * y[j]) for b, y in zip(sides, x, strict=True)).real

        return symmetric(entry, self.count)

    def expanded_form(self, max_terms: int) -> Rows:
        """Return Re⟨X_i, M⁻¹ X_j⟩ as reduced fractions."""
        x = self._solved(self.matrix, self.sides, max_terms=max_terms)
        return self._paired(self.sides, x, lambda term: term)

    def _named(self, longer_than: int) -> tuple[Rows, Rows]:
        matrix = [
            [named(x, longer_than, positive=i == j) for j, x in enumerate(row)]
            for i, row in enumerate(self.matrix)
        ]
        return matrix, [[named(x, longer_than) for x in row] for row in self.sides]

    def form_over_entries(self, max_terms: int) -> Rows:
        """Return the same with a name for each long entry of the system."""
        matrix, sides = self._named(3)
        return self._paired(sides, self._solved(matrix, sides, max_terms=max_terms), lambda x: x)

    def form_over_steps(self, longer_than: int) -> Rows:
        """Return the same with a name for each long step of the elimination."""
        name = partial(named, longer_than=longer_than)
        matrix, sides = self._named(longer_than)
        return self._paired(sides, self._solved(matrix, sides, shorten=name), name)
