import json
import math
import re
import resource
import shutil
import signal
import subprocess
import sys

import pytest
from support import ROOT, needs_java, signal_when, train, write_config

from jaxnmt.config.sections import load_config
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.claims import exclusive
from jaxnmt.storage.manifests import digest
from jaxnmt.storage.mirror import Mirror
from jaxnmt.training.checkpoints import Checkpoints
from jaxnmt.training.history import History

pytestmark = pytest.mark.slow

SETTINGS = ["training.steps=300", "training.checkpoint_every=70", "training.validate_every=100"]
WORK = "training/baseline.ko-en"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(load_config(write_config(folder), SETTINGS), folder / "run")
    return folder / "config.yaml", folder / "run"


def outcome(run):
    history = json.loads((run / WORK / "manifest.json").read_text())["history"]
    return history["validations"], digest(run / "models/baseline.ko-en/weights.safetensors")


def test_training_learns(unbroken):
    first, _, last = outcome(unbroken[1])[0]
    assert last["loss"] < first["loss"] - 0.5
    assert last["bleu"] > first["bleu"] and last["dev_loss"] < first["dev_loss"]
    (events,) = unbroken[1].glob("tensorboard/baseline.ko-en/events.*")
    assert [events.read_bytes().count(x) for x in (b"dev_bleu", b"dev_loss", b"loss")] == [3, 3, 6]


def test_adapters_resume_to_the_same_bytes_from_checkpoints_without_the_model(unbroken, tmp_path):
    config, whole = unbroken
    start = whole / "models/baseline.ko-en"
    settings = f"training.init_from={start}", "training.lora_rank=2", "training.validate_every=20"
    for out, steps in (("resumed", 20), ("resumed", 40), ("straight", 40)):
        train(load_config(config, [*settings, f"training.steps={steps}"]), tmp_path / out)
    last = [tmp_path / x / "checkpoints/baseline.ko-en/40" for x in ("resumed", "straight")]
    resumed, straight, before = (ModelFolder.open(x).read_network() for x in (*last, start))
    changed = {name for name in before if (before[name] != resumed[name]).any()}
    assert changed == {name for name in before if name.endswith("kernel")}
    assert all((resumed[name] == straight[name]).all() for name in before)
    assert (
        "frozen" not in (tmp_path / "resumed" / WORK / "checkpoints/40/state/_METADATA").read_text()
    )
    with pytest.raises(UserError, match="training.init_from"):
        train(load_config(config, ["training.lora_rank=2"]), tmp_path / "nothing")


@needs_java
@pytest.mark.long
def test_sigterm_saves_even_after_komoran_has_run(unbroken, tmp_path, caplog):
    config, whole = unbroken
    code = "from jaxnmt.tokenize import korean; from jaxnmt.cli.main import main; "
    command = [sys.executable, "-c", f"{code} korean.morphemes('했어요', 'komoran'); main()"]
    arguments = ["train", config, "--out", tmp_path, *SETTINGS]
    saved = (tmp_path / WORK / "checkpoints/70").exists
    assert signal_when(arguments, saved, signal.SIGTERM, command) == -signal.SIGTERM
    with caplog.at_level("INFO", "jaxnmt"):
        train(load_config(config, SETTINGS), tmp_path)
    assert int(re.findall(r"going on from step (\d+)", caplog.text)[0]) > 70
    assert outcome(tmp_path) == outcome(whole)


@pytest.mark.long
def test_a_run_begun_in_bfloat16_goes_on_where_there_is_none(tmp_path, simulate, caplog):
    config, every = write_config(tmp_path, search={"batch_size": 8}), "training.validate_every=30"
    simulate("accelerator")
    assert (
        train(load_config(config, [every]), tmp_path / "run").settings.training.precision
        == "bfloat16"
    )
    simulate("float32-accelerator")
    resumed = train(load_config(config, [every, "training.steps=60"]), tmp_path / "run")
    first, second = resumed.history.validations
    assert (first.step, second.step, second.loss < first.loss) == (30, 60, True)
    assert "lacks bfloat16, so training is in float32" in caplog.text


@pytest.mark.long
def test_a_run_that_is_killed_at_random_moments_equals_an_unbroken_one(tmp_path):
    script = [
        sys.executable,
        ROOT / "scripts/kill_run.py",
        "--work",
        tmp_path / "w",
        "--kills",
        "3",
    ]
    assert "After 3 kills, 27 files are the same" in subprocess.check_output(script, text=True)


@pytest.fixture
def unfinished(unbroken, tmp_path):
    """As a kill after the last checkpoint leaves it."""
    run = shutil.copytree(unbroken[1], tmp_path / "run")
    (run / WORK / "manifest.json").unlink()
    return run


