"""Scoring several translations against their references, a block of lines at a time."""

import dataclasses
import typing
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxnmt.config.sections import language_code
from jaxnmt.errors import UserError
from jaxnmt.formats.suffixes import texts_in
from jaxnmt.metrics.rare_words import CHRF3_BETA, RARE_RANK, RareWordScores, WordTally, word_ranks
from jaxnmt.metrics.scores import Scorer, Scores, ScoringTokenizer, Totals, default_tokenizer
from jaxnmt.metrics.significance import Difference, paired_bootstrap
from jaxnmt.storage.files import blocks, check_aligned, display_name, open_text

BLOCK_LINES = 1000
_EMPTY_REFERENCE = "The reference is empty. Give a sentence for each translation."


class Evaluation(NamedTuple):
    """`difference` is from the first translation. `rare_words` need a training text."""

    scores: Scores
    difference: Difference | None
    rare_words: RareWordScores | None

    def to_json(self) -> dict[str, Any]:
        """Returns the values under the keys of `evaluate --json`."""
        return (
            dataclasses.asdict(self.scores)
            | ({"difference": dataclasses.asdict(self.difference)} if self.difference else {})
            | (dataclasses.asdict(self.rare_words) if self.rare_words else {})
        )


@dataclasses.dataclass(frozen=True)
class Scoring:
    """How to score text in a language. Without a `tokenizer`, the language's usual one is used."""

    language: str
    tokenizer: str | None = None
    lowercase: bool = False
    rare_rank: int = RARE_RANK

    def scorer(self, references: Sequence[str] = (), *others: Sequence[str]) -> Scorer:
        """Returns a scorer for these references, or refuses an unknown language or tokeniser."""
        name = self.tokenizer or default_tokenizer(language_code(self.language, "--language"))
        if name not in (known := typing.get_args(ScoringTokenizer)):
            raise UserError(f"--tokenize is {name!r}; use one of: {', '.join(known)}.")
        tokenizer = typing.cast(ScoringTokenizer, name)
        return Scorer(references, tokenizer, others=others, lowercase=self.lowercase)


def evaluate_texts(
    texts: Sequence[Sequence[str]], references: Sequence[Sequence[str]], scoring: Scoring
) -> list[Evaluation]:
    """Returns each text's scores against all the references."""
    for reference in references:
        if uneven := [len(text) for text in texts if len(text) != len(reference) > 0]:
            raise UserError(f"{uneven[0]:,} translations have {len(reference):,} references.")
        if not any(reference):
            raise UserError(_EMPTY_REFERENCE)
    return _evaluate(zip(*texts, *references, strict=True), len(texts), scoring, None)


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
    return _evaluate(_aligned_rows(open_texts()), len(hypotheses), scoring, ranks)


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
    """What has been counted of one translation."""

    def __init__(self, *, keeps_sentences: bool, counts_words: bool) -> None:
        self._keeps_sentences = keeps_sentences
        self.totals = self.chrf3_totals = Totals(np.array(0), np.array(0), frozenset())
        self.sentences: list[np.ndarray] = []
        self.words = WordTally() if counts_words else None

    def add(self, scorer: Scorer, lines: Sequence[str]) -> None:
        statistics = scorer.statistics(lines)
        self.totals += scorer.totals(lines, statistics)
        if self._keeps_sentences:
            self.sentences.append(statistics.astype(np.int32))
        if self.words:
            self.words.add(scorer, lines)
            self.chrf3_totals += scorer.totals(lines, statistics, CHRF3_BETA)


def _evaluate(
    rows: Iterable[tuple[str, ...]], count: int, scoring: Scoring, ranks: dict[str, int] | None
) -> list[Evaluation]:
    """Each row has a line of `count` translations, and then of the references."""
    tallies = [_Tally(keeps_sentences=count > 1, counts_words=bool(ranks)) for _ in range(count)]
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

    def evaluation(tally: _Tally) -> Evaluation:
        difference = rare_words = None
        if tally is not tallies[0]:
            first, own = (np.concatenate(each.sentences) for each in (tallies[0], tally))
            difference = paired_bootstrap(first, own)
        if tally.words and ranks:
            counts = tally.words.ranked(ranks)
            rare_words = RareWordScores.of_counts(tally.chrf3_totals, counts, scoring.rare_rank)
        return Evaluation(scorer.scores_of(tally.totals), difference, rare_words)

    return list(map(evaluation, tallies))
