"""Imported models against what transformers gave for the same tiny random ones."""

import dataclasses
import shutil

import jax
import numpy as np
import pytest
from imported import NAMES, PUBLISHED, copy_of, expected, imported
from safetensors.numpy import load_file

from jaxnmt.batch import BOS, EOS, Sentences
from jaxnmt.config.sections import SearchConfig
from jaxnmt.models.random import NO_DROPOUT
from jaxnmt.runtime.devices import ACCELERATOR_WITHOUT_BFLOAT16, CPU
from jaxnmt.search.searcher import Searcher
from jaxnmt.tokenize.pieces import unit_of
from jaxnmt.tokenize.units import RESERVED, SPACE

pytestmark = pytest.mark.slow

# The encoder skips padding even in so small a batch.
SMALL_CHUNKS = dataclasses.replace(CPU, encoder_tokens=4)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: imported(name, tmp_path_factory.mktemp("models") / name) for name in NAMES}


def encoded(folder, name):
    sides = zip(folder.languages, ("source", "target"), strict=True)
    return [
        Sentences.from_lists(
            [folder.segmenter(language).load().encode(x[side]) for x in expected(name)["pairs"]]
        )
        for language, side in sides
    ]


@jax.jit
def forced_logits(model, source, target):
    previous = jax.numpy.pad(target[:, :-1], ((0, 0), (1, 0)), constant_values=BOS)
    return model.output_layer(model.features(source, previous, NO_DROPOUT))


def check_pieces(folder, name):
    source, target = (folder.segmenter(each).load() for each in folder.languages)
    for pair in expected(name)["pairs"]:
        assert source.segment(pair["source"]).split() == list(map(unit_of, pair["read"]))
        assert target.segment(pair["target"]).split() == list(map(unit_of, pair["written"]))
        assert target.decode(target.encode(pair["target"])) == pair["decoded"]


@pytest.mark.parametrize("name", NAMES)
def test_text_is_cut_and_joined_as_transformers_does(folders, name):
    check_pieces(folders[name], name)


@pytest.mark.parametrize("name", NAMES)
def test_logits_are_those_of_transformers(folders, name):
    folder = folders[name]
    sources, targets = encoded(folder, name)
    found = np.asarray(forced_logits(folder.load_model(), sources.pad(4, 80), targets.pad(4, 80)))
    ids = folder.segmenter("de").load().vocabulary.ids
    columns = [EOS, *(ids[unit_of(piece)] for piece in expected(name)["columns"][1:])]
    for row, logits in load_file(PUBLISHED / name / "expected.safetensors").items():
        np.testing.assert_allclose(found[int(row), : len(logits)][:, columns], logits, atol=3e-4)


@pytest.mark.parametrize("name", ["marian", "t5"])
def test_greedy_search_writes_what_generate_does(folders, name):
    folder, config = folders[name], SearchConfig(method="greedy", batch_size=8)
    searcher = Searcher.for_models([folder.load_model()], config, device=CPU)
    found = searcher(encoded(folder, name)[0]).sentences.to_lists()
    units = folder.segmenter("de").load().vocabulary.units
    for ids, pair in zip(found, expected(name)["pairs"], strict=True):
        wanted = [piece if piece == "</s>" else unit_of(piece) for piece in pair["greedy"]]
        assert [units[each] for each in [*ids, EOS]][: len(wanted)] == wanted
        assert not {units[each] for each in ids} & {*RESERVED} - {SPACE}


@pytest.mark.parametrize(
    ("name", "device"),
    [("nllb", SMALL_CHUNKS), ("t5", CPU), ("madlad", ACCELERATOR_WITHOUT_BFLOAT16)],
)
def test_beams_in_reused_slots_score_what_teacher_forcing_does(folders, name, device):
    model = folders[name].load_model()
    sources = Sentences.from_lists([x[:9] for x in encoded(folders[name], name)[0].to_lists()])
    config = SearchConfig(beam_size=3, batch_size=2)
    found = Searcher.for_models([model], config, device=device)(sources)
    targets = found.sentences.pad(4, 80)
    scores = jax.nn.log_softmax(forced_logits(model, sources.pad(4, 80), targets))
    wanted = (np.take_along_axis(scores, targets[..., None], -1)[..., 0] * (targets > 0)).sum(1)
    np.testing.assert_allclose(found.log_probabilities, wanted, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "removed"),
    [
        ("t5", "spiece.model"),
        ("t5", "tokenizer.json"),
        ("nllb", "sentencepiece.bpe.model"),
        ("nllb", "tokenizer.json"),
    ],
)
def test_either_file_of_a_tokeniser_gives_the_same_model(folders, tmp_path, name, removed):
    (copy_of(name, tmp_path) / removed).unlink()
    folder = imported(tmp_path / name, tmp_path / "out")
    check_pieces(folder, name)
    np.testing.assert_equal(folder.read_weights(), folders[name].read_weights())


@pytest.mark.parametrize("form", ["archive", "stream"])
def test_a_pytorch_file_gives_the_same_model(folders, tmp_path, form):
    (copy_of("t5", tmp_path) / "model.safetensors").unlink()
    shutil.copy(PUBLISHED / "pytorch" / f"{form}.bin", tmp_path / "t5" / "pytorch_model.bin")
    folder = imported(tmp_path / "t5", tmp_path / "out")
    np.testing.assert_equal(folder.read_weights(), folders["t5"].read_weights())
