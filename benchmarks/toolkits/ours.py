"""jaxnmt, timed as the peers are: in a process of its own, from units to units."""

import dataclasses
import pickle
import re
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.toolkits.task import Mode, Task, prepare
from jaxnmt.batch import PAD, Sentences
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.data.mixture import Mixture, Part
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.translate.translator import load_searcher, search_config

Units = list[list[str]]  # Sentences, as their subword units.

_SEARCHES: dict[Mode, dict] = {
    "beam": {"precision": "float32"},
    "fast": {"fast": True},
    "greedy": {"method": "greedy"},
    "sampling": {"method": "sampling"},
}


@dataclasses.dataclass(frozen=True)
class Ours:
    name = "jaxnmt"
    batch_sizes = (0,)  # Its own choice.
    modes = tuple(_SEARCHES)

    def model(self, task: Task, out: Path) -> Path:
        return out / "models" / "baseline.{}-{}".format(*task.config.languages)

    def train(self, task: Task, out: Path, steps: int) -> list:
        return [*harness.JAXNMT, "train", *task.arguments, "--out", out]

    def time_training(self, task: Task, out: Path, steps: int) -> list:
        return _call(out, "_time_training", task, out, steps)

    def training_speed(self, log: str) -> float:
        return float(re.findall(r"tokens/s: (\S+)", log)[0])

    def time_search(self, task: Task, out: Path, mode: Mode, batch_size: int) -> list:
        return _call(out, "_time_search", task, self.model(task, out), mode, out / f"{mode}.txt")

    def translate(self, task: Task, out: Path, source: Path) -> list:
        return [*harness.JAXNMT, "translate", self.model(task, out), "-i", source]


def _call(out: Path, function: str, *arguments: object) -> list:
    (out / "call.pickle").write_bytes(pickle.dumps(arguments))
    return [sys.executable, "-m", "benchmarks.toolkits.ours", function, out / "call.pickle"]


def _time_training(task: Task, out: Path, steps: int) -> None:
    import jax
    import numpy as np

    from jaxnmt.data.feed import ShardReader
    from jaxnmt.models.architectures import build_model
    from jaxnmt.runtime.devices import local_device
    from jaxnmt.training.settings import choose_settings
    from jaxnmt.training.step import StepInputs, TrainState, make_train_step

    config, prepared = task.config, prepare(task.config, out)
    mixture = Mixture([Part(prepared.shards)], config.training.batch_size, config.training.seed)
    settings = choose_settings(config, mixture, local_device(), mixture.batch_size)
    read = ShardReader([prepared.segmenters[each].load().vocabulary for each in config.languages])
    state = TrainState.create(build_model(settings.model, task.vocabulary_sizes), settings.training)
    step = make_train_step(settings.model, settings.training, local_device())
    inputs = StepInputs(np.int32(0), np.int32(1), np.float32(1e-3))
    batches = islice(mixture.batches(read, settings.shapes), steps)
    for batch in {(x.source.shape, x.target.shape): x for x in batches}.values():
        state, _ = jax.block_until_ready(step(state, batch, inputs))
    start, tokens = time.perf_counter(), 0
    for batch in islice(mixture.batches(read, settings.shapes), steps):
        state, _ = step(state, batch, inputs)
        tokens += int((batch.target != PAD).sum())
    jax.block_until_ready(state)
    print(f"tokens/s: {tokens / (time.perf_counter() - start)}")


def unit_translator(folder: ModelFolder, **search: Any) -> Callable[[Units], Units]:
    """Returns a function that translates from units to units, with these search settings."""
    source, target = (folder.segmenter(each).load().vocabulary for each in folder.languages)
    searcher = load_searcher([folder], search_config(folder, **search))

    def translate(lines: Units) -> Units:
        found = searcher(Sentences.from_lists([[source.ids[x] for x in line] for line in lines]))
        return [[target.units[x] for x in ids] for ids in found.sentences.to_lists()]

    return translate


def _time_search(task: Task, model: Path, mode: Mode, output: Path) -> None:
    translate = unit_translator(ModelFolder.open(model), **_SEARCHES[mode])
    lines = read_stored_lines(task.folder / "test.src")

    def translate_text() -> list[str]:
        return list(map(" ".join, translate([line.split() for line in lines])))

    translate_text()
    found, seconds = harness.timed(translate_text)
    print(f"seconds: {seconds}")
    write_lines(output, found)


if __name__ == "__main__":
    tune_for_jax()
    globals()[sys.argv[1]](*pickle.loads(Path(sys.argv[2]).read_bytes()))
