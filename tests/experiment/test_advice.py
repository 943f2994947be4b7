"""What a run says beforehand of its monolingual text, and afterwards of what to try."""

import json
import re
import shutil
from pathlib import Path

import pytest
from experiment.folders import CONVERGED, ROWS
from support import write_corpus

from jaxnmt.experiment.report import results
from jaxnmt.metrics.significance import Difference
from jaxnmt.storage.files import write_lines

UNLIKELY = "is unlikely to help"
GAIN, NONE = Difference(2.0, 1.0, 3.0, 0.001), Difference(0.1, -1.0, 1.0, 0.8)


@pytest.fixture
def texts(go):
    write_lines(Path("near.en"), (f"Well, {en}" for _, en in ROWS[200:220]))
    write_lines(Path("far.en"), (f"Quarterly bond yields rose by {n} points." for n in range(30)))


def test_prepare_says_what_each_file_adds_and_warns_if_that_is_little(go, texts):
    far = go("data.monolingual=far.en", command="prepare")
    assert UNLIKELY in far.err
    (line,) = (x for x in far.lines if x.startswith("With far.en"))
    assert line.split()[-3] == line.split()[-1].rstrip(".")
    both = go("data.monolingual=[far.en, near.en]", command="prepare")
    assert UNLIKELY not in both.err and line in both.lines
    shutil.move("near.en", "moved.en")
    moved = go("data.monolingual=[far.en, moved.en]", command="prepare")
    assert moved.out == both.out.replace("near.en", "moved.en") != both.out


def test_dev_that_is_drawn_from_the_pairs_is_not_counted_as_covered(go):
    go("data.dev=20", "directions=ko-en")
    assert 0 < json.loads(Path("out/results.json").read_text())["coverage"]["en"]["real"] < 95


@pytest.mark.parametrize(
    ("overrides", "difference", "advice"),
    [
        (["training.steps=2"], GAIN, "Raise training.steps"),
        (["data.monolingual=mono.ko"], GAIN, "Back-translate English text"),
        (["data.monolingual=far.en"], NONE, "Find English text that is closer to dev"),
        (["data.monolingual=near.en"], NONE, "with a stronger model"),
        (["backtranslation.max_lines=10"], GAIN, "10 of the 40 English lines"),
        (["backtranslation.fine_tune_steps=1"], GAIN, "Add more English text"),
        ([], GAIN, "Add more English text"),
    ],
)
@pytest.mark.slow
def test_the_advice_follows_from_the_run(go, texts, monkeypatch, overrides, difference, advice):
    monkeypatch.setattr(results, "paired_bootstrap", lambda *_: difference)
    assert advice in go(*CONVERGED, *overrides).out
    assert advice in Path("out/report.html").read_text()


@pytest.mark.parametrize("command", ["run", "compare"])
def test_a_system_that_loses_to_looking_up_the_training_pairs_is_named_first(go, command):
    write_corpus(Path("new"), [(f"아, {ko}", f"Oh, {en}") for ko, en in ROWS[:10]])
    settings = "data.test=new", "directions=ko-en", "compare.variants=[{name: augmented}]"
    printed = go(*settings, command=command).out
    results, report = json.loads(Path("out/results.json").read_text()), Path("out/report.html")
    found = Path("out/translations/look-up.ko-en/output.en").read_text().splitlines()
    assert found == [en for _, en in ROWS[:10]] and 70 < results["look_up"][0]["bleu"] < 90
    assert re.match("ko-en: looking up .* beats .*augmented", first := results["caveats"][0])
    assert first in printed and first in report.read_text() and "<td>look-up" in report.read_text()


@pytest.mark.parametrize("loses", [False, True])
@pytest.mark.slow
def test_a_run_says_so_if_the_text_rules_lose_on_dev(go, monkeypatch, loses):
    def translate(self, lines):
        is_right = self.key[1]["protect"] != loses
        return [dict(ROWS).get(line, "No.") if is_right else "No." for line in lines]

    monkeypatch.setattr("experiment.stand_ins.Searcher.translate", translate)
    assert ("The text rules lose here" in go("data.monolingual=null").out) == loses
    raw = json.loads(Path("out/results.json").read_text())["best"][0]["raw_dev_bleu"]
    assert (raw > 99) == loses
