"""Scoring files of translations against one reference."""

import typing
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config import language_code
from jaxnmt.errors import UserError
from jaxnmt.files import check_aligned, read_lines
from jaxnmt.metrics.scores import Scorer, Scores, ScoringTokenizer, default_tokenizer
from jaxnmt.metrics.significance import Difference, paired_bootstrap


class Evaluation(NamedTuple):
    """`difference` is from the first file, which itself has none."""

    path: Path
    scores: Scores
    difference: Difference | None


def evaluate_files(
    hypotheses: Sequence[Path],
    reference: Path,
    language: str,
    tokenizer: str | None = None,
    lowercase: bool = False,
    encoding: str = "utf-8",
    reference_encoding: str | None = None,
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
    return list(map(Evaluation, hypotheses, scores, differences))
