"""What becomes of a line, given what a model writes for it."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import LETTERS, scripted, translated
from support import pairs

from jaxnmt.rules.masking import StandIn, mask
from jaxnmt.rules.restoring import restore
from jaxnmt.rules.spans import Sentence, find_spans
from jaxnmt.rules.teaching import with_markers
from jaxnmt.tokenize.tokenizer import Tokenizer, unglue
from jaxnmt.tokenize.units import MARKERS


def restored(line, output, links=(), target="ko"):
    """`links` pair a stretch of the output with the stretch of the source that it attended to."""
    masked = mask(Sentence(line, find_spans(line)), (StandIn(x, (x,)) for x in MARKERS))
    attention = np.zeros((len(output), len(masked.text)))
    for written, read in links:
        attention[output.index(written), masked.text.index(read)] = 1
    found = restore(masked, output, ("en", target), attention)
    return found.text, sorted(found.reasons - {"short", "long"})


def test_markers_carry_spans_to_their_places_and_particles_agree(tmp_path):
    options = {"markers": True, "terms": {"soup": "떡국"}}
    read, found = translated(
        tmp_path, "en-ko", "Give {a} soup at 3.", "⓷에 ⓵에게 ⓶를 줘.", **options
    )
    assert (read, found.text, found.reasons) == ("Give ⓵ ⓶ at ⓷.", "3에 {a}에게 떡국을 줘.", ())


@pytest.mark.parametrize(
    ("line", "read", "output", "expected"),
    [
        ("%d cats saw %s.", "27 cats saw Tom.", "27 Katzen sahen Tom.", "%d Katzen sahen %s."),
        ("Tom met {a}.", "Tom met David.", "Tom traf David.", "Tom traf {a}."),
        ("{a}'s cat", "Tom's cat", "Toms Katze", "{a}s Katze"),
        ("We have %d cats", "We have 27 cats", "Wir haben siebenundzwanzig", "Wir haben %d"),
        ("It is %.2f kg", "It is 27 kg", "Es sind 27 kg", "Es sind %.2f kg"),
        ("Wait {0}ms more", "Wait 27ms more", "Warte noch 27ms", "Warte noch {0}ms"),
        ("Pay ¥5 million", "Pay 27", "Zahle 27", "Zahle 5 Millionen ¥"),
        (r"Hi \ud83d\ude00 all", "Hi Google all", "Hallo Google", r"Hallo \ud83d\ude00"),
        ("Edit /etc/a now", "Edit Google now", "Ändere Google jetzt", "Ändere /etc/a jetzt"),
        ("Build v%s runs", "Build v27 runs", "Build v27 läuft", "Build v%s läuft"),
        (r"Press \"Go\"", 'Press "Go"', "Drücke „Los“", r"Drücke \"Los\""),
        ("Cut && paste", "Cut & paste", "Schneiden & kleben", "Schneiden && kleben"),
        (r"It isn\'t so", "It isn't so", "So geht's nicht", r"So geht\'s nicht"),
        (r"Use `'\'` now", "Use Google now", "Nimm's Google", r"Nimm's `'\'`"),
        (r"Don\'t use `'a'`", "Don't use Google", "Lass's Google", r"Lass\'s `'a'`"),
        ("Go to Plzeň", "Go to Tom", "Fahr nach Tom", "Fahr nach Plzeň"),
        ("Pay ₹2,500 now", "Pay 27 now", "Zahle jetzt 27 Euro", "Zahle jetzt 2.500 ₹"),
        ("Take 5 µl now", "Take 27 l now", "Nimm 27 Liter ein", "Nimm 5 µl ein"),
        ("Keep it ≤ 0.5", "Keep it 27", "Halte es 27", "Halte es ≤ 0,5"),
        ("A li\xadbra\u200bry&shy;card", "A librarycard", "Ein Ausweis", "Ein Ausweis"),
        ("Hi \u2068{a}\u2069, go", "Hi Tom, go", "Geh, Tom, los", "Geh, \u2068{a}\u2069, los"),
    ],
)
def test_a_stand_in_is_of_its_spans_kind_and_never_shows(tmp_path, line, read, output, expected):
    given, found = translated(tmp_path, "en-de", line, output)
    assert (given, found.text, found.reasons) == (read, expected, ())


@pytest.mark.parametrize(
    ("direction", "line", "output", "expected"),
    [
        ("en-de", "It is 1,250.5 kg.", "Es sind ⓵ kg.", "Es sind 1.250,5 kg."),
        ("en-de", "Use Python 3.10 now.", "Nimm Python ⓵.", "Nimm Python 3.10."),
        ("de-en", "Es sind 2,5 Millionen.", "It is ⓵.", "It is 2.5 million."),
        ("en-ko", "5 million came.", "⓵ 명이 왔다.", "500만 명이 왔다."),
        ("ko-en", "3만 5000원이다.", "It is ⓵ won.", "It is 35,000 won."),
        ("ko-en", "10월 9일에 와.", "Come on October ⓵.", "Come on October 9."),
        ("ko-en", "제3조를 봐.", "See Article ⓵.", "See Article 3."),
        ("ar-en", "عندي ١٢٫٥ هنا", "I have ⓵ here", "I have 12.5 here"),
        ("en-ko", "3 to 4 million came.", "300만~400만 명이 왔다.", "300만~400만 명이 왔다."),
        ("en-sw", "5 million came.", "Watu ⓵ walikuja.", "Watu 5,000,000 walikuja."),
        ("en-ru", "2 thousand came.", "Пришли ⓵ их.", "Пришли 2 000 их."),
        ("en-de", "Get iOS 17.1 by 9.30.", "Hol iOS ⓵ bis ⓶.", "Hol iOS 17.1 bis 9.30."),
        ("de-en", "Nimm 10.100.100.200.", "Use ⓵ now.", "Use 10.100.100.200 now."),
        ("id-en", "Bayar Rp5.000 saja.", "Pay Rp⓵ only.", "Pay Rp5,000 only."),
        (
            "en-de",
            "It has 100000000 trillion.",
            "Es hat 100000000 Billionen.",
            "Es hat 100000000 Billionen.",
        ),
        ("en-ko", "Run 30 yards.", "⓵야드를 뛰어.", "30야드를 뛰어."),
        ("en-de", "Come at 9:30 p.m.", "Komm um ⓵ Uhr.", "Komm um 21:30 Uhr."),
    ],
)
def test_a_value_that_we_write_is_in_the_targets_way(tmp_path, direction, line, output, expected):
    _, found = translated(tmp_path, direction, line, output, text=LETTERS + line, markers=True)
    assert (found.text, found.reasons) == (expected, ())


@pytest.mark.parametrize(
    ("beam", "expected", "reasons"),
    [
        (["Es sind 120 Katzen", "Es sind 1.200 Katzen"], "Es sind 1.200 Katzen", ()),
        (["Es sind 1,200 Katzen", "Da sind 1200 Katzen"], "Da sind 1200 Katzen", ()),
        (["Es sind 120 Katzen", "Da sind 1,200 Katzen"], "Da sind 1.200 Katzen", ()),
        (["Es sind 120 Katzen", "Da sind viele Katzen"], "Es sind 120 Katzen", ("value",)),
    ],
)
def test_the_best_that_passes_wins_and_only_a_sure_fault_is_mended(
    tmp_path, beam, expected, reasons
):
    _, found = translated(tmp_path, "en-de", "There are 1,200 cats", beam)
    assert (found.text, found.reasons) == (expected, reasons)


def test_a_value_that_the_model_dropped_is_listed_and_not_forced_in(tmp_path):
    _, found = translated(tmp_path, "en-de", "Ann has 7 cats", "Ann hat Katzen", markers=True)
    assert (found.text, found.reasons) == ("Ann hat Katzen", ("value",))


def test_a_second_copy_goes_with_its_particle_and_so_does_what_was_made_up():
    assert restored("I met {a}.", "⓵을 ⓵을 만났다 %d.") == ("{a}를 만났다.", ["removed"])
    assert restored("It fell by 5%.", "%5 düştü.", target="tr") == ("%5 düştü.", [])


def test_a_missing_piece_is_inserted_and_replaces_no_word():
    links = [("책", "⓵"), ("을", "buy"), ("사", "buy")]
    found = restored("I buy `x2`.", "나는 책을 사요.", links)
    assert found == ("나는 `x2` 책을 사요.", ["inserted"])


def test_a_link_keeps_its_translated_words():
    output = r":term:`목록 <list>`\을 보세요."
    assert restored("See :term:`list` for it.", output) == (output, [])


def test_a_term_that_the_model_did_not_write_is_put_in_and_listed(tmp_path):
    options = {"markers": True, "terms": {"soup": "떡국"}}
    _, found = translated(tmp_path, "en-ko", "I like soup.", "떡국집의 ⓵이 좋아요.", **options)
    assert (found.text, found.reasons) == ("떡국집의 떡국이 좋아요.", ())
    _, found = translated(tmp_path, "en-ko", "I like soup.", "나는 좋아요.", **options)
    assert ("떡국" in found.text, found.reasons) == (True, ("term",))


def test_tags_go_round_the_translation_of_their_words():
    links = [("나", "I"), ("책", "books"), ("읽", "read")]
    found = restored("- I <i>read</i> <b>books</b> 🎉", "나는 책을 읽어요", links)
    assert found == ("- 나는 <b>책을</b> <i>읽어요</i> 🎉", ["inserted"])
    assert restored("<b>I read.</b> 🎉", "읽어요.") == ("<b>읽어요.</b> 🎉", [])


SPANS = ["%s", "{a}", "<c/>", "`x y`", "a@b.test", "http://c.test/d", "--all", "/a/b", "🎉", "⓶"]
PHRASES = st.recursive(
    st.sampled_from([*SPANS, "cat", "sees", "12"]),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map(" ".join),
        st.builds("<{0}>{1}</{0}>".format, st.sampled_from("bi"), inner),
    ),
    max_leaves=8,
)
WRITTEN = [*SPANS, *MARKERS, "<b>", "Tom", "Google", "27", "개", "를", "x", ".", *"`{<%     "]


@pytest.fixture(scope="module", params=[False, True], ids=["names", "markers"])
def obedient(request, tmp_path_factory):
    """Returns a line's translation, given what the model writes for it."""
    outputs, folder = [], tmp_path_factory.mktemp("model")
    translator = scripted(folder, "en-ko", lambda _: outputs[-1], markers=request.param)
    return lambda line, output: outputs.append(output) or translator.translate([line])[0]


