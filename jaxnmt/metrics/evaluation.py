"""From translations and references to scores, a block of lines at a time."""

import dataclasses
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxnmt.config.sections import language_code
from jaxnmt.errors import UserError
from jaxnmt.formats.registry import texts_in
from jaxnmt.metrics.rare_words import (
    CHRF3_BETA,
    RARE_RANK,
    RareWordScores,
    WordCounts,
    WordTally,
    word_ranks,
)
from jaxnmt.metrics.scores import Scorer, Scores, ScoringTokenizer, Totals, default_tokenizer
from jaxnmt.metrics.significance import Difference, paired_bootstrap
from jaxnmt.storage.files import blocks, check_aligned, display_name, open_text
from jaxnmt.tokenize.tokenizer import Tokenizer

BLOCK_LINES = 1000
_EMPTY_REFERENCE = "The reference is empty. Give a sentence for each translation."


class Evaluation(NamedTuple):
    """A translation's scores. `difference` is from the first one, if that was asked for.

    `statistics` are each sentence's counts for BLEU. `rare_words` and `words` need a training text.
    """

    scores: Scores
    statistics: np.ndarray
    rare_words: RareWordScores | None
    words: WordCounts | None
    difference: Difference | None = None

    def to_json(self) -> dict[str, Any]:
        """Returns the values under the keys of `evaluate --json`."""
        return (
            dataclasses.asdict(self.scores)
            | ({"difference": dataclasses.asdict(self.difference)} if self.difference else {})
            | (dataclasses.asdict(self.rare_words) if self.rare_words else {})
        )


@dataclasses.dataclass(frozen=True)
class Scoring:
    """How to score text in a language. Without a `tokenizer`, the language's usual one is used.

    With `analysed`, the translations are morphemes already.
    """

    language: str
    tokenizer: str | None = None
    lowercase: bool = False
    rare_rank: int = RARE_RANK
    analysed: bool = False

    @classmethod
    def for_model(cls, written_by: Tokenizer, rare_rank: int = RARE_RANK) -> "Scoring":
        """Returns how a model's output is scored. Korean needs no Java if the model needs none."""
        name = default_tokenizer(written_by.language)
        if name == "komoran" and written_by.name != "komoran":
            name = "kiwi" if written_by.name == "kiwi" else "13a"
        return cls(written_by.language, name, False, rare_rank, written_by.gives_morphemes)

    def scorer(self, references: Sequence[str] = (), *others: Sequence[str]) -> Scorer:
        """Returns a scorer for these references, or refuses an unknown language or tokeniser."""
        name = self.tokenizer or default_tokenizer(language_code(self.language, "--language"))
        if name not in (known := typing.get_args(ScoringTokenizer)):
            raise UserError(f"--tokenize is {name!r}; use one of: {', '.join(known)}.")
        tokenizer = typing.cast(ScoringTokenizer, name)
        return Scorer(
            references, tokenizer, others=others, analysed=self.analysed, lowercase=self.lowercase
        )


def evaluate_texts(
    texts: Sequence[Sequence[str]], references: Sequence[Sequence[str]], scoring: Scoring
) -> list[Evaluation]:
    """Returns each text's scores against all the references."""
    for reference in references:
        if uneven := [len(text) for text in texts if len(text) != len(reference) > 0]:
            raise UserError(f"{uneven[0]:,} translations have {len(reference):,} references.")
        if not any(reference):
            raise UserError(_EMPTY_REFERENCE)
    return against_first(evaluate(zip(*texts, *references, strict=True), len(texts), scoring))


