import jax
import numpy as np
import pytest
from support import random_model, small_config, train

import jaxnmt
from jaxnmt.batch import BOS, EOS
from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import TEXT_RULES, ModelConfig
from jaxnmt.models.random import NO_DROPOUT
from jaxnmt.tokenize.units import RESERVED, Vocabulary
from jaxnmt.training.two_way import TwoWay

pytestmark = pytest.mark.slow

RAW = dict.fromkeys(TEXT_RULES, False)
SHAPE = {
    "hidden_size": 8,
    "layers": 1,
    "lexical": True,
    "fixed_norm": True,
    "alignment_biases": True,
}


@jax.jit
def logits(model, source, previous):
    return model.output_layer(model.features(source, previous, NO_DROPOUT))[0]


def test_each_one_way_model_has_the_networks_logits_for_its_targets_units():
    english, german = (
        Vocabulary([*RESERVED, *x.split()]) for x in ("a hand is", "ist ein hand da")
    )
    two_way = TwoWay(resolve_model(ModelConfig(**SHAPE)), english, german)
    both = two_way.vocabulary
    assert len(both) == len(RESERVED) + 6
    network = jax.device_get(random_model(0, (len(both),) * 2, tie_embeddings="all", **SHAPE))

    def ids(source, target, read, written):
        first, second = (
            [x.ids[unit] for unit in y.units[-3:]] for x, y in ((source, read), (target, written))
        )
        return np.array([[*first, EOS]]), np.array([[BOS, *second]])

    for model, sides in zip(
        two_way.models(network), ((english, german), (german, english)), strict=True
    ):
        whole = logits(network, *ids(both, both, *sides))
        columns = [both.ids[unit] for unit in sides[1].units]
        np.testing.assert_allclose(
            logits(model, *ids(*sides, *sides)), whole[:, columns], atol=1e-4
        )


def test_one_training_leaves_two_models_that_score_as_they_were_validated(tmp_path):
    settings = "two_way=null", "training.steps=400", "training.validate_every=200"
    back = train(small_config(tmp_path, *settings, "directions=en-ko"), tmp_path / "run")
    forward = train(small_config(tmp_path, *settings), tmp_path / "run")
    assert [x.parent.name for x in tmp_path.glob("run/training/*/checkpoints")] == [
        "baseline.ko-en"
    ]
    for trained in (forward, back):
        source, target = (
            (tmp_path / f"dev.{x}").read_text().splitlines() for x in trained.model.languages
        )
        found = jaxnmt.Translator.load(trained.model.path, beam_size=1, **RAW).translate(source)
        bleu = jaxnmt.evaluate(found, target, trained.model.settings.target, tokenize="13a")["bleu"]
        assert 5 < bleu == pytest.approx(trained.history.best.bleu)
        assert [path.name for path in trained.last] == ["200", "400"]
