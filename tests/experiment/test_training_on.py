"""An augmented system trains on from the system before it, wherever that is a fair comparison."""

import json
import re
from pathlib import Path

import pytest
from experiment import stand_ins
from experiment.folders import CONVERGED, ROWS, content, stamps, trained
from support import write_corpus

from jaxnmt.experiment.report import run as report
from jaxnmt.model_store import ModelFolder
from jaxnmt.training import system
from jaxnmt.training.validation import DevScores


def begun_with(name, key):
    settings = json.loads(Path(f"out/training/{name}.ko-en/settings.json").read_text())
    return settings["training"][key]


def continued():
    systems = json.loads(Path("out/results.json").read_text())["systems"]
    return {each["name"]: each["continues"] for each in systems}


def test_the_augmented_system_takes_the_weights_and_the_rate_of_the_baseline(go, monkeypatch):
    first_weights = []

    def create(model, *_):
        first_weights.append(model)
        return stand_ins.state_of(len(first_weights))

    monkeypatch.setattr(system.TrainState, "create", create)
    assert go(*CONVERGED).lines
    assert first_weights[-1] == ModelFolder.open(Path("out/models/baseline.ko-en")).read_network()
    assert begun_with("augmented", "learning_rate") == begun_with("baseline", "learning_rate")
    assert [begun_with(x, "warmup_steps") for x in ("baseline", "augmented")] == [0, 50]
    assert continued() == {"baseline": None, "augmented": "baseline"}
    assert "augmented, from baseline" in Path("out/report.html").read_text()


def test_falling_behind_the_baseline_at_first_does_not_end_training(go, monkeypatch):
    scores = iter([30, 29, 30, 29, 10, 20, 40, 39])
    monkeypatch.setattr(system, "Validator", lambda *_: lambda model: DevScores(next(scores), 3))
    curves = {}

    def plot(experiment, directions, systems):
        curves.update((each.title, report.curve(each)) for each in systems)
        return b""

    monkeypatch.setattr(report, "_plot_curves", plot)
    assert go(*CONVERGED, "training.warmup_steps=0").lines
    points = curves["augmented.ko-en"]
    assert points == [(4, 10), (6, 20), (8, 40), (10, 39)]


@pytest.mark.parametrize(
    "override", ["training.steps=2", "training.patience=0", "backtranslation.train_on=false"]
)
@pytest.mark.slow
def test_it_starts_afresh_if_asked_or_if_the_baseline_was_cut_short(go, override):
    assert go(*CONVERGED, override).lines
    assert begun_with("augmented", "init_from") is None
    assert continued()["augmented"] is None


def test_it_starts_afresh_beside_a_given_baseline(go):
    assert go(*CONVERGED, "segmentation.method=bpe", command="train", out="other").lines
    assert go(*CONVERGED, "backtranslation.baselines=other/models/baseline.ko-en").lines
    assert begun_with("augmented", "init_from") is None


@pytest.mark.slow
def test_each_round_goes_on_from_the_last(go):
    assert go(*CONVERGED, "backtranslation.rounds=2", "backtranslation.fine_tune_steps=1").lines
    starts = [begun_with(x, "init_from") for x in ("round-1-mixed", "augmented-mixed")]
    assert [Path(x).name for x in starts] == ["baseline.ko-en", "round-1.ko-en"]
    (best,) = json.loads(Path("out/results.json").read_text())["best"]
    assert set(best["dev_bleu"]) == {"baseline", "round-1", "augmented"}


@pytest.mark.slow
def test_a_baseline_that_trains_on_from_a_model_hands_on_its_own_weights(go):
    assert go(*CONVERGED, command="train", out="other").lines
    assert go(*CONVERGED, "training.init_from=other/models/baseline.ko-en").lines
    assert Path(begun_with("augmented", "init_from")).samefile("out/models/baseline.ko-en")
    assert begun_with("augmented", "learning_rate") == begun_with("baseline", "learning_rate")


@pytest.mark.slow
def test_turning_it_off_is_named_and_redoes_the_augmented_system_alone(go):
    assert go(*CONVERGED).lines
    before, off = stamps(), "backtranslation.train_on=false"
    assert "with a different backtranslation.train_on" in go(*CONVERGED, off).code
    assert go("--redo", *CONVERGED, off).lines
    assert trained(before) == ["augmented.ko-en"]


def test_train_does_not_change_a_baseline_that_was_trained_on_from(go):
    assert go(*CONVERGED).lines
    refusal = go(*CONVERGED, "training.seed=2", command="train").code
    assert re.search("augmented.ko-en comes from .*training/baseline.ko-en", refusal)


def test_a_moved_folder_goes_on_with_no_training(go):
    assert go(*CONVERGED).lines
    Path("out").rename("moved")
    assert {x.split()[0] for x in go("--dry-run", *CONVERGED, out="moved").lines} == {"reuse"}


@pytest.mark.slow
def test_a_system_is_remade_with_the_one_that_it_trained_on_from(go):
    rounds = *CONVERGED, "backtranslation.rounds=2", "data.monolingual=[mono.en, mono.ko]"
    other = "backtranslation.models=other/models/baseline.en-ko"
    assert go(*CONVERGED, "directions=en-ko", "training.seed=2", out="other").lines
    assert go(*rounds).lines and go("--redo", *rounds, other).lines
    assert go(*rounds, other, out="fresh").lines
    assert content("out") == content("fresh")


@pytest.mark.slow
def test_a_fixed_schedule_goes_on_with_more_steps_on_pairs_from_elsewhere(go):
    write_corpus(Path("made"), ROWS[340:380])
    settings = "training.patience=0", "data.monolingual=null", "data.synthetic.en=made"
    assert go(*settings).lines and go(*settings, "training.steps=9").lines
    assert [x["steps"] for x in json.loads(Path("out/results.json").read_text())["systems"]] == [
        9,
        9,
    ]
