"""What `translate`, the API and the job do to text round the search."""

import math
from collections import Counter

import pytest
from scripted import translated
from support import STORED_MODEL

import jaxnmt as api
from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.tokenize.segmenter import Segmenter
from jaxnmt.tokenize.splitters import Words
from jaxnmt.tokenize.tokenizer import Tokenizer
from jaxnmt.tokenize.units import Vocabulary
from jaxnmt.translate.glossary import read_glossary
from jaxnmt.translate.preprocess import is_foreign

pytestmark = pytest.mark.slow

SENTENCES = ["The nurse met the doctor.", "Did the girl drink milk?", "The farmer reads a book."]
WITH_SPANS = {
    "The girl buys 48,125 books at 6:05.": ["48,125", "6:05"],
    "The boy reads https://a.test/b?c=7 and mails jo@mail.test.": [
        "https://a.test/b?c=7",
        "jo@mail.test",
    ],
    "{who} sells %s to the <b>doctor</b>.": ["{who}", "%s", "<b>", "</b>"],
    "The cook 🍳 runs `make all` 🎉": ["🍳", "`make all`", "🎉"],
}


@pytest.fixture(scope="module")
def translator():
    return api.Translator.load(STORED_MODEL)


def test_each_sentence_of_a_line_is_translated_as_on_a_line_of_its_own(translator):
    *alone, (joined, second) = translator.translate_nbest([*SENTENCES, " ".join(SENTENCES)], 2)
    assert [joined.text, second.text] == [" ".join(x[n].text for x in alone) for n in (0, 1)]
    assert joined.log_probability == pytest.approx(sum(x[0].log_probability for x in alone))


def test_a_stored_model_keeps_each_span_once_unless_protection_is_off(translator):
    unprotected = api.Translator.load(STORED_MODEL, protect=False).translate(WITH_SPANS)
    found = translator.translate(WITH_SPANS)
    for spans, text, other in zip(WITH_SPANS.values(), found, unprotected, strict=True):
        assert [text.count(span) for span in spans] == [1] * len(spans)
        assert not any(span in other for span in spans)


def test_a_line_with_no_words_is_copied(translator):
    lines = ["...", "?!", "-", "61.25", "👍", "{count}", "%s / %d", "ㅎㅎㅎ", "https://a.test", ""]
    assert translator.translate_nbest(lines, 2) == [[api.Translation(line)] for line in lines]


def test_a_line_in_capitals_translates_as_its_ordinary_form(translator):
    lines = [*SENTENCES, "The girl sells a bag in Seoul.", "{who} reads a book."]
    capitals = [line.upper().replace("{WHO}", "{who}") for line in lines]
    assert translator.translate(capitals) == translator.translate(lines)


def test_text_in_another_language_is_named_once(translator, caplog):
    translator.translate([*SENTENCES, *WITH_SPANS, "ㅎㅎ", "12"])
    assert not caplog.text
    translator.translate([SENTENCES[0], "오늘은 바람이 분다.", "내일은 비가 온다."])
    (warning,) = caplog.messages
    assert warning.startswith("Line 2 does not look like English")
    assert "Check the model's direction" in warning


def test_a_stray_foreign_line_is_named_without_blaming_the_direction(translator, caplog):
    translator.translate([*SENTENCES * 7, "오늘은 바람이 분다."])
    (warning,) = caplog.messages
    assert warning.startswith("Line 22 does not look like English")
    assert "direction" not in warning


def test_the_targets_words_are_told_from_the_sources_in_the_same_script():
    lines = {"de": "der Hund und die Katze in Bonn", "en": "the dog and his cat in Bonn"}
    german, english = (
        Segmenter(Tokenizer(x, "none"), Words(), Vocabulary.from_counts(Counter(line.split())))
        for x, line in lines.items()
    )
    assert [is_foreign(x, german, english) for x in lines.values()] == [False, True]


