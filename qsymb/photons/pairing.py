"""The choice of pairs of indices on which the hafnian recurrence runs."""

import numpy as np


def pair_up(repeats: np.ndarray, pairs: np.ndarray) -> int:
    """Write rows (i, j, count) that use up `repeats` into `pairs`, and return how many.

    The recurrence visits Π (count + 1) states, so a few large counts are best: the two most
    repeated indices are paired first. An odd index out is paired with -1, which stands for an
    added index that has a loop of weight 1 and no edge. `repeats` is overwritten, and `pairs`
    needs len(repeats) + 1 rows. Numba compiles this function too, hence its plain loops.

    >>> pairs = np.zeros((4, 3), int)
    >>> pairs[: pair_up(np.array([3, 1, 3]), pairs)].tolist()
    [[0, 2, 3], [1, -1, 1]]
    """
    used = 0
    while True:
        first, second, most, next_most = -1, -1, 0, 0
        for index in range(len(repeats)):
            if repeats[index] > most:
                first, second, most, next_most = index, first, repeats[index], most
            elif repeats[index] > next_most:
                second, next_most = index, repeats[index]
        if most == 0:
            return used
        if most // 2 > next_most:
            second, count = first, (most - next_most) // 2
        else:
            count = next_most if next_most else 1
        pairs[used, 0], pairs[used, 1], pairs[used, 2] = first, second, count
        used += 1
        repeats[first] -= count
        if second >= 0:
            repeats[second] -= count


def add_copies(pairs: np.ndarray, used: int, index: int, most: int) -> int:
    """Add last pairs whose states, in order, hold 0, 1, …, `most` copies of `index`."""
    for partner, count in ((-1, np.int64(most > 0)), (index, most // 2)):
        if count:
            pairs[used, 0], pairs[used, 1], pairs[used, 2] = index, partner, count
            used += 1
    return used


def pairs_of(repeats: np.ndarray, extra: int = -1, most: int = 0) -> np.ndarray:
    """Return the rows (i, j, count) of `pair_up`, and then those of `add_copies`."""
    pairs = np.empty((len(repeats) + 3, 3), np.int64)
    return pairs[: add_copies(pairs, pair_up(np.array(repeats, np.int64), pairs), extra, most)]
