"""Instant stand-ins for the arithmetic, so that a test can afford hundreds of whole runs.

Each is a hash of all that the real one depends on. The plan, the steps, the training loop and
every file that they write are the real ones.
"""

import dataclasses
import json
import shutil
import zlib
from types import SimpleNamespace

import numpy as np
from support import pairs

from jaxnmt.batch import Sentences
from jaxnmt.experiment import systems
from jaxnmt.experiment.report import run as report
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.storage.manifests import CHECKPOINT_MARK
from jaxnmt.tokenize.units import Vocabulary
from jaxnmt.training import loop, system
from jaxnmt.training.history import History
from jaxnmt.training.validation import DevScores
from jaxnmt.translate.translator import TranslatedBlock, Translation, Translator

SENTENCES = dict(zip(("ko", "en"), zip(*pairs(200, seed=5), strict=True), strict=True))


def hashed(*values):
    return zlib.crc32(repr(values).encode())


def state_of(number):
    model = {"number": np.array([number], np.float64)}
    return SimpleNamespace(model=model, eval_model=model)


class Step:
    def __init__(self, model, config, device):
        self.settings = model, config.label_smoothing

    def compile(self, *arguments):
        return ()

    def __call__(self, state, batch, inputs):
        return state_of(
            hashed(self.settings, state.model, [x.tolist() for x in batch], inputs)
        ), 1.0


@dataclasses.dataclass
class Checkpoints:
    folder: object
    writes: bool

    def save(self, state, history):
        content = json.dumps([state.model["number"][0], dataclasses.asdict(history)])
        write_lines(self.folder / str(history.step) / CHECKPOINT_MARK, [content])
        for mark in self.marks()[:-2]:
            shutil.rmtree(mark.parent)

    def marks(self):
        return sorted(self.folder.glob(f"*/{CHECKPOINT_MARK}"), key=lambda x: int(x.parent.name))

    def restore(self, shape):
        for mark in self.marks()[-1:]:
            number, history = json.loads(mark.read_text())
            return state_of(number), History.from_json(history)


def reader(vocabularies):
    def side(path, vocabulary):
        lines = read_stored_lines(path)
        return Sentences.from_lists([[vocabulary.ids[x] for x in line.split()] for line in lines])

    return lambda shards: (tuple(map(side, paths, vocabularies)) for paths in shards)


class Searcher:
    def __init__(self, *paths, **search):
        models = list(map(ModelFolder.open, paths))
        self.key = [model.digest() for model in models], search
        self.sentences = SENTENCES[models[0].settings.target]

    def translate(self, lines):
        return [self.sentences[hashed(self.key, line) % 200] for line in lines]

    def translate_lines(self, lines, review):
        return [[Translation(text)] for text in self.translate(lines)]

    def translate_blocks(self, work):
        for start, lines in work:
            yield TranslatedBlock(
                start, [[Translation(x, -1.0)] for x in self.translate(lines)], []
            )


class TwoWay:
    def __init__(self, shape, source, target):
        self.shape, self.vocabulary = shape, Vocabulary(dict.fromkeys(source.units + target.units))

    def weights(self, model):
        return model | {"embeddings/source": model["number"], "embeddings/target": -model["number"]}

    def models(self, model):
        return model, self.weights(model)


def validate(model):
    return DevScores(1.0 + hashed(model) % 30, 3.0)


def install(patch):
    state = SimpleNamespace(create=lambda model, *_: state_of(hashed(model)))
    patch.setattr(system, "jax", SimpleNamespace(eval_shape=lambda *arguments: None))
    patch.setattr(system, "TrainState", state)
    patch.setattr(system, "build_model", lambda *arguments: arguments)
    patch.setattr(system, "model_shape", lambda *arguments: None)
    patch.setattr(system, "with_arrays", lambda shape, weights: weights)
    patch.setattr(system, "make_train_step", Step)
    patch.setattr(system, "TwoWay", TwoWay)
    patch.setattr(system, "Ngrams", SimpleNamespace(of=lambda *_: None))
    patch.setattr(system, "Checkpoints", Checkpoints)
    patch.setattr(system, "ShardReader", reader)
    patch.setattr(system, "Validator", lambda *_: validate)
    patch.setattr(system.Board, "__init__", lambda self, *_: super(system.Board, self).__init__())
    patch.setattr(system.Board, "add", lambda *_, **values: None)
    patch.setattr(system.Board, "profile", lambda *_: None)
    patch.setattr(loop._Meter, "count", lambda *_: None)
    patch.setattr(loop._Meter, "__str__", lambda _: "")
    patch.setattr(Translator, "load", Searcher)
    patch.setattr(systems, "has_aligner", lambda: False)
    patch.setattr(report, "_plot_curves", lambda *_: b"")
