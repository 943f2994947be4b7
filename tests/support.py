"""What tests share. Every sentence in them is model-written, or comes from the demo's grammar."""

import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import yaml

from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import ModelConfig, load_config
from jaxnmt.demo.grammar import sentence_pairs
from jaxnmt.errors import UserError
from jaxnmt.experiment import pipeline
from jaxnmt.experiment.runner import Runner
from jaxnmt.storage.files import write_lines
from jaxnmt.tokenize import korean

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored" / "format-1"
STORED_MODEL = STORED / "model"
CORPORA = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "jaxnmt"]
SIZES = (11, 80)


def _has_java():
    try:
        return bool(korean.find_java())
    except UserError:
        return False


needs_java = pytest.mark.skipif(not _has_java(), reason="Komoran needs Java")
needs_corpora = pytest.mark.skipif(not CORPORA.is_dir(), reason="no real corpora are at hand")


class Outcome(NamedTuple):
    """`code` is 0, or the message with which the command stopped."""

    code: int | str
    out: str
    err: str

    @property
    def lines(self):
        assert not self.code, self.code
        return self.out.split("\n")[:-1]


def pairs(count, seed=7):
    return list(islice(sentence_pairs(seed), count))


def english(count):
    return [en for _, en in pairs(count)]


def shifted(rows, place, lines=1):
    """The pairs, with some lines of their first side moved from `place` to the end."""
    first, second = map(list, zip(*rows, strict=True))
    first = first[:place] + first[place + lines :] + first[place : place + lines]
    return list(zip(first, second, strict=True))


def write_corpus(stem, rows):
    for side, language in enumerate(("ko", "en")):
        write_lines(Path(f"{stem}.{language}"), (row[side] for row in rows))
    return str(stem)


def write_config(folder, **sections):
    """A corpus of 200 pairs, and a config for it that needs no Java and trains in seconds."""
    rows = pairs(240)
    data = {
        "train": write_corpus(folder / "train", rows[:200]),
        "dev": write_corpus(folder / "dev", rows[200:220]),
        "test": write_corpus(folder / "test", rows[220:]),
    }
    settings = {
        "source": "ko",
        "target": "en",
        "two_way": False,
        "data": data | sections.pop("data", {}),
        "segmentation": {"merges": 300, "markers": False, "tokenizers": {"ko": "none"}},
        "model": {"layers": 1, "hidden_size": 16},
        "training": {"steps": 30, "batch_size": 16, "shapes": 1, "learning_rate": 0.01},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(settings | sections))
    return folder / "config.yaml"


def small_config(folder, *overrides, **sections):
    return load_config(write_config(folder, **sections), overrides)


def prepare(config, out):
    return pipeline.prepare(config, out, Runner()).pairs.result


def train(config, out):
    return pipeline.train(config, out, Runner())


def random_model(seed=0, sizes=SIZES, **settings):
    """Its weights are large enough that every input changes the output."""
    import jax

    from jaxnmt.models.architectures import build_model

    if settings.get("architecture") == "transformer":
        settings = {"heads": 2, "feed_forward_size": 12} | settings
    config = ModelConfig(**{"hidden_size": 8, "layers": 2} | settings)
    model = build_model(resolve_model(config), sizes)
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda x: jax.numpy.asarray(rng.normal(0, 0.7, x.shape), x.dtype), model)


def random_sentences(lengths, vocabulary, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(5, vocabulary, length).tolist() for length in lengths]


def wait_until(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            pytest.fail("The command never reached the point at which to stop it.")
        time.sleep(0.005)


def signal_when(arguments, condition, number, command=COMMAND):
    """Starts the command, signals it as soon as `condition()` holds, and returns its exit code."""
    with subprocess.Popen([*command, *map(str, arguments)]) as process:
        wait_until(condition, process)
        process.send_signal(number)
        return process.wait(120)
