"""The table of formats, the choice of one for a file, and the converters for other documents."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.formats import po, records, tables, tmx, wmt, xliff, xlsx, xml
from jaxnmt.formats.documents import Document, DocumentRequest, read_bytes
from jaxnmt.formats.pairs import NoColumns, PairFile
from jaxnmt.formats.subtitles import SRT, VTT
from jaxnmt.storage.files import STANDARD_STREAM, display_name, plain_suffix, read_lines


class Format(NamedTuple):
    """A format's name, its extensions, and a reader for each use that it has.

    The name is in lower case if it has a `document`, since `--format` then takes it. `pairs` reads
    a corpus of both languages. `segments` takes the path, encoding, language and `outputs` of
    `texts_in`, and gives one language's lines. `document` opens a file for translating. `roots` are
    the outermost elements that tell it in an `.xml` file.
    """

    name: str
    suffixes: tuple[str, ...]
    pairs: type[PairFile] | None = None
    segments: Callable[[Path, str, str | None, bool], list[Iterator[str]]] | None = None
    document: Callable[[DocumentRequest], Document] | None = None
    roots: tuple[str, ...] = ()


TABLE = Format("a table", tables.TABLE_SUFFIXES, tables.Table)
WMT_SGML = Format("sgml", (".sgm", ".sgml"), None, wmt.read_sgml_segments, wmt.read_sgml_document)
WMT_XML = Format(
    "xml", (".xml",), wmt.WmtXml, wmt.read_xml_segments, wmt.read_xml_document, wmt.ROOTS
)
FORMATS = [
    TABLE,
    Format("JSON", (".json", ".jsonl", ".ndjson"), records.Json),
    Format("Parquet", (".parquet",), records.Parquet),
    Format("po", (".po", ".pot"), po.Catalogue, po.read_segments, po.read_document),
    WMT_SGML,
    Format("srt", (".srt",), None, SRT.read_segments, SRT.read_document),
    Format("TMX", (".tmx",), tmx.Tmx, roots=("tmx",)),
    Format("vtt", (".vtt",), None, VTT.read_segments, VTT.read_document),
    WMT_XML,
    Format(
        "xliff",
        (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
        xliff.Xliff,
        xliff.read_segments,
        xliff.read_document,
        roots=("xliff",),
    ),
    Format("Excel", (".xlsx", ".xlsm"), xlsx.Workbook),
]
_BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes}
_BY_ROOT = {root: each for each in FORMATS for root in each.roots}
_UNREAD_SUFFIXES = (".xls", ".ods", ".numbers")
PAIR_SUFFIXES = (
    *(x for x, each in _BY_SUFFIX.items() if each.pairs and x != ".pot"),
    *_UNREAD_SUFFIXES,
)
TEXT = "text"  # The name of no format at all.


class Converter(NamedTuple):
    """A kind of document that a localiser's tool takes to PO or XLIFF and back, so we need not.

    `to` and `back` are the tool's commands, and `options` go to both of them.
    """

    name: str
    suffixes: tuple[str, ...]
    to: str
    back: str
    options: str = ""

    def refusal(self, path: Path, languages: tuple[str, str]) -> UserError:
        """Returns the error that gives the commands for a file."""
        source, target = languages
        given, out = quote(str(path)), quote(str(path.with_suffix(f".{target}{path.suffix}")))
        if self.to == "tikal":
            tool, ours = "Okapi", quote(f"{path}.xlf")
            first = f"tikal -x {given} -sl {source} -tl {target}"
            middle = f"-o new.xlf && mv new.xlf {ours}"
            last = f"tikal -m {ours} -sl {source} -tl {target}"
        else:
            tool, ours = "Translate Toolkit", quote(f"{path}.po")
            done = quote(f"{path}.{target}.po")
            first, middle = f"{self.to} {self.options}-i {given} -o {ours}", f"-o {done}"
            last = f"{self.back} {self.options}--fuzzy -t {given} -i {done} -o {out}"
        return UserError(
            f"{path} is {self.name}, whose markup a translation by lines would break. Convert it "
            f"with {tool}:\n  {first}\n  jaxnmt translate MODEL -i {ours} {middle}\n  {last}\n"
            "To translate it line by line all the same, give --format text."
        )


ANDROID = Converter("Android's XML", (), "android2po", "po2android")
CONVERTERS = (
    Converter("Markdown", (".md", ".markdown"), "md2po", "po2md", "--no-code-blocks "),
    Converter("HTML", (".html", ".htm", ".xhtml"), "html2po", "po2html"),
    Converter("JSON", (".json",), "json2po", "po2json"),
    Converter("YAML", (".yaml", ".yml"), "yaml2po", "po2yaml"),
    Converter("Apple's strings", (".strings",), "prop2po", "po2prop", "--personality strings "),
    Converter("Java's properties", (".properties",), "prop2po", "po2prop"),
    Converter(
        "an Office file", (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp"), "tikal", "tikal"
    ),
)


def format_of(path: Path) -> Format | None:
    """Returns the format of a file's extension or, for `.xml`, of its outermost element."""
    suffix = plain_suffix(path)
    return _BY_ROOT.get(xml.root_name(path)) if suffix == ".xml" else _BY_SUFFIX.get(suffix)


