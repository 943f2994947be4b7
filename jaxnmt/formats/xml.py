"""Reading and writing XML through lxml, which here expands no entities and fetches nothing."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxnmt.errors import UserError
from jaxnmt.formats.documents import read_bytes
from jaxnmt.storage.files import display_name, open_bytes

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_SAFE_PARSING = {"resolve_entities": False, "load_dtd": False, "no_network": True}


def root_name(path: Path, *, refuses_entities: bool = True) -> str:
    """Returns the name of the file's outermost element."""
    with _events(path, ("start",), None) as events:
        _, root = next(events)
        declared = root.getroottree().docinfo.internalDTD
        if refuses_entities and declared is not None and declared.entities():
            raise UserError(
                f"{path} declares XML entities, which are never expanded. Write their text out."
            )
        return name_of(root)


def elements(path: Path, roots: tuple[str, ...], *names: str) -> Iterator[Any]:
    """Yields each element of these names, in any namespace, and then frees it.

    The file is refused unless its outermost element is one of `roots`.
    """
    _check_root(path, root_name(path), roots)
    with _events(path, ("end",), [f"{{*}}{name}" for name in names]) as events:
        for _, element in events:
            yield element
            element.clear(keep_tail=True)
            for each in (element, *element.iterancestors()):
                while each.getprevious() is not None and each.getparent() is not None:
                    del each.getparent()[0]


def parse(path: Path, roots: tuple[str, ...]) -> Any:
    """Returns the outermost element of a whole document, which must be one of `roots`."""
    from lxml import etree

    with _syntax_errors(path):
        root = etree.fromstring(read_bytes(path), etree.XMLParser(**_SAFE_PARSING))
    _check_root(path, name_of(root), roots)
    return root


def to_bytes(root: Any) -> bytes:
    """Returns a document in UTF-8."""
    from lxml import etree

    return etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"


def sibling(element: Any, name: str, /, **attributes: str) -> Any:
    """Returns a new element in the namespace of another."""
    return element.makeelement(element.tag.removesuffix(name_of(element)) + name, attributes)


def name_of(element: Any) -> str:
    """Returns an element's name, without its namespace."""
    return element.tag.rpartition("}")[2]


def inherited(element: Any, *attributes: str) -> str | None:
    """Returns the first of these attributes on an element, or else on its nearest ancestor."""
    values = (each.get(name) for each in (element, *element.iterancestors()) for name in attributes)
    return next(filter(None, values), None)


def text_of(element: Any, path: Path, data: Mapping[str, str] | None = None) -> str:
    """Returns all the text inside an element, or "" for None.

    An inline element gives the native code that it refers to in `data`, or else the text that it
    says it stands for.
    """
    if element is None:
        return ""
    text, data = element.text or "", data or {}
    for child in element:
        if not isinstance(child.tag, str):
            raise UserError(
                f"{path}, line {element.sourceline}: the entity {child.text} is not expanded. "
                "Write its character out."
            )
        start, own, end = (data.get(child.get(f"dataRef{x}"), "") for x in ("Start", "", "End"))
        own = text_of(child, path, data) or own or child.get("equiv-text") or child.get("equiv", "")
        text += start + own + end + (child.tail or "")
    return text


def _check_root(path: Path, root: str, roots: tuple[str, ...]) -> None:
    if root not in roots:
        raise UserError(
            f"{display_name(path)} starts with <{root}>, not <{roots[0]}>. Check the file's format."
        )


@contextlib.contextmanager
def _events(path: Path, kinds: tuple[str, ...], tags: list[str] | None) -> Iterator[Any]:
    from lxml import etree

    with open_bytes(path) as stream, _syntax_errors(path):
        yield etree.iterparse(
            stream, kinds, tag=tags, remove_comments=True, remove_pis=True, **_SAFE_PARSING
        )


@contextlib.contextmanager
def _syntax_errors(path: Path) -> Iterator[None]:
    from lxml import etree

    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = error.msg.replace("\n", "")
        raise UserError(
            f"{display_name(path)} is not well-formed XML: {cause}. Mend it, or export it again "
            "in the encoding that its first line names."
        ) from None
