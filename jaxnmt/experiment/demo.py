"""The built-in corpus and config, on which `run` works when it is given no config."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from jaxnmt import schema
from jaxnmt.config import Config
from jaxnmt.experiment.grammar import sentence_pairs
from jaxnmt.files import write_lines

SIZES = {"dev": 200, "test": 300, "train": 1500, "mono": 6000}
EXAMPLE = "친구는 어제 공원에서 책을 읽었어요."
_SETTINGS = {
    "source": "ko",
    "target": "en",
    "segmentation": {"merges": 600},
    "model": {"layers": 1, "hidden_size": 64, "dropout": 0.1, "word_dropout": 0},
    "training": {
        "steps": 300,
        "batch_size": 64,
        "learning_rate": 0.01,
        "validate_every": 150,
        "shapes": 1,
    },
}


def demo_config(folder: Path, overrides: Iterable[str] = ()) -> Config:
    """Writes the corpus into `folder/demo-corpus`, and returns a config that reads it."""
    corpus = folder.resolve() / "demo-corpus"
    data = {name: str(corpus / name) for name in ("train", "dev", "test")}
    settings = {**_SETTINGS, "data": {**data, "monolingual": str(corpus / "mono.en")}}
    config = schema.build(Config, schema.override(settings, overrides))
    pairs = sentence_pairs(seed=1)
    for name, size in SIZES.items():
        korean, english = zip(*islice(pairs, size), strict=True)
        write_lines(corpus / f"{name}.en", english)
        if name != "mono":
            write_lines(corpus / f"{name}.ko", korean)
    return config