@pytest.mark.parametrize("protect", [False, True])
def test_a_loop_is_cut_and_listed(tmp_path, protect):
    line, loop = "We are going home now.", "Wir gehen gehen gehen heim."
    for cuts, expected in ((False, loop), (True, "Wir gehen heim.")):
        _, found = translated(tmp_path, "en-de", line, loop, cut_loops=cuts, protect=protect)
        assert (found.text, found.reasons) == (expected, ("loop",))


def test_links_count_the_users_words_across_sentences_and_spans(translator):
    ((found,),) = translator.translate_nbest(
        ["The boy reads {x}. The girl reads a book. 12 ..."], align=True
    )
    source, target = found.alignment.source, found.alignment.target
    assert (len(source), target) == (11, found.text.split())
    linked = {target[t][:3]: source[s] for s, t in found.alignment.links}
    assert (linked["{x}"], linked["소녀는"] in source[4:9]) == ("{x}.", True)
    with pytest.raises(UserError, match="Line 1 has over 2,000 words"):
        translator.translate_nbest(["a " * 2001], align=True)


def test_a_sentence_is_sampled_by_its_line_and_its_place_in_it():
    sampler = api.Translator.load(STORED_MODEL, method="sampling", temperature=2)
    lines = [f"{SENTENCES[0]} {SENTENCES[0]}", "...", f"{SENTENCES[1]} {SENTENCES[2]}"]
    whole = list(sampler.stream(lines))
    ((alone,),) = sampler.stream(lines[2:], start=2)
    rounded = pytest.approx(alone.log_probability)  # On some processors, a batch's shape moves it.
    assert whole[2:] == [[alone._replace(log_probability=rounded)]]
    ((first,),) = sampler.stream(SENTENCES[:1])
    assert whole[0][0].text.startswith(first.text)
    assert not math.isclose(whole[0][0].log_probability, 2 * first.log_probability)


def test_the_command_the_api_and_the_job_agree_and_use_a_glossary(jaxnmt, tmp_path):
    lines = ["The doctor sells kimchi.", " ".join(SENTENCES).upper(), "?", *WITH_SPANS]
    write_lines(tmp_path / "in.en", lines)
    (tmp_path / "terms.csv").write_bytes("\ufeffko;en\r\n\r\n묵은김;Kimchi\r\n".encode())
    options = STORED_MODEL, "-i", "in.en", "--glossary", "terms.csv"
    found = jaxnmt("translate", *options).lines
    assert found[0] == "의사는 묵은김을 팔아요."
    assert (
        api.Translator.load(STORED_MODEL, glossary={"kimchi": "묵은김"}).translate(lines) == found
    )
    assert jaxnmt("backtranslate", *options, "--out", "job").lines
    assert read_stored_lines(tmp_path / "job/synthetic.ko") == found
    assert "different glossary" in jaxnmt("backtranslate", *options[:3], "--out", "job").code
    assert "input terms.csv" in jaxnmt("translate", *options, "-o", "terms.csv").code
    raw = jaxnmt("translate", *options[:3], "--raw").lines
    assert (raw[0], raw[2] == "?", "48,125" in raw[3]) == ("의사는 김치를 팔아요.", False, False)


def test_a_glossary_may_have_a_header_and_a_column_of_notes(tmp_path):
    (tmp_path / "terms.csv").write_text("Source,Target,Note\ntea,차,green\n")
    assert read_glossary(tmp_path / "terms.csv", ("en", "ko")).terms == {"tea": "차"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tea\t차\ntea\t홍차\n", "line 2: tea is already 차"),
        ("tea\t차\nrice\t\n", "line 2: give a term and its translation"),
        ("차\ttea\n", "Swap the columns"),
        ("tea = 차\n", "is no glossary"),
    ],
)
def test_a_faulty_glossary_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "terms.tsv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_glossary(tmp_path / "terms.tsv", ("en", "ko"))
