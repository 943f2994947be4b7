import gzip
import json
import random
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from published import FORMATS, TEXT_FORMATS, write_pairs, write_workbook

from jaxnmt.corpus.entries import parallel_corpus
from jaxnmt.errors import UserError
from jaxnmt.formats import records, xlsx
from jaxnmt.formats.registry import pair_file
from jaxnmt.storage.files import normalize

PAIRS = [("빵 & 잼을 <꼭> 사요.", 'Buy "bread" & <jam>.'), ("배가 왔다 🚢", "The ship\\is in 🚢")]


def corpus(path, encoding="utf-8", **columns):
    entry = {"table": str(path), **columns} if columns else str(path)
    return parallel_corpus([entry], ("ko", "en"), encoding, path.parent)


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [record.sides for record in corpus(path, **options)]


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=10)
@given(
    st.lists(st.tuples(*[st.text("a가 &<>\"'\\,%#\n\u2028😀").map("x{}".format)] * 2), min_size=1)
)
def test_what_is_written_is_read_back(tmp_path_factory, suffix, rows):
    path = write_pairs(tmp_path_factory.mktemp("a") / f"a.{suffix}", rows)
    assert read(path) == [tuple(map(normalize, row)) for row in rows]


@pytest.mark.parametrize("suffix", TEXT_FORMATS)
def test_marks_line_ends_case_empty_rows_and_compression_change_nothing(tmp_path, suffix):
    text = TEXT_FORMATS[suffix](PAIRS)
    windows = "\ufeff" + text.replace("\n", "\r\n\r\n")
    assert read(tmp_path / f"A.{suffix.upper()}", windows) == PAIRS
    assert read(tmp_path / f"a.{suffix}.gz", gzip.compress(text.encode())) == PAIRS
    path = tmp_path / f"a.{suffix}"
    assert read(path, text.encode("utf-16"), encoding="utf-16") == PAIRS
    if suffix in ("po", "json", "jsonl"):
        with pytest.raises(UserError, match="not utf-8 text.*--encoding"):
            read(path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_damaged_file_gives_pairs_or_a_message_and_not_always_a_message(tmp_path, suffix):
    path, rng, outcomes = write_pairs(tmp_path / f"a.{suffix}", PAIRS), random.Random(1), set()
    whole = path.read_bytes()
    for _ in range(100):
        at, junk = rng.randrange(len(whole)), rng.choice([b"x", b" ", rng.randbytes(2)])
        try:
            found = read(path, whole[:at] + junk + whole[at + rng.choice([1, 1, 40, 400]) :])
        except UserError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert all(x.encode().decode() == normalize(x) for pair in found for x in pair)
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(("field", "value"), [(6, 255), (8, 1), (10, 120), (10, 14)])
def test_a_workbook_with_a_version_password_or_method_of_its_own_is_named(tmp_path, field, value):
    content = bytearray((path := write_pairs(tmp_path / "a.xlsx", PAIRS)).read_bytes())
    content[content.rindex(b"PK\x01\x02") + field] = value  # In the last part's header.
    with pytest.raises(UserError, match="cannot be read as an Excel workbook"):
        read(path, bytes(content))


@pytest.mark.parametrize("suffix", ["tmx", "xlf", "xliff", "xml", "json", "xlsx", "parquet"])
def test_a_file_that_is_cut_short_is_named(tmp_path, suffix):
    path = write_pairs(tmp_path / f"a.{suffix}", PAIRS)
    with pytest.raises(UserError, match=rf"a\.{suffix}"):
        read(path, path.read_bytes()[:-12])


@pytest.mark.parametrize("suffix", ["tmx", "xlf", "xml"])
@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY e "inside">]', '[<!ENTITY e SYSTEM "{text}">]', 'SYSTEM "{dtd}"']
)
def test_xml_expands_no_entity_and_opens_no_other_file(tmp_path, suffix, doctype):
    (text := tmp_path / "other.txt").write_text("inside")
    (dtd := tmp_path / "other.dtd").write_text('<!ENTITY e "inside">')
    body = TEXT_FORMATS[suffix]([("가", "MARK")]).replace("MARK", "&e;")
    body = body.removeprefix('<!DOCTYPE tmx SYSTEM "tmx14.dtd">')
    with pytest.raises(UserError, match="entit.* (never|not) expanded"):
        read(tmp_path / f"a.{suffix}", f"<!DOCTYPE a {doctype.format(text=text, dtd=dtd)}>{body}")


