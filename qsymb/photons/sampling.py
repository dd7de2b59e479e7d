"""Exact samples of photon numbers and clicks."""

import math
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from qsymb.core import InvalidInput, as_count, check_memory, run_tasks
from qsymb.gaussian import GaussianState
from qsymb.photons import cost
from qsymb.photons.chain import Chain
from qsymb.photons.statistics import check_executor, read_detector, read_state

# A task is about a second of work at most. Its size depends on the state alone, never on workers.
TASK_STATES = 2**22
TASK_SHOTS = 1000


def sample(
    state: GaussianState,
    shots: int,
    detector: str = "number",
    seed: Any = None,
    *,
    modes: Any = None,
    executor: Executor | None = None,
) -> np.ndarray:
    """Return independent detection patterns, as integers of shape (shots, modes).

    `detector` is "number" for photon counts, or "click" for 0 and 1. The law is exact, with no
    cutoff. `seed` is an integer or a NumPy generator; the samples for a seed are the same on any
    `executor`. With `modes`, only those are detected.

    >>> counts = sample(GaussianState.vacuum(2).two_mode_squeeze(0, 1, 1.0), 100, seed=1)
    >>> counts.shape, bool((counts[:, 0] == counts[:, 1]).all())
    ((100, 2), True)
    """
    state = read_state(state, modes)
    shots = as_count(shots, "shots")
    check_executor(executor)
    clicks = read_detector(detector)
    try:
        generator = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"seed must be an integer or a NumPy generator: {error}.") from None
    check_memory(f"{shots} shots", 16 * shots * state.modes, "Sample in several calls.")

    chain = Chain.of(state, clicks)
    log2_states = chain.log2_typical_states()
    remedy = "Use less light, or detect fewer modes with modes=."
    cost.check_table("A typical shot", log2_states, state.modes, True, remedy)
    if not shots:
        return np.empty((0, state.modes), np.int64)
    operations = log2_states + math.log2(shots) + 2 * math.log2(log2_states + 1)
    cost.check_operations(f"{shots} shots", operations, cost.MAX_OPERATIONS, remedy)

    size = int(np.clip(TASK_STATES / 2**log2_states, 1, TASK_SHOTS))
    entropy = generator.integers(2**63, size=2).tolist()
    tasks = [(min(size, shots - done), [*entropy, done]) for done in range(0, shots, size)]
    return np.concatenate(run_tasks(partial(_draw, chain), tasks, "sample", executor))


def _draw(chain: Chain, task: tuple[int, list[int]]) -> np.ndarray:
    shots, seed = task
    return chain.draw(shots, np.random.default_rng(seed))
