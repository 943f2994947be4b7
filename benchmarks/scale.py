"""Training's peak memory as the corpus grows, and what a late resume reads.

    python -m benchmarks.scale --work DIR [--sizes 1000000 10000000]

A tiny model, so that any growth shows, trains for one epoch on shards of distinct made-up pairs.
"""

import argparse
import dataclasses
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.toolkits.task import prepare
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.config.sections import Config, build_config
from jaxnmt.data.mixture import Mixture, Pairs, Part
from jaxnmt.data.prepare import Prepared
from jaxnmt.data.shards import SHARD_LINES, Shards
from jaxnmt.model_store import ModelFolder, ModelSettings
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.files import write_lines
from jaxnmt.training.saved import SavedModels
from jaxnmt.training.settings import choose_settings

BATCH_SIZE, LATE_STEP, LENGTH = 2048, 100_000, 6
WORDS = np.array([chr(ord("a") + n) for n in range(20)])


def lines(numbers: np.ndarray) -> list[str]:
    """Each number's digits in base 20, as words."""
    digits = numbers[:, None] // len(WORDS) ** np.arange(LENGTH) % len(WORDS)
    return list(map(" ".join, WORDS[digits].tolist()))


def corpus(work: Path, pairs: int) -> tuple[Config, Prepared]:
    """`prepare` learns the units from a sample. The shards are written directly, which is quick."""
    for language in ("en", "de"):
        write_lines(work / f"sample.{language}", lines(np.arange(500)))
    settings = {
        "source": "en",
        "target": "de",
        "data": {"train": str(work / "sample"), "dev": "20"},
        "cleaning": {"copies": False},
        "segmentation": {"method": "words", "tokenizers": {"en": "none", "de": "none"}},
        "model": {"layers": 1, "hidden_size": 8},
        "training": {"steps": pairs // BATCH_SIZE, "batch_size": BATCH_SIZE},
    }
    config = build_config(settings)
    sizes = tuple(min(SHARD_LINES, pairs - start) for start in range(0, pairs, SHARD_LINES))
    shards = Shards(work, config.languages, sizes, {(LENGTH, LENGTH): pairs}, str(pairs))
    for index, size in enumerate(sizes):
        if not shards.path(index, "de").exists():
            text = lines(index * SHARD_LINES + np.arange(size))
            for language in config.languages:
                write_lines(shards.path(index, language), text)
    return config, dataclasses.replace(prepare(config, work / "run"), shards=shards)


def train(work: Path, pairs: int) -> None:
    from jaxnmt.runtime.devices import local_device
    from jaxnmt.training.system import train_system

    config, prepared = corpus(work, pairs)
    mixture = Mixture([Part(prepared.shards)], BATCH_SIZE, config.training.seed)
    settings = choose_settings(config, mixture, local_device(), BATCH_SIZE)
    source, target = prepared.tokenizers.values()
    described = ModelSettings.of(source, target, settings.model, config.search)
    best = ModelFolder(work / "model", described)
    models = SavedModels(best, work / "last", config.training.keep_last, work, prepared.folder)
    places = {"checkpoints": work / "checkpoints", "curves": work / "curves"}
    train_system(settings, prepared, mixture, models, Hosts(), **places)


def resume(prepared: Prepared) -> list[str]:
    """The shards taken from the reader, and the seconds, for one late batch of 128."""
    from jaxnmt.data.feed import ShardReader

    reader = ShardReader([each.load().vocabulary for each in prepared.segmenters.values()])
    mixture, counted = Mixture([Part(prepared.shards)], 128, seed=1), Counter[str]()

    def read(paths: Sequence[Sequence[Path]]) -> Iterator[Pairs]:
        for pairs in reader(paths):
            counted["shards"] += 1
            yield pairs

    def late_batch() -> object:
        shapes = [(LENGTH + 1, LENGTH + 1)]
        return next(mixture.batches(read, shapes, mixture.position_at(LATE_STEP)))

    seconds = harness.seconds(late_batch)
    return [f"{counted['shards']} of {len(prepared.shards.sizes):,}", f"{seconds:.1f}"]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    tune_for_jax()
    if options.train:
        return train(options.work, *options.sizes)

    def row(pairs: int) -> list[str]:
        work = options.work / str(pairs)
        _, prepared = corpus(work, pairs)
        run = harness.run(
            [sys.executable, "-m", "benchmarks.scale", "--train", "--work", work, "--sizes", pairs]
        )
        return [f"{pairs:,}", f"{run.megabytes:,.0f}", *resume(prepared)]

    headings = ["pairs", "peak MB", f"shards read to resume at step {LATE_STEP:,}", "seconds"]
    harness.print_table(headings, map(row, options.sizes))


if __name__ == "__main__":
    main()
