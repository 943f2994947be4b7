"""Records of format 1 are rewritten once, and the work that they describe stays valid."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from support import STORED

from jaxnmt import migration
from jaxnmt.config.sections import REMOVED_KEYS
from jaxnmt.storage.manifests import flatten

SECOND = STORED.with_name("0.2.0")
RUNS = [(STORED, "finished-run.yaml"), (SECOND, "run.yaml")]


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True) / "finished-run"


def edit(paths, change):
    for path in paths:
        change(stored := json.loads(path.read_text()))
        stored.pop("crc32", None)
        path.write_text(json.dumps(stored))


def content(folder):
    files = filter(Path.is_file, folder.rglob("[!.]*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def actions(outcome):
    """Of a plan, less the look-up and the choice of a best model, which are newer than it."""
    stages = (line.split()[:2] for line in outcome.lines)
    return {action for action, name in stages if not re.search("best|-dev|look-up", name)}


@pytest.mark.parametrize(("stored", "config"), RUNS)
def test_a_dry_run_reuses_the_work_and_writes_nothing(jaxnmt, tmp_path, stored, config):
    run = shutil.copytree(stored, tmp_path, dirs_exist_ok=True) / "finished-run"
    for name in (config, run / "config.yaml"):
        assert actions(jaxnmt("run", name, "--out", run, "--dry-run")) == {"reuse"}
    assert content(run) == content(stored / "finished-run")


@pytest.mark.parametrize(
    "stored",
    [STORED / "finished-run", STORED / "comparison", SECOND / "half-done-run"],
    ids=lambda path: path.name,
)
@pytest.mark.slow
def test_only_records_change_and_a_kill_at_any_point_changes_nothing(tmp_path, monkeypatch, stored):
    def replace(path, target):
        if not left.pop():
            raise KeyboardInterrupt
        return rename(path, target)

    migration.migrate(whole := shutil.copytree(stored, tmp_path / "whole"))
    assert migration.is_old(stored) and not migration.is_old(whole)
    changed = {path.suffix for path, _ in content(whole).items() - content(stored).items()}
    assert changed <= {".json", ".yaml"} and not list(whole.rglob("defaults.json"))
    for record in whole.rglob("config.yaml"):
        assert not flatten(yaml.safe_load(record.read_bytes())).keys() & REMOVED_KEYS.keys()

    migration.undo(migration.migrate(undone := shutil.copytree(stored, tmp_path / "undone")))
    assert content(undone) == content(stored) and not (undone / "test-set").exists()

    rename = Path.replace
    for writes in range(1, 12):
        killed, left = shutil.copytree(stored, tmp_path / str(writes)), [False] + [True] * writes
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", replace)
            migration.migrate(killed)
        assert migration.is_old(killed)
        migration.migrate(killed)
        assert content(killed) == content(whole)


def test_a_run_of_the_first_release_knows_which_values_were_chosen(jaxnmt, run):
    command = "run", "finished-run.yaml", "--out", run, "--dry-run"
    spelled = ["training.learning_rate=0.003", "model.preset=tiny", "segmentation.markers=false"]
    assert actions(jaxnmt(*command, *spelled)) == {"reuse"}
    assert "different training.learning_rate" in jaxnmt(*command, "training.learning_rate=1").out
    assert "different segmentation.markers" in jaxnmt(*command, "segmentation.markers=true").out
    assert "different model.hidden_size" in jaxnmt(*command, "model.hidden_size=auto").out


@pytest.mark.slow
def test_a_run_from_before_a_default_goes_on_without_it(jaxnmt, run):
    def older(stored):
        stored.get("model", {}).pop("lexical", None)
        stored.get("training", {}).pop("weight_decay", None)
        if mixing := stored.get("backtranslation"):
            mixing["tagged"] = [False] * len(mixing["tagged"])

    edit(run.glob("training/*/*.json"), older)
    command = "run", "finished-run.yaml", "--out", run
    assert actions(jaxnmt(*command, "--dry-run")) == {"reuse"}
    assert "different training.weight_decay" in jaxnmt(*command, "training.weight_decay=0.2").code
    assert jaxnmt(*command).lines
    kept = yaml.safe_load((run / "config.yaml").read_bytes())["chosen"]["augmented.ko-en"]
    assert [kept[x] for x in ("lexical", "weight_decay", "tagged", "batch_size")] == [0, 0, 0, 128]
    assert actions(jaxnmt("run", run / "config.yaml", "--out", run, "--dry-run")) == {"reuse"}
    model = json.loads((run / "models/baseline.ko-en/manifest.json").read_bytes())["settings"]
    assert model["search"]["length_penalty"] == 1


def test_text_that_nothing_was_trained_on_is_prepared_again_by_todays_rules(jaxnmt, run):
    for name in ("training", "backtranslation", "models"):
        shutil.rmtree(run / name)
    lines = jaxnmt("prepare", "finished-run.yaml", "--out", run).lines
    assert "Dropped from train: held_out 1." in lines


def test_a_migration_that_meets_damage_changes_nothing(jaxnmt, run):
    (run / "training/baseline.ko-en/settings.json").write_text("{")
    before = content(run)
    assert "settings.json is damaged" in jaxnmt("run", "finished-run.yaml", "--out", run).code
    assert content(run) == before


def test_a_migrated_runs_deleted_text_is_made_again(jaxnmt, tmp_path):
    run = shutil.copytree(SECOND, tmp_path, dirs_exist_ok=True) / "finished-run"
    assert jaxnmt("prepare", "run.yaml", "--out", run).lines
    (run / "prepared/test.en").unlink()
    assert jaxnmt("prepare", "run.yaml", "--out", run).lines
    assert (run / "prepared/test.en").read_bytes() == (SECOND / "corpus/test.en").read_bytes()


@pytest.mark.slow
def test_a_job_goes_on_though_a_search_key_is_newer_than_it(jaxnmt, run):
    job = run.with_name("half-done-job")
    edit([job / "recipe.json"], lambda stored: stored["search"].pop("lookahead"))
    options = "-i", "sentences.en", "--chunk-size", 4
    assert jaxnmt("backtranslate", "model", "--out", job, *options).lines
    assert (job / "synthetic.ko").read_bytes() == run.with_name("sentences.ko").read_bytes()
