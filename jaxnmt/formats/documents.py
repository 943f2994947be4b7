"""What the formats that can be translated have in common."""

import io
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from jaxnmt.errors import UserError
from jaxnmt.storage.files import decoded_lines, display_name, open_bytes
from jaxnmt.tokenize.languages import english_name, is_code, is_same_language

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)

MAX_SIZE = 50_000_000  # In bytes. A document is held in memory.
SYSTEM = "jaxnmt"  # What a format that names a translation's maker is told.


class DocumentRequest(NamedTuple):
    """A file to translate between two languages. With `marks`, new text is marked for review."""

    path: Path
    languages: tuple[str, str]
    encoding: str = "utf-8"
    marks: bool = True

    def check_languages(self, *declared: str | None) -> None:
        """Refuses a document that says that its source, or its target, is in another language."""
        for role, stated, wanted in zip(("from", "into"), declared, self.languages, strict=True):
            if stated and is_code(stated) and not is_same_language(stated, wanted):
                raise UserError(
                    f"{display_name(self.path)} is to be translated {role} {stated} "
                    f"({english_name(stated)}), and this model translates {role} {wanted} "
                    f"({english_name(wanted)}). Use another model, or change the file's language."
                )


class Translated(Protocol):
    """A translation, and the reasons for which it needs a person."""

    @property
    def text(self) -> str: ...

    @property
    def reasons(self) -> Sequence[str]: ...


class Document(NamedTuple):
    """A document's `texts`, and the number of the entry that each is from.

    `write` takes a translation of each, and returns the new file.
    """

    texts: list[str]
    entries: list[int]
    write: Callable[[Sequence[Translated]], bytes]


def read_bytes(path: Path) -> bytes:
    """Returns a document's content, and refuses one that is too large."""
    with open_bytes(path) as stream:
        content = stream.read(MAX_SIZE + 1)
    if len(content) > MAX_SIZE:
        raise UserError(f"{display_name(path)} is over {MAX_SIZE // 10**6} MB. Split it.")
    return content


def lines_in(path: Path, encoding: str, content: bytes | None = None) -> list[str]:
    """Returns a document's lines, in its encoding. Give its `content` if that has been read."""
    stream = io.BytesIO(read_bytes(path) if content is None else content)
    return list(decoded_lines(stream, path, encoding))


def with_margins(original: str, translation: str) -> str:
    """Returns a translation between the white space that begins and ends its original."""
    if not original.strip():
        return original
    before, after = len(original) - len(original.lstrip()), len(original.rstrip())
    return original[:before] + translation.strip() + original[after:]


def consistent_translations(finished: Iterable[tuple[K, V]]) -> dict[K, V]:
    """Returns the finished translation of each source that has no two different ones."""
    found = defaultdict(set)
    for source, translation in finished:
        found[source].add(translation)
    return {source: each.pop() for source, each in found.items() if len(each) == 1}