@settings(max_examples=200)
@given(PHRASES, st.lists(st.sampled_from(WRITTEN)))
@pytest.mark.slow
def test_syntax_comes_out_as_often_as_it_went_in_whatever_the_model_writes(
    obedient, phrase, output
):
    line = f"the {phrase}"
    found = obedient(line, " ".join("".join(output).split()))
    spans = [re.sub(r"\d\$", "", span.text) for span in find_spans(found)]
    for span in (x for x in [*SPANS, "<b>", "</b>", "<i>", "</i>"] if x in line):
        assert spans.count(span) == line.count(span), found
    if "<" in line:
        ElementTree.fromstring(f"<line>{found}</line>")


def test_training_pairs_get_the_same_markers_on_both_sides():
    tokenizers = [Tokenizer("ko", "none"), Tokenizer("en", "moses")]
    texts = [*pairs(400), *[("{n} 명 중 5만 명", "50,000 of {n} men, 6 times")] * 20]
    tokens = [tuple(x.tokenize(side) for x, side in zip(tokenizers, y, strict=True)) for y in texts]
    found = [tuple(map(unglue, pair)) for pair in with_markers(tokens, tokenizers, seed=0)]
    changed = [pair for pair, text in zip(found, texts, strict=True) if pair != text]
    assert len(changed) == 50
    assert all(ko.count(x) == en.count(x) for ko, en in changed for x in MARKERS)
    assert {x for ko, _ in changed for x in ko} >= set(MARKERS)
    assert texts[-1] in found
    assert ("⓵ 명 중 ⓶ 명", "⓶ of ⓵ men, 6 times") in found
