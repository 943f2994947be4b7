"""What every reader of sentence pairs has in common."""

import abc
import dataclasses
import functools
import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.languages import matching_labels

log = logging.getLogger(__name__)

Row = tuple[int, str, str]  # Where a pair stands in its file, from 1, and its two sides.
Texts = tuple[int, dict[str, str]]  # Where a record stands, and its texts by key.
_SAMPLE_RECORDS, _MOST_KEYS_SHOWN = 100, 12


class NoColumns(UserError):
    """A readable file in which the two languages' columns were not found."""

    def __init__(self, cause: str, hint: str = "Give a file of sentence pairs.") -> None:
        super().__init__(f"{cause} {hint}")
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


class KeyedFile(PairFile):
    """A file whose records hold each text under a key, such as its language's code.

    Its `columns` are keys. Without them, the keys that name the languages are read.
    """

    @abc.abstractmethod
    def records(self) -> Iterator[Texts]:
        """Yields each record's place, and its texts as they are written."""

    def __iter__(self) -> Iterator[Row]:
        choose = functools.lru_cache(1024)(self._choose)
        seen: dict[str, None] = {}
        has_pair = False
        for number, texts in self.records():
            keys = choose(tuple(texts))
            has_pair = has_pair or None not in keys
            if not has_pair and len(seen) < _MOST_KEYS_SHOWN:
                seen |= dict.fromkeys(texts)
            first, second = ("" if key is None else normalize(texts[key]) for key in keys)
            yield number, first, second
        if not has_pair and not seen:
            raise NoColumns(f"{self.path} holds no translated text.")
        if not has_pair:
            wanted, shown = self.columns or self.languages, list(seen)[:_MOST_KEYS_SHOWN]
            raise NoColumns(
                f"No record of {self.path} has both {' and '.join(wanted)}. "
                f"Its keys are {', '.join(shown):.300}.",
                f"Name two, as in {self.how_to_name('KEY', 'KEY')}, or use `jaxnmt init`.",
            )

    def sample(self) -> list[dict[str, str]]:
        """Returns the first records' normalised texts, by key."""
        first = islice(self.records(), _SAMPLE_RECORDS)
        return [{key: normalize(text) for key, text in texts.items()} for _, texts in first]

    def names_its_languages(self) -> bool:
        """Returns whether one of the first records has a key for each language."""
        return any(None not in self._choose(tuple(texts)) for texts in self.sample())

    def _choose(self, keys: tuple[str, ...]) -> tuple[str | None, ...]:
        """Each language's key among those of one record, or None where it has none."""
        if self.columns:
            found = [[x for x in keys if x.casefold() == name.casefold()] for name in self.columns]
        else:
            found = [matching_labels(language, keys) for language in self.languages]
        if found[0] == found[1]:
            return None, None
        for language, matches in zip(self.languages, found, strict=True):
            if len(matches) > 1:
                raise UserError(
                    f"{self.path} has {language} as both {matches[0]} and {matches[1]}. "
                    f"Name the one to read, as in {self.how_to_name('KEY', 'KEY')}."
                )
        return tuple(matches[0] if matches else None for matches in found)


@functools.cache  # A corpus is read several times.
def report_skipped(path: Path, count: int, what: str) -> None:
    """Says how much of a file is not read, and what that is."""
    if count:
        log.info("Left out of %s: %s (%s).", path, what, f"{count:,}")
