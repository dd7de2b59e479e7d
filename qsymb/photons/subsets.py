"""The terms of a torontonian on any kind of number: exact scalars or decimals.

The rows of a positive matrix M come in groups, one for each mode, after `lead` rows (0 or 1) that
border it with a vector γ and a corner κ. A set S of the k groups has the term

    (−1)^(k − |S|) exp(γ_S·M_S⁻¹·γ_S − κ) / √det M_S.

The last group is either dropped, or eliminated, which multiplies the determinant by its pivots and
leaves a Schur complement. That is one step of a recursion that visits all 2^k sets.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

_BATCH = 2**10


def subset_terms(matrix: np.ndarray, group: int, lead: int) -> Iterator[tuple[int, Any, Any]]:
    """Yield the sign, det M_S and the exponent for each set S, from an array of objects."""
    rows, columns = np.tril_indices(len(matrix))
    # Each entry holds one lower triangle for each of a batch of sets.
    pending: list[Any] = [
        (len(matrix), matrix[rows, columns][None], np.ones(1, object), np.ones(1, int))
    ]
    while pending:
        size, entries, determinants, signs = pending.pop()
        if size == lead:
            exponents = -entries[:, 0] if lead else [0] * len(signs)
            yield from zip(signs.tolist(), determinants, exponents, strict=True)
            continue
        reduced, products = entries, determinants
        for pivot in reversed(range(size - group, size)):
            start = pivot * (pivot + 1) // 2
            row, diagonal = reduced[:, start:-1], reduced[:, -1]
            factors = row.conjugate() / diagonal[:, None]
            products = products * diagonal
            reduced = reduced[:, :start] - factors[:, rows[:start]] * row[:, columns[:start]]
        halves = [(entries[:, :start], determinants, -signs), (reduced, products, signs)]
        if len(signs) < _BATCH:
            pending.append((size - group, *map(np.concatenate, zip(*halves, strict=True))))
        else:
            pending.extend((size - group, *half) for half in halves)
