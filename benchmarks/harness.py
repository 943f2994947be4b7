"""Timing whole processes, counting arithmetic, and printing tables."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import ModelConfig

ROOT = Path(__file__).resolve().parents[1]


class Run(NamedTuple):
    """`megabytes` is the peak resident size of the process and its workers together."""

    log: str
    seconds: float
    megabytes: float


def run(command: Sequence[object]) -> Run:
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",  # OpenNMT-py pickles its checkpoints.
    }
    with tempfile.TemporaryFile("w+", errors="replace") as log, ThreadPoolExecutor(1) as thread:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        peak = thread.submit(_peak_megabytes, psutil.Process(process.pid))
        failed, seconds = process.wait(), time.perf_counter() - start
        log.seek(0)
        if failed:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
        return Run(log.read(), seconds, peak.result())


def _peak_megabytes(process: psutil.Process) -> float:
    peak = 0
    while process.is_running():
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.25)
    return peak / 2**20


def median_seconds(work: Callable[[], object], rounds: int = 3) -> float:
    """After one call that is not timed."""
    work()
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def matrix_peak(precision: str) -> float:
    """The best rate of a few large products, in operations a second."""
    import jax
    import jax.numpy as jnp

    def rate(size: int) -> float:
        a = jnp.ones((size, size), precision)
        summed = "int32" if precision == "int8" else "float32"
        product = jax.jit(lambda a, b: jnp.dot(a, b, preferred_element_type=summed))
        return 2 * size**3 / median_seconds(lambda: product(a, a).block_until_ready(), 9)

    return max(map(rate, (512, 1024, 2048)))


def forward_operations(
    config: ModelConfig, vocabulary: int, sources: float, targets: float
) -> float:
    """Counts the operations of the plain model's matrix products, for so many positions."""
    model = resolve_model(config)
    size, layers = model.hidden_size, model.layers
    if model.architecture == "transformer":
        layer = 8 * size**2 + 4 * size * model.feed_forward_size
        encoder = model.encoder_layers * layer + layers * 4 * size**2
        return sources * encoder + targets * (
            layers * (layer + 4 * size**2) + 2 * size * vocabulary
        )
    gates, others = (3, (2, 20)) if model.architecture == "bahdanau_gru" else (4, (4, 10))
    encoder = (3 * gates * model.encoder_layers + others[0]) * size**2
    decoder = (4 * gates * layers + others[1]) * size**2 + 2 * size * vocabulary
    return sources * encoder + targets * decoder


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in chain([headings, ["---"] * len(headings)], rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()
