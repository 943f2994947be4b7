"""Files whose records hold each text under a key, such as its language's code."""

import abc
import dataclasses
import functools
from collections.abc import Iterator
from itertools import islice

from jaxnmt.errors import UserError
from jaxnmt.formats.base import NoColumns, PairFile, Row
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.languages import matching_labels

Texts = tuple[int, dict[str, str]]  # Where a record stands, and its texts by key.
_SAMPLE_RECORDS, _MOST_KEYS_SHOWN = 100, 12


@dataclasses.dataclass(frozen=True)
class KeyedFile(PairFile):
    """Its `columns` are keys. Without them, the keys that name the languages are read."""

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
        for language, own in zip(self.languages, found, strict=True):
            if len(own) > 1:
                raise UserError(
                    f"{self.path} has {language} as both {own[0]} and {own[1]}. Name the one to "
                    f"read, as in {self.how_to_name('KEY', 'KEY')}."
                )
        return tuple(own[0] if own else None for own in found)
