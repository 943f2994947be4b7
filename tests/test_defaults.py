"""The whole job by the default recipe, on a small generated corpus.

German says `macht` of every activity, and English must choose `plays` or `does`. The pairs show
that for a few activities, and the monolingual English for all.
"""

import json
import random

import pytest

from jaxnmt.storage.files import write_lines

NAMES = ["Anna", "Ben", "Carl", "Dora", "Emil", "Fred", "Gina", "Hugo", "Ida", "Jan", "Kim", "Leo"]
ACTIVITIES = {
    "plays": {"Schach": "chess", "Fußball": "soccer", "Karten": "cards", "Geige": "violin"},
    "does": {"Turnen": "gymnastics", "Rätsel": "puzzles", "Zauberei": "magic", "Mathe": "maths"},
}
TIMES = {"heute": "today", "oft": "often", "hier": "here", "wieder": "again", "auch": "too"}


def sentences():
    """Yields each pair, and whether the real pairs may hold it."""
    for verb, nouns in ACTIVITIES.items():
        for place, (german, english) in enumerate(nouns.items()):
            for name in NAMES:
                for de, en in TIMES.items():
                    yield f"{name} mag {de} {german}", f"{name} likes {english} {en}", True
                    yield f"{name} macht {de} {german}", f"{name} {verb} {english} {en}", place == 0


@pytest.mark.slow
@pytest.mark.long
def test_back_translation_helps_with_the_defaults(jaxnmt, tmp_path):
    rows = list(sentences())
    random.Random(1).shuffle(rows)
    unseen = [row for row in rows if not row[2]]
    sets = {"train": [row for row in rows if row[2]], "dev": unseen[:40], "test": unseen[40:100]}
    for name, pairs in sets.items():
        write_lines(tmp_path / f"{name}.de", (row[0] for row in pairs))
        write_lines(tmp_path / f"{name}.en", (row[1] for row in pairs))
    write_lines(tmp_path / "mono.en", (row[1] for row in unseen[100:]))
    data = "{train: train, dev: dev, test: test, monolingual: mono.en}"
    (tmp_path / "run.yaml").write_text(
        f"{{source: de, target: en, directions: de-en, data: {data}}}"
    )

    quicker = "model.hidden_size=32", "training.shapes=1"  # Every other setting is the default.
    printed = jaxnmt("run", "run.yaml", "--out", "run", *quicker).out

    assert "de-en: back-translation helped" in printed
    results = json.loads((tmp_path / "run/results.json").read_text())
    baseline, augmented = results["systems"]
    assert baseline["converged"] and augmented["converged"]
    assert augmented["continues"] == "baseline"
    assert augmented["bleu"] > max(baseline["bleu"] + 10, 90)
    assert results["best"][0]["system"] == "augmented"
    assert results["caveats"] == []
