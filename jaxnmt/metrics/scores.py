"""BLEU and chrF by sacreBLEU, kept as sentence statistics so that they can be resampled."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from jaxnmt.tokenize import korean
from jaxnmt.tokenize.languages import base_language, is_written_without_spaces, usual_script

ScoringTokenizer = Literal["13a", "intl", "char", "zh", "none", "komoran", "kiwi"]
_ANALYSERS = {
    name: functools.partial(korean.morphemes, analyser=name) for name in ("komoran", "kiwi")
}
_ORDER = 4


def default_tokenizer(language: str) -> ScoringTokenizer:
    """Returns what BLEU cuts a language by: morphemes, characters, or sacreBLEU's usual rules."""
    if base_language(language) == "ko":
        return "komoran"
    if not is_written_without_spaces(language):
        return "13a"
    return "zh" if usual_script(language) in ("Hani", "Hans", "Hant") else "char"


@dataclasses.dataclass(frozen=True)
class Scores:
    """`bleu_n` is BLEU-1 to BLEU-4: BLEU with n-grams up to n, brevity penalty included."""

    bleu: float
    chrf: float
    bleu_n: list[float]
    length_ratio: float
    signature: str
    chrf_signature: str


@dataclasses.dataclass(frozen=True)
class Totals:
    """Sums of sentences' statistics, to which those of more sentences can be added.

    `reference_counts` are the different numbers of references that the sentences had.
    """

    bleu: np.ndarray
    chrf: np.ndarray
    reference_counts: frozenset[int]

    def __add__(self, other: "Totals") -> "Totals":
        counts = self.reference_counts | other.reference_counts
        return Totals(self.bleu + other.bleu, self.chrf + other.chrf, counts)

    def chrf_score(self, beta: int = 2) -> float:
        """Returns chrF, given the `beta` that the statistics were counted with."""
        return CHRF(beta=beta)._compute_score_from_stats(self.chrf.tolist()).score


class Scorer:
    """Scores against a reference and any `others`, in which a blank line means that there is none.

    With `analysed`, hypotheses are morphemes already.
    """

    def __init__(
        self,
        references: Sequence[str],
        tokenizer: ScoringTokenizer,
        *,
        others: Sequence[Sequence[str]] = (),
        analysed: bool = False,
        lowercase: bool = False,
    ) -> None:
        self._tokenizer, self._analysed, self._lowercase = tokenizer, analysed, lowercase
        self._analyse = _ANALYSERS.get(tokenizer)
        rows = zip(references, *others, strict=True)
        self._references = [list(filter(None, row)) or [""] for row in rows]
        self._reference_tokens = list(map(self._tokens, self._references))
        self._bleu = _bleu("none" if self._analyse else tokenizer, lowercase)

    def statistics(self, hypotheses: Sequence[str]) -> np.ndarray:
        """Returns each sentence's length, its reference's, then n-grams matched and in all."""
        if len(hypotheses) != len(self._references):
            raise ValueError("There must be as many hypotheses as references.")
        tokens = hypotheses if self._analysed else self._tokens(hypotheses)
        return _sentence_statistics(self._bleu, tokens, self._reference_tokens)

    def totals(self, hypotheses: Sequence[str], statistics: np.ndarray, beta: int = 2) -> Totals:
        """Returns the sums of the hypotheses' `statistics`, and of those for chrF."""
        references = self._reference_tokens if self._analysed else self._references
        chrf = _sentence_statistics(CHRF(beta=beta), hypotheses, references)
        return Totals(statistics.sum(0), chrf.sum(0), frozenset(map(len, references)))

    def scores(self, totals: Totals) -> Scores:
        """Returns the scores of totals that any scorer with these settings counted."""
        count, *others = totals.reference_counts

        def signature(metric: BLEU | CHRF) -> str:
            metric.num_refs = -1 if others else count  # sacreBLEU writes -1 as nrefs:var.
            return str(metric.get_signature())

        return Scores(
            bleu=bleu_of(totals.bleu),
            chrf=totals.chrf_score(),
            bleu_n=[bleu_of(totals.bleu, order) for order in range(1, _ORDER + 1)],
            length_ratio=float(totals.bleu[0] / max(totals.bleu[1], 1)),
            signature=signature(self._bleu).replace("tok:none", f"tok:{self._tokenizer}"),
            chrf_signature=signature(CHRF()),
        )

    def words(self, lines: Iterable[str], *, raw: bool = False) -> Iterator[list[str]]:
        """Yields the words that BLEU counts. Lines that are not `raw` are as the hypotheses are."""
        for line in lines:
            (tokens,) = [line] if self._analysed and not raw else self._tokens([line])
            cased = tokens.lower() if self._lowercase else tokens
            yield self._bleu.tokenizer(cased.rstrip()).split()

    @functools.cached_property
    def reference_words(self) -> list[list[str]]:
        """The words of each sentence's first reference."""
        return list(self.words((each[0] for each in self._references), raw=True))

    def clear_caches(self) -> None:
        """Frees the lines that sacreBLEU's tokenisers remember, which are 65,536 each at most."""
        outer = self._bleu.tokenizer
        for tokenizer in (outer, getattr(outer, "_post_tokenizer", outer)):
            getattr(type(tokenizer).__call__, "cache_clear", lambda: None)()

    def _tokens(self, lines: Sequence[str]) -> Sequence[str]:
        return [" ".join(self._analyse(line)) for line in lines] if self._analyse else lines


@functools.cache
def _bleu(tokenizer: str, lowercase: bool) -> BLEU:
    return BLEU(tokenize=tokenizer, lowercase=lowercase, force=True)


def _sentence_statistics(
    metric: BLEU | CHRF, hypotheses: Sequence[str], references: Sequence[Sequence[str]]
) -> np.ndarray:
    """sacreBLEU has no public way to these, and its own significance tests take them so too."""
    pairs = zip(hypotheses, references, strict=True)
    return np.array(
        [metric._extract_corpus_statistics([x], [[y] for y in row])[0] for x, row in pairs]
    )


def sentence_chrf(hypothesis: str, reference: str) -> float:
    """Returns one sentence's chrF."""
    return CHRF().sentence_score(hypothesis, [reference]).score


def bleu_of(total: np.ndarray, order: int = _ORDER) -> float:
    """Returns BLEU from the sum of sentences' statistics."""
    length, reference_length, *counts = total.tolist()
    matched, written = counts[:order], counts[_ORDER : _ORDER + order]
    return BLEU.compute_bleu(
        matched, written, length, reference_length, smooth_method="exp", max_ngram_order=order
    ).score
