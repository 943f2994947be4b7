"""What a format offers, and what every reader of pairs has in common."""

import abc
import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.formats.documents import Document, Request

log = logging.getLogger(__name__)

Row = tuple[int, str, str]  # Where a pair stands in its file, from 1, and its two sides.


class NoColumns(UserError):
    """A readable file in which the two languages' columns were not found."""

    def __init__(self, cause: str, cure: str = "Give a file of sentence pairs.") -> None:
        super().__init__(f"{cause} {cure}")
        self.cause = cause


@dataclasses.dataclass(frozen=True)
class PairFile(abc.ABC):
    """One file that holds both languages. `columns` names theirs, in the order of `languages`."""

    path: Path
    languages: tuple[str, str]
    columns: tuple[str, str] | None
    encoding: str

    @property
    def paths(self) -> tuple[Path, ...]:
        """The file, as the one item of a tuple."""
        return (self.path,)

    @abc.abstractmethod
    def __iter__(self) -> Iterator[Row]:
        """Yields each pair, normalised. A side that is missing is blank."""

    @abc.abstractmethod
    def sample(self) -> list[dict[str, str]]:
        """Returns the first rows with all their text, under the names that `columns` takes."""

    @abc.abstractmethod
    def names_its_languages(self) -> bool:
        """Returns whether a header or the first records' keys name both languages."""

    def other_references(self, side: int) -> list[list[str]]:
        """Returns any further translations of one side, each with a line for every pair."""
        return []

    def how_to_name(self, first: str = "COLUMN", second: str = "COLUMN") -> str:
        """Returns the config entry that would name this file's columns."""
        source, target = self.languages
        return f"{{table: {self.path}, {source}: {first}, {target}: {second}}}"


class Format(NamedTuple):
    """A format's name for `--format`, its extensions, and those of three uses that it has.

    `pairs` reads it as a corpus, `segments` does what `suffixes.texts_in` says, and `document`
    opens it for translating. `roots` are the outermost elements that tell it in an `.xml` file.
    """

    name: str
    suffixes: tuple[str, ...]
    pairs: type[PairFile] | None = None
    segments: Callable[[Path, str, str | None, bool], list[Iterator[str]]] | None = None
    document: Callable[[Request], Document] | None = None
    roots: tuple[str, ...] = ()


@functools.cache  # A corpus is read several times.
def report_skipped(path: Path, count: int, what: str) -> None:
    """Says how much of a file is not read, and what that is."""
    if count:
        log.info("Left out of %s: %s (%s).", path, what, f"{count:,}")
