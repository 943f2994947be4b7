"""What all kinds of document share."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.storage.files import display_name, read_raw_lines

MAX_SIZE = 50_000_000  # A document is held in memory. In bytes for XML, and else in characters.


class Document(NamedTuple):
    """A document's `texts`, and the number of the entry that each is from.

    `write` takes a translation of each, and returns the new file. With `has_layout`, the line ends
    and columns in the texts are a program's.
    """

    texts: list[str]
    entries: list[int]
    write: Callable[[list[str]], bytes]
    has_layout: bool = False


def read_text(path: Path, encoding: str) -> list[str]:
    """Returns a document's lines as they are written."""
    lines, size = [], 0
    for line in read_raw_lines(path, encoding):
        lines.append(line)
        check_size(path, size := size + len(line) + 1)
    return lines


def check_size(path: Path, size: int) -> None:
    """Refuses a document that is too large."""
    if size > MAX_SIZE:
        raise UserError(f"{display_name(path)} is over {MAX_SIZE // 10**6} MB. Split it.")


def with_margins(original: str, translation: str) -> str:
    """Returns a translation between the white space that begins and ends its original."""
    if not original.strip():
        return original
    before, after = len(original) - len(original.lstrip()), len(original.rstrip())
    return original[:before] + translation + original[after:]
