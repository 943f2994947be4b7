"""Sennrich et al. (2016)'s clipped unigram F1, by a word's frequency rank in the training text."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from jaxnmt.metrics.scores import Scorer, Totals

RARE_RANK = 50_000
CHRF3_BETA = 3  # Recall weighs three times as much as precision, as in the paper.
UNSEEN = math.inf  # The rank of a word that the training text lacks.


def word_ranks(sentences: Iterable[Sequence[str]]) -> dict[str, int]:
    """Returns each word's rank by frequency, from 1. Ties go in alphabetical order."""
    counts = Counter(chain.from_iterable(sentences))
    ordered = sorted(counts, key=lambda word: (-counts[word], word))
    return {word: rank for rank, word in enumerate(ordered, 1)}


class WordTally:
    """Counts how often each word was written, wanted and matched, a block of lines at a time."""

    def __init__(self) -> None:
        self.counters: list[Counter[str]] = [Counter(), Counter(), Counter()]

    def add(self, scorer: Scorer, hypotheses: Sequence[str]) -> None:
        """Counts hypotheses against the scorer's first reference."""
        for pair in zip(scorer.words(hypotheses), scorer.reference_words, strict=True):
            written, wanted = map(Counter, pair)
            for total, more in zip(self.counters, (written, wanted, written & wanted), strict=True):
                total.update(more)

    def ranked(self, ranks: Mapping[str, int]) -> "WordCounts":
        """Returns the counts so far, with each word's rank."""
        words = list(self.counters[0] | self.counters[1])
        counts = (np.array([total[word] for word in words]) for total in self.counters)
        return WordCounts(np.array([ranks.get(word, UNSEEN) for word in words]), *counts)


class WordCounts(NamedTuple):
    """For each distinct word: its rank, and how often it was written, wanted and matched."""

    ranks: np.ndarray
    written: np.ndarray
    wanted: np.ndarray
    matched: np.ndarray

    def between(self, first: float, last: float) -> "WordCounts":
        """Returns the counts of the words whose rank is from `first` to `last`."""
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
    def of(cls, totals: Totals, counts: WordCounts, rare_rank: int) -> "RareWordScores":
        """Returns the scores of words' counts, and of totals that were counted for chrF3."""
        f1s = (counts.between(first, UNSEEN).f1 for first in (1, rare_rank + 1, UNSEEN))
        return cls(totals.chrf_score(CHRF3_BETA), *f1s)
