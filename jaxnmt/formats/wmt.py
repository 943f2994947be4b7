"""WMT's and IWSLT's test sets.

WMT's are XML with every language in one file, or until 2020 SGML with a file for each. That SGML
escapes nothing, so no parser reads it. IWSLT's are XML with a file for each language.
"""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxnmt.errors import UserError
from jaxnmt.formats import xml
from jaxnmt.formats.documents import (
    SYSTEM,
    Document,
    DocumentRequest,
    Translated,
    lines_in,
    with_margins,
)
from jaxnmt.formats.pairs import KeyedFile, Texts, report_skipped
from jaxnmt.storage.files import display_name, normalize
from jaxnmt.tokenize.languages import is_same_language, standard_code

ONE_SIDED_ROOTS = ("mteval", "srcset", "refset", "tstset")  # As IWSLT's sets have.
ROOTS = ("dataset", *ONE_SIDED_ROOTS)
_SEGMENT_TAG = re.compile(r"(<seg\b[^<>]*>|</seg>)", re.IGNORECASE)
_DOCUMENT = re.compile(r"<doc\b[^<>]*>", re.IGNORECASE)
_SYSID = re.compile(r"""\s+sysid\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)""", re.IGNORECASE)


Version = tuple[str, str, str]  # src, ref or hyp; the language; and the translator or system.


def read_xml_segments(
    path: Path, encoding: str, language: str | None, outputs: bool
) -> list[Iterator[str]]:
    """Returns the segments of each of the file's texts in a language, or of its source for None.

    With `outputs` they are the systems' translations, and otherwise never.
    """
    if xml.root_name(path) in ONE_SIDED_ROOTS:
        return [_one_side(path, outputs)]

    def is_wanted(role: str, code: str) -> bool:
        return is_same_language(language, code or language) if language else role == "src"

    versions = dict.fromkeys(version for _, texts in _segments(path) for version in texts)
    for role in ("hyp",) if outputs else ("ref", "src"):
        found = [x for x in versions if x[0] == role and is_wanted(role, x[1])]
        if found:
            return [_segments_of(path, each) for each in found]
    if outputs:
        raise UserError(f"{path} has no <hyp> in {language}, which is where a translation goes.")
    has = ", ".join(dict.fromkeys(each[1] for each in versions)) or "no text"
    raise UserError(f"{path} has nothing in {language or 'any language'}. It has {has}.")


def read_xml_document(request: DocumentRequest) -> Document:
    """Returns the source's segments. Their translations go into a `<hyp>`, or else in place."""
    root, language = xml.parse(request.path, ROOTS), standard_code(request.languages[1])
    in_place = xml.name_of(root) != "dataset"
    holders = _sources(root, request)
    contents = [xml.Content(segment) for holder in holders for segment in holder.iter("{*}seg")]

    def write(translations: Sequence[Translated]) -> bytes:
        filled = holders if in_place else [_new_hypothesis(x, language) for x in holders]
        for document in (x for holder in holders for x in holder.iter("{*}doc") if request.marks):
            document.set("sysid", SYSTEM)
        segments = [segment for holder in filled for segment in holder.iter("{*}seg")]
        for content, segment, each in zip(contents, segments, translations, strict=True):
            content.fill(segment, each.text)
        return xml.to_bytes(root)

    return Document([x.text for x in contents], list(range(1, len(contents) + 1)), write)


def _sources(root: Any, request: DocumentRequest) -> list[Any]:
    """The elements whose segments are in the model's language. A set may have both directions."""
    found = [*root.iter("{*}src", "{*}srcset")] or [*root.iter("{*}refset", "{*}tstset")]
    codes = {
        x: x.get("lang") or x.get("srclang" if "src" in xml.name_of(x) else "trglang")
        for x in found
    }
    source = request.languages[0]
    holders = [x for x in found if codes[x] in (None, "any") or is_same_language(codes[x], source)]
    if found and not holders:
        request.check_languages(codes[found[0]], None)
    report_skipped(request.path, len(found) - len(holders), "documents in another language")
    return holders


