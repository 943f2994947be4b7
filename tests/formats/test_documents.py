"""Translating each kind of document, scoring it, and keeping it out of a corpus."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scripted import scripted
from support import STORED_MODEL

from jaxnmt.errors import UserError
from jaxnmt.formats import documents
from jaxnmt.formats.documents import DocumentRequest
from jaxnmt.formats.registry import open_document, pair_file, texts_in
from jaxnmt.metrics.evaluation import Scoring, evaluate_files
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.translate.translator import Translation

BOY, DOCTOR = "The boy reads a book.", "The doctor sells 3 figs."
MODEL = {BOY: "Der Junge liest ein Buch.", DOCTOR: "Der Arzt verkauft viele Feigen."}
# In each document, «» is round what the output has and the input has not, and ‹› the reverse.
A, B = (f"‹{source}›«{text}»" for source, text in MODEL.items())
MARKS = '« state="needs-review-translation" state-qualifier="mt-suggestion"»'
SRT = f"""7
00:00:01,000 --> 00:00:02,250
<i>{A}</i>

8
00:00:03,000 --> 00:00:04,000

9
00:01:04,000 --> 00:01:06,000 X1:10 X2:20
- {A}
- {B}

10
00:01:07,000 --> 00:01:09,000
‹The boy reads
a book.›«Der Junge
liest ein Buch.»

11
00:01:10,000 --> 00:01:11,000
<i>‹The boy›«Der Junge»</i>

00:01:11,200 --> 00:01:12,000
<i>‹reads a book.›«liest ein Buch.»</i>
"""
VTT = f"""WEBVTT
Kind: captions

NOTE The boy reads.

first
00:01.000 --> 00:02.000 align:start
<v Ann Lee>{A}

00:00:03.000 --> 00:00:04.000
<c.loud>{B}</c>
"""
PO = r"""# A comment.
msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

«# jaxnmt: value
»#: shop.c:3
#, no-c-format
#,« fuzzy,» no-wrap
msgctxt "shop"
msgid " The doctor sells 3 figs.\n"
msgstr "« Der Arzt verkauft viele Feigen.\n»"

#, fuzzy
msgid "The girl sings."
msgstr "Sie tanzt."

msgid   "Bell\a \033[1m\x41"
  "!"
msgstr "Glocke\a \033[1m\x41!"

«#, fuzzy
»#| msgid "Old."
msgid "The boy reads a book."
msgstr "«Der Junge liest ein Buch.»"

msgid "translator-credits"
msgstr ""

#~ msgid "Gone."
#~ msgstr ""
"""
SGML = f"""<srcset setid="a&b" srclang="any">
<DOC docid="1"« sysid="jaxnmt"»>
<seg id="1">{A}</seg>
<SEG id="2"> {B} </SEG>
</DOC>
</srcset>
"""
XML = "<?xml version='1.0' encoding='UTF-8'?>\n"
WMT = f"""{XML}<dataset><!-- Kept. --><doc id="1">
<ref lang="de"><p><seg id="1">Ein Bub liest.</seg></p></ref>
<src lang="en"><p><seg id="1">{BOY}</seg></p></src>
«<hyp system="jaxnmt" lang="de"><p><seg id="1">{MODEL[BOY]}</seg></p></hyp>
»</doc></dataset>
"""
IWSLT = f"""{XML}<mteval><srcset srclang="en">
<doc« sysid="jaxnmt"»><seg>{A}</seg></doc></srcset></mteval>
"""
XLIFF_1 = f"""{XML}<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file source-language="en"« target-language="de"»><body>
<trans-unit id="1"><source><g id="a">{BOY}</g> <ph id="b">&lt;hr&gt;</ph></source>\
«<target{MARKS[1:-1]}><g id="a">{MODEL[BOY]}</g> <ph id="b">&lt;hr&gt;</ph></target>»\
<note>Hi.</note></trans-unit>
<trans-unit id="2"><source>Sing.</source><target>Sing!</target></trans-unit>
<trans-unit id="3"><source>Sing.</source>«<target{MARKS[1:-1]}>Sing!</target>»</trans-unit>
<trans-unit id="4"><source>Go <x/></source><target state="final"><x/></target></trans-unit>
<trans-unit id="5"><source>Sit. {DOCTOR}</source><seg-source><mrk mtype="seg" mid="1">Sit.</mrk> \
<mrk mtype="seg" mid="2">{DOCTOR}</mrk></seg-source><target{MARKS}><mrk mtype="seg" mid="1">Sitz.\
</mrk> <mrk mtype="seg" mid="2">«{MODEL[DOCTOR]}»</mrk></target>«<note from="jaxnmt">value</note>»\
</trans-unit>
<trans-unit id="7"><source>A</source><seg-source><g id="g"><mrk mtype="seg" mid="1">{BOY}</mrk>\
</g></seg-source>«<target{MARKS[1:-1]}><g id="g"><mrk mtype="seg" mid="1">{MODEL[BOY]}</mrk></g>\
</target>»</trans-unit>
<group translate="no"><trans-unit id="6"><source>Eat.</source></trans-unit></group>
</body></file></xliff>
"""
SUGGESTED = 'subState="jaxnmt:mt-suggestion"'
XLIFF_2 = f"""{XML}<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"\
« trgLang="de"»><file>
<unit id="1">«<notes><note category="jaxnmt">value</note></notes>»\
<segment state="initial"« {SUGGESTED}»><source>{DOCTOR} &lt;x0/&gt;<ph id="1"/></source>\
<target>{B} &lt;x0/&gt;<ph id="1"/></target></segment></unit>
<unit id="2" xml:space="preserve"><segment« state="initial" {SUGGESTED}»><source>{BOY}
  <sm id="m" translate="no"/>Go on<em startRef="m"/></source>«<target>{MODEL[BOY]}
  <sm id="m" translate="no"/>Go on<em startRef="m"/></target>»</segment></unit>
