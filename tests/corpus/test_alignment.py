import random
import re

import pytest
from support import CORPORA, needs_corpora, pairs, prepare, shifted, small_config, write_corpus

from jaxnmt.corpus.alignment import find_misalignments
from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_aligned, read_stored_lines

CLEAN = pairs(2000)


def misalignments(rows):
    return list(find_misalignments((number, *row) for number, row in enumerate(rows, 1)))


def varied(count, seed=0):
    """Pairs whose lengths vary as much as those of news do."""
    rng = random.Random(seed)
    sizes = (rng.lognormvariate(4.3, 0.5) for _ in range(count))
    return [("a" * round(size), "b" * round(size * rng.uniform(0.8, 1.3))) for size in sizes]


@pytest.mark.parametrize("rows", [CLEAN, varied(3000)], ids=["demo", "varied"])
@pytest.mark.parametrize(
    "key",
    [
        lambda pair: 0,
        lambda pair: pair,
        lambda pair: len(pair[1]),
        lambda pair: (len(pair[0]) + len(pair[1]), len(pair[0])),
        lambda pair: len(pair[0].split()),
    ],
)
def test_a_clean_corpus_is_never_refused_in_any_order(rows, key):
    assert misalignments(rows + sorted(rows, key=key) + rows) == []


def test_terms_blanks_and_one_repeated_pair_are_not_taken_for_misalignment():
    rng = random.Random(0)
    terms = [("가" * rng.randint(1, 7), "a" * rng.randint(2, 20)) for _ in range(2000)]
    untranslated = [(ko, en * (rng.random() < 0.5)) for ko, en in CLEAN]
    assert misalignments(terms + untranslated + CLEAN[:1] * 1000) == []


@pytest.mark.parametrize("place", [0, 777, 1650])
@pytest.mark.parametrize("lines", [1, 3, 40])
def test_a_shift_is_found_near_its_line_with_its_size(place, lines):
    (found,) = misalignments(shifted(CLEAN, place, lines))
    assert abs(found.near - place) <= 300
    assert found.start <= place and found.stop >= len(CLEAN)
    assert found.shift == lines


def test_a_shuffled_stretch_is_found_and_the_rest_is_spared():
    rows = varied(4000)
    rows[1500:2200] = [
        (a, b) for (a, _), (_, b) in zip(rows[1500:2200], varied(700, 1), strict=True)
    ]
    (found,) = misalignments(rows)
    assert 1200 <= found.start <= 1500 and 2200 <= found.stop <= 2500


@needs_corpora
def test_real_text_is_refused_only_once_it_is_misaligned():
    rows = list(
        zip(
            *read_aligned([CORPORA / "multi30k/train.de", CORPORA / "multi30k/train.en"]),
            strict=True,
        )
    )
    assert misalignments(rows) == []
    assert abs(misalignments(shifted(rows, 10_000))[0].near - 10_000) <= 300


@pytest.fixture
def misaligned(tmp_path):
    """A config whose second corpus is misaligned from line 601 to 1,100, and its aligned pairs."""
    rows = pairs(1900, seed=3)
    first = write_corpus(tmp_path / "first", rows[:300])
    second = write_corpus(tmp_path / "second", shifted(rows[300:1400], 600) + rows[1400:])
    return lambda *more: small_config(tmp_path, f"data.train=['{first}', '{second}']", *more), rows


def test_preparing_refuses_a_misalignment_by_its_files_and_line(tmp_path, misaligned):
    config, _ = misaligned
    with pytest.raises(
        UserError, match=r"second\.ko and .*en are misaligned near .* en comes 1 line later"
    ) as refusal:
        prepare(config(), tmp_path / "run")
    assert abs(int(re.search(r"near line (\d+)", str(refusal.value))[1]) - 600) <= 300
    kept = prepare(config("cleaning.misaligned=keep"), tmp_path / "run")
    assert "misaligned" not in kept.statistics[0].dropped


def test_the_aligned_parts_can_be_kept_and_test_is_drawn_from_them(tmp_path, misaligned):
    config, rows = misaligned
    prepared = prepare(config("cleaning.misaligned=drop", "data.test=100"), tmp_path / "run")
    listed = (row.split("\t") for row in read_stored_lines(prepared.folder / "dropped.tsv"))
    dropped = [(row[1][-9:], int(row[2])) for row in listed if row[0] == "misaligned"]
    assert {("second.ko", number) for number in range(601, 1101)} <= set(dropped)
    assert len(dropped) == prepared.statistics[0].dropped["misaligned"] <= 1100
    test = zip(prepared.held_out("test", "ko"), prepared.held_out("test", "en"), strict=True)
    assert set(test) <= set(rows)


def test_a_misaligned_dev_set_is_refused_or_else_kept_whole(tmp_path, caplog):
    dev = f"data.dev={write_corpus(tmp_path / 'misaligned', shifted(pairs(500, seed=3), 0))}"
    with pytest.raises(UserError, match="misaligned.ko"):
        prepare(small_config(tmp_path, dev), tmp_path / "run")
    prepared = prepare(small_config(tmp_path, dev, "cleaning.misaligned=drop"), tmp_path / "run")
    assert len(prepared.held_out("dev", "en")) == 500
    assert "dev is never filtered" in caplog.text
