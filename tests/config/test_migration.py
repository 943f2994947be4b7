import json
import shutil

import pytest
from support import STORED

from jaxnmt.config import migration, schema
from jaxnmt.config.sections import Config, load_config


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True) / "finished-run"


def edit(paths, change):
    for path in paths:
        change(stored := json.loads(path.read_text()))
        stored.pop("crc32", None)
        path.write_text(json.dumps(stored))


def actions(outcome):
    """Of a plan, less the choice of a best model, which the first release did not make."""
    stages = (line.split()[:2] for line in outcome.lines)
    return {action for action, name in stages if "best." not in name and "-dev." not in name}


def test_every_key_has_a_value_for_folders_that_do_not_mention_it():
    corpora = {f"data.{name}" for name in ("train", "dev", "test", "monolingual")}
    for key in {key for key in schema.keys_of(Config) if "." in key} - corpora:
        section = migration.OLD_DEFAULTS
        for name in key.split("."):
            assert name in section, f"Add {key} to format-1-defaults.json."
            section = section[name]


def test_a_run_of_the_first_release_knows_which_values_were_chosen(jaxnmt, run):
    command = "run", "finished-run.yaml", "--out", run, "--dry-run"
    spelled = ["training.learning_rate=0.003", "model.preset=tiny", "model.lexical=true"]
    assert actions(jaxnmt(*command)) == actions(jaxnmt(*command, *spelled)) == {"reuse"}
    assert "different training.learning_rate" in jaxnmt(*command, "training.learning_rate=1").out
    assert "different model.hidden_size" in jaxnmt(*command, "model.hidden_size=auto").out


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
    config = load_config(run / "config.yaml")
    kept = config.model.lexical, config.training.weight_decay, config.backtranslation.tagged
    assert kept == (False, 0, False)
    assert (config.training.batch_size, config.cleaning.held_out_match) == (128, "exact")


def test_a_job_goes_on_though_a_search_key_is_newer_than_it(jaxnmt, run):
    job = run.with_name("half-done-job")
    edit([job / "recipe.json"], lambda stored: stored["search"].pop("lookahead"))
    options = "-i", "sentences.en", "--chunk-size", 4
    assert jaxnmt("backtranslate", "model", "--out", job, *options).lines
    assert (job / "synthetic.ko").read_bytes() == run.with_name("sentences.ko").read_bytes()