<unit id="3"><segment state="initial"><source>Sit.</source><target>Sitz.</target></segment></unit>
</file></xliff>
"""
DOCUMENTS = {
    "a.srt": SRT,
    "a.vtt": VTT,
    "a.po": PO,
    "a.sgml": SGML,
    "a.xml": WMT,
    "b.xml": IWSLT,
    "a.xlf": XLIFF_1,
    "a.xliff": XLIFF_2,
}


def before(document):
    return re.sub("«[^»]*»|[‹›]", "", document)


def after(document):
    return re.sub("‹[^›]*›|[«»]", "", document)


@pytest.fixture
def translate(tmp_path):
    """Returns the path of a document's translation."""

    def run(name, text, answer=lambda text: MODEL.get(text, text), direction="en-de", **options):
        (tmp_path / name).write_bytes(text.encode())
        translator = scripted(tmp_path, direction, answer)
        translator.translate_file(tmp_path / name, out := tmp_path / f"out-{name}", **options)
        return out

    return run


@pytest.mark.parametrize("name", DOCUMENTS)
def test_only_a_documents_text_and_marks_change_however_it_was_saved(translate, name):
    text, expected = before(DOCUMENTS[name]), after(DOCUMENTS[name])
    assert translate(name, text).read_bytes().decode() == expected
    assert translate(name.upper(), "\ufeff" + text.replace("\n", "\r\n")).read_text() == expected


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_translated_document_is_scored_by_what_the_machine_wrote(translate, tmp_path, name):
    out = translate(name, before(DOCUMENTS[name]))
    (lines,) = map(list, texts_in(out, "utf-8", "de", outputs=True))
    assert any(MODEL[BOY] in line for line in lines)
    assert not any(BOY in line or "seg" in line or "-->" in line for line in lines)
    write_lines(tmp_path / "right", lines)
    write_lines(tmp_path / "other", (line.replace("Junge", "Bub") for line in lines))
    right, other = (
        evaluate_files([out], [tmp_path / x], Scoring("de"))[0].scores.bleu
        for x in ("right", "other")
    )
    assert other < right == pytest.approx(100)


@pytest.mark.parametrize("name", sorted(DOCUMENTS.keys() - {"a.srt", "a.vtt"}))
def test_machine_text_stays_out_of_a_corpus_unless_the_marks_are_left_off(translate, name):
    def corpus(**options):
        out = translate(name, before(DOCUMENTS[name]), **options)
        lines = [line for text in texts_in(out, "utf-8", "de") for line in text]
        try:
            return " ".join([*lines, *(x[2] for x in pair_file(out, ("en", "de"), None, "utf-8"))])
        except UserError:  # It has one side, or nothing finished.
            return " ".join(lines)

    assert "Junge" not in corpus()
    assert ("Junge" in corpus(marks=False)) == (name != "a.xml")


def test_wmts_own_reference_scores_a_hypothesis_and_never_itself(translate, tmp_path):
    out = translate("a.xml", before(WMT))
    assert 0 < evaluate_files([out], [out], Scoring("de"))[0].scores.bleu < 50
    assert translate("again.xml", after(WMT)).read_text() == after(WMT)
    with pytest.raises(UserError, match="has no <hyp> in de"):
        evaluate_files([tmp_path / "a.xml"], [out], Scoring("de"))


def test_a_finished_catalogue_comes_out_byte_for_byte(translate):
    text = "\ufeff" + after(PO).replace("\n", "\r\n").rstrip()
    assert translate("a.po", text).read_bytes() == text.encode()


TEMPLATE = r"""msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "One cat"
msgid_plural "%d cats"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "%d dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "%s has %d \"figs\"\a"
msgstr ""

#, python-format
msgid "%s had %d figs"
msgstr ""
"""


