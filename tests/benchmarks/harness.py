"""What every benchmark module shares. A module `bench_x.py` defines `rows()`, yielding `Row`."""

import time
from dataclasses import dataclass

# A million points take tenths of a second, and the fastest of two calls would mostly measure noise.
BATCH_SECONDS = 3


@dataclass(frozen=True)
class Row:
    """One job. Times are seconds; `target` is the least wanted `peer_time / warm`."""

    job: str
    warm: float
    first: float | None = None
    peer: str = ""
    peer_time: float | None = None
    target: float | None = None
    note: str = ""


def once(job):
    """Return the seconds that one call takes."""
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best(job, seconds=0.5, before=lambda: None):
    """Return the fastest of as many calls as fit in `seconds`; `before` runs untimed."""
    times = []
    while sum(times) < seconds and len(times) < 1000:
        before()
        times.append(once(job))
    return min(times)


def compare(job, ours, peer, theirs, target=None, note="", before=lambda: None, seconds=0.5):
    """Time both sides. The first call of each is kept out of its warm time."""
    before()
    first = once(ours)
    warm = best(ours, seconds, before)
    before()
    once(theirs)
    return Row(job, warm, first, peer, best(theirs, seconds, before), target, note)
