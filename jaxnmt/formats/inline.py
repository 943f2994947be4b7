"""The content of an XML element as one line, in which spans stand for its inline elements."""

import copy
import re
from itertools import compress, count, islice
from typing import Any

from jaxnmt.errors import UserError
from jaxnmt.formats.documents import with_margins
from jaxnmt.formats.xml import XML_SPACE, inherited, name_of
from jaxnmt.rules.messages import Message

_WRAPPERS = ("g", "pc", "mrk")  # Their content is text. That of the others is native code.
_NOT_IN_XML = re.compile("[\x00-\x08\x0e-\x1f\ufffe\uffff]")  # A model can write any byte.


class Content:
    """`text` has `<x1>` and `</x1>` round a wrapper's text, and `<x2/>` for any other element.

    It is a `Message` if the element says that its white space is to be kept.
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
        if not _is_nested(parts[1::2]) or sorted(parts[1::2]) != sorted(
            self._split(self.text)[1::2]
        ):
            raise UserError(
                f"The translation of {self.text!r:.80} would lose its markup. Keep protection on."
            )
        element[:], element.text, opened = [], parts[0], [element]
        for tag, text in zip(parts[1::2], parts[2::2], strict=True):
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