@pytest.mark.parametrize(
    ("language", "cats", "dogs"),
    [
        ("ko", ["%d cats"], ["%d dogs"]),
        ("de", ["One cat", "%d cats"], ["%d dog", "%d dogs"]),
        ("de_at", ["One cat", "%d cats"], ["%d dog", "%d dogs"]),
        ("ru", ["%d cats"] * 3, ["%d dog", "%d dogs", "%d dogs"]),
        ("ar", ["%d cats", "One cat", *["%d cats"] * 4], ["%d dogs", "%d dog", *["%d dogs"] * 4]),
    ],
)
def test_a_template_gets_its_languages_forms_and_compiles(
    translate, tmp_path, language, cats, dogs
):
    import polib

    def swapped(text):
        return re.sub(r"Tom (ha.) 27", r"27 \1 Tom", text)

    review = tmp_path / "review"
    out = translate("a.pot", TEMPLATE, swapped, f"en-{language}", review=review)
    found = polib.pofile(str(out))
    assert found.metadata["Language"] == language.replace("at", "AT")
    assert [list(entry.msgstr_plural.values()) for entry in found[:2]] == [cats, dogs]
    assert found[2].msgstr.startswith('%2$d has %1$s "figs"')
    assert (found[3].msgstr, found[3].tcomment[:17]) == ("%s had %d figs", "jaxnmt: reordered")
    assert [row.split("\t")[0] for row in read_stored_lines(review)][-2:] == ["3", "4"]
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "mo", out], check=True)


def test_an_empty_catalogue_of_the_source_language_is_a_template(translate):
    english = TEMPLATE.replace("Language: ", "Language: en").replace("INTEGER", "2")
    english = english.replace("EXPRESSION", "(n != 1)")
    made = translate("a.po", english, str, "en-ru").read_text()
    assert "Language: ru" in made and "nplurals=3" in made and made.count("msgstr[2]") == 2
    with pytest.raises(UserError, match="is to be translated into en"):
        translate("b.po", english.replace('msgstr[0] ""', 'msgstr[0] "A cat"', 1), str, "en-ru")


def test_an_entry_takes_a_finished_translation_only_if_nothing_conflicts(translate):
    def unit(name, source, target=""):
        return f'<trans-unit resname="{name}"><source>{source}</source>{target}</trans-unit>'

    done = [("a", "Up", "Hoch"), ("a", "On", "An"), ("a", "On", "Auf"), ("b", "Go", "Los")]
    units = [unit(name, x, f"<target>{y}</target>") for name, x, y in done]
    units += [unit("a", source) for source in ("Up", "On", "Go")]
    out = translate("a.xlf", f"<xliff><file>{''.join(units)}</file></xliff>", lambda _: "Neu")
    assert re.findall(r'suggestion">(\w+)', out.read_text()) == ["Hoch", "Neu", "Neu"]
    entries = (
        'msgid "Up"\nmsgstr "Hoch"\n\nmsgid "Up"\nmsgstr ""\n\nmsgctxt "x"\nmsgid "Up"\nmsgstr ""\n'
    )
    found = translate("a.po", entries, lambda _: "Neu").read_text()
    assert re.findall(r'msgstr "(\w+)', found) == ["Hoch", "Hoch", "Neu"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("T\nit was\n1984\n\nT\ngo\n", ["it was\n1984", "go"]),
        ("1\nT\nfrom 4 --> 5\n\ufeff1\nT\n7\n\n2\nT\n", ["from 4 --> 5", "7"]),
        ("1\n\nT\n\nwe go\n\n2\n\nT\n\nwe eat\n", ["we go", "we eat"]),
    ],
)
def test_subtitles_as_people_save_them_have_the_same_cues(tmp_path, text, expected):
    (tmp_path / "a.srt").write_text(text.replace("T", "00:00:01,000 --> 00:00:02,000"))
    assert open_document(DocumentRequest(tmp_path / "a.srt", ("en", "de"))).texts == expected


