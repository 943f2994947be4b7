import json
import shutil
import signal

import pytest
from support import signal_when, write_config

from jaxnmt.config import load_config
from jaxnmt.errors import UserError
from jaxnmt.experiment.run import train
from jaxnmt.inference.folder import ModelFolder
from jaxnmt.stages import exclusive

SETTINGS = ["training.steps=300", "training.checkpoint_every=70", "training.validate_every=100"]
WORK = "training/baseline.ko-en"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(load_config(write_config(folder), SETTINGS), folder / "run")
    return folder / "config.yaml", folder / "run"


def outcome(run):
    history = json.loads((run / WORK / "manifest.json").read_text())["history"]
    return history["validations"], (run / "models/baseline.ko-en/weights.safetensors").read_bytes()


def test_training_learns(unbroken):
    first, _, last = outcome(unbroken[1])[0]
    assert last["loss"] < first["loss"] - 0.5
    assert last["bleu"] > first["bleu"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda x: x.name)
def test_a_killed_and_resumed_run_equals_an_unbroken_one(unbroken, tmp_path, number, caplog):
    config, whole = unbroken
    command = ["train", config, "--out", tmp_path, *SETTINGS]
    assert signal_when(command, (tmp_path / WORK / "checkpoints/70").exists, number) == -number
    with caplog.at_level("INFO", "jaxnmt"):
        train(load_config(config, SETTINGS), tmp_path)
    assert "going on from step" in caplog.text
    assert outcome(tmp_path) == outcome(whole)


def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(unbroken, tmp_path, caplog):
    run = shutil.copytree(unbroken[1], tmp_path / "run")
    (run / WORK / "manifest.json").unlink()
    shutil.rmtree(run / WORK / "checkpoints/300/state")
    train(load_config(unbroken[0], SETTINGS), run)
    assert "checkpoints/300 is damaged" in caplog.text
    assert outcome(run) == outcome(unbroken[1])


def test_more_steps_go_on_and_any_other_change_is_refused(unbroken, tmp_path):
    run = shutil.copytree(unbroken[1], tmp_path / "run")
    with pytest.raises(UserError, match="different model.layers"):
        train(load_config(unbroken[0], [*SETTINGS, "model.layers=2"]), run)
    longer = train(
        load_config(unbroken[0], [*SETTINGS, "training.steps=310", "search.beam_size=9"]), run
    )
    assert ModelFolder.open(longer.folder.path).settings.search.beam_size == 9
    assert [each.step for each in longer.history.validations] == [100, 200, 300, 310]


def test_a_second_run_in_one_folder_is_refused(unbroken, tmp_path):
    with exclusive(tmp_path), pytest.raises(UserError, match="Another jaxnmt"):
        train(load_config(unbroken[0]), tmp_path)


def test_fewer_steps_than_were_done_end_the_run_with_a_model(unbroken, tmp_path):
    run = shutil.copytree(unbroken[1], tmp_path / "run")
    (run / WORK / "manifest.json").unlink()
    shutil.rmtree(run / WORK / "checkpoints/300")
    ended = train(load_config(unbroken[0], [*SETTINGS, "training.steps=50"]), run)
    assert ended.history.validations[-1].step == 280
