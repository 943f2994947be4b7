"""The rules that drop synthetic pairs, beyond the cleaning that every corpus gets."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import IO

import numpy as np
from sacrebleu import sentence_chrf

from jaxnmt.config.sections import FilterConfig
from jaxnmt.corpus.cleaning import dropped_line, length_ratio
from jaxnmt.corpus.entries import Corpus, Record
from jaxnmt.rules.loops import has_loop
from jaxnmt.storage.files import read_raw_lines
from jaxnmt.tokenize import units
from jaxnmt.tokenize.segmenter import Segmenter

LOOP_WORDS = 6  # A loop is up to six words, said three times running.
_HARMLESS = {"unsure", "reordered"}  # These reasons are no failed check.


@dataclasses.dataclass(frozen=True)
class Translated:
    """Pairs in the config's order, of which people wrote the side in `original`.

    A job also leaves a score for each, the reasons for which it needs review, and perhaps its
    round-trip translation.
    """

    original: str
    pairs: Corpus
    scores: Path | None = None
    round_trip: Path | None = None
    reasons: Path | None = None

    @property
    def is_outside(self) -> bool:
        """Whether the pairs were made elsewhere, and not by a job."""
        return self.scores is None


class Filter:
    """Drops synthetic pairs by the config's rules, counts them, and writes each to `log`."""

    def __init__(
        self,
        config: FilterConfig,
        text: Translated,
        segmenters: Sequence[Segmenter],
        log: IO[bytes],
    ) -> None:
        self.dropped: Counter[str] = Counter()
        self._config, self._text, self._log = config, text, log
        self._original = [x.tokenizer.language for x in segmenters].index(text.original)
        self._alphabets = [
            {*units.join(x.vocabulary.units[len(units.RESERVED) :]), " "} for x in segmenters
        ]

    def keep(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yields the pairs that break no rule. Those with a blank side are left to cleaning."""
        scores = self._config.lowest_scores and self._text.scores
        unlikely = self._unlikely(scores) if scores else repeat(False)
        back = read_raw_lines(self._text.round_trip) if self._text.round_trip else repeat(None)
        checks = self._config.checks and self._text.reasons
        reasons = read_raw_lines(checks) if checks else repeat("")
        for record, is_unlikely, returned, found in zip(
            records, unlikely, back, reasons, strict=False
        ):
            passed = _HARMLESS.issuperset(found.split())
            rule = self._broken_rule(record.sides, is_unlikely, returned) if passed else "checks"
            if rule:
                self.dropped[rule] += 1
                self._log.write(dropped_line(rule, record))
            else:
                yield record

    def _broken_rule(self, sides: Sequence[str], is_unlikely: bool, back: str | None) -> str | None:
        config = self._config
        original, translation = sides[self._original], sides[1 - self._original]
        if not original or not translation:
            return None
        if config.unknown and (
            ("UNK" in translation and "UNK" not in original)
            or not all(map(set.issuperset, self._alphabets, sides))
        ):
            return "unknown"
        if (
            config.repetition
            and has_loop(translation, LOOP_WORDS)
            and not has_loop(original, LOOP_WORDS)
        ):
            return "repetition"
        if 0 < config.length_ratio < length_ratio(sides):
            return "length_ratio"
        if is_unlikely:
            return "lowest_scores"
        if back is not None and sentence_chrf(back, [original]).score < config.round_trip:
            return "round_trip"
        return None

    def _unlikely(self, scores: Path) -> np.ndarray:
        """Marks the share `lowest_scores` of the pairs that have the lowest log-probability.

        It is taken per character, or long lines would all be the least likely.
        """
        rows = zip(read_raw_lines(scores), self._text.pairs, strict=True)
        side = 1 - self._original
        means = np.fromiter((float(x) / (len(y.sides[side]) + 1) for x, y in rows), float)
        count = math.floor(self._config.lowest_scores * np.isfinite(means).sum())
        unlikely = np.zeros(len(means), bool)
        unlikely[means.argsort(kind="stable")[:count]] = True
        return unlikely