@pytest.mark.slow
def test_the_command_takes_a_document_by_its_extension_or_by_name(jaxnmt, tmp_path):
    cue = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"
    (tmp_path / "a.srt").write_text(cue.format(BOY))
    assert jaxnmt("translate", STORED_MODEL, "-i", "a.srt").out == cue.format("소년은 책을 읽어요.")
    options, entry = ("--format", "po", "--encoding", "utf-16"), f'msgid "{BOY}"\nmsgstr ""\n'
    for marks in ("--marks", "--no-marks"):
        found = jaxnmt("translate", STORED_MODEL, *options, marks, stdin=entry.encode("utf-16")).out
        assert ('msgstr "소년은' in found, "fuzzy" in found) == (True, marks == "--marks")
    piped = b"<xliff><file><trans-unit><source>?</source></trans-unit></file></xliff>"
    assert ">?</target>" in jaxnmt("translate", STORED_MODEL, "--format", "xml", stdin=piped).out
    assert "no place" in jaxnmt("translate", STORED_MODEL, "-i", "a.srt", "--nbest", 2).code
    assert "is a doc" in jaxnmt("backtranslate", STORED_MODEL, "-i", "a.srt", "--out", "j").code


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a b.md", f"- {A}\n\n```\n{BOY}\n```\n"),
        ("a.html", f"<html><head><style>p {{ color: red }}</style></head><p>{A}</p></html>"),
        ("a.json", f'{{\n    "{BOY}": "{A}"\n}}\n'),
    ],
)
def test_a_converters_commands_take_a_file_there_and_back(translate, tmp_path, name, text):
    with pytest.raises(UserError, match="--format text") as refusal:
        translate(name, before(text))
    there, ours, back = map(shlex.split, re.findall("^  (.*)", str(refusal.value), re.MULTILINE))
    tools = Path(sys.executable).parent
    subprocess.run([tools / there[0], *there[1:]], check=True)
    catalogue = Path(ours[ours.index("-i") + 1])
    translate(catalogue.name, catalogue.read_text()).rename(ours[-1])
    subprocess.run([tools / back[0], *back[1:]], check=True)
    assert Path(back[-1]).read_text() == after(text)
    assert translate(name, f"{BOY}\n", format="text").read_text() == f"{MODEL[BOY]}\n"


def test_inline_elements_are_never_dropped_in_silence(tmp_path):
    (tmp_path / "a.xlf").write_text(before(XLIFF_1))
    document = open_document(DocumentRequest(tmp_path / "a.xlf", ("en", "de")))
    for translation in ("<x0>Buch</x0>", "</x0>Buch<x0> <x1/>"):
        with pytest.raises(UserError, match="would lose its markup"):
            document.write([Translation(translation)] * len(document.texts))


def test_an_xml_entity_is_neither_expanded_nor_fetched(translate, tmp_path):
    (tmp_path / "other").write_text("unread")
    entities = f'<!ENTITY a SYSTEM "{(tmp_path / "other").as_uri()}"><!ENTITY b "spelled">'
    segment = "<srcset><seg>The boy reads &a; &b;</seg></srcset>"
    out = translate("a.xml", f"<!DOCTYPE srcset [{entities}]>{segment}")
    text = out.read_text().partition("<seg>")[2]
    assert [text.count(x) for x in ("&a;", "&b;", "unread", "spelled")] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", "Just words.\n", "is not SubRip"),
        ("a.srt", before(SRT).replace("00:01:04,000", "1.04"), "line 9: write the times"),
        ("a.srt", before(SRT).replace("04,000 -->", "04,000 ->"), "line 9: write the times"),
        ("a.po", 'msgid "a"\nmsgstr "\\366"\n', "line 2: its escapes spell no UTF-8"),
        ("a.sgm", '<refset trglang="de"><seg>Ja</seg>', "from de"),
        ("a.vtt", before(SRT), "is not WebVTT"),
        ("a.vtt", before(VTT).replace("00:01.000", "1"), "line 7: write the times"),
        ("a.po", 'msgid "a"\nmsgstring "b"\n', "is not a PO file.*line 2"),
        (
            "a.po",
            before(PO).replace(": de", ": fr_CA"),
            r"into fr_CA \(French\).* into de \(German",
        ),
        ("a.xlf", before(XLIFF_1).replace('"en"', '"ko"'), r"from ko \(Korean\).* from en "),
        ("a.xml", before(WMT).replace('"en"', '"ko"'), r"from ko \(Korean\).* from en "),
        ("a.sgm", "<seg>Open.\n<seg>Shut.</seg>\n", "is not WMT's SGML"),
        ("a.xlf", "<xliff><file></xliff>", "not well-formed XML.*line 1"),
        ("a.xml", "<html/>", "neither XLIFF nor WMT's"),
        ("a.xml", "<resources/>", "is Android's XML.*\n  android2po"),
        ("a.docx", "", "is an Office file.*\n  tikal -x"),
        ("a.yml", "", "is YAML.*\n  yaml2po"),
        ("a.tmx", "<tmx/>", "is TMX, which holds a corpus"),
        ("a.xlf", " " * 2001, "is over"),
        ("a.po", "#\n" * 1001, "is over"),
    ],
    ids=lambda value: value[:12],
)
def test_a_faulty_document_is_refused_with_its_cause(tmp_path, monkeypatch, name, text, message):
    monkeypatch.setattr(documents, "MAX_SIZE", 2000)
    (path := tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        open_document(DocumentRequest(path, ("en", "de")))