def _new_hypothesis(source: Any, language: str) -> Any:
    """A copy of a document's source, as its last child, and in the place of any earlier one."""
    document, hypothesis = source.getparent(), copy.deepcopy(source)
    for earlier in list(document.iterchildren("{*}hyp")):
        if _version(earlier)[1:] == (language, SYSTEM):
            document.remove(earlier)
    hypothesis.tag = xml.sibling(source, "hyp").tag
    hypothesis.attrib.clear()
    hypothesis.attrib.update({"system": SYSTEM, "lang": language})
    document.append(hypothesis)
    return hypothesis


def _one_side(path: Path, outputs: bool) -> Iterator[str]:
    skipped = 0
    for segment in xml.elements(path, ONE_SIDED_ROOTS, "seg"):
        is_skipped = not outputs and xml.inherited(segment, "sysid") == SYSTEM
        skipped += is_skipped
        yield "" if is_skipped else normalize(xml.text_of(segment, path))
    report_skipped(path, skipped, "segments that a machine wrote")


def _segments_of(path: Path, version: Version) -> Iterator[str]:
    return (normalize(texts.get(version, "")) for _, texts in _segments(path))


def _segments(path: Path) -> Iterator[tuple[int, dict[Version, str]]]:
    """Each source segment's line and versions. As in sacreBLEU, test suites are left out."""
    for document in xml.elements(path, ("dataset",), "doc"):
        if "testsuite" in document.attrib:
            continue
        versions = {
            _version(x): _by_id(x) for x in document.iterchildren("{*}src", "{*}ref", "{*}hyp")
        }
        for key, first in next(iter(versions.values()), {}).items():
            texts = {name: xml.text_of(each.get(key), path) for name, each in versions.items()}
            yield first.sourceline, texts


def _version(element: Any) -> Version:
    author = element.get("translator") or element.get("system", "")
    return xml.name_of(element), element.get("lang") or element.get("language", ""), author


def _by_id(version: Any) -> dict[str, Any]:
    segments = version.iter("{*}seg")
    return {each.get("id", str(number)): each for number, each in enumerate(segments, 1)}


class WmtXml(KeyedFile):
    """Its keys are languages. Each has the source, or the first translator's reference."""

    def records(self) -> Iterator[Texts]:
        """Yields each segment's line, and its text in each language."""
        for line, texts in self._references():
            yield line, {language: lines[0] for language, lines in texts.items()}

    def other_references(self, side: int) -> list[list[str]]:
        """Returns the later translators' references, which are blank where a segment lacks one."""
        language = (self.columns or self.languages)[side]
        rows = [
            next((x[1:] for key, x in texts.items() if is_same_language(language, key)), [])
            for _, texts in self._references()
        ]
        count = max(map(len, rows), default=0)
        return [[normalize("".join(row[i : i + 1])) for row in rows] for i in range(count)]

    def _references(self) -> Iterator[tuple[int, dict[str, list[str]]]]:
        for line, versions in _segments(self.path):
            texts = defaultdict(list)
            for (role, language, _), text in versions.items():
                if role != "hyp" and text.strip():
                    texts[language].append(text)
            yield line, texts


def read_sgml_segments(
    path: Path, encoding: str, language: str | None, outputs: bool
) -> list[Iterator[str]]:
    """Returns the file's segments, or each translator's if several did the same documents."""
    parts, tag = _sgml_parts(path, encoding), ""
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


def read_sgml_document(request: DocumentRequest) -> Document:
    """Returns what each `<seg>` holds. It is translated in place, and its `sysid` says by what."""
    parts = _sgml_parts(request.path, request.encoding)
    is_source = not re.search("<(ref|tst)set", parts[0], re.IGNORECASE)
    request.check_languages(_attribute(parts[0], "srclang" if is_source else "trglang"), None)

    def marked(tag: re.Match[str]) -> str:
        return f'{_SYSID.sub("", tag[0])[:-1]} sysid="{SYSTEM}">' if request.marks else tag[0]

    def write(translations: Sequence[Translated]) -> bytes:
        parts[2::4] = map(with_margins, parts[2::4], (each.text for each in translations))
        parts[::4] = (_DOCUMENT.sub(marked, part) for part in parts[::4])
        return "".join(parts).encode()

    return Document(parts[2::4], list(range(1, len(parts[2::4]) + 1)), write)


def _sgml_parts(path: Path, encoding: str) -> list[str]:
    """Again and again: what is outside a segment, its opening tag, its text and its closing tag."""
    parts = _SEGMENT_TAG.split("".join(f"{line}\n" for line in lines_in(path, encoding)))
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
