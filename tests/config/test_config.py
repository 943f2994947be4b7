import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from jaxnmt.config import schema
from jaxnmt.config.sections import BacktranslationConfig, Config, ModelConfig, load_config
from jaxnmt.errors import UserError
from jaxnmt.experiment.variants import CompareConfig, load_variants

REQUIRED = "source: ko\ntarget: en\ndata: {train: a, dev: b}\n"


def load(tmp_path, text, *overrides):
    (tmp_path / "c.yaml").write_bytes(text.encode())
    return load_config(tmp_path / "c.yaml", overrides)


def test_an_effort_fills_only_what_is_unset_and_leaves_a_chosen_shape(tmp_path):
    best = load(tmp_path, REQUIRED, "effort=best", "model.dropout=0.1")
    assert (best.model.hidden_size, best.model.dropout, best.backtranslation.rounds) == (
        512,
        0.1,
        2,
    )
    assert "model.hidden_size" not in best.unset  # So another effort is a change to a run.
    for shape in ("model.preset=tiny", "model.architecture=transformer", "training.init_from=m"):
        assert load(tmp_path, REQUIRED, "effort=best", shape).model.hidden_size is None
    assert load(tmp_path, REQUIRED, "effort=quick").training.patience == 2


def test_values_that_yaml_misreads_mean_what_they_say(tmp_path):
    text = "training: {learning_rate: 1e-4, steps: 1e5}\nbacktranslation:\n  ratio: 3:1\n"
    config = load(tmp_path, REQUIRED.replace("ko", "no") + text)
    assert (config.source, config.training.learning_rate) == ("no", 0.0001)
    assert (config.training.steps, config.backtranslation.weights(1, 9)) == (100_000, (3, 1))


@pytest.mark.parametrize(
    ("synthetic", "ratio"),
    [(100, (10, 1)), (900, (1, 1)), (3000, (1, 1)), (8000, (1, 2)), (10**6, (1, 4))],
)
def test_the_ratio_follows_the_corpora(synthetic, ratio):
    assert BacktranslationConfig().weights(1000, synthetic) == ratio


def test_a_config_saved_on_windows_or_typed_in_capitals_is_the_same(tmp_path):
    saved = "\ufeff" + REQUIRED.replace("source: ko", "Source: KO ").replace("\n", "\r\n\r\n")
    assert load(tmp_path, saved) == load(tmp_path, REQUIRED)


def test_a_file_may_have_dotted_keys(tmp_path):
    assert load(tmp_path, REQUIRED + "data.test: c").data.test == ("c",)


def test_overrides_win(tmp_path):
    config = load(tmp_path, REQUIRED, "training.steps=50", "data.train=[x, y]")
    assert (config.training.steps, config.data.train, config.data.dev) == (50, ("x", "y"), ("b",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (REQUIRED + "model: {hiden_size: 4}", "Did you mean model.hidden_size"),
        (REQUIRED + "steps: 4", "Did you mean training.steps"),
        (REQUIRED + "model: {dropout: 1.5}", "model.dropout is 1.5"),
        (REQUIRED + "model:\n  dropout: 0,2", "model.dropout is '0,2'"),
        (REQUIRED + "model: {architecture: transformer, forget_bias: 1}", "is for luong_lstm"),
        (REQUIRED + "cleaning.held_out_match: exact", "is gone: near .* Delete the key"),
        (REQUIRED + "source: de", "line 4: source is given twice"),
        (REQUIRED + "model:\n\tlayers: 1", "line 5"),
        (REQUIRED + "backtranslation: {ratio: half}", "real:synthetic"),
        (REQUIRED.replace(", dev: b", ""), "data.dev is required"),
        (REQUIRED.replace("ko", "../ko"), "language code"),
        (REQUIRED + "#" * schema.MAX_YAML_CHARACTERS, "over 200,000 characters"),
        ("", "holds no settings"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, text)


@given(st.sampled_from(schema.keys_of(Config)), st.text("[]{}:,'\"&*-.019aekon \n"))
def test_any_override_gives_a_config_or_a_message(key, value):
    settings = schema.parse_yaml(REQUIRED, "test")
    with contextlib.suppress(UserError):
        assert schema.build(Config, schema.override(settings, [f"{key}={value}"])).data.train


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_load(path):
    assert "en" in load_config(path).languages
    if "compare:" in path.read_text():
        assert len(load_variants(path).trained) >= 2


def test_the_manual_lists_exactly_the_keys():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    keys = {*schema.keys_of(Config), *(f"compare.{x}" for x in schema.keys_of(CompareConfig))}
    assert set(re.findall(r"^\| `([\w.]+)` \|", manual, re.M)) == keys


def test_a_stored_model_may_hold_a_key_that_its_architecture_ignores():
    stored = {"architecture": "bahdanau_gru", "forget_bias": 1}
    assert schema.build(ModelConfig, stored).forget_bias == 1


def test_the_reference_config_takes_any_architecture():
    path = ROOT / "configs" / "koen-reference.yaml"
    assert load_config(path, ["model.architecture=bahdanau_gru"]).model.lexical is False
