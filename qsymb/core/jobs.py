"""Progress bars for long work, and its distribution over a user's executor."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

QUIET_SECONDS = 3


def progress(steps: Iterable[Any] | None, description: str, total: int | None = None) -> Any:
    """Return a tqdm bar over `steps` that shows only once the work has taken a few seconds."""
    from tqdm import tqdm

    return tqdm(steps, desc=description, total=total, delay=QUIET_SECONDS, leave=False)


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    description: str,
    executor: Executor | None = None,
) -> list[Result]:
    """Return `function` of each task, in order, computed here or on `executor`."""
    results = map(function, tasks) if executor is None else executor.map(function, tasks)
    return list(progress(results, description, len(tasks)))