@pytest.mark.parametrize("damage", ["missing", "changed"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(
    unbroken, unfinished, caplog, damage
):
    steps = unfinished / WORK / "checkpoints"
    shutil.rmtree(steps / "300/state")
    if damage == "changed":
        shutil.copytree(steps / "280/state", steps / "300/state")
    train(load_config(unbroken[0], SETTINGS), unfinished)
    assert "checkpoints/300 is damaged" in caplog.text
    assert outcome(unfinished) == outcome(unbroken[1])


def test_a_checkpoint_with_no_position_or_checksum_resumes_the_same(unbroken, unfinished):
    shutil.rmtree(unfinished / WORK / "checkpoints/300")
    path = unfinished / WORK / "checkpoints/280/history/metadata"
    history = json.loads(path.read_text())
    del history["position"], history["crc32"]
    path.write_text(json.dumps(history))
    train(load_config(unbroken[0], SETTINGS), unfinished)
    assert outcome(unfinished) == outcome(unbroken[1])


def test_a_damaged_model_is_named_and_no_worse_one_takes_its_place(unbroken, unfinished):
    (weights := unfinished / "models/baseline.ko-en/weights.safetensors").write_bytes(b"torn")
    for _ in range(2):  # When its training ends, and when that is finished.
        with pytest.raises(UserError, match="baseline.ko-en/weights.safetensors is damaged"):
            train(load_config(unbroken[0], SETTINGS), unfinished)
    assert weights.read_bytes() == b"torn"
    shutil.copyfile(unbroken[1] / weights.relative_to(unfinished), weights)
    train(load_config(unbroken[0], SETTINGS), unfinished)
    assert outcome(unfinished) == outcome(unbroken[1])


def test_a_full_disk_gets_a_message_and_loses_nothing(unbroken, unfinished, monkeypatch):
    shutil.rmtree(unfinished / WORK / "checkpoints/300")
    save, limits = Checkpoints.save, resource.getrlimit(resource.RLIMIT_FSIZE)

    def save_in_little_room(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            save(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="If the disk is full"):
        patch.setattr(Checkpoints, "save", save_in_little_room)
        train(load_config(unbroken[0], SETTINGS), unfinished)
    train(load_config(unbroken[0], SETTINGS), unfinished)
    assert outcome(unfinished) == outcome(unbroken[1])


def test_weights_that_are_not_finite_are_never_saved(unbroken, unfinished, monkeypatch):
    shutil.rmtree(unfinished / WORK / "checkpoints/300")
    monkeypatch.setattr(History, "learning_rate", lambda x, _: math.inf if x.step == 299 else 0.01)
    with pytest.raises(UserError, match="NaN near step 300"):
        train(load_config(unbroken[0], SETTINGS), unfinished)
    assert [path.name for path in (unfinished / WORK / "checkpoints").iterdir()] == ["280"]


def test_more_steps_go_on_and_any_other_change_is_refused(unbroken, tmp_path):
    run = shutil.copytree(unbroken[1], tmp_path / "run")
    with pytest.raises(UserError, match="different model.layers"):
        train(load_config(unbroken[0], [*SETTINGS, "model.layers=2"]), run)
    changes = ["training.steps=310", "search.beam_size=9", "training.profile_from=302"]
    longer = train(load_config(unbroken[0], [*SETTINGS, *changes]), run)
    assert list(run.glob("tensorboard/baseline.ko-en/plugins/profile/*/*.xplane.pb"))
    assert ModelFolder.open(longer.model.path).settings.search.beam_size == 9
    assert [each.step for each in longer.history.validations] == [100, 200, 300, 310]


def test_a_second_run_in_one_folder_is_refused(unbroken, tmp_path):
    with exclusive(tmp_path, Mirror()), pytest.raises(UserError, match="Another jaxnmt"):
        train(load_config(unbroken[0]), tmp_path)


def test_steps_may_be_lowered_as_far_as_the_last_checkpoint(unbroken, unfinished):
    shutil.rmtree(unfinished / WORK / "checkpoints/300")
    with pytest.raises(UserError, match="it has trained 280"):
        train(load_config(unbroken[0], [*SETTINGS, "training.steps=50"]), unfinished)
    ended = train(load_config(unbroken[0], [*SETTINGS, "training.steps=280"]), unfinished)
    assert ended.history.validations[-1].step == 280
    train(load_config(unbroken[0], SETTINGS), unfinished)
    assert outcome(unfinished) == outcome(unbroken[1])
