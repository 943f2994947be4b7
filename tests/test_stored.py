"""Folders that a release wrote must open, and go on, in every later one. Never remake them.

Those in `format-1` are 0.1.0's. Their text comes from the demo's grammar. To keep them small,
TensorBoard's files were deleted, and so were the checkpoints of finished training, but for those in
the comparison's ensembles.
"""

import json
import shutil

import pytest
import yaml
from support import STORED

from jaxnmt.config.sections import TEXT_RULES
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_stored_lines
from jaxnmt.training.settings import Settings
from jaxnmt.translate.translator import Translator

pytestmark = pytest.mark.slow

SECOND = STORED.with_name("0.2.0")
WORK = ("**/weights.safetensors", "**/shards/*", "**/chunks/*", "**/output.*")


@pytest.fixture
def stored(tmp_path):
    """A copy of them all in the working folder, from which their configs name the corpus."""
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


@pytest.fixture(params=["0.2.0", "format-2"])
def later(tmp_path, request):
    """As `stored`, for release 0.2.0 and for format 2."""
    return shutil.copytree(STORED.with_name(request.param), tmp_path, dirs_exist_ok=True)


def read_json(path):
    return json.loads(path.read_bytes())


def work_in(folder):
    """When each file that took work to make was written."""
    found = {path: path.stat().st_mtime_ns for pattern in WORK for path in folder.glob(pattern)}
    assert found
    return found


@pytest.mark.parametrize(
    "folder",
    [STORED / "gru", STORED / "transformer", SECOND / "markers", SECOND / "imported"],
    ids=lambda folder: folder.name,
)
def test_a_model_translates_as_it_did(folder):
    rows = (line.split("\t") for line in read_stored_lines(folder.with_suffix(".tsv")))
    sources, texts, scores = zip(*rows, strict=True)
    translator = Translator.load(folder, precision="float32", **dict.fromkeys(TEXT_RULES, False))
    found = [best for (best,) in translator.translate_nbest(sources)]
    assert [each.text for each in found] == list(texts)
    assert [each.log_probability for each in found] == pytest.approx(
        list(map(float, scores)), abs=0.05
    )


def test_a_gru_that_was_saved_with_an_lstms_keys_opens_and_ignores_them(stored):
    manifest = read_json(stored / "gru/manifest.json")
    manifest["settings"]["model"] |= {"attention": "scaled", "forget_bias": 1.0}
    (stored / "gru/manifest.json").write_text(json.dumps(manifest))
    source, text, _ = read_stored_lines(STORED / "gru.tsv")[0].split("\t")
    assert Translator.load(stored / "gru", precision="float32").translate([source]) == [text]


def test_a_finished_run_does_nothing_again_and_gives_its_scores(jaxnmt, stored):
    def scores():
        systems = read_json(run / "results.json")["systems"]
        return [x[key] for x in systems for key in ("name", "steps", "bleu", "chrf")]

    run = stored / "finished-run"
    work, before = work_in(run), scores()
    lines = jaxnmt("run", "finished-run.yaml", "--out", run).lines
    assert any(line.startswith("ko-en: back-translation cannot be judged") for line in lines)
    assert work_in(run).items() >= work.items()
    assert scores() == pytest.approx(before)
    assert ModelFolder.open(run / "models/best.ko-en").languages == ("ko", "en")


def test_a_run_that_started_from_a_model_is_not_trained_again(jaxnmt, stored):
    start = "training.init_from=finished-run/models/baseline.ko-en"
    settings = start, "training.steps=20", "training.keep_last=0"
    work = work_in(stored / "tuned-run")
    assert jaxnmt("train", "finished-run.yaml", "--out", "tuned-run", *settings).lines
    assert work_in(stored / "tuned-run").items() >= work.items()


def test_a_run_that_trained_on_a_near_copy_of_test_says_so_and_a_new_one_drops_it(jaxnmt, stored):
    caveat = "trained on copies or near copies of"
    assert caveat in jaxnmt("run", "finished-run.yaml", "--out", "finished-run").out
    assert caveat in (stored / "finished-run/report.html").read_text("utf-8")
    assert read_json(stored / "finished-run/results.json")["test_lines_in_training"] > 0
    lines = jaxnmt("prepare", "finished-run.yaml", "--out", "new").lines
    expected = [f"Dropped from {name}: held_out 1." for name in ("train", "monolingual en")]
    assert [line for line in lines if line.startswith("Dropped from")] == expected


def test_a_killed_run_goes_on_from_its_step_with_its_settings(jaxnmt, stored):
    work = stored / "killed-run/training/baseline.ko-en"
    (saved,) = read_json(work / "checkpoints/10/history/metadata")["validations"]
    outcome = jaxnmt("train", "killed-run.yaml", "--out", "killed-run")
    assert outcome.lines == ["killed-run/models/baseline.ko-en"]
    assert "going on from step 10" in outcome.err
    history = read_json(work / "manifest.json")["history"]
    first, second = history["validations"]
    assert (first, second["step"]) == (saved | {"dev_loss": None, "reverse_bleu": None}, 20)
    assert second["loss"] < first["loss"]
    settings = read_json(work / "settings.json")["training"]
    assert (settings["batch_size"], settings["learning_rate"]) == (128, 0.003)
    kept = Settings.read(work / "settings.json").training
    assert (kept.min_bleu_gain, kept.min_loss_gain) == (0, 1)


def test_a_half_done_job_translates_only_its_missing_chunk(jaxnmt, stored):
    job = stored / "half-done-job"
    work, command = work_in(job), ["backtranslate", "model", "--out", job]
    assert jaxnmt(*command, "--status").lines == ["2 of 3 chunks are done. Missing: 1"]
    assert jaxnmt(*command, "-i", "sentences.en", "--chunk-size", 4).lines
    assert [path.name for path, _ in work_in(job).items() - work.items()] == ["000001.tsv"]
    assert (job / "synthetic.ko").read_bytes() == (stored / "sentences.ko").read_bytes()


def test_a_comparison_does_nothing_again_and_gives_its_scores(jaxnmt, stored):
    def scores():
        variants = read_json(comparison / "results.json")["variants"]
        return [x[kind]["bleu"] for x in variants for kind in ("single", "ensemble")]

    comparison = stored / "comparison"
    work, before = work_in(comparison), scores()
    assert jaxnmt("compare", "comparison.yaml", "--out", comparison).lines
    assert work_in(comparison).items() >= work.items()
    assert scores() == pytest.approx(before)


def test_a_finished_run_with_markers_does_nothing_again_and_gives_its_scores(jaxnmt, later):
    def scores():
        return [
            (x["name"], x["bleu"], x["chrf"]) for x in read_json(run / "results.json")["systems"]
        ]

    run = later / "finished-run"
    work, before = work_in(run), scores()
    assert jaxnmt("run", "run.yaml", "--out", run).lines
    assert work_in(run).items() >= work.items()
    assert scores() == before


def test_a_run_that_was_stopped_in_its_augmented_system_goes_on_from_there(jaxnmt, later):
    run = later / "half-done-run"
    work = {path: time for path, time in work_in(run).items() if "augmented" not in str(path)}
    (saved,) = (run / "training/augmented.ko-en/checkpoints").iterdir()
    steps = yaml.safe_load((later / "run.yaml").read_bytes())["training"]["steps"]
    assert f"going on from step {saved.name}" in jaxnmt("run", "run.yaml", "--out", run).err
    assert work_in(run).items() >= work.items()
    assert [x["steps"] for x in read_json(run / "results.json")["systems"]] == [steps, steps]
