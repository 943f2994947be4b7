"""Scoring files of translations against one reference."""

import typing
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config import language_code
from jaxnmt.errors import UserError
from jaxnmt.files import check_aligned, open_text, read_lines
from jaxnmt.metrics.rare_words import RARE_RANK, RareWordScores, word_ranks
from jaxnmt.metrics.scores import Scorer, Scores, ScoringTokenizer, default_tokenizer
from jaxnmt.metrics.significance import Difference, paired_bootstrap


class Evaluation(NamedTuple):
    """`difference` is from the first file. `rare_words` need a training text."""

    path: Path
    scores: Scores
    difference: Difference | None
    rare_words: RareWordScores | None


def evaluate_files(
    hypotheses: Sequence[Path],
    reference: Path,
    language: str,
    tokenizer: str | None = None,
    lowercase: bool = False,
    encoding: str = "utf-8",
    reference_encoding: str | None = None,
    training_text: Path | None = None,
    rare_rank: int = RARE_RANK,
) -> list[Evaluation]:
    name = tokenizer or default_tokenizer(language_code(language, "--language"))
    if name not in (known := typing.get_args(ScoringTokenizer)):
        raise UserError(f"--tokenize is {name!r}; use one of: {', '.join(known)}.")
    references = list(read_lines(reference, reference_encoding or encoding))
    texts = [list(read_lines(path, encoding)) for path in hypotheses]
    for path, text in zip(hypotheses, texts, strict=True):
        check_aligned(reference, len(references), path, len(text))
    if not any(references):
        raise UserError(f"{reference} is empty. Give a file with a sentence a line.")
    scorer = Scorer(references, typing.cast(ScoringTokenizer, name), lowercase=lowercase)
    statistics = [scorer.statistics(text) for text in texts]
    differences = [None, *(paired_bootstrap(statistics[0], own) for own in statistics[1:])]
    scores = map(scorer.scores, texts, statistics)
    rare_words: list[RareWordScores | None] = [None] * len(texts)
    if training_text:
        lines, _ = open_text(training_text, reference_encoding or encoding)
        if not (ranks := word_ranks(scorer.words(lines))):
            raise UserError(f"{training_text} is empty. Give the training text's target side.")
        rare_words = [RareWordScores.of(scorer, text, ranks, rare_rank) for text in texts]
    return list(map(Evaluation, hypotheses, scores, differences, rare_words))
