"""Nothing that jaxnmt did not write is replaced."""

import shutil

import pytest
from support import STORED, write_config

from jaxnmt.demo.corpus import demo_config


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def run(tmp_path):
    """A copy of the stored finished run, beside its config and its corpus."""
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True) / "finished-run"


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("run config.yaml", "results.json", '{"kind": "results", "accuracy": 0.9}'),
        ("run config.yaml", "results.json", '{"kind": "comparison", "format_version": 1}'),
        ("run config.yaml", "results.json", "[1]"),
        ("run config.yaml", "report.html", "<title>Mine</title>"),
        (
            "run config.yaml data.monolingual=dev.en",
            "models/augmented.en-ko/weights.safetensors",
            "mine",
        ),
        ("run", "demo-corpus/train.en", "Mine."),
        ("run segmentation.tokenizers.ko=none", "results.json", "mine"),
        ("prepare config.yaml", "prepared/test.en", "Mine."),
        ("train config.yaml", "models/baseline.ko-en/manifest.json", "{}"),
        ("train config.yaml", "checkpoints/baseline.ko-en/500/weights", "mine"),
        ("prepare config.yaml", "config.yaml", "name: mine\nversions: {python: '3.12'}\n"),
        ("prepare config.yaml", "config.yaml", "# My copy.\nversions:\n  jaxnmt: 0.1.0\n"),
        ("compare config.yaml", "results.json", "not JSON"),
        ("compare config.yaml", "report.html", "mine"),
        ("compare config.yaml", "variants/a/models/baseline.ko-en/manifest.json", "{}"),
        ("compare config.yaml", "f1-by-rank.png", "mine"),
    ],
)
def test_a_users_file_is_refused_before_anything_is_written(jaxnmt, tmp_path, command, name, text):
    write_config(tmp_path, compare={"variants": [{"name": "a"}]})
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text(text)
    named, _, rest = jaxnmt(*command.split(), "--out", "out").code.partition(" is yours")
    assert rest and path.is_relative_to(tmp_path / named.split()[-1])
    assert content(tmp_path / "out") == {path: text.encode()}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.init_from=finished-run/models/baseline.ko-en", "would write over"),
        ("data.monolingual=finished-run/translations/baseline.ko-en/output.en", "would write over"),
    ],
)
def test_an_input_that_the_run_would_replace_is_refused(jaxnmt, run, override, message):
    shutil.rmtree(run / "training")
    before = content(run)
    assert message in jaxnmt("run", "finished-run.yaml", "--out", run, override).code
    assert content(run) == before


def test_only_a_model_that_the_run_would_write_is_in_its_way(jaxnmt, run):
    shutil.rmtree(run / "training")
    for name in ("mine.ko-en", "round-1.en-ko"):
        shutil.copytree(STORED / "gru", run / "models" / name)
    command = "run", "finished-run.yaml", "--out", run, "--dry-run"
    assert "is yours" not in jaxnmt(*command).out
    assert "round-1.en-ko is yours" in jaxnmt(*command, "backtranslation.rounds=2").out


def test_the_demo_goes_on_with_the_corpus_that_it_wrote(tmp_path):
    with demo_config(tmp_path) as config:
        written = content(tmp_path)
        with demo_config(tmp_path) as again:
            assert (again, content(tmp_path), len(written)) == (config, written, 7)
