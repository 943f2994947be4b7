"""Sennrich et al. (2016)'s clipped unigram F1, by a word's frequency rank in the training text."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from jaxnmt.metrics.scores import Scorer

RARE_RANK = 50_000
UNSEEN = math.inf  # The rank of a word that the training text lacks.


def word_ranks(sentences: Iterable[Sequence[str]]) -> dict[str, int]:
    """From 1. Words that are equally frequent go in alphabetical order."""
    counts = Counter(chain.from_iterable(sentences))
    ordered = sorted(counts, key=lambda word: (-counts[word], word))
    return {word: rank for rank, word in enumerate(ordered, 1)}


class WordCounts(NamedTuple):
    """For each distinct word: its rank, and how often it was written, wanted and matched."""

    ranks: np.ndarray
    written: np.ndarray
    wanted: np.ndarray
    matched: np.ndarray

    @classmethod
    def of(
        cls, scorer: Scorer, hypotheses: Sequence[str], ranks: Mapping[str, int]
    ) -> "WordCounts":
        totals: list[Counter[str]] = [Counter(), Counter(), Counter()]
        for pair in zip(scorer.words(hypotheses), scorer.reference_words, strict=True):
            written, wanted = map(Counter, pair)
            for total, more in zip(totals, (written, wanted, written & wanted), strict=True):
                total.update(more)
        words = list(totals[0] | totals[1])
        counts = (np.array([total[word] for word in words]) for total in totals)
        return cls(np.array([ranks.get(word, UNSEEN) for word in words]), *counts)

    def between(self, first: float, last: float) -> "WordCounts":
        inside = (first <= self.ranks) & (self.ranks <= last)
        return WordCounts(*(column[inside] for column in self))

    @property
    def f1(self) -> float:
        """From 0 to 100, and 0 if there are no words."""
        return float(200 * self.matched.sum() / max(self.written.sum() + self.wanted.sum(), 1))


@dataclasses.dataclass(frozen=True)
class RareWordScores:
    """Unseen words count as rare too."""

    chrf3: float
    f1_all: float
    f1_rare: float
    f1_oov: float

    @classmethod
    def of(
        cls, scorer: Scorer, hypotheses: Sequence[str], ranks: Mapping[str, int], rare_rank: int
    ) -> "RareWordScores":
        counts = WordCounts.of(scorer, hypotheses, ranks)
        f1s = (counts.between(first, UNSEEN).f1 for first in (1, rare_rank + 1, UNSEEN))
        return cls(scorer.chrf3(hypotheses), *f1s)
