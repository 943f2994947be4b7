"""XLIFF 1.2 and 2."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from jaxnmt.formats import xml
from jaxnmt.formats.documents import (
    SYSTEM,
    Document,
    DocumentRequest,
    Translated,
    consistent_translations,
)
from jaxnmt.formats.pairs import KeyedFile, Texts, report_skipped
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.languages import is_same_language, standard_code

_UNITS = ("trans-unit", "unit")
_UNTRANSLATED = ("new", "needs-translation", "initial")
_PLACES = ("sourcefile", "linenumber")  # These contexts say nothing of what a text means.
_SUGGESTED = f"{SYSTEM}:mt-suggestion"  # Version 2 leaves such states to each tool.


@dataclasses.dataclass
class Segment:
    """A source to translate, in a unit, and the element that holds its translation, if any does.

    `holder` has the `<source>` and the `<target>`. In version 1 that is the unit, whose segments
    are markers inside those two. `trados` is where Trados keeps a state of its own.
    """

    unit: Any
    holder: Any
    source: Any
    target: Any
    trados: Any = None

    @property
    def languages(self) -> tuple[str | None, str | None]:
        """The source's and the target's, where the file gives them."""
        sides = (self.holder.find(name) for name in ("{*}source", "{*}target"))
        source, target = (None if side is None else side.get(xml.XML_LANG) for side in sides)
        return (
            xml.inherited(self.unit, "source-language", "srcLang") or source,
            target or xml.inherited(self.unit, "target-language", "trgLang"),
        )

    @property
    def state(self) -> str:
        """`open` if it wants a translation, `draft` if it has one to review, or else `finished`."""
        target, stated = self.target, self._stated
        state = "" if stated is None else stated.get("state", "").lower()
        has_target = self.holder.find("{*}target") is not None
        if has_target and state in ("final", "signed-off", "reviewed"):
            return "draft" if target is None else "finished"
        if target is None or not (len(target) or (target.text or "").strip()):
            return "open"
        if self.unit.get("approved") == "yes":
            return "finished"
        if state in _UNTRANSLATED:
            # Only version 1 says that of the target itself. Elsewhere it may be a person's work.
            is_copy = [*target.itertext()] == [*self.source.itertext()]
            is_ours = stated.get("subState") == _SUGGESTED
            return "open" if (is_copy or stated is target) and not is_ours else "draft"
        is_machines = stated.get("state-qualifier") in ("mt-suggestion", "leveraged-mt")
        is_draft = not state and (is_machines or self.unit.get("approved") == "no")
        is_draft = is_draft or (self.trados is not None and self.trados.get("conf") == "Draft")
        return "draft" if state.startswith("needs-") or is_draft else "finished"

    def new_target(self) -> Any:
        """Returns the element for its translation, which is added if it is missing."""
        last = [*self.holder.iterchildren("{*}source", "{*}seg-source")][-1]
        if (whole := self.holder.find("{*}target")) is None:
            last.addnext(whole := xml.sibling(last, "target"))
            whole.tail, last.tail = last.tail, self.holder.text
        if self.target is None:
            self.target = whole if self.source is last else self._new_marker(last, whole)
        return self.target

    def mark(self, reasons: Sequence[str]) -> None:
        """Says that a machine wrote the target, and notes why it needs a person."""
        is_first_version, stated = self.holder is self.unit, self._stated
        self.unit.attrib.pop("approved", None)
        if is_first_version:
            stated.set("state", "needs-review-translation")
            stated.set("state-qualifier", "mt-suggestion")
        else:
            stated.attrib.update({"state": "initial", "subState": _SUGGESTED})
        if self.trados is not None:
            self.trados.attrib.update({"conf": "Draft", "origin": "mt"})
        if not reasons:
            return
        note = xml.sibling(stated, "note", **{"from" if is_first_version else "category": SYSTEM})
        note.text = ", ".join(reasons)
        if is_first_version:
            return stated.addnext(note)
        if self.unit.find("{*}notes") is None:
            first = next(self.unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
            first.addprevious(xml.sibling(first, "notes"))
        self.unit.find("{*}notes").append(note)

    def approve(self) -> None:
        """Takes off any state which says that the target is still to be translated."""
        if self._stated.get("state") in _UNTRANSLATED:
            self._stated.set("state", "translated")

    def text(self, element: Any, path: Path) -> str:
        """Returns its source's or its target's text, with the native code of inline elements."""
        has_inline = element is not None and len(element)
        codes = self.unit.iterfind("{*}originalData/*") if has_inline else ()
        return xml.text_of(element, path, {x.get("id"): xml.text_of(x, path) for x in codes})

    @property
    def _stated(self) -> Any:
        return self.holder.find("{*}target") if self.holder is self.unit else self.holder

    def _new_marker(self, source: Any, target: Any) -> Any:
        """Its marker in the target. One that has none gets the source's outline, emptied."""
        if not _markers(target):
            target.text, target[:] = source.text, map(copy.deepcopy, source)
            for marker in (x for x in _markers(target).values() if x.get("translate") != "no"):
                marker.text, marker[:] = None, []
        markers, mid = _markers(target), self.source.get("mid")
        if mid not in markers:
            earlier = [x for x in takewhile(mid.__ne__, _markers(source)) if x in markers]
            markers[mid] = new = xml.sibling(self.source, "mrk", **self.source.attrib)
            if earlier:
                (before := markers[earlier[-1]]).addnext(new)
                before.tail, new.tail = " ", before.tail
            else:
                next(iter(markers.values())).addprevious(new)
                new.tail = " "
        return markers[mid]


