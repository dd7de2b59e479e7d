"""One table of the compiled recurrence, of any size: in short chunks, on all cores.

The counts of the last few pairs name a lane, which holds all states with those counts and has rings
of its own for the earlier pairs. A chunk of lane c needs only the same chunk of the lanes c − e_q.
So the lanes run side by side, each one step behind those, and between steps hand on what they
wrote for the last pairs. Every entry comes from the same arithmetic for any number of threads.
"""

import math
from collections.abc import Iterable

import numpy as np

from qsymb.core import progress
from qsymb.photons import cost, kernels, threads
from qsymb.photons.kernels import COUNT, PERIOD, RING, STRIDE

CHUNK_STATES = 2**14
LANES_PER_THREAD = 2
QUIET_STEPS = 64


def fill_table(matrix: np.ndarray, loops: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return f[c] for all states of `pairs`, and whether the last is clear of the range of floats.

    `loops` is empty for a hafnian without loops.
    """
    looped = len(loops) > 0
    log2_states = np.log2(pairs[:, COUNT] + 1).sum()
    cost.check_table("This hafnian", log2_states, len(pairs), looped, "Ask for a smaller one.")
    plan = np.zeros((len(pairs), kernels.PLAN_COLUMNS), np.int64)
    plan[:, : COUNT + 1] = pairs
    rows, states, entries = kernels.lay_out(matrix, loops, plan)
    table = np.empty(states, matrix.dtype)
    table[0] = 1
    _run_lanes(rows, plan, table, entries, looped)
    return table, matrix.dtype.kind == "u" or kernels.is_in_range(rows, plan, table[-1])


def _first_lane_pair(plan: np.ndarray, states: int) -> int:
    workers = threads.thread_count() if states > kernels.SMALL_STATES else 1
    first, length = len(plan), states
    while workers > 1 and states < LANES_PER_THREAD * workers * length:
        if plan[first - 1, STRIDE] < CHUNK_STATES // 4:
            break
        first -= 1
        length = plan[first, STRIDE]
    return first


def _run_lanes(
    rows: np.ndarray, plan: np.ndarray, table: np.ndarray, entries: int, looped: bool
) -> None:
    first, slots_per_entry = _first_lane_pair(plan, len(table)), 2 << looped
    counts = plan[first:, COUNT].tolist()
    lanes = math.prod(count + 1 for count in counts)
    length, chunk = len(table) // lanes, CHUNK_STATES
    if counts:
        entries, chunk = int(plan[first, RING]), min(chunk, length // 4)
    # A lane's own rings, then one chunk for each of the last pairs.
    plan[first:, RING], plan[first:, PERIOD] = entries + chunk * np.arange(len(counts)), 1
    slots = np.empty((lanes, (entries + chunk * len(counts)) * slots_per_entry), table.dtype)
    shared = slots[:, entries * slots_per_entry :]
    shared = shared.reshape(lanes, len(counts), chunk * slots_per_entry)
    steps_apart = plan[first:, STRIDE] // length
    digits = np.arange(lanes)[:, None] // steps_apart % (plan[first:, COUNT] + 1)
    delays, chunks = digits.sum(axis=1).tolist(), math.ceil(length / chunk)

    def run(lane: int, step: int) -> None:
        start = lane * length + (step - delays[lane]) * chunk
        stop = min(start + chunk, (lane + 1) * length)
        kernels.sweep(rows, plan, slots[lane], table, looped, max(start, 1), stop)

    steps: Iterable[int] = range(chunks + sum(counts))
    if chunks > QUIET_STEPS:
        steps = progress(steps, "hafnian")
    with threads.mapper(lanes) as map_threads:
        for step in steps:
            active = [lane for lane in reversed(range(lanes)) if 0 <= step - delays[lane] < chunks]
            list(map_threads(run, active, [step] * len(active)))
            # Later lanes go first, so that each has passed its chunk on before it receives one.
            for lane in active:
                for q in np.flatnonzero(digits[lane] < counts):
                    shared[lane + steps_apart[q], q] = shared[lane, q]
