"""Definite linear systems on an invariant subspace, solved whole or over named parts."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial

from qsymb.algebra import Algebra, Element
from qsymb.core import InvalidInput, TooLarge, check_size
from qsymb.scalars import Scalar, SingularMatrix, named, solve, total
from qsymb.scalars.parts import Part
from qsymb.scalars.scalar import REMEDY, atoms_within
from qsymb.transport.exact.subspace import invariant_basis

Rows = list[list[Scalar]]

MAX_SYMBOLS = 300_000
# In terms: an expanded matrix up to _SHORT is always kept, and no entry past _LONG is attempted.
_SHORT = 60
_LONG = 3000


def symmetric(entry: Callable[[int, int], Scalar], n: int) -> Rows:
    upper = {(i, j): entry(i, j) for i in range(n) for j in range(i, n)}
    return [[upper[min(i, j), max(i, j)] for j in range(n)] for i in range(n)]


def _terms_to_read(rows: Rows) -> int:
    """Count the terms of the distinct numerators, denominators and parts."""
    entries = list(itertools.chain(*rows))
    entries += [atom.arguments[0] for atom in atoms_within(entries) if isinstance(atom, Part)]
    sides = (side for x in entries for side in (x.numerator, x.denominator))
    return sum({side.key: len(side.num) for side in sides}.values())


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

    def named_form(self, longer_than: int) -> Rows:
        """Return Re⟨X_i, M⁻¹ X_j⟩ with a name for each step of the elimination that is long."""
        name = partial(named, longer_than=longer_than)
        matrix, sides = ([list(map(name, row)) for row in m] for m in (self.matrix, self.sides))
        return self._paired(sides, self._solved(matrix, sides, shorten=name), name)

    def quadratic_form(self) -> Rows:
        """Return Re⟨X_i, M⁻¹ X_j⟩ in whichever of the two forms is the less to read."""
        try:
            expanded = self.expanded_form(_LONG)
        except TooLarge:
            expanded = None
        if expanded and max(x.size for row in expanded for x in row) <= _SHORT:
            return expanded
        parts = self.named_form(8)
        longest = max(x.weight for row in parts for x in row)
        if expanded and (longest > MAX_SYMBOLS or _terms_to_read(expanded) < _terms_to_read(parts)):
            return expanded
        check_size("This formula, written out,", longest, MAX_SYMBOLS, "symbols", REMEDY)
        return parts
