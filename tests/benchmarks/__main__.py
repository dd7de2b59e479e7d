"""Run the benchmarks and print their tables: `python -m tests.benchmarks [area ...]`."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

AREAS = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "RAYON_NUM_THREADS",
        "TF_NUM_INTEROP_THREADS",
        "TF_NUM_INTRAOP_THREADS",
    ],
    "1",
)


def duration(seconds):
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def print_table(area):
    print(f"\n### {area.capitalize()}\n")
    print("| Job | First call | Warm | Peer | Peer's time | Ratio | Target | Note |")
    print("|---|---|---|---|---|---|---|---|")
    for row in importlib.import_module(f"tests.benchmarks.bench_{area}").rows():
        ratio = target = ""
        if row.peer_time is not None:
            gain = row.peer_time / row.warm
            ratio = f"{gain:,.0f}" if gain >= 100 else f"{gain:.3g}"
            if row.target is not None:
                target = f"{row.target:,.4g}" + ("" if gain >= row.target else ", **missed**")
        times = [duration(row.first), duration(row.warm), row.peer, duration(row.peer_time)]
        print("|", " | ".join([row.job, *times, ratio, target, row.note]), "|", flush=True)


if __name__ == "__main__":
    # Each area gets a new process, so that its first calls are first calls.
    for area in sys.argv[1:] or AREAS:
        code = f"from tests.benchmarks.__main__ import print_table; print_table({area!r})"
        subprocess.run([sys.executable, "-c", code], env=os.environ | ONE_THREAD, check=True)
