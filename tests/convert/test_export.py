import dataclasses

import jax
import numpy as np
import pytest
from support import STORED_MODEL, english, random_model

from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import TEXT_RULES, ModelConfig
from jaxnmt.model_store import ModelFolder
from jaxnmt.models.architectures import named_arrays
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
    (expected,) = Translator.load(tmp_path / "ours").score([text], [korean])
    assert sum(scored.log_probs) == pytest.approx(expected, rel=0.02)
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
    assert "runs only a transformer" in jaxnmt("export", STORED_MODEL, "--out", "theirs").code