def test_a_workbook_expands_no_entity(tmp_path):
    with (
        zipfile.ZipFile(write_pairs(tmp_path / "a.xlsx", PAIRS)) as clean,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as changed,
    ):
        for name in clean.namelist():
            content = clean.read(name)
            if b"Buy" in content:
                content = b'<!DOCTYPE a [<!ENTITY e "Buy">]>' + content.replace(b"Buy", b"&e;")
            changed.writestr(name, content)
    with pytest.raises(UserError, match="EntitiesForbidden"):
        read(tmp_path / "b.xlsx")


def test_a_memory_keeps_inline_codes_and_has_a_blank_for_a_missing_side(tmp_path):
    text = """<tmx><body>
    <tu><tuv lang="de"><seg>Nein</seg></tuv><tuv lang="en"><seg>No</seg></tuv></tu>
    <tu><tuv lang="ko"><seg><ph>%d</ph><!-- x -->개</seg></tuv>
        <tuv lang="en"><seg><bpt>&lt;b></bpt>Some<ept>&lt;/b></ept></seg></tuv></tu>
    </body></tmx>"""
    assert read(tmp_path / "a.xml", text) == [("", "No"), ("%d개", "<b>Some</b>")]


def test_only_finished_xliff_units_are_read(tmp_path):
    text = """<xliff><file source-language="en"><body>
    <trans-unit><source>Hi <x equiv-text="{0}"/></source><target><g>안녕</g></target>
        <alt-trans><target>다른</target></alt-trans></trans-unit>
    <trans-unit><source>None</source><alt-trans><target>없음</target></alt-trans></trans-unit>
    <trans-unit><source>New</source><target state="needs-translation">New</target></trans-unit>
    <group translate="no"><trans-unit><source>A</source><target>A</target></trans-unit></group>
    </body></file></xliff>"""
    assert read(tmp_path / "a.xlf", text, ko="target", en="source") == [("안녕", "Hi {0}")]
    with pytest.raises(UserError, match="has both ko and en. Its keys are source, target, en"):
        read(tmp_path / "a.xlf")


def test_xliffs_segments_are_read_by_their_own_states_with_their_native_code(tmp_path, caplog):
    first = """<xliff><file source-language="en" target-language="ko"><body><trans-unit>
    <source>Sit. Eat.</source><seg-source><mrk mtype="seg" mid="1">Sit.</mrk>
    <mrk mtype="seg" mid="2">Eat.</mrk></seg-source><target><mrk mtype="seg" mid="1">앉아.</mrk>
    <mrk mtype="seg" mid="2"/></target></trans-unit></body></file></xliff>"""
    second = """<xliff version="2.0" srcLang="en" trgLang="ko"><file><unit>
    <originalData><data id="a">%s</data><data id="b">[</data><data id="c">]</data></originalData>
    <segment state="initial"><source>Sit.</source><target>Sit.</target></segment>
    <segment state="final"><source><pc dataRefStart="b" dataRefEnd="c">Hi</pc></source>
    <target>안녕 <ph dataRef="a"/></target></segment></unit></file></xliff>"""
    caplog.set_level("INFO", "jaxnmt")
    assert read(tmp_path / "a.xlf", first) == [("앉아.", "Sit.")]
    assert read(tmp_path / "b.xlf", second) == [("안녕 %s", "[Hi]")]
    assert caplog.text.count("unfinished or want review (1)") == 2


def test_every_list_of_a_json_file_is_read(tmp_path):
    first, second = (json.dumps([{"ko": ko, "en": en, "tags": [{}]}]) for ko, en in PAIRS)
    assert read(tmp_path / "a.json", f'{{"a": {first}, "b": {{"c": {second}}}}}') == PAIRS


def test_a_row_of_language_names_below_pairs_is_a_pair(tmp_path, caplog):
    rows = [("떡", "rice cake"), ("한국어", "English"), ("국", "soup")]
    text = "".join(f"{en}\t{ko}\n" for ko, en in rows)
    caplog.set_level("INFO", "jaxnmt")
    assert read(tmp_path / "a.tsv", f"My words\n{text}") == rows
    assert "line 3 looks like a header" in caplog.text
    assert "rows above the header (1)" in caplog.text


