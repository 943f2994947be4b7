"""The rules that drop lines, and the record of what each dropped."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import IO

import regex

from jaxnmt.config.sections import CleaningConfig
from jaxnmt.corpus.alignment import Misalignment
from jaxnmt.corpus.entries import Record
from jaxnmt.storage.files import as_address, spreadsheet_cell
from jaxnmt.tokenize.languages import is_wrong_script

_PLACEHOLDER = regex.compile(r"%(\d+\$|\(\w+\))?[-+#\d.]*[a-zA-Z]+|\{[^{}]*\}|<[^<>]*>")
_LETTER, _OTHER_LETTER = regex.compile(r"\p{L}"), regex.compile(r"[^\P{L}\p{Latin}]")
_MOST_NAME_WORDS, _MOST_NAME_CHARACTERS = 3, 100
# Added to both lengths of a ratio, or it would drop "네" against "Yes, that is right."
_RATIO_SLACK_BYTES = 10


def needs_no_translation(text: str) -> bool:
    """Returns whether the text is a term or a name in Latin letters, as `OK` and `New York` are.

    That is one word, or up to three that all have capitals. Placeholders and signs do not count.
    """
    if len(text) > _MOST_NAME_CHARACTERS or _OTHER_LETTER.search(text):
        return False
    words = [word for word in _PLACEHOLDER.sub(" ", text).split() if _LETTER.search(word)]
    return len(words) <= 1 or (len(words) <= _MOST_NAME_WORDS and not any(map(str.islower, words)))


def length_ratio(sides: Sequence[str]) -> float:
    """Returns the longer side's length over the shorter's, in bytes, which suit Hangul and Han."""
    short, long = sorted(len(side.encode()) + _RATIO_SLACK_BYTES for side in sides)
    return long / short


class Cleaner:
    """Cleans one corpus, parallel or monolingual, writing each dropped line to `log`."""

    def __init__(
        self,
        config: CleaningConfig,
        languages: Sequence[str],
        held_out: Mapping[str, Container[str]],
        log: IO[bytes],
    ) -> None:
        self.dropped: Counter[str] = Counter()
        self._config, self._languages, self._log = config, languages, log
        self._min_words = [(config.min_words or {}).get(language, 0) for language in languages]
        self._held_out = [held_out.get(language, set()) for language in languages]
        self._seen: set[bytes] = set()

    def keep(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yields the records that break no rule, and counts and logs the others."""
        for record in records:
            if rule := self._broken_rule(record.sides):
                self._drop(rule, record)
            else:
                yield record

    def keep_aligned(
        self, corpus: Iterable[Record], misalignments: Iterable[Misalignment]
    ) -> Iterator[Record]:
        """Yields the records outside the misalignments, which are in order. Drops the others."""
        records, position = iter(corpus), 0
        for stretch in misalignments:
            yield from islice(records, stretch.start - position)
            for record in islice(records, stretch.stop - stretch.start):
                self._drop("misaligned", record)
            position = stretch.stop
        yield from records

    def _drop(self, rule: str, record: Record) -> None:
        self.dropped[rule] += 1
        self._log.write(dropped_line(rule, record))

    def _broken_rule(self, sides: tuple[str, ...]) -> str | None:
        config = self._config
        if not all(sides):
            return "empty"
        for side, least in zip(sides, self._min_words, strict=True):
            words = side.count(" ") + 1
            if words < least:
                return "min_words"
            if 0 < config.max_words < words:
                return "max_words"
        checks_script = config.wrong_script
        if len(sides) == 2:
            if 0 < config.max_length_ratio < length_ratio(sides):
                return "max_length_ratio"
            if sides[0].casefold() == sides[1].casefold():
                if needs_no_translation(sides[0]):
                    checks_script = False
                elif config.copies:
                    return "copies"
        for side, language, held_out in zip(sides, self._languages, self._held_out, strict=True):
            if checks_script and is_wrong_script(side, language):
                return "wrong_script"
            if side in held_out:
                return "held_out"
        if config.duplicates:
            key = hashlib.blake2b("\t".join(sides).encode(), digest_size=12).digest()
            if key in self._seen:
                return "duplicates"
            self._seen.add(key)
        return None


def dropped_line(rule: str, record: Record) -> bytes:
    """Returns the row of `dropped.tsv` that says which rule dropped a record."""
    fields = [
        rule,
        as_address(record.path),
        str(record.number),
        *map(spreadsheet_cell, record.sides),
    ]
    return ("\t".join(fields) + "\n").encode(errors="backslashreplace")
