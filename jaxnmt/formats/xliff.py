"""XLIFF 1.2 and 2."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxnmt.formats import xml
from jaxnmt.formats.base import Format, report_skipped
from jaxnmt.formats.documents import SYSTEM, Document, Request, Translated, agreed
from jaxnmt.formats.inline import Content
from jaxnmt.formats.keyed import KeyedFile, Texts
from jaxnmt.storage.files import normalize
from jaxnmt.text.languages import is_same_language, standard_code

_UNITS = ("trans-unit", "unit")
_SUGGESTED = f"{SYSTEM}:mt-suggestion"  # Version 2 leaves such states to each tool.


class Segment(NamedTuple):
    """A source to translate, in a unit. `holder` is the element that its target is a child of."""

    unit: Any
    holder: Any
    source: Any

    @property
    def mid(self) -> str | None:
        """In version 1, its marker's id, if its unit is cut into several segments."""
        return self.source.get("mid")

    @property
    def target(self) -> Any:
        """The element that holds its translation, or None."""
        target = self.holder.find("{*}target")
        if target is None or self.mid is None:
            return target
        return next((x for x in _markers(target) if x.get("mid") == self.mid), None)

    @property
    def languages(self) -> tuple[str | None, str | None]:
        """The source's and the target's, where the file gives them."""
        return (
            xml.inherited(self.unit, "source-language", "srcLang"),
            xml.inherited(self.unit, "target-language", "trgLang"),
        )

    @property
    def state(self) -> str:
        """`open` if it wants a translation, `draft` if it has one to review, or else `finished`."""
        target, whole = self.target, self.holder.find("{*}target")
        stated = whole if self.holder is self.unit else self.holder
        state = "" if stated is None else stated.get("state", "").lower()
        if state in ("final", "signed-off", "reviewed") and target is not None:
            return "finished"
        if target is None or not (len(target) or (target.text or "").strip()):
            return "open"
        if stated.get("subState") == _SUGGESTED and state == "initial":
            return "draft"
        if state in ("new", "needs-translation", "initial"):  # Its target is often the source.
            # But a unit has that state while some of its segments are done.
            is_own = self.mid and [*target.itertext()] != [*self.source.itertext()]
            return "draft" if is_own else "open"
        is_machines = not state and stated.get("state-qualifier") == "mt-suggestion"
        is_draft = any(x.get("conf") == "Draft" for x in self._trados())
        return "draft" if state.startswith("needs-") or is_machines or is_draft else "finished"

    def new_target(self) -> Any:
        """Returns the element for its translation, which is added if it is missing."""
        if (whole := self.holder.find("{*}target")) is None:
            last = [*self.holder.iterchildren("{*}source", "{*}seg-source")][-1]
            last.addnext(whole := xml.sibling(last, "target"))
            whole.tail, last.tail = last.tail, self.holder.text
        if self.target is None:
            marker = xml.sibling(self.source, "mrk", **self.source.attrib)
            marker.tail = self.source.tail
            earlier = {x.get("mid") for x in self.source.itersiblings(preceding=True)}
            whole.insert(sum(x.get("mid") in earlier for x in whole), marker)
        return self.target

    def mark(self, reasons: Sequence[str]) -> None:
        """Says that a machine wrote the target, and notes why it needs a person."""
        is_first_version = self.holder is self.unit
        if is_first_version:
            target = self.holder.find("{*}target")
            target.set("state", "needs-review-translation")
            target.set("state-qualifier", "mt-suggestion")
            for each in self._trados():
                each.attrib.update({"conf": "Draft", "origin": "mt"})
        else:
            self.holder.attrib.update({"state": "initial", "subState": _SUGGESTED})
        if not reasons:
            return
        note = xml.sibling(
            self.unit, "note", **{"from" if is_first_version else "category": SYSTEM}
        )
        note.text = ", ".join(reasons)
        if is_first_version:
            return target.addnext(note)
        if self.unit.find("{*}notes") is None:
            first = next(self.unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
            first.addprevious(xml.sibling(first, "notes"))
        self.unit.find("{*}notes").append(note)

    def approve(self) -> None:
        """Takes off any state which says that the target is still to be translated."""
        stated = self.holder.find("{*}target") if self.holder is self.unit else self.holder
        if stated.get("state") in ("new", "needs-translation", "initial"):
            stated.set("state", "translated")

    def text(self, element: Any, path: Path) -> str:
        """Returns its source's or its target's text, with the native code of inline elements."""
        data = {x.get("id"): xml.text_of(x, path) for x in self.unit.iterfind("{*}originalData/*")}
        return xml.text_of(element, path, data)

    def _trados(self) -> list[Any]:
        """Trados keeps a segment's state beside the target, and ignores XLIFF's."""
        return [x for x in self.unit.iterfind("{*}seg-defs/{*}seg") if x.get("id") == self.mid]


def _segments(unit: Any) -> list[Segment]:
    """A unit's segments, unless it is not to be translated."""
    if xml.inherited(unit, "translate") == "no":
        return []
    if xml.name_of(unit) == "unit":
        found = [Segment(unit, x, x.find("{*}source")) for x in unit.iterchildren("{*}segment")]
        return [each for each in found if each.source is not None]
    sources, target = [*unit.iterchildren("{*}source", "{*}seg-source")], unit.find("{*}target")
    markers = _markers(sources[-1]) if sources else []
    # A target with no markers translates the whole unit, and so does one that is still missing.
    if markers and target is not None and _markers(target):
        return [Segment(unit, unit, x) for x in markers if x.get("translate") != "no"]
    return [Segment(unit, unit, source) for source in sources[-1:]]


def _markers(element: Any) -> list[Any]:
    return [x for x in element.iter("{*}mrk") if x.get("mtype") == "seg" and x.get("mid")]


def _stream(path: Path) -> Iterator[Segment]:
    return (each for unit in xml.elements(path, ("xliff",), *_UNITS) for each in _segments(unit))


class Xliff(KeyedFile):
    """Its keys are `source` and `target`, and the languages that the file gives for them."""

    def records(self) -> Iterator[Texts]:
        """Yields the line and the texts of each segment whose translation is finished."""
        skipped = 0
        for each in _stream(self.path):
            skipped += each.state != "finished"
            if each.state == "finished":
                texts = [each.text(side, self.path) for side in (each.source, each.target)]
                keys = zip(("source", "target", *each.languages), texts * 2, strict=True)
                yield each.holder.sourceline, {key: text for key, text in keys if key}
        report_skipped(self.path, skipped, "segments that are unfinished or want review")


def read_segments(
    path: Path, encoding: str, language: str | None, outputs: bool
) -> list[Iterator[str]]:
    """Returns every segment in one language. A draft counts only among `outputs`."""

    def text(each: Segment) -> str:
        if not language or is_same_language(language, each.languages[0] or ""):
            return each.text(each.source, path)
        is_read = each.state == "finished" or (outputs and each.state == "draft")
        return each.text(each.target, path) if is_read else ""

    return [map(normalize, map(text, _stream(path)))]


def read_document(request: Request) -> Document:
    """Returns the sources that want a translation, and have none elsewhere in the file."""
    root = xml.parse(request.path, ("xliff",))
    segments = [
        x for unit in root.iter(*(f"{{*}}{name}" for name in _UNITS)) for x in _segments(unit)
    ]
    for declared in dict.fromkeys(each.languages for each in segments):
        request.check_languages(*declared)
    plain = (x for x in segments if x.state == "finished" and not len(x.source) + len(x.target))
    known = agreed((_key(x), x.target.text) for x in plain)
    gaps = [(n, x, Content(x.source)) for n, x in enumerate(segments, 1) if x.state == "open"]
    new = [gap for gap in gaps if not known.get(_key(gap[1]))]

    def write(translations: Sequence[Translated]) -> bytes:
        found = {number: x for (number, *_), x in zip(new, translations, strict=True)}
        for number, segment, content in gaps:
            text = found[number].text if number in found else known[_key(segment)]
            content.fill(segment.new_target(), text)
            if request.marks:
                segment.mark(found[number].reasons if number in found else ())
            else:
                segment.approve()
        is_second = root.get("version", "").startswith("2")
        name = "trgLang" if is_second else "target-language"
        for element in [root] if is_second else root.iterchildren("{*}file"):
            element.set(name, element.get(name) or standard_code(request.languages[1]))
        return xml.to_bytes(root)

    return Document([gap[2].text for gap in new], [gap[0] for gap in new], write)


def _key(segment: Segment) -> tuple[str | None, ...]:
    """What two segments share if they must have the same translation: the text and its context."""
    unit, source = segment.unit, segment.source
    contexts = (x.text for x in unit.iter("{*}context") if x.get("context-type") not in _PLACES)
    return None if len(source) else source.text, unit.get("resname") or unit.get("name"), *contexts


_PLACES = ("sourcefile", "linenumber")
FORMAT = Format(
    "xliff",
    (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    Xliff,
    read_segments,
    read_document,
    roots=("xliff",),
)