def evaluate_files(
    hypotheses: Sequence[Path],
    references: Sequence[Path],
    scoring: Scoring,
    encoding: str = "utf-8",
    reference_encoding: str | None = None,
    training_text: Path | None = None,
) -> list[Evaluation]:
    """Returns each file's scores against all the references. A training text adds rare words'."""

    def open_texts() -> list[tuple[Path, Iterator[str]]]:
        written = [(path, _only_text(path, encoding, scoring.language)) for path in hypotheses]
        return written + [
            (path, text)
            for path in references
            for text in texts_in(path, reference_encoding or encoding, scoring.language)
        ]

    scorer = scoring.scorer()
    if all(path.is_file() for path in (*hypotheses, *references)):
        for _ in _aligned_rows(open_texts()):  # A fault on the last line shows at once.
            pass
    ranks = None
    if training_text:
        lines, _ = open_text(training_text, reference_encoding or encoding)
        if not (ranks := word_ranks(scorer.words(filter(None, lines)))):
            raise UserError(f"{display_name(training_text)} is empty. Give the target side.")
    return against_first(evaluate(_aligned_rows(open_texts()), len(hypotheses), scoring, ranks))


def against_first(evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """Returns the evaluations, each later one with its difference from the first."""
    first, *others = evaluations
    differences = (paired_bootstrap(first.statistics, each.statistics) for each in others)
    return [first, *(x._replace(difference=y) for x, y in zip(others, differences, strict=True))]


def _only_text(path: Path, encoding: str, language: str) -> Iterator[str]:
    text, *others = texts_in(path, encoding, language, outputs=True)
    if others:
        raise UserError(
            f"{path} holds {len(others) + 1} translations. Give each a file of its own."
        )
    return text


def _aligned_rows(texts: list[tuple[Path, Iterator[str]]]) -> Iterator[tuple[str, ...]]:
    """Each line of all the texts, which are refused unless they are as long as the last."""
    rows = zip_longest(*(lines for _, lines in texts))
    for number, row in enumerate(rows):
        if None in row:
            sizes = [number] * len(texts)
            for rest in chain([row], rows):
                sizes = [size + (x is not None) for size, x in zip(sizes, rest, strict=True)]
            for (path, _), size in zip(texts, sizes, strict=True):
                check_aligned(texts[-1][0], sizes[-1], path, size)
        yield row


class _Tally:
    """What has been counted of one translation. Words are counted only if they have `ranks`."""

    def __init__(self, ranks: Mapping[str, int] | None) -> None:
        self._ranks, self._words = ranks, WordTally()
        self._totals = self._chrf3_totals = Totals(np.array(0), np.array(0), frozenset())
        self._sentences: list[np.ndarray] = []

    def add(self, scorer: Scorer, lines: Sequence[str]) -> None:
        statistics = scorer.statistics(lines)
        self._totals += scorer.totals(lines, statistics)
        self._sentences.append(statistics.astype(np.int32))
        if self._ranks:
            self._words.add(scorer, lines)
            self._chrf3_totals += scorer.totals(lines, statistics, CHRF3_BETA)

    def result(self, scorer: Scorer, rare_rank: int) -> Evaluation:
        words = self._words.ranked(self._ranks) if self._ranks else None
        rare_words = RareWordScores.of(self._chrf3_totals, words, rare_rank) if words else None
        statistics = np.concatenate(self._sentences)
        return Evaluation(scorer.scores(self._totals), statistics, rare_words, words)


def evaluate(
    rows: Iterable[Sequence[str]],
    count: int,
    scoring: Scoring,
    ranks: Mapping[str, int] | None = None,
) -> list[Evaluation]:
    """Returns the scores of `count` translations. Every score that jaxnmt reports comes from here.

    Each row has a line of each translation, and then of each reference. `ranks` are the training
    text's words'.
    """
    tallies = [_Tally(ranks) for _ in range(count)]
    scorer, has_reference = scoring.scorer(), False
    for block in blocks(rows, BLOCK_LINES):
        texts = list(zip(*block, strict=True))
        scorer = scoring.scorer(*texts[count:])
        has_reference = has_reference or any(map(any, texts[count:]))
        for tally, lines in zip(tallies, texts, strict=False):
            tally.add(scorer, lines)
        scorer.clear_caches()
    if not has_reference:
        raise UserError(_EMPTY_REFERENCE)
    return [tally.result(scorer, scoring.rare_rank) for tally in tallies]