def test_a_doubled_column_is_named_by_its_line_in_the_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("\n\nko,en,en\n떡,cake,rice cake\n")
    with pytest.raises(UserError, match="line 3: two columns are named en"):
        pair_file(path, ("ko", "en"), None, "utf-8").names_its_languages()


def test_only_finished_po_entries_are_read(tmp_path):
    text = TEXT_FORMATS["po"]([("닫기", "Close")]) + (
        '\n#, fuzzy\nmsgid "Save"\nmsgstr "열기"\n\nmsgid "Quit"\nmsgstr ""\n'
        '\nmsgid "%d day"\nmsgid_plural "%d days"\nmsgstr[0] ""\n'
        '\nmsgctxt "size"\nmsgid "%d "\n"file"\nmsgid_plural "%d files"\nmsgstr[0] "파일 %d개"\n'
        '\n#~ msgid "Old"\n#~ msgstr "옛"\n'
    )
    assert read(tmp_path / "a.po", text) == [("닫기", "Close"), ("파일 %d개", "%d files")]


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
@pytest.mark.parametrize("shape", ["{0}\n{1}", "[{0},\n{1}]", '{{"n": [2], "data": [{0}, {1}]}}'])
def test_either_extension_holds_json_or_json_lines(tmp_path, suffix, shape):
    items = (json.dumps({"kor_Hang": ko, "English": en, "n": 1}) for ko, en in PAIRS)
    assert read(tmp_path / f"a.{suffix}", shape.format(*items)) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"ko": "가", "en": "a"}\n\n{"ko": "나",\n', "line 3: this is not JSON"),
        ("a.jsonl", '{"ko": "가", "en": "a"}\n{"ko": "\\ud83d", "en": "b"}', "half a character"),
        ("a.json", '[{"src": "가", "tgt": "a"}]', "Its keys are src, tgt"),
        ("a.json", '[{"ko": "가", "en-US": "a", "en-GB": "b"}]', "both en-US and en-GB"),
        ("a.json", "[" * 5000, "nested over 100 deep"),
        ("a.tmx", "<html/>", "starts with <html>"),
        ("a.xls", "", "Save it as .xlsx"),
        ("a.po", "Hello\n", "not a PO file"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_named(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


@pytest.mark.parametrize(
    ("suffix", "module", "limit"),
    [
        ("xlsx", xlsx, "MAX_UNPACKED_BYTES"),
        ("json", records, "MAX_RECORD_BYTES"),
    ],
)
def test_a_file_past_its_limit_is_refused(tmp_path, monkeypatch, suffix, module, limit):
    monkeypatch.setattr(module, limit, 50)
    with pytest.raises(UserError, match="over 50 "):
        read(write_pairs(tmp_path / f"a.{suffix}", PAIRS))


def test_a_workbooks_sheets_are_read_by_their_own_headers(tmp_path, caplog):
    path = write_workbook(
        tmp_path / "a.xlsx",
        notes=[("Made by", "the team")],
        first=[("Phrases",), (), (None, "ko", "en"), (None, *PAIRS[0]), (), (None, "셋", 3)],
        second=[("English", "Korean"), PAIRS[1][::-1]],
    )
    assert read(path) == [PAIRS[0], ("셋", "3"), PAIRS[1]]
    assert "'notes'" in caplog.text


def test_wmts_xml_has_a_reference_for_each_translator(tmp_path):
    text = """<dataset>
    <doc><src lang="ko"><seg id="1">하나</seg><seg id="2">둘</seg></src>
      <ref lang="en" translator="A"><seg id="2">Two</seg><seg id="1">One</seg></ref>
      <ref lang="en" translator="B"><seg id="2">A pair</seg></ref>
      <hyp lang="en" system="x"><seg id="1">Won</seg></hyp></doc>
    <doc testsuite="x"><src lang="ko"><seg id="1">셋</seg></src></doc>
    </dataset>"""
    assert read(tmp_path / "a.xml", text) == [("하나", "One"), ("둘", "Two")]
    found = corpus(tmp_path / "a.xml")
    assert (found.other_references(0), found.other_references(1)) == ([], [["", "A pair"]])
