import json
from pathlib import Path

import pytest
from experiment import stand_ins
from experiment.folders import ROWS, stamps, trained

from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_stored_lines
from jaxnmt.translate.translator import TranslatedBlock, Translation

TEACHER = "--teacher", "first/models/baseline.ko-en"
TEXT = "data.monolingual=mono.ko"


@pytest.fixture
def distill(go):
    assert go(command="train", out="first").lines
    return lambda *more: go(*more, command="distill")


def test_the_student_learns_the_real_pairs_and_the_teachers_that_pass_the_checks(
    distill, monkeypatch
):
    def translate_blocks(self, work):
        for start, lines in work:
            found = [
                [Translation(f"Zebra {x}", -1.0, None, ("value",) * (x % 4 == 0))]
                for x in range(len(lines))
            ]
            yield TranslatedBlock(start, found, [])

    monkeypatch.setattr(stand_ins.Searcher, "translate_blocks", translate_blocks)
    printed = distill(*TEACHER, TEXT, "training.init_from=first/models/baseline.ko-en").lines
    read = read_stored_lines(Path("out/backtranslation/teacher.ko-en/synthetic.ko"))
    assert read == [ko for ko, _ in ROWS[:200] + ROWS[290:330]]
    results = json.loads(Path("out/results.json").read_text())
    assert (results["corpora"][-1]["lines"], results["corpora"][-1]["dropped"]) == (
        380,
        {"checks": 60},
    )
    assert [x["name"] for x in results["systems"]] == ["teacher", "student"]
    assert (
        results["verdict"] in printed and results["verdict"] in Path("out/report.html").read_text()
    )
    student, teacher = (ModelFolder.open(Path(x)) for x in (f"out/{results['model']}", TEACHER[1]))
    assert [x.segmenter("en").load().can_spell("Zebra") for x in (student, teacher)] == [
        True,
        False,
    ]
    assert [x.name for x in Path("out/models").iterdir()] == ["student.ko-en"]


def test_finished_work_is_kept_and_another_teacher_is_a_conflict(distill):
    assert distill(*TEACHER, TEXT).lines
    before, second = stamps(), ("--teacher", "first/checkpoints/baseline.ko-en/4")
    assert {x.split()[0] for x in distill(*TEACHER, TEXT, "--dry-run").lines} == {"reuse"}
    assert "teacher.ko-en was made with a different model" in distill(*TEACHER, *second, TEXT).code
    assert stamps() == before
    assert distill(*TEACHER, *second, TEXT, "--redo").lines
    assert trained(before) == ["student.ko-en"]


def test_a_teacher_of_other_languages_and_the_teachers_folder_are_refused(distill, go):
    assert "is for ko-en" in distill(*TEACHER, "target=de", "segmentation.tokenizers=null").code
    before = stamps("first")
    assert "of its own" in go(*TEACHER, "--redo", command="distill", out="first").code
    assert stamps("first") == before
