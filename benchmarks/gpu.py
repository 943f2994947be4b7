"""Training and beam search on one GPU, beside the same models in PyTorch.

    pip install torch && python -m benchmarks.gpu
    python -m benchmarks.gpu --models transformer
    python -m benchmarks.gpu --small    # Only checks that it runs, as on a CPU.

The models are the paper's LSTM, against cuDNN, and the base Transformer, against torch.compile.
The sentences are drawn ids, with Zipf's frequencies and about the paper's lengths. Each model
learns to copy them, so that its searches end as a real model's do, and PyTorch searches with the
same weights. If the translations are much longer or shorter than the sources, the model has not
learned and its search row is void: raise --steps.

No TensorFlow, Java or corpus is needed: beside JAX, Flax and PyTorch, only jaxtyping, joblib and
xopen. torch.compile needs a C++ compiler, and the card must accept several processes. If there
are more cards, choose one with CUDA_VISIBLE_DEVICES.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.5")  # PyTorch needs room too.

import jax
import numpy as np

from benchmarks import harness
from benchmarks.copying.ours import Copier
from benchmarks.copying.pytorch_process import PeerProcess
from benchmarks.copying.task import BEAM, Task, lstm_task, transformer_task
from jaxnmt.batch import PAD
from jaxnmt.runtime.devices import local_device

TASKS = {
    "lstm": partial(lstm_task, 256),
    "lstm-1024": partial(lstm_task, 1024),
    "transformer": transformer_task,
}
PEER_BATCH_SIZES = (1024, 4096)  # Sentences in a search. The faster size counts.
ROUNDS = 3
HEADINGS = ["model", "work", "jaxnmt", "PyTorch", "ratio", "notes", "elapsed"]


def medians_in_turn(timers: Sequence[Callable[[], float]]) -> list[float]:
    """Calls the timers in turn for a few rounds, and returns the median of each."""
    rounds = [[timer() for timer in timers] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def training_row(task: Task, ours: Copier, peer: PeerProcess) -> list[str]:
    """Times both sides' training on the same batches, and returns the row's cells."""
    timers = [ours.time_training, partial(peer.call, "time_training")]
    for warm_up in timers:
        warm_up()
    tokens = sum(int((batch.target != PAD).sum()) for batch in task.timed)
    padding = 1 - tokens / sum(batch.target.size for batch in task.timed)
    note = f"{padding:.0%} padding; {peer.call('describe')}"
    return [task.name, "training, tokens/s", *speeds(tokens, *medians_in_turn(timers)), note]


def search_row(task: Task, ours: Copier, peer: PeerProcess) -> list[str]:
    """Times both sides' search, compares their translations, and returns the row's cells."""
    found = ours.translate()  # These first searches are also the warm-up.
    peer_found = [peer.call("translate", size) for size in PEER_BATCH_SIZES]
    timers = [partial(peer.call, "time_search", size) for size in PEER_BATCH_SIZES]
    seconds, *peer_seconds = medians_in_turn([ours.time_search, *timers])
    best, sources = int(np.argmin(peer_seconds)), task.sources
    length = statistics.fmean(map(len, found))
    note = (
        f"{harness.share_equal(found, peer_found[best]):.1%} the same; "
        f"{length:.1f} units long, the sources {sources.lengths.mean():.1f}; "
        f"{harness.share_equal(found, sources.to_lists()):.1%} exact copies; "
        f"PyTorch in batches of {PEER_BATCH_SIZES[best]:,}"
    )
    cells = speeds(len(sources), seconds, peer_seconds[best])
    return [task.name, f"beam {BEAM}, sentences/s", *cells, note]


def speeds(amount: int, seconds: float, peer_seconds: float) -> list[str]:
    """Returns the cells for our speed, PyTorch's, and ours over PyTorch's."""
    ratio = peer_seconds / seconds
    return [f"{amount / seconds:,.0f}", f"{amount / peer_seconds:,.0f}", f"{ratio:.2f}×"]


def compile_together(copiers: Sequence[Copier], peers: Sequence[PeerProcess]) -> None:
    """Compiles all of our programs at once, and waits for PyTorch's too, so that none is timed."""
    jobs = [job for each in copiers for job in (each.compile_step, each.compile_search)]
    with ThreadPoolExecutor(len(jobs)) as threads:
        list(threads.map(lambda job: job(), jobs))
    wait([peer.compiled for peer in peers])


def parse_options() -> argparse.Namespace:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--models",
        choices=TASKS,
        nargs="+",
        default=["lstm", "transformer"],
        help="default: lstm transformer",
    )
    parser.add_argument("--steps", type=int, help="the steps in which each model learns to copy")
    parser.add_argument("--small", action="store_true", help="use tiny models and few sentences")
    options = parser.parse_args()
    if options.steps is not None and options.steps < 1:
        parser.error(f"--steps is {options.steps}. Use 1 or more.")
    return options


def main() -> None:
    options, start = parse_options(), time.perf_counter()

    def elapsed() -> str:
        return f"{time.perf_counter() - start:.0f} s"

    if jax.device_count() > 1:
        sys.exit(
            f"JAX would use {jax.device_count()} devices, and PyTorch one. "
            "Choose one with CUDA_VISIBLE_DEVICES."
        )
    card, precision = jax.devices()[0].device_kind, local_device().training_precision
    print(f"{card}, jax {jax.__version__}, training in {precision}", flush=True)
    work = [TASKS[name](options.small, options.steps) for name in options.models]
    peers = [PeerProcess(task) for task, _ in work]
    copiers = [Copier(task, lessons) for task, lessons in work]
    compile_together(copiers, peers)
    print(f"Compiled after {elapsed()}.\n")

    def rows() -> Iterator[list[str]]:
        for (task, _), ours, peer in zip(work, copiers, peers, strict=True):
            peer.compiled.result()  # A failure is raised only here, after the earlier models' rows.
            peer.call("take_weights", ours.learn())
            for row in (training_row, search_row):
                yield [*row(task, ours, peer), elapsed()]
            peer.close()

    harness.print_table(HEADINGS, rows())


if __name__ == "__main__":
    main()
