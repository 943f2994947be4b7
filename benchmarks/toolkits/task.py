"""The text that every toolkit is given, and what the benchmark asks of each."""

import dataclasses
import shutil
import subprocess
from pathlib import Path
from typing import Literal, Protocol

from jaxnmt.config.sections import Config
from jaxnmt.data.prepare import Prepared
from jaxnmt.experiment import pipeline
from jaxnmt.experiment.runner import Runner
from jaxnmt.storage.files import write_lines
from jaxnmt.tokenize.units import SPECIALS

Mode = Literal["beam", "fast", "greedy", "sampling"]

WARM_UP_STEPS = 5
TIMED_PEER = ["-m", "benchmarks.toolkits.timed_peer"]  # For the peers' Python.
_REQUIREMENTS = (
    "torch==2.13.0 pyyaml six configargparse ctranslate2 fasttext-wheel pyahocorasick pyonmttok "
    "rapidfuzz spacy tensorboard sacrebleu pymarian"
)


def install_peers(folder: Path) -> Path:
    """Returns the Python of the peers' own environment. OpenNMT-py needs Python 3.11."""
    python = folder / "bin" / "python"
    if not (folder / "bin" / "onmt_train").exists():
        if not (base := shutil.which("python3.11")):
            raise SystemExit("The peers need python3.11 on PATH.")
        subprocess.run([base, "-m", "venv", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *_REQUIREMENTS.split()], check=True)
        subprocess.run([*pip, "--no-deps", "OpenNMT-py==3.5.1"], check=True)
    return python


@dataclasses.dataclass(frozen=True)
class Task:
    """Our units and vocabularies as plain files: `train`, `test` and `units`, `.src` and `.tgt`.

    `arguments` are the config and overrides that give our command the same settings.
    """

    folder: Path
    config: Config
    arguments: list[str]
    pairs: int
    vocabulary_sizes: tuple[int, ...]

    @classmethod
    def export(
        cls, folder: Path, config: Config, arguments: list[str], prepared: Prepared, size: int = 0
    ) -> "Task":
        """Units that no sentence holds bring each vocabulary up to `size`."""
        shards, sizes = prepared.shards, []
        for side, language in zip(("src", "tgt"), config.languages, strict=True):
            segmenter = prepared.segmenters[language].load()
            write_lines(folder / f"train.{side}", shards.lines(language))
            test = prepared.held_out("test", language)
            write_lines(folder / f"test.{side}", map(segmenter.segment, test))
            units = list(segmenter.vocabulary.units)
            units += [f"unused-{index}" for index in range(len(units), size)]
            write_lines(folder / f"units.{side}", units[len(SPECIALS) :])
            sizes.append(len(units))
        return cls(folder, config, arguments, len(shards), tuple(sizes))


class Toolkit(Protocol):
    """Each method but `training_speed` gives a command. `out` is the toolkit's own folder."""

    name: str
    batch_sizes: tuple[int, ...]
    modes: tuple[Mode, ...]

    def model(self, task: Task, out: Path) -> Path: ...

    def train(self, task: Task, out: Path, steps: int) -> list: ...

    def time_training(self, task: Task, out: Path, steps: int) -> list: ...

    def training_speed(self, log: str) -> float:
        """Real target tokens a second, after the warm-up."""

    def time_search(self, task: Task, out: Path, mode: Mode, batch_size: int) -> list:
        """Loads, warms up, writes units to `out/mode.txt`, and prints `seconds: S`."""


def prepare(config: Config, out: Path) -> Prepared:
    """Prepares the real pairs in a run folder, or finds that done."""
    return pipeline.prepare(config, out, Runner()).pairs.result
