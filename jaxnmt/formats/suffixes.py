"""The table of formats, and the choice of one for a file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.formats import (
    delimited,
    json_records,
    parquet,
    po,
    sgml,
    srt,
    tmx,
    vtt,
    wmt,
    xliff,
    xlsx,
    xml,
)
from jaxnmt.formats.base import Format, NoColumns, PairFile
from jaxnmt.formats.converters import ANDROID, CONVERTERS
from jaxnmt.formats.documents import Document, Request, read_bytes
from jaxnmt.storage.files import STANDARD_STREAM, display_name, plain_suffix, read_lines

FORMATS = [
    module.FORMAT
    for module in (delimited, json_records, parquet, po, sgml, srt, tmx, vtt, wmt, xliff, xlsx)
]
_BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes}
_BY_ROOT = {root: each for each in FORMATS for root in each.roots}
_UNREAD_SUFFIXES = (".xls", ".ods", ".numbers")
PAIR_SUFFIXES = (
    *(x for x, each in _BY_SUFFIX.items() if each.pairs and x != ".pot"),
    *_UNREAD_SUFFIXES,
)
TEXT = "text"  # The name of no format at all.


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
    reader = found.pairs if found and found.pairs else delimited.Table
    return reader(path, languages, columns, encoding)


def holds_one_side(path: Path) -> bool:
    """Returns whether a file is one of WMT's or IWSLT's that has a single language."""
    found = format_of(path)
    return found is sgml.FORMAT or (found is wmt.FORMAT and xml.root_name(path) != "dataset")


def is_document(path: Path) -> bool:
    """Returns whether a file is a catalogue or subtitles, and neither plain text nor a test set."""
    found = format_of(path)
    return bool(found and found.document) and found not in (sgml.FORMAT, wmt.FORMAT)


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


def open_document(request: Request, name: str | None = None) -> Document | None:
    """Returns a file's texts, in the format that is named or its own. Plain text gives None."""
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
    if found and not found.document and found is not delimited.FORMAT:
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
