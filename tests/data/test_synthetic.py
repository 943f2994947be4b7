import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import pairs, prepare, small_config, write_corpus

from jaxnmt.batch import UNK, Sentences
from jaxnmt.corpus.entries import parallel_corpus
from jaxnmt.data.filters import Translated
from jaxnmt.data.mixture import noised
from jaxnmt.data.prepare import DROPPED
from jaxnmt.data.selection import select_lines
from jaxnmt.data.synthetic import prepare_synthetic
from jaxnmt.storage.files import read_stored_lines, write_lines

GOOD = pairs(200)[:15]
(KO, EN), DEV = pairs(200)[20], pairs(201)[200]
BAD = {
    "unknown": (f"{KO} ☂", EN),
    "repetition": ("어제 " * 3 + KO, EN),
    "length_ratio": (" ".join(ko for ko, _ in GOOD[:5]), EN),
    "lowest_scores": pairs(200)[21],
    "round_trip": pairs(200)[22],
    "checks": pairs(200)[23],
    "held_out": DEV,
}


def test_each_filter_drops_its_own_pair_and_counts_it(tmp_path):
    filters = "{checks: on, unknown: on, repetition: on, length_ratio: 3, lowest_scores: 0.05, "
    filters += "round_trip: 50}"
    config = small_config(tmp_path, f"backtranslation.filters={filters}")
    rows = [*GOOD, *BAD.values()]
    stem = write_corpus(tmp_path / "made", rows)
    write_lines(tmp_path / "scores", ("-99" if x == BAD["lowest_scores"] else "-1" for x in rows))
    write_lines(tmp_path / "back", ("No." if x == BAD["round_trip"] else x[1] for x in rows))
    write_lines(
        tmp_path / "why", ("value unsure" if x == BAD["checks"] else "unsure" for x in rows)
    )
    made = parallel_corpus([stem], config.languages, "utf-8", tmp_path)
    text = Translated("en", made, tmp_path / "scores", tmp_path / "back", tmp_path / "why")
    prepared = prepare(config, tmp_path / "run")
    shards, counted = prepare_synthetic(config, prepared, text, tmp_path / "synthetic")
    listed = [line.split("\t") for line in read_stored_lines(tmp_path / "synthetic" / DROPPED)]
    assert {rule: (ko, en) for rule, _, _, ko, en in listed} == BAD
    assert (len(shards), counted.dropped) == (len(GOOD), dict.fromkeys(BAD, 1))


@pytest.mark.parametrize("select", [True, False])
def test_selection_prefers_text_like_the_real_corpus_and_keeps_its_order(tmp_path, select):
    near = [en for _, en in pairs(300, seed=3)[:40]]
    lines = [
        x for line in near for x in (line, *[" ".join(line.split()[::-1]) + end for end in "!?"])
    ]
    write_lines(tmp_path / "mono.en", lines)
    settings = "backtranslation.max_lines=30", f"backtranslation.select={select}"
    config = small_config(tmp_path, *settings, data={"monolingual": [str(tmp_path / "mono.en")]})
    prepared = prepare(config, tmp_path / "run")
    select_lines(config, prepared, tmp_path / "mono.en", len(lines), tmp_path / "selected")
    chosen = read_stored_lines(tmp_path / "selected")
    assert len(chosen) == 30
    assert chosen == sorted(chosen, key=lines.index)
    assert (set(chosen) <= set(near)) == select


@given(st.lists(st.integers(1, 30), min_size=1, max_size=9), st.floats(0, 0.99), st.integers(0, 99))
def test_noise_leaves_each_sentence_some_of_its_own_units_nearly_in_order(lengths, rate, seed):
    sentences = [list(range(100 * row + 5, 100 * row + 5 + n)) for row, n in enumerate(lengths)]
    found = noised(Sentences.from_lists(sentences), rate, np.random.default_rng(seed)).to_lists()
    for before, after in zip(sentences, found, strict=True):
        units = [unit for unit in after if unit != UNK]
        assert 0 < len(after) <= len(before)
        assert len(set(units) & set(before)) == len(units)
        assert all(max(units[: i + 1]) - unit <= 3 for i, unit in enumerate(units))


def test_noise_has_its_rate():
    found = noised(Sentences.from_lists([[7] * 20] * 1000), 0.1, np.random.default_rng(0))
    assert found.lengths.mean() == pytest.approx(18, abs=0.2)
    assert (found.ids == UNK).mean() == pytest.approx(0.1, abs=0.01)
