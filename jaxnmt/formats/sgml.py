"""WMT's test sets until 2020: SGML, with a file for each side. It escapes nothing, so no parser
reads it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.formats.base import Format, report_skipped
from jaxnmt.formats.documents import (
    SYSTEM,
    Document,
    Request,
    Translated,
    lines_in,
    read_bytes,
    with_margins,
)
from jaxnmt.storage.files import display_name, normalize

_SEGMENT_TAG = re.compile(r"(<seg\b[^<>]*>|</seg>)", re.IGNORECASE)
_DOCUMENT = re.compile(r"<doc\b[^<>]*>", re.IGNORECASE)
_SYSTEM = re.compile(r"""\s+sysid\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)""", re.IGNORECASE)


def read_segments(
    path: Path, encoding: str, language: str | None, outputs: bool
) -> list[Iterator[str]]:
    """Returns the file's segments, or each translator's if several did the same documents."""
    parts, tag = _parts(path, encoding), ""
    rows, documents = [], defaultdict(list)
    for before, text in zip(parts[::4], parts[2::4], strict=False):
        for tag in _DOCUMENT.findall(before):
            documents[_attribute(tag, "sysid")].append(_attribute(tag, "docid"))
        rows.append((_attribute(tag, "sysid"), normalize(text)))
    if not outputs:
        report_skipped(path, sum(x == SYSTEM for x, _ in rows), "segments that a machine wrote")
        rows = [(system, "" if system == SYSTEM else text) for system, text in rows]
    first, *others = documents.values() or [[]]
    if others and all(each == first for each in others):
        return [iter([text for system, text in rows if system == each]) for each in documents]
    return [(text for _, text in rows)]


def read_document(request: Request) -> Document:
    """Returns what each `<seg>` holds. It is translated in place, and its `sysid` says by what."""
    parts = _parts(request.path, request.encoding)
    is_source = not re.search("<(ref|tst)set", parts[0], re.IGNORECASE)
    request.check_languages(_attribute(parts[0], "srclang" if is_source else "trglang"), None)

    def marked(tag: re.Match[str]) -> str:
        return f'{_SYSTEM.sub("", tag[0])[:-1]} sysid="{SYSTEM}">' if request.marks else tag[0]

    def write(translations: Sequence[Translated]) -> bytes:
        parts[2::4] = map(with_margins, parts[2::4], (each.text for each in translations))
        parts[::4] = (_DOCUMENT.sub(marked, part) for part in parts[::4])
        return "".join(parts).encode()

    return Document(parts[2::4], list(range(1, len(parts[2::4]) + 1)), write)


def _parts(path: Path, encoding: str) -> list[str]:
    """Again and again: what is outside a segment, its opening tag, its text and its closing tag."""
    lines = lines_in(read_bytes(path), path, encoding)
    parts = _SEGMENT_TAG.split("".join(f"{line}\n" for line in lines))
    closing = [tag.startswith("</") for tag in parts[1::2]]
    if not closing or closing != [False, True] * (len(closing) // 2):
        raise UserError(
            f"{display_name(path)} is not WMT's SGML: it must have segments, each between <seg> "
            "and </seg>."
        )
    return parts


def _attribute(tag: str, name: str) -> str:
    found = re.search(rf"""\b{name}\s*=\s*["']?([^"'>]*)""", tag, re.IGNORECASE)
    return "" if not found or found[1] == "any" else found[1]


FORMAT = Format("sgml", (".sgm", ".sgml"), None, read_segments, read_document)
