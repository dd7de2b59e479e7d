"""The hafnian recurrence of `recurrence`, compiled.

The kernel holds f[c] = F[c] / Π c_p!, and W likewise, which turns the weights b_p into one division
by c_h. It visits the states in the order of their flat index, Σ c_p·stride_p.

W is never stored. Its two entries for pair q are read once only, by the state c + e_q, which comes
stride_q steps later. So they wait in a ring of that length, in `slots`, and memory grows as the
number of states, with every access sequential.

The kernels release the GIL and share nothing, so any threads may call them at once.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from qsymb.photons import pairing
from qsymb.photons.simd import BLOCK_BYTES, add_row, empty_sum, store_sum

compiled = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
pair_up, add_copies = compiled(pairing.pair_up), compiled(pairing.add_copies)

# The columns of `plan`, which has a row for each pair. The first three are those of `pair_up`.
COUNT, STRIDE, RING, PERIOD = 2, 3, 4, 5
PLAN_COLUMNS = 6
# Larger tables are left to `tables`, which can be interrupted and uses threads.
SMALL_STATES = 2**15
# Only repeats allow more indices than this, and with them rounding errors can grow.
LONG_PRODUCT = 54
TINY = 1e-280


@compiled
def lay_out(matrix: Any, loops: Any, plan: Any) -> tuple[Any, int, int]:
    """Fill in the strides and rings of `plan`; return the rows, the states and the ring entries.

    Row v of the flat result holds the loop d_v, if there are loops, then A[v]. The last holds d.
    """
    size, lead = 2 * len(plan), np.int64(len(loops) > 0)
    block = BLOCK_BYTES // matrix.itemsize
    width = (size + lead + block - 1) // block * block
    rows = np.empty((size + 1) * width + block, matrix.dtype)
    for entry in range(len(rows)):
        rows[entry] = 0
    # Vector loads that straddle two cache lines take twice as long.
    skip = (BLOCK_BYTES - np.int64(rows.ctypes.data) % BLOCK_BYTES) // matrix.itemsize
    rows = rows[skip : skip + (size + 1) * width]
    for v in range(size):
        i = plan[v >> 1, v & 1]
        if lead:
            rows[v * width] = 1
            if i >= 0:
                rows[v * width] = loops[i]
            rows[size * width + 1 + v] = rows[v * width]
        for w in range(size):
            j = plan[w >> 1, w & 1]
            if i >= 0 and j >= 0:
                rows[v * width + lead + w] = matrix[i, j]
    states, entries = 1, 0
    for p in range(len(plan)):
        plan[p, STRIDE], plan[p, RING], plan[p, PERIOD] = states, entries, states
        if p < len(plan) - 1 or plan[p, COUNT] > 1:
            entries += states
        states *= plan[p, COUNT] + 1
    return rows, states, entries


@compiled
def sweep(
    rows: Any, plan: Any, slots: Any, table: Any, looped: bool, start: int, stop: int
) -> None:
    """Compute table[start:stop], for start ≥ 1. A ring entry is 2 slots, or 4 with loops."""
    pairs, lead = len(plan), np.int64(looped)
    width, block = len(rows) // (2 * pairs + 1), BLOCK_BYTES // rows.itemsize
    one = np.uint64(1)
    walks = np.empty(width, rows.dtype)
    work = np.empty(2 * pairs, np.int64)
    digits, shifts = work[:pairs], work[pairs:]
    # Bit masks of the pairs that the state uses, and of those with a copy to spare.
    used = spare = last = 0
    for p in range(pairs):
        digits[p] = start // plan[p, STRIDE] % (plan[p, COUNT] + 1)
        shifts[p] = plan[p, RING] + start % plan[p, PERIOD] - start
        if digits[p]:
            used, last = used | 1 << p, p
        if digits[p] < plan[p, COUNT]:
            spare |= 1 << p

    for state in range(start, stop):
        arriving = used if digits[last] > 1 else used ^ 1 << last
        leaving = spare & (2 << last) - 1
        weight, source = table[np.uint64(state - plan[last, STRIDE])], 2 * last * width
        for side in range(1 + lead):
            column = 0
            while column < 2 * last + 2 + lead:
                sums = add_row(empty_sum(rows), weight, rows, source + column)
                pending = arriving
                while pending:
                    p = trailing_zeros(pending)
                    pending &= pending - 1
                    slot = np.uint64(2 * (((state + shifts[np.uint64(p)]) << lead) + side))
                    sums = add_row(sums, slots[slot], rows, (2 * p + 1) * width + column)
                    sums = add_row(sums, slots[slot + one], rows, 2 * p * width + column)
                store_sum(sums, walks, column)
                column += block
            pending = leaving
            while pending:
                p = trailing_zeros(pending)
                pending &= pending - 1
                slot = np.uint64(2 * (((state + shifts[np.uint64(p)]) << lead) + side))
                slots[slot] = walks[np.uint64(2 * p + lead)]
                slots[slot + one] = walks[np.uint64(2 * p + lead + 1)]
            if side:
                table[state] += walks[2 * last + 2]
            else:
                table[state] = walks[2 * last + 1 + lead]
            weight, source = walks[0], 2 * pairs * width
        if digits[last] > 1:
            table[state] = table[state] * (1 / digits[last])

        if spare:
            carry = trailing_zeros(spare)
            for p in range(carry):
                digits[p] = 0
                shifts[p + 1] = plan[p + 1, RING] - state - 1
            shifts[0] -= 1
            digits[carry] += 1
            below = (1 << carry) - 1
            used, spare = used & ~below | 1 << carry, spare | below
            if carry > last:
                last = carry
            if digits[carry] == plan[carry, COUNT]:
                spare ^= 1 << carry


@compiled
def is_in_range(rows: Any, plan: Any, value: Any) -> bool:
    """Say whether `value`, the last f[c], surely owes nothing to overflow or underflow."""
    largest, smallest = 0.0, 1.0
    for entry in rows:
        size = math.fabs(entry.real) + math.fabs(entry.imag)
        if size > largest:
            largest = size
        if 0 < size < smallest:
            smallest = size
    # The most that one step of the recurrence can scale an error up, or a term down.
    growth = 1 + 2 * len(plan) * largest * (1 + largest)
    most, least = TINY, 1.0
    for p in range(len(plan)):
        for copy in range(plan[p, COUNT]):
            most *= growth
            least *= smallest * smallest / (copy + 1)
    size = math.fabs(value.real) + math.fabs(value.imag)
    return size < math.inf and (size > most or least > TINY)


@compiled
def small_hafnians(matrix: Any, loops: Any, repeats: Any, extra: int, out: Any) -> None:
    """Write the hafnian for each row of `repeats` to out[row, 0]; NaN if it is large or doubtful.

    `loops` has one row, or one for each row of `repeats`; rows of length 0 mean no loops.
    If `extra` is an index, not −1, then out[row, j] is f with j more copies of that index.
    """
    looped, wanted = loops.shape[1] > 0, out.shape[1]
    counts = np.empty(len(matrix), np.int64)
    plans = np.empty((len(matrix) + 3, PLAN_COLUMNS), np.int64)
    for row in range(len(repeats)):
        total = 0
        for index in range(len(counts)):
            counts[index] = repeats[row, index]
            total += counts[index]
        pairs, factorials, stride = pair_up(counts, plans), 1.0, 1.0
        for p in range(pairs):
            stride *= plans[p, COUNT] + 1
            for copy in range(plans[p, COUNT]):
                factorials *= copy + 1
        if total % 2 and not looped and extra < 0:
            out[row, 0] = 0
            continue
        if stride * wanted > SMALL_STATES or (total > LONG_PRODUCT and extra < 0):
            out[row, 0] = math.nan
            continue
        plan = plans[: add_copies(plans, pairs, extra, wanted - 1)]
        rows, states, entries = lay_out(matrix, loops[row % len(loops)], plan)
        table = np.empty(states + (2 * entries << looped), matrix.dtype)
        table[0] = 1
        sweep(rows, plan, table[states:], table, looped, np.int64(1), states)
        if extra < 0:
            value = table[states - 1]
            out[row, 0] = value * factorials if is_in_range(rows, plan, value) else math.nan
        else:
            for j in range(wanted):
                out[row, j] = table[(j + 1) * np.int64(stride) - 1]


@compiled
def first_asymmetry(matrix: Any) -> int:
    """Return the flat position of an entry that is not finite, or not symmetric up to rounding."""
    largest = 0.0
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            size = math.fabs(matrix[i, j].real) + math.fabs(matrix[i, j].imag)
            if size > largest:
                largest = size
            if not size < math.inf:
                return i * len(matrix) + j
    for i in range(len(matrix)):
        for j in range(i):
            entry, gap = matrix[j, i], matrix[j, i] - matrix[i, j]
            allowed = 1e-10 * (math.fabs(entry.real) + math.fabs(entry.imag)) + 1e-14 * largest
            if math.fabs(gap.real) + math.fabs(gap.imag) > allowed:
                return j * len(matrix) + i
    return -1
