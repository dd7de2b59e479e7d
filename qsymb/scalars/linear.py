"""Linear algebra over scalars."""

import itertools
from collections.abc import Callable, Sequence

from qsymb.core import InvalidInput, check_size
from qsymb.scalars.scalar import MAX_TERMS, ONE, REMEDY, ZERO, Scalar, common

Rows = Sequence[Sequence[Scalar]]


class SingularMatrix(InvalidInput):
    """A matrix has no inverse; it sends `kernel` to zero."""

    def __init__(self, message: str, kernel: Sequence[Scalar] = ()) -> None:
        super().__init__(message)
        self.kernel = kernel


def _is_zero(x: Scalar, like: Scalar) -> bool:
    """Test a scalar whose relations are set aside against the relations of `like`."""
    return like.field.reduce(x.num).is_zero() if x.field is like.field.free else not x


def solve(
    a: Rows, b: Rows, shorten: Callable[[Scalar], Scalar] | None = None, max_terms: int = MAX_TERMS
) -> list[list[Scalar]]:
    """Return x with a·x = b, by sparse elimination on reduced fractions.

    `a` may have more rows than columns if the system is consistent. `shorten` is applied to each
    new entry; as it may hide zeros, the pivots then stay on the diagonal, and `a` must be definite.
    """
    n, width = len(a[0]) if a else 0, len(b[0]) if b else 0
    entries = common(itertools.chain(*([*left, *right] for left, right in zip(a, b, strict=True))))
    if not entries:
        return []
    like = entries[0]
    if shorten is None:
        # Each pivot divides later entries as a polynomial, which the relations would hide.
        entries = [Scalar(like.field.free, x.num, x.den) for x in entries]
    step = n + width
    rows = {
        i: {j: x for j, x in enumerate(entries[i * step : (i + 1) * step]) if x}
        for i in range(len(a))
    }

    def tidy(x: Scalar) -> Scalar:
        check_size("This elimination", x.size, max_terms, "terms", REMEDY)
        return shorten(x) if shorten else x

    solved: dict[int, dict[int, Scalar]] = {}
    while pivot := _pivot(rows, n, like, diagonal=shorten is not None):
        row = rows.pop(pivot[0])
        scale = row.pop(pivot[1])
        solved[pivot[1]] = row = {j: tidy(x / scale) for j, x in row.items()}
        for other in rows.values():
            _eliminate(other, pivot[1], row, tidy)
    order = list(solved)
    for position in reversed(range(len(order))):
        for later in order[position + 1 :]:
            _eliminate(solved[order[position]], later, solved[later], tidy)

    def entry(unknown: int, column: int) -> Scalar:
        x = solved.get(unknown, {}).get(column, ZERO)
        return Scalar.reduced(like.field, x.num, x.den) if x and shorten is None else x

    if len(solved) < n:
        free = min(set(range(n)) - set(solved))
        kernel = [ONE if j == free else -entry(j, free) for j in range(n)]
        raise SingularMatrix("The matrix is singular.", kernel)
    return [[entry(i, n + j) for j in range(width)] for i in range(n)]


def _pivot(
    rows: dict[int, dict[int, Scalar]], n: int, like: Scalar, diagonal: bool
) -> tuple[int, int] | None:
    """Return the row and column of a short entry whose elimination fills in little."""
    heights = [0] * n
    for row in rows.values():
        for j in row:
            if j < n:
                heights[j] += 1
    candidates = sorted(
        ((sum(k < n for k in row) - 1) * (heights[j] - 1), x.size, i, j)
        for i, row in rows.items()
        for j, x in row.items()
        if j < n and (i == j or not diagonal)
    )
    return next(((i, j) for _, _, i, j in candidates if not _is_zero(rows[i][j], like)), None)


def _eliminate(
    row: dict[int, Scalar],
    column: int,
    pivot_row: dict[int, Scalar],
    tidy: Callable[[Scalar], Scalar],
) -> None:
    if (factor := row.pop(column, None)) is not None:
        for j, x in pivot_row.items():
            row[j] = tidy(row[j] - factor * x if j in row else -factor * x)
            if not row[j]:
                del row[j]


def inverse(a: Rows) -> list[list[Scalar]]:
    return solve(a, [[ONE if i == j else ZERO for j in range(len(a))] for i in range(len(a))])


def null_vector(a: Rows) -> Sequence[Scalar] | None:
    """Return a non-zero x with a·x = 0, if there is one."""
    try:
        solve(a, [[] for _ in a])
    except SingularMatrix as singular:
        return singular.kernel
    return None
