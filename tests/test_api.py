import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, STORED_MODEL, english, write_config

import jaxnmt
from jaxnmt.storage.files import read_stored_lines, write_lines


def test_importing_loads_nothing_and_changes_nothing():
    code = (
        "import os, sys, typing; before = dict(os.environ), set(sys.modules); import jaxnmt; "
        "print(before[0] == dict(os.environ), *set(sys.modules) - before[1] - {'importlib'})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if not name.startswith("importlib.")] == ["True", "jaxnmt"]


def test_the_manual_names_the_whole_api():
    named = set(re.findall(r"jaxnmt\.(\w+)", (ROOT / "docs/python.md").read_text()))
    assert named == set(jaxnmt.__all__)
    assert all(callable(getattr(jaxnmt, name)) for name in named)


@pytest.mark.slow
def test_the_readmes_example_trains_translates_and_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = {"architecture": "transformer", "layers": 1, "hidden_size": 16, "feed_forward_size": 32}
    write_config(tmp_path, model=model).rename("my.yaml")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    printed = []
    exec(example, {"print": lambda *values: printed.append(values)})
    ([translation],), (best, score, links), _, _, ([other_score],) = printed
    assert translation == best
    assert max(score, other_score) < 0
    assert len(links) == len(best.split())


@pytest.mark.slow
def test_a_job_in_two_shards_gives_the_translators_lines(tmp_path):
    write_lines(tmp_path / "a.en", english(5))
    arguments = STORED_MODEL, tmp_path / "a.en", str(tmp_path / "job")
    assert jaxnmt.backtranslate(*arguments, shard=(1, 2), beam_size=1) is None
    stem = jaxnmt.backtranslate(*arguments, shard=(0, 2), beam_size=1)
    expected = jaxnmt.Translator.load(STORED_MODEL, beam_size=1).translate(english(5))
    assert read_stored_lines(Path(f"{stem}.ko")) == expected


def test_evaluate_gives_the_gain_over_a_baseline():
    worse = jaxnmt.evaluate(english(9)[::-1], english(9), "en")
    found = jaxnmt.evaluate(english(9), english(9), "en", baseline=english(9)[::-1])
    assert found["difference"]["bleu"] == pytest.approx(100 - worse["bleu"])


def test_faults_are_exceptions(tmp_path):
    settings = {"source": "de", "target": "en", "data": {"train": tmp_path / "no", "dev": 5}}
    with pytest.raises(jaxnmt.UserError, match="no.de does not exist"):
        jaxnmt.run(settings, tmp_path / "run")
    with pytest.raises(jaxnmt.UserError, match="Did you mean training.steps"):
        jaxnmt.train(settings, tmp_path / "run", {"training.step": 5})
    with pytest.raises(jaxnmt.UserError, match="2 translations have 1 references"):
        jaxnmt.evaluate(["a", "b"], ["a"], "en")
    with pytest.raises(TypeError, match="list of sentences"):
        jaxnmt.evaluate("a", "a", "en")
    with pytest.raises(TypeError, match=r"\['a'\] is not"):
        jaxnmt.evaluate(["a"], [["a"]], "en")
    (tmp_path / "file").touch()
    with pytest.raises(jaxnmt.UserError, match="Not a directory"):
        jaxnmt.train(settings, tmp_path / "file" / "run")
    with pytest.raises(jaxnmt.UserError, match="file.de does not exist"):
        jaxnmt.train(settings, tmp_path / "run", {"data.train": tmp_path.glob("file")})


def test_an_output_may_be_no_file_that_the_translator_was_made_from(model, tmp_path):
    for name in ("in", "terms.tsv"):
        (tmp_path / name).write_text("tea\t차\n")
    translator = jaxnmt.Translator.load(STORED_MODEL, model, glossary=tmp_path / "terms.tsv")
    for output in (tmp_path / "terms.tsv", model / "codes.en"):
        with pytest.raises(jaxnmt.UserError, match="is the same file as"):
            translator.translate_file(tmp_path / "in", output)
