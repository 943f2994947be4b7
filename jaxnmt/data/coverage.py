"""How much of dev the real pairs hold, and how much more of it a monolingual text holds.

Dev is counted in n-grams of lower-cased characters, one ending at each character, so no tokeniser
is needed. Every line of every text is read, and only dev's n-grams are kept in memory.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from jaxnmt.corpus.entries import Record
from jaxnmt.storage.files import as_address, blocks
from jaxnmt.storage.manifests import Json

NGRAM = 14  # Two or three words. A Hangul, Han or kana character counts twice.
# A rule of thumb, in percentage points, from the few corpora of docs/results.md.
LEAST_USEFUL_POINTS = 4.0
BLOCK_LINES = 1024  # Few enough that their hashes stay in the processor's cache.
_FIRST_WIDE_CHARACTER = 0x2E80
_PADDING = "\n" * (NGRAM - 1)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclasses.dataclass(frozen=True)
class Coverage:
    """The percentage of dev's n-grams in the real pairs, and the points that a text adds to it."""

    name: str
    lines: int
    real: float
    added: float

    @property
    def is_gain_unlikely(self) -> bool:
        """Whether this text alone adds too little for back-translating it to be likely to help."""
        return self.added < LEAST_USEFUL_POINTS

    def describe(self) -> str:
        """Returns a sentence that says how much the text adds."""
        return (
            f"With {self.name}, the share of dev's character sequences that training sees goes "
            f"from {self.real:.1f}% to {self.real + self.added:.1f}%."
        )


@dataclasses.dataclass(frozen=True)
class TextCoverage:
    """What one language's monolingual files add together, and what each would add alone."""

    together: Coverage
    files: tuple[Coverage, ...]

    def describe(self) -> list[str]:
        """Returns a sentence for each file, and one for their sum if there are several."""
        parts = self.files if len(self.files) == 1 else (*self.files, self.together)
        return [each.describe() for each in parts]

    def warning(self) -> str | None:
        """Returns a sentence if a gain is unlikely. Small files can add up, so all count as one."""
        if not self.together.is_gain_unlikely:
            return None
        return (
            f"Back-translating {self.together.name} is unlikely to help, since it adds under "
            f"{LEAST_USEFUL_POINTS:g} points to the coverage of dev: look for more text like dev."
        )

    def to_json(self, names: Sequence[str]) -> Json:
        """Returns the figures for a manifest. Files may move, so each has its place in `names`."""
        files = [vars(each) | {"name": names.index(each.name)} for each in self.files]
        return {"together": vars(self.together), "files": files}

    @classmethod
    def from_json(cls, stored: Json, names: Sequence[str]) -> "TextCoverage":
        """Returns the figures that `to_json` gave."""
        files = (Coverage(**each | {"name": names[each["name"]]}) for each in stored["files"])
        return cls(Coverage(**stored["together"]), tuple(files))


class CoverageCounter:
    """Measures one language's monolingual text against its lines of dev and of the real pairs."""

    def __init__(self, language: str, dev: Sequence[str], real: Iterable[str]) -> None:
        self._language, self._dev = language, _Ngrams(dev)
        self._in_real = self._dev.none_found()
        for block in blocks(real, BLOCK_LINES):
            self._in_real[self._dev.find(block)] = True
        self._in_text = self._dev.none_found()
        self._files: list[Coverage] = []

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yields monolingual records, which come a file at a time, and measures each file."""
        for path, of_file in groupby(records, attrgetter("path")):
            in_file, lines = self._dev.none_found(), 0
            for block in blocks(of_file, BLOCK_LINES):
                in_file[self._dev.find([record.sides[0] for record in block])] = True
                lines += len(block)
                yield from block
            self._in_text |= in_file
            self._files.append(self._coverage(as_address(path), lines, in_file))

    def result(self) -> TextCoverage:
        """Returns the figures for the files that `counting` has yielded to their ends."""
        name, lines = f"the monolingual {self._language} text", sum(x.lines for x in self._files)
        return TextCoverage(self._coverage(name, lines, self._in_text), tuple(self._files))

    def _coverage(self, name: str, lines: int, found: np.ndarray) -> Coverage:
        real, added = map(self._dev.percentage, (self._in_real, found & ~self._in_real))
        return Coverage(name, lines, real, added)


class _Ngrams:
    """The distinct n-grams of some lines, as sorted hashes, and how often each occurs."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._hashes, self._counts = np.unique(_hash_ngrams(lines), return_counts=True)
        # A table of the hashes' first bits turns most n-grams away before the slower search.
        bits = len(self._hashes).bit_length() + 4
        self._shift, self._may_hold = np.uint64(64 - bits), np.zeros(1 << bits, bool)
        self._may_hold[self._hashes >> self._shift] = True

    def none_found(self) -> np.ndarray:
        """Returns a flag for each n-gram, all false."""
        return np.zeros(len(self._hashes), bool)

    def find(self, lines: Sequence[str]) -> np.ndarray:
        """Returns the indices of the n-grams that these lines hold too."""
        hashes = _hash_ngrams(lines)
        hashes = np.sort(hashes[self._may_hold[hashes >> self._shift]])
        places = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        return places[self._hashes[places] == hashes]

    def percentage(self, found: np.ndarray) -> float:
        """Returns the flagged n-grams' share of all occurrences."""
        return float(100 * self._counts[found].sum() / max(self._counts.sum(), 1))


def _hash_ngrams(lines: Sequence[str]) -> np.ndarray:
    """Returns a hash of the n-gram that ends at each character. None reaches into another line."""
    text = (_PADDING + _PADDING.join(lines)).lower()
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)
    if (is_wide := codes >= _FIRST_WIDE_CHARACTER).any():
        codes = codes.repeat(1 + is_wide)
    hashes = np.zeros(len(codes) - len(_PADDING), np.uint64)
    for start in range(NGRAM):
        hashes += codes[start : start + len(hashes)]
        hashes *= _MULTIPLIER
    return hashes[codes[len(_PADDING) :] != ord("\n")]
