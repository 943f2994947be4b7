"""XLIFF 1.2 and 2, and WMT's XML, through lxml. It expands no entities and fetches nothing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxnmt.corpus.readers.xml import SAFE_PARSING, inherited, name_of
from jaxnmt.errors import UserError
from jaxnmt.inference.documents.base import MAX_SIZE, Document, check_size
from jaxnmt.inference.documents.inline import Content
from jaxnmt.storage.files import display_name, open_bytes


def read_markup(path: Path, language: str) -> Document:
    """Returns XLIFF's sources that have no target yet, or WMT's source segments.

    `language` is the translation's. XML names its own encoding.
    """
    from lxml import etree

    root = _parse(path)
    match name_of(root):
        case "xliff":
            pairs = list(_xliff_units(root, language))
        case "dataset":
            pairs = [(x, x) for source in root.iter("{*}src") for x in source.iter("{*}seg")]
        case "mteval" | "srcset":
            pairs = [(x, x) for x in root.iter("{*}seg")]
        case other:
            raise UserError(
                f"{display_name(path)} starts with <{other}>, so it is neither XLIFF nor WMT's "
                "XML. To translate it line by line, use --format text."
            )
    contents = [Content(source) for source, _ in pairs]

    def write(translations: list[str]) -> bytes:
        for content, (_, target), text in zip(contents, pairs, translations, strict=True):
            content.fill(target, text)
        return etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"

    numbers = {x: n for n, x in enumerate(root.iter("{*}trans-unit", "{*}segment", "{*}seg"), 1)}
    entries = [numbers.get(source) or numbers[source.getparent()] for source, _ in pairs]
    return Document([content.text for content in contents], entries, write)


def _parse(path: Path) -> Any:
    from lxml import etree

    with open_bytes(path) as stream:
        check_size(path, len(content := stream.read(MAX_SIZE + 1)))
    parser = etree.XMLParser(**SAFE_PARSING)
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{display_name(path)} is not well-formed XML: {error.msg}. Mend it, or export it "
            "again in the encoding that its first line names."
        ) from None


def _xliff_units(root: Any, language: str) -> Iterator[tuple[Any, Any]]:
    """Each source to translate and its target, which is added if it is missing."""
    if root.get("version", "").startswith("2"):  # Version 2 allows no target without this.
        root.set("trgLang", root.get("trgLang", language))
    for unit in list(root.iter("{*}trans-unit", "{*}segment")):
        sources = [*unit.iterchildren("{*}source", "{*}seg-source")]
        target = unit.find("{*}target")
        if not sources or inherited(unit, "translate") == "no":
            continue
        if target is None:
            target = unit.makeelement(unit.tag.removesuffix(name_of(unit)) + "target")
            target.tail, sources[-1].tail = sources[-1].tail, unit.text
            unit.insert(unit.index(sources[-1]) + 1, target)
        is_draft = target.get("state") in ("new", "needs-translation")  # Often the source's copy.
        if is_draft or not "".join(target.itertext()).strip():
            yield sources[-1], target