def _segments(unit: Any) -> list[Segment]:
    """A unit's segments, less those that are not to be translated."""
    if xml.inherited(unit, "translate") == "no":
        return []
    if xml.name_of(unit) == "unit":
        found = ((x, x.find("{*}source")) for x in unit.iterchildren("{*}segment"))
        return [Segment(unit, x, y, x.find("{*}target")) for x, y in found if y is not None]
    sources, target = [*unit.iterchildren("{*}source", "{*}seg-source")], unit.find("{*}target")
    given = _markers(sources[-1]) if sources else {}
    done = {} if target is None else _markers(target)
    # A target that has text and no markers translates the whole unit.
    if not given or (not done and target is not None and "".join(target.itertext()).strip()):
        return [Segment(unit, unit, source, target) for source in sources[-1:]]
    trados = {x.get("id"): x for x in unit.iterfind("{*}seg-defs/{*}seg")}
    locked = {mid for mid, x in trados.items() if x.get("locked") == "true"}
    return [
        Segment(unit, unit, source, done.get(mid), trados.get(mid))
        for mid, source in given.items()
        if source.get("translate") != "no" and mid not in locked
    ]


def _markers(element: Any) -> dict[str, Any]:
    return {x.get("mid"): x for x in element.iter("{*}mrk") if x.get("mtype") == "seg"}


def _stream(path: Path) -> Iterator[Segment]:
    return (each for unit in xml.elements(path, ("xliff",), *_UNITS) for each in _segments(unit))


class Xliff(KeyedFile):
    """Its keys are `source` and `target`, and the languages that the file gives for them."""

    def records(self) -> Iterator[Texts]:
        """Yields the line and the texts of each segment whose translation is finished."""
        skipped = 0
        for each in _stream(self.path):
            if each.state != "finished":
                skipped += 1
                continue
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


def read_document(request: DocumentRequest) -> Document:
    """Returns the sources that want a translation, and have none elsewhere in the file."""
    root = xml.parse(request.path, ("xliff",))
    units = root.iter(*(f"{{*}}{name}" for name in _UNITS))
    segments = [each for unit in units for each in _segments(unit)]
    for declared in dict.fromkeys(each.languages for each in segments):
        request.check_languages(*declared)
    plain = (x for x in segments if x.state == "finished" and not len(x.source) + len(x.target))
    known = consistent_translations((_key(x), x.target.text) for x in plain)
    gaps = [(n, x, xml.Content(x.source)) for n, x in enumerate(segments, 1) if x.state == "open"]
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
    is_plural = unit.getparent().get("restype") == "x-gettext-plurals"  # Each form has its own.
    name = unit if is_plural else unit.get("resname") or unit.get("name")
    return None if len(source) else source.text, name, *contexts
