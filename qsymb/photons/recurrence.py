"""The hafnian recurrence on any kind of array: exact objects, NumPy or TensorFlow.

Tie the indices into pairs (2p, 2p + 1), with pair p taken c_p times. A matching and the ties
together form cycles, and with loops also paths that end on two loops. Let F[c] be the hafnian
for the counts c, and h the last pair that c uses. One copy of h is set apart, which leaves the
counts b = c − e_h. W[c][v] sums all ways to walk from its index 2h through some pairs of b to
the index v, and to match the rest of b among itself. With A[i] a row of the matrix,

    W[c] = F[b] A[2h] + Σ_p b_p (W[c − e_p][2p] A[2p + 1] + W[c − e_p][2p + 1] A[2p])
    F[c] = W[c][2h + 1].

With loops d, a walk may also end on a loop, with total weight G[c]: the same sum with d for A.
A second table V, which obeys the same recurrence from the source G[c] d, starts again from another
loop, and adds V[c][2h + 1] to F[c]. Nothing is subtracted, so nothing cancels that does not cancel
in the sum over matchings.

`xp` is a namespace with NumPy's `take`, `reshape` and `concatenate`, such as
`tensorflow.experimental.numpy`. All indices are fixed beforehand, so XLA can compile the result.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from qsymb.photons.pairing import pairs_of


class _Layer(NamedTuple):
    """The states c of one total count, by their places in the layer before."""

    states: np.ndarray  # flat index of c, with pair 0 varying fastest
    parent: np.ndarray  # the place of b
    start: np.ndarray  # 1 at index 2h
    arrival: np.ndarray  # for each index, the entry of W that leaves through it
    weight: np.ndarray  # b_p, for each index of pair p
    close: np.ndarray  # the entry W[c][2h + 1]


def _layers(counts: tuple[int, ...]) -> Iterator[_Layer]:
    radices = np.array(counts) + 1
    strides = np.cumprod(radices) // radices
    indices = np.arange(2 * len(counts))
    before = np.zeros(1, int)
    for _ in range(sum(counts)):
        has_room = before[:, None] // strides % radices < counts
        states = np.unique((before[:, None] + strides)[has_room])
        last = np.searchsorted(strides, states, side="right") - 1
        rest = (states - strides[last])[:, None] // strides % radices
        origin = np.searchsorted(before, states[:, None] - strides) * (rest > 0)
        yield _Layer(
            states=states,
            parent=np.searchsorted(before, states - strides[last]),
            start=(indices == 2 * last[:, None]).astype(int),
            arrival=origin[:, indices // 2] * len(indices) + (indices ^ 1),
            weight=rest[:, indices // 2],
            close=np.arange(len(states)) * len(indices) + 2 * last + 1,
        )
        before = states


def paired_hafnians(
    matrix: Any, counts: tuple[int, ...], loops: Any = None, xp: Any = np
) -> Iterator[tuple[np.ndarray, Any]]:
    """Yield the flat indices of the states c of each total count from 1 up, and their F[c].

    `matrix` has shape (..., 2m, 2m), `loops` (..., 2m), and `counts` m positive entries.
    """
    batch = tuple(matrix.shape[:-2])
    hafnians = walks = restarts = None
    for layer in _layers(counts):
        if hafnians is None:
            leaving = matrix[..., :1, :] * 0 + layer.start
        else:
            leaving = xp.take(walks, layer.arrival, axis=-1) * layer.weight
            leaving += xp.take(hafnians, layer.parent, axis=-1)[..., None] * layer.start
        walks = xp.reshape(leaving @ matrix, (*batch, -1))
        hafnians = xp.take(walks, layer.close, axis=-1)
        if loops is not None:
            table = (leaving @ loops[..., :, None]) * loops[..., None, :]
            if restarts is not None:
                table += (xp.take(restarts, layer.arrival, axis=-1) * layer.weight) @ matrix
            restarts = xp.reshape(table, (*batch, -1))
            hafnians += xp.take(restarts, layer.close, axis=-1)
        yield layer.states, hafnians


def select(matrix: Any, loops: Any, ends: np.ndarray, xp: Any = np) -> tuple[Any, Any]:
    """Return the matrix and loops on the indices `ends`, where -1 has no edge and a loop of 1."""
    size = matrix.shape[-1]
    flat = xp.reshape(matrix, (*matrix.shape[:-2], size * size))
    index, present = np.maximum(ends, 0), (ends >= 0).astype(int)
    matrix = xp.take(flat, index[..., :, None] * size + index[..., None, :], axis=-1)
    matrix = matrix * (present[..., :, None] * present[..., None, :])
    if loops is not None:
        loops = xp.take(loops, index, axis=-1) * present + (1 - present)
    return matrix, loops


def hafnians(matrix: Any, repeats: Any, loops: Any = None, xp: Any = np) -> Any:
    """Return the hafnian of `matrix` for each row of `repeats`, or with `loops` the loop hafnian.

    The shapes are (..., n, n) for `matrix`, (..., n) for `loops`, (k, n) for the constant
    integers `repeats`, and (..., k) for the result. The diagonal of `matrix` joins two copies of
    one index. Rows with the same counts up to order share one pass of the recurrence.

    >>> hafnians(np.ones((2, 2), int), [[2, 2], [1, 2], [3, 3], [0, 0]])
    array([ 3,  0, 15,  1])
    """
    groups: dict[tuple[int, ...], dict[int, np.ndarray]] = {}
    for row, repeat in enumerate(repeats):
        pairs = pairs_of(repeat)
        groups.setdefault(tuple(pairs[:, 2].tolist()), {})[row] = pairs[:, :2].ravel()
    values = []
    for counts, members in groups.items():
        if counts:
            chosen, chosen_loops = select(matrix, loops, np.array(list(members.values())), xp)
            for _, layer in paired_hafnians(chosen, counts, chosen_loops, xp):
                last = layer[..., 0]
        else:
            last = xp.take(matrix[..., 0, :], np.zeros(len(members), int), axis=-1) * 0 + 1
        values.append(last)
    order = np.argsort([row for members in groups.values() for row in members])
    return xp.take(xp.concatenate(values, axis=-1), order, axis=-1)


def table_entries(repeats: np.ndarray) -> int:
    """Return the number of entries in all layers of W for one row of `repeats`."""
    counts = pairs_of(repeats)[:, 2].tolist()
    return 2 * len(counts) * math.prod(count + 1 for count in counts)
