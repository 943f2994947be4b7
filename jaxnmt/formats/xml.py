"""Reading and writing XML through lxml, which here expands no entities and fetches nothing."""

import contextlib
import copy
import re
from collections.abc import Iterator, Mapping
from itertools import compress, count, islice
from pathlib import Path
from typing import Any

from lxml import etree

from jaxnmt.errors import UserError
from jaxnmt.formats.documents import read_bytes, with_margins
from jaxnmt.rules.messages import Message
from jaxnmt.storage.files import display_name, open_bytes

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_SAFE_PARSING = {"resolve_entities": False, "load_dtd": False, "no_network": True}
_WRAPPERS = ("g", "pc", "mrk")  # Their content is text. That of the others is native code.
_NOT_IN_XML = re.compile("[\x00-\x08\x0e-\x1f\ufffe\uffff]")  # A model can write any byte.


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
    with _syntax_errors(path):
        root = etree.fromstring(read_bytes(path), etree.XMLParser(**_SAFE_PARSING))
    _check_root(path, name_of(root), roots)
    return root


def to_bytes(root: Any) -> bytes:
    """Returns a document in UTF-8."""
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
        start, code, end = (data.get(child.get(f"dataRef{x}"), "") for x in ("Start", "", "End"))
        equivalent = child.get("equiv-text") or child.get("equiv", "")
        inside = text_of(child, path, data) or code or equivalent
        text += start + inside + end + (child.tail or "")
    return text


def _check_root(path: Path, root: str, roots: tuple[str, ...]) -> None:
    if root not in roots:
        raise UserError(
            f"{display_name(path)} starts with <{root}>, not <{roots[0]}>. Check the file's format."
        )


@contextlib.contextmanager
def _events(path: Path, kinds: tuple[str, ...], tags: list[str] | None) -> Iterator[Any]:
    with open_bytes(path) as stream, _syntax_errors(path):
        yield etree.iterparse(
            stream, kinds, tag=tags, remove_comments=True, remove_pis=True, **_SAFE_PARSING
        )


@contextlib.contextmanager
def _syntax_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = error.msg.replace("\n", "")
        raise UserError(
            f"{display_name(path)} is not well-formed XML: {cause}. Mend it, or export it again "
            "in the encoding that its first line names."
        ) from None


class Content:
    """An element's content as one line of `text`, in which tags stand for its inline elements.

    It has `<x1>` and `</x1>` round a wrapper's text, and `<x2/>` for any other element. It is
    a `Message` if the element says that its white space is to be kept.
    """

    def __init__(self, element: Any) -> None:
        self._children: list[list[Any]] = []  # What each tag stands for.
        # Text that looks like one of these tags stays text.
        taken = set(re.findall(r"</?(x{1,20})\d", "".join(element.itertext())))
        self._prefix = next(x for n in count(1) if (x := "x" * n) not in taken)
        text = self._flatten(element)
        self.text = Message(text) if inherited(element, XML_SPACE) == "preserve" else text

    def fill(self, element: Any, translation: str) -> None:
        """Makes the translation, with copies of the inline elements, an element's content."""
        parts = self._split(with_margins(self.text, _NOT_IN_XML.sub("", translation)))
        tags, wanted = parts[1::2], self._split(self.text)[1::2]
        if not _is_nested(tags) or sorted(tags) != sorted(wanted):
            raise UserError(
                f"The translation of {self.text!r:.80} would lose its markup. Keep protection on."
            )
        element[:], element.text, opened = [], parts[0], [element]
        for tag, text in zip(tags, parts[2::2], strict=True):
            if tag.startswith("</"):
                opened.pop().tail = text
                continue
            opened[-1].extend(map(copy.deepcopy, self._children[int(tag.strip("</x>"))]))
            (child := opened[-1][-1]).tail = text
            if _wraps(child):
                child[:], child.text = [], text
                opened.append(child)

    def _split(self, text: str) -> list[str]:
        return re.split(rf"(</?{self._prefix}\d+/?>)", text)

    def _flatten(self, element: Any) -> str:
        text, children = element.text or "", iter(element)
        for child in children:
            name, group = f"{self._prefix}{len(self._children)}", [child]
            self._children.append(group)
            # Version 2 may also protect text between two markers.
            if _is_named(child, "sm") and child.get("translate") == "no":
                ends = (x.get("startRef") == child.get("id") for x in child.itersiblings())
                group += islice(children, next(compress(count(1), ends), 0))
            inside = self._flatten(child) if _wraps(child) else None
            text += f"<{name}/>" if inside is None else f"<{name}>{inside}</{name}>"
            text += group[-1].tail or ""
        return text


def _is_nested(tags: list[str]) -> bool:
    opened = [""]
    for tag in tags:
        if tag.startswith("</"):
            if opened.pop() != tag.replace("/", ""):
                return False
        elif not tag.endswith("/>"):
            opened.append(tag)
    return True


def _wraps(element: Any) -> bool:
    """Whether an element holds text to translate."""
    is_open = element.get("translate") != "no" and element.get("mtype") != "protected"
    return _is_named(element, *_WRAPPERS) and is_open


def _is_named(element: Any, *names: str) -> bool:
    return isinstance(element.tag, str) and name_of(element) in names  # A comment has no name.
