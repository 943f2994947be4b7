import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import STORED, STORED_MODEL, english

from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_stored_lines
from jaxnmt.translate.translator import BLOCK_LINES, Translator

pytestmark = pytest.mark.slow

SOURCES, EXPECTED = (read_stored_lines(STORED / f"sentences.{x}") for x in ("en", "ko"))


@pytest.fixture(scope="module")
def translator():
    return Translator.load(STORED_MODEL)


@pytest.mark.parametrize("search", [{}, {"fast": True}, {"precision": "bfloat16"}], ids=str)
def test_the_stored_model_of_format_1_translates_as_it_did(search):
    assert Translator.load(STORED_MODEL, **search).translate(SOURCES) == EXPECTED


def test_threads_share_a_translator(translator):
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(translator.translate, [SOURCES] * 12)) == [EXPECTED] * 12


def test_an_ensemble_of_one_model_twice_is_that_model():
    assert Translator.load(STORED_MODEL, STORED_MODEL).translate(SOURCES) == EXPECTED


def test_nbest_lists_are_distinct_and_their_scores_can_be_had_again(translator):
    (found,) = translator.translate_nbest(SOURCES[:1], 3)
    assert found[0].text == EXPECTED[0]
    assert len({each.text for each in found}) == 3
    best, blank = translator.score([SOURCES[0], ""], [found[0].text, "네"])
    assert best == pytest.approx(found[0].log_probability, abs=1e-3)
    assert math.isnan(blank)


def test_a_large_file_of_mixed_lengths_keeps_its_order():
    translator = Translator.load(STORED_MODEL, beam_size=1)
    distinct = ["", *english(49)]
    expected = translator.translate(distinct)
    assert [bool(text) for text in expected] == [False] + [True] * 49
    copies = BLOCK_LINES // len(distinct) + 10
    assert translator.translate(distinct * copies) == expected * copies


def test_a_huge_line_is_translated_whole(caplog):
    lines = [SOURCES[0], f"{SOURCES[4]} " * 2000, "book " * 600 + "12", SOURCES[1]]
    first, paragraph, words, last = Translator.load(STORED_MODEL, beam_size=1).translate(lines)
    assert [first, paragraph, last] == [EXPECTED[0], " ".join([EXPECTED[4]] * 2000), EXPECTED[1]]
    assert (words.count("12"), caplog.text) == (1, "")


def test_a_huge_line_that_may_not_be_split_is_shortened_and_named(caplog):
    lines = [SOURCES[0], "The boy reads a book. " * 50_000, SOURCES[1]]
    translator = Translator.load(STORED_MODEL, beam_size=1, split_sentences=False)
    first, middle, last = translator.translate(lines)
    assert ([first, last], bool(middle)) == (EXPECTED[:2], True)
    assert "Line 2 is too long" in caplog.text


def test_a_newer_format_is_refused_by_name(model):
    manifest = json.loads((model / "manifest.json").read_text())
    (model / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(UserError, match="format_version 99.*Upgrade"):
        Translator.load(model)


@pytest.mark.parametrize("name", ["weights.safetensors", "manifest.json", "vocabulary.ko"])
@pytest.mark.parametrize("damage", [lambda x: x[:100], lambda x: x[:-9] + b"\xff" + x[-8:]])
def test_a_damaged_file_is_named(model, name, damage):
    (model / name).write_bytes(damage((model / name).read_bytes()))
    with pytest.raises(UserError, match=name):
        Translator.load(model)


def test_models_with_other_vocabularies_make_no_ensemble(model):
    with (model / "vocabulary.ko").open("a") as stream:
        stream.write("새말\n")
    with pytest.raises(UserError, match="differ in direction or vocabulary"):
        Translator.load(STORED_MODEL, model)


def test_fast_search_takes_a_shortlist_only_if_the_model_has_a_dictionary(model, monkeypatch):
    monkeypatch.setattr("jaxnmt.translate.translator.FAST_FEWEST", 320)
    assert Translator.load(model, fast=True).searcher.shortlist is None
    with pytest.raises(UserError, match="dictionary.txt is missing"):
        Translator.load(model, shortlist=10)
    units = [read_stored_lines(model / f"vocabulary.{x}")[-1] for x in ("en", "ko")]
    (model / "dictionary.txt").write_bytes(f"\ufeff{units[0]}\tno-such {units[1]}\r\n".encode())
    frequent, table = Translator.load(model, fast=True).searcher.shortlist
    last = len(read_stored_lines(model / "vocabulary.ko")) - 1
    assert (frequent, table[-1].tolist(), table[:-1].any()) == (320, [last, 0, 0, 0], False)