def pair_file(
    path: Path, languages: tuple[str, str], columns: tuple[str, str] | None, encoding: str
) -> PairFile:
    """Returns the file's reader. A file of no known extension is read as a table in plain text."""
    if plain_suffix(path) in _UNREAD_SUFFIXES:
        raise UserError(
            f"{path} is a kind of spreadsheet that is not read. Save it as .xlsx or CSV."
        )
    found = format_of(path)
    if plain_suffix(path) == ".xml" and (not found or holds_one_side(path)):
        raise NoColumns(
            f"{path} starts with <{xml.root_name(path)}>, so it is not TMX, XLIFF or WMT's XML of "
            "both languages.",
            f"If it holds one side, write {{{languages[0]}: FILE, {languages[1]}: FILE}}.",
        )
    reader = found.pairs if found and found.pairs else tables.Table
    return reader(path, languages, columns, encoding)


def holds_one_side(path: Path) -> bool:
    """Returns whether a file is one of WMT's or IWSLT's that has a single language."""
    found = format_of(path)
    return found is WMT_SGML or (found is WMT_XML and xml.root_name(path) != "dataset")


def is_document(path: Path) -> bool:
    """Returns whether a file is a catalogue or subtitles, and neither plain text nor a test set."""
    found = format_of(path)
    return bool(found and found.document) and found not in (WMT_SGML, WMT_XML)


def texts_in(
    path: Path, encoding: str, language: str | None = None, *, outputs: bool = False
) -> list[Iterator[str]]:
    """Returns a file's normalised sentences in a language, or else those of its source.

    A file may hold several translations of them. With `outputs` they are a machine's, and without
    it a machine's text is blank.
    """
    if (found := format_of(path)) and found.segments:
        return found.segments(path, encoding, language, outputs)
    if plain_suffix(path) == ".xml":
        raise _unknown_xml(path)
    return [read_lines(path, encoding)]


def open_document(request: DocumentRequest, name: str | None = None) -> Document | None:
    """Returns a file's texts, or None if it is plain text. `name` overrides its extension."""
    path, named = request.path, {each.name: each for each in FORMATS if each.document}
    if name and name.lower() not in (TEXT, *named):
        raise UserError(f"{name!r} is no format. Use {', '.join([TEXT, *named])}.")
    if name and name.lower() == "xml" and path == STANDARD_STREAM:  # It must be read twice.
        with tempfile.TemporaryDirectory(prefix="jaxnmt-") as spool:
            (copy := Path(spool) / "standard-input.xml").write_bytes(read_bytes(path))
            return open_document(request._replace(path=copy))
    if name and name.lower() != "xml":
        found = named.get(name.lower())
    elif name or plain_suffix(path) == ".xml":
        if not (found := _BY_ROOT.get(xml.root_name(path, refuses_entities=False))):
            raise _unknown_xml(path, request.languages)
    else:
        for converter in (x for x in CONVERTERS if plain_suffix(path) in x.suffixes):
            raise converter.refusal(path, request.languages)
        found = format_of(path)
    if found and not found.document and found is not TABLE:
        raise UserError(
            f"{path} is {found.name}, which holds a corpus. Translate a file of its source "
            "sentences, or give --format text."
        )
    return found.document(request) if found and found.document else None


def _unknown_xml(path: Path, languages: tuple[str, str] | None = None) -> UserError:
    root = xml.root_name(path, refuses_entities=False)
    if languages and root == "resources":
        return ANDROID.refusal(path, languages)
    return UserError(
        f"{display_name(path)} starts with <{root}>, so it is neither XLIFF nor WMT's XML."
        + " To translate it line by line, use --format text." * bool(languages)
    )
