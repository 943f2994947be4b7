"""What the benchmarks share: their options, timing calls and whole processes, and tables.

The peers' environments import it too, so at the top it imports only the standard library.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[1]
TINY_MODEL = ROOT / "tests" / "stored" / "format-1" / "model"
JAXNMT = [sys.executable, "-m", "jaxnmt"]


def parser(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser whose help keeps the layout of a benchmark's docstring."""
    formatter = argparse.RawDescriptionHelpFormatter
    return argparse.ArgumentParser(description=description, formatter_class=formatter)


def line_range(text: str) -> slice:
    """Returns the slice that an option such as `998:` or `10:20` names."""
    return slice(*(int(each) if each else None for each in text.split(":")))


def cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0))


class Run(NamedTuple):
    """`megabytes` is the peak resident size of the process and its workers together."""

    log: str
    seconds: float
    megabytes: float


def run(command: Sequence[object]) -> Run:
    """Runs a command to its end, and returns its log, time and memory. It exits on a failure."""
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",  # OpenNMT-py pickles its checkpoints.
    }
    with tempfile.TemporaryFile("w+", errors="replace") as log, ThreadPoolExecutor(1) as thread:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        peak = thread.submit(_peak_megabytes, process.pid)
        failed, elapsed = process.wait(), time.perf_counter() - start
        log.seek(0)
        if failed:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
        return Run(log.read(), elapsed, peak.result())


def _peak_megabytes(pid: int) -> float:
    import psutil

    peak = 0
    while psutil.pid_exists(pid):
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.25)
    return peak / 2**20


def timed(work: Callable[[], T], clock: Callable[[], float] = time.perf_counter) -> tuple[T, float]:
    """Returns a function's result, and the seconds that it took by this clock."""
    start = clock()
    result = work()
    return result, clock() - start


def seconds(work: Callable[[], object]) -> float:
    """Returns the seconds that one call takes."""
    return timed(work)[1]


def median_seconds(work: Callable[[], object], rounds: int = 3) -> float:
    """Returns the median time of so many calls, after one that is not timed."""
    work()
    return statistics.median(seconds(work) for _ in range(rounds))


def share_equal(first: Sequence[object], second: Sequence[object]) -> float:
    """Returns the share of places at which the two have the same translation."""
    return statistics.fmean(a == b for a, b in zip(first, second, strict=True))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table, each row as soon as it has been measured."""
    for row in chain([headings, ["---"] * len(headings)], rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()
