"""The peers' own Python environment, and the text that every toolkit is given."""

import dataclasses
import shutil
import subprocess
from pathlib import Path

from jaxnmt.config import Config
from jaxnmt.data.prepare import Prepared
from jaxnmt.files import read_stored_lines, write_lines
from jaxnmt.text.units import SPECIALS

REQUIREMENTS = (
    "torch==2.13.0 pyyaml six configargparse ctranslate2 fasttext-wheel pyahocorasick pyonmttok "
    "rapidfuzz spacy tensorboard sacrebleu pymarian"
)


def install(folder: Path) -> Path:
    """Returns the environment's Python. OpenNMT-py's wheels stop at Python 3.11."""
    python = folder / "bin" / "python"
    if not (folder / "bin" / "onmt_train").exists():
        if not (base := shutil.which("python3.11")):
            raise SystemExit("The peers need python3.11 on PATH.")
        subprocess.run([base, "-m", "venv", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *REQUIREMENTS.split()], check=True)
        subprocess.run([*pip, "--no-deps", "OpenNMT-py==3.5.1"], check=True)
    return python


@dataclasses.dataclass(frozen=True)
class Task:
    """Our units and vocabularies as plain files: `train`, `test` and `units`, `.src` and `.tgt`."""

    folder: Path
    config: Config
    pairs: int
    vocabulary_sizes: tuple[int, ...]

    @classmethod
    def export(cls, folder: Path, config: Config, prepared: Prepared) -> "Task":
        shards, sizes = prepared.shards, []
        for side, language in zip(("src", "tgt"), config.languages, strict=True):
            segmenter = prepared.segmenters[language].load()
            paths = [shards.path(index, language) for index in range(len(shards.sizes))]
            write_lines(folder / f"train.{side}", (x for p in paths for x in read_stored_lines(p)))
            test = prepared.held_out("test", language)
            write_lines(folder / f"test.{side}", map(segmenter.segment, test))
            write_lines(folder / f"units.{side}", segmenter.vocabulary.units[len(SPECIALS) :])
            sizes.append(len(segmenter.vocabulary))
        return cls(folder, config, len(shards), tuple(sizes))
