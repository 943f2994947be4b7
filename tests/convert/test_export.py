import dataclasses

import jax
import numpy as np
import pytest
from imported import NAMES, PUBLISHED, expected, imported
from support import STORED, STORED_MODEL, english, random_model

from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import TEXT_RULES, ModelConfig
from jaxnmt.convert.checkpoint import Checkpoint
from jaxnmt.convert.network import layer_weights, shape_of
from jaxnmt.convert.repository import Repository
from jaxnmt.model_store import ModelFolder
from jaxnmt.models.architectures import named_arrays
from jaxnmt.storage.files import normalize
from jaxnmt.translate.translator import Translator

ctranslate2 = pytest.importorskip("ctranslate2")


def saved(path, tie_embeddings, seed=0):
    stored = ModelFolder.open(STORED_MODEL)
    source, target = (stored.segmenter(each).load() for each in stored.languages)
    shape = {"layers": 2, "encoder_layers": 1, "hidden_size": 8, "heads": 2, "feed_forward_size": 6}
    shape |= {"architecture": "transformer", "tie_embeddings": tie_embeddings}
    model = random_model(seed, (len(source.vocabulary), len(target.vocabulary)), **shape)
    settings = dataclasses.replace(stored.settings, model=resolve_model(ModelConfig(**shape)))
    ModelFolder(path, settings).save(stored.path, jax.device_get(named_arrays(model)), [])
    return source, target


@pytest.mark.parametrize("quantization", ["float32", "int8"])
@pytest.mark.slow
def test_ctranslate2_gives_our_scores_and_takes_any_length(jaxnmt, tmp_path, quantization):
    source, target = saved(tmp_path / "ours", "target")
    assert jaxnmt("export", "ours", "--out", "theirs", "--quantization", quantization).lines
    # The stored weights are what is tested. CTranslate2's int8 products vary with the processor.
    theirs = ctranslate2.Translator(str(tmp_path / "theirs"), compute_type="float32")
    text, korean = english(1)[0], "소년은"
    (scored,) = theirs.score_batch([source.segment(text).split()], [target.segment(korean).split()])
    (ours,) = Translator.load(tmp_path / "ours").score([text], [korean])
    assert sum(scored.log_probs) == pytest.approx(ours, rel=0.02)
    assert theirs.translate_batch([["a"] * 2000], max_decoding_length=2)


@pytest.mark.slow
def test_ctranslate2_writes_our_greedy_translations(jaxnmt, tmp_path):
    # With seed 0, two units tie to within rounding, and processors break the tie differently.
    source, target = saved(tmp_path / "ours", "none", seed=1)
    assert jaxnmt("export", "ours", "--out", "theirs").lines == ["theirs"]
    assert "not empty" in jaxnmt("export", "ours", "--out", "theirs").code

    theirs, found = ctranslate2.Translator(str(tmp_path / "theirs")), []
    for units in (source.segment(line).split() for line in english(12)):
        most = 3 * len(units) + 10
        (result,) = theirs.translate_batch([units], beam_size=1, max_decoding_length=most)
        found.append(target.undo(" ".join(result.hypotheses[0])))
    ours = Translator.load(tmp_path / "ours", beam_size=1, **dict.fromkeys(TEXT_RULES, False))
    assert found == ours.translate(english(12))
    assert len(np.unique(found)) > 1


def test_only_a_transformer_is_exported(jaxnmt):
    assert "Only a transformer" in jaxnmt("export", STORED_MODEL, "--out", "theirs").code
    options = "--out", "theirs", "--format", "transformers"
    assert "no layout" in jaxnmt("export", STORED / "transformer", *options).code


def fine_tuned(name, folder):
    """An import in which every array has moved, as in fine-tuning, with its greedy translations."""
    model, rng = imported(name, folder), np.random.default_rng(0)
    weights = model.read_weights()
    moved = {key: x + rng.normal(0, 0.05, x.shape).astype("f") for key, x in weights.items()}
    model.save(model.path, moved, [])
    lines = [pair["source"] for pair in expected(name)["pairs"] if pair["source"].isascii()]
    lines.append("The box \u0f00 is small.")
    source = model.segmenter("en").load()
    limits = [3 * len(source.encode(line)) + 10 for line in lines]
    ours = Translator.load(folder, beam_size=1, **dict.fromkeys(TEXT_RULES, False))
    return zip(lines, limits, ours.translate(lines), strict=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_ctranslate2_gives_an_imported_models_greedy_translations(jaxnmt, tmp_path, name):
    tokenizers = pytest.importorskip("tokenizers", "1")
    ours = list(fine_tuned(name, tmp_path / "ours"))
    tag = ModelFolder.open(tmp_path / "ours").settings.shape.layout.target_tag
    assert jaxnmt("export", "ours", "--out", "ct2").lines
    theirs = ctranslate2.Translator("ct2")
    tokenizer = tokenizers.Tokenizer.from_file("ct2/tokenizer.json").compile()
    for line, limit, wanted in ours:
        tokens = list(map(tokenizer.id_to_token, tokenizer.encode(line).ids))
        options = {"beam_size": 1, "max_decoding_length": limit + bool(tag)}
        (found,) = theirs.translate_batch([tokens], tag and [[tag]], **options)
        ids = list(map(tokenizer.token_to_id, found.hypotheses[0]))
        assert normalize(tokenizer.decode(ids)) == wanted


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_transformers_gives_our_greedy_translations(jaxnmt, tmp_path, name):
    transformers = pytest.importorskip("transformers")  # It needs PyTorch, too large for CI.
    ours = list(fine_tuned(name, tmp_path / "ours"))
    tag = ModelFolder.open(tmp_path / "ours").settings.shape.layout.target_tag
    assert jaxnmt("export", "ours", "--out", "hf", "--format", "transformers").lines
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("hf")
    tokenizer = transformers.AutoTokenizer.from_pretrained("hf")
    for line, limit, wanted in ours:
        # Its cache fails for a T5 whose decoder is deeper than its encoder, as these are.
        options = {"num_beams": 1, "max_length": 1 + limit + bool(tag), "use_cache": False}
        (ids,) = model.generate(**tokenizer(line, return_tensors="pt"), **options)
        assert normalize(tokenizer.decode(ids, skip_special_tokens=True)) == wanted


@pytest.mark.parametrize("name", NAMES)
def test_an_import_goes_back_to_its_published_shape_and_layers(jaxnmt, tmp_path, name):
    shape = imported(name, tmp_path / "ours").settings.shape
    assert jaxnmt("export", "ours", "--out", "hf", "--format", "transformers").lines
    published, again = (Repository.open(x, None) for x in (PUBLISHED / name, tmp_path / "hf"))
    assert shape_of(again.family, again.config) == shape_of(published.family, published.config)
    np.testing.assert_equal(*(layer_weights(Checkpoint(x), shape) for x in (published, again)))
