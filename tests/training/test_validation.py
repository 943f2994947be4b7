import dataclasses
import math

import jax
import pytest
from support import pairs, prepare, small_config, train, write_corpus

from jaxnmt.metrics.evaluation import Scoring
from jaxnmt.metrics.scores import bleu_of
from jaxnmt.training.validation import Validator
from jaxnmt.translate.translator import Translator

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("markers", [False, True])
def test_dev_is_scored_as_the_saved_model_would_score_it(tmp_path, markers):
    rows = [(f"{ko} <b>{n}</b>", f"{en} <b>{n}</b>") for n, (ko, en) in enumerate(pairs(20, 3))]
    dev = write_corpus(tmp_path / "tagged", rows)
    # With a fixed norm, 30 steps are too few for an unseen token to become unlikely.
    settings = f"segmentation.markers={markers}", "model.fixed_norm=false"
    config = small_config(tmp_path, *settings, data={"dev": dev})
    folder, prepared = train(config, tmp_path / "run").model, prepare(config, tmp_path / "run")
    scores = Validator(prepared, folder)(folder.load_model())

    search = folder.settings.search.with_text_rules(markers)
    translator = Translator.load(folder.path, **dataclasses.asdict(search) | {"method": "greedy"})
    sources, references = map(list, zip(*rows, strict=True))
    found = translator.translate(sources)
    assert all("<b>" in line for line in found) == markers
    scorer = Scoring.for_model(prepared.tokenizers["en"]).scorer(references)
    assert scores.bleu == bleu_of(scorer.statistics(found).sum(0))

    units = sum(len(folder.segmenter("en").load().encode(line)) + 1 for line in references)
    as_written = -sum(translator.score(sources, references)) / units
    # The model has never seen a tag, so markers in their place are far likelier.
    assert scores.loss < 0.99 * as_written if markers else scores.loss == pytest.approx(as_written)


def test_a_pair_too_long_for_the_model_is_left_out_of_the_loss(tmp_path):
    rows = pairs(20, 3)
    whole_book = tuple(" ".join(side) for side in zip(*pairs(200, 4), strict=True))
    dev = write_corpus(tmp_path / "short", rows)
    config = small_config(tmp_path, data={"dev": dev})
    folder, prepared = train(config, tmp_path / "run").model, prepare(config, tmp_path / "run")
    model = folder.load_model()
    wanted = Validator(prepared, folder)(model).loss

    dev = write_corpus(tmp_path / "long", [*rows, whole_book])
    prepared = prepare(small_config(tmp_path, data={"dev": dev}), tmp_path / "other")
    assert Validator(prepared, folder)(model).loss == pytest.approx(wanted)


def test_a_model_that_has_diverged_scores_nothing(tmp_path):
    config = small_config(tmp_path)
    folder, prepared = train(config, tmp_path / "run").model, prepare(config, tmp_path / "run")
    diverged = jax.tree.map(lambda weights: weights * math.inf, folder.load_model())
    scores = Validator(prepared, folder)(diverged)
    assert scores.bleu == 0 and not math.isfinite(scores.loss)
