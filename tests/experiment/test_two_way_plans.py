"""What becomes of a run whose baselines are one network, as its config changes."""

import json
from pathlib import Path

import pytest
from experiment.folders import content, stamps, trained

from jaxnmt.experiment.steps import reversing

AUTO, ALONE = "two_way=null", "data.monolingual=null"


def is_two_way():
    return not Path("out/training/baseline.en-ko/checkpoints").exists()


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ("training.seed=2", True),
        ("model.architecture=bahdanau_gru", False),
        ("model.tie_embeddings=none", False),
    ],
)
def test_it_is_the_default_for_an_lstm_on_few_pairs(go, change, wanted):
    assert go(AUTO, change).lines
    assert is_two_way() == wanted
    systems = json.loads(Path("out/results.json").read_text())["systems"]
    assert [x["synthetic_epochs"] is None for x in systems] == [True, False] * 2


def test_many_pairs_train_one_way_and_what_cannot_be_shared_is_refused(go, monkeypatch):
    monkeypatch.setattr(reversing, "MOST_TWO_WAY_PAIRS", 199)
    assert go(AUTO, ALONE).lines and not is_two_way()
    assert "two_way trains both" in go("two_way=true", "model.tie_embeddings=none").code


def test_more_steps_need_no_redo_and_another_direction_no_training(go):
    assert go(AUTO, ALONE, "directions=en-ko").lines
    before = stamps()
    assert go(AUTO, ALONE).lines and trained(before) == []
    assert go(AUTO, ALONE, "training.steps=9").lines
    assert go(AUTO, ALONE, "training.steps=9", out="fresh").lines
    assert content("out") == content("fresh")


@pytest.mark.parametrize(("first", "second"), [("true", "false"), ("false", "true")])
def test_changing_it_is_a_conflict_and_then_leaves_what_a_fresh_run_would(go, first, second):
    assert go(f"two_way={first}").lines
    assert "baseline.ko-en was made with a different" in go(f"two_way={second}").code
    assert go(f"two_way={second}", "--redo").lines and go(f"two_way={second}", out="fresh").lines
    assert content("out") == content("fresh")
