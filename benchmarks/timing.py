"""Timing and memory measurements that the benchmarks share."""

import ctypes
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

Work = Callable[[], object]


def best_times(work: Mapping[str, Work], seconds: float = 1.0, rounds: int = 3) -> dict[str, float]:
    """The shortest run of each piece of work, in milliseconds.

    The pieces take turns, so that a busy machine slows them alike, for at least `rounds` rounds
    and `seconds` in all. Taking the shortest leaves out tracing and cold caches.
    """
    best = dict.fromkeys(work, float("inf"))
    deadline = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < deadline:
        rounds -= 1
        for name, run in work.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], 1e3 * (time.perf_counter() - start))
    return best


def peak_megabytes(run: Work) -> float:
    """How far resident memory rises during `run`, on Linux with glibc.

    Memory that an allocator other than malloc kept from earlier runs is not counted. TensorFlow
    has such an allocator unless `TF_ENABLE_ONEDNN_OPTS=0`.
    """
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = status_megabytes("VmRSS")
    result = run()
    peak = status_megabytes("VmHWM")
    del result
    return peak - before


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints a Markdown table, with floats to three significant digits or to the unit."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(_format, row)) + " |", flush=True)
    print()


def _format(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"
    return str(cell)


def status_megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024
