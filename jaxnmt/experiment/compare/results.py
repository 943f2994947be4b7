"""What a comparison measures, and its tables."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxnmt.config.sections import Config
from jaxnmt.corpus.held_out import describe_bias
from jaxnmt.data.prepare import Prepared
from jaxnmt.metrics.rare_words import RareWordScores, WordCounts, word_ranks
from jaxnmt.metrics.scores import Scorer, Scores, scorer_for
from jaxnmt.metrics.significance import Difference, paired_bootstrap
from jaxnmt.tokenize.segmenter import Segmenter


@dataclasses.dataclass(frozen=True)
class Segmentation:
    """The units of the training text's target side, and those of dev that are not among them."""

    name: str
    pairs: int
    tokens: int
    types: int
    unknown: int

    @classmethod
    def of(cls, name: str, config: Config, prepared: Prepared) -> "Segmentation":
        """Counts the units of a variant's prepared data."""
        seen = Counter(x for line in prepared.shards.lines(config.target) for x in line.split())
        segmenter = prepared.segmenters[config.target].load()
        if config.segmentation.method != "bpe":  # Only for BPE is cutting again part of the method.
            segmenter = Segmenter(segmenter.tokenizer, segmenter.splitter, None)
        dev = (
            x
            for line in prepared.held_out("dev", config.target)
            for x in segmenter.segment(line).split()
        )
        return cls(
            name,
            len(prepared.shards),
            seen.total(),
            len(seen),
            sum(unit not in seen for unit in dev),
        )


@dataclasses.dataclass(frozen=True)
class Output:
    translations: list[str]
    statistics: np.ndarray
    scores: Scores
    rare_words: RareWordScores
    counts: WordCounts


@dataclasses.dataclass(frozen=True)
class Judge:
    """`scored_on` is `test`, or `dev` if there is none."""

    languages: tuple[str, str]
    scored_on: str
    sources: list[str]
    references: list[str]
    scorer: Scorer
    ranks: Mapping[str, int]
    rare_rank: int

    @classmethod
    def of(cls, config: Config, prepared: Prepared, rare_rank: int) -> "Judge":
        """Returns the judge for this data's test set and word ranks."""
        scored_on = config.data.scored_on
        sources = prepared.held_out(scored_on, config.source)
        references, _, others = prepared.references(scored_on, config.target)
        target = prepared.segmenters[config.target].load()
        scorer = scorer_for(references, target.tokenizer, others)
        ranks = word_ranks(scorer.words(map(target.undo, prepared.shards.lines(config.target))))
        return cls(config.languages, scored_on, sources, references, scorer, ranks, rare_rank)

    def score(self, translations: list[str]) -> Output:
        """Scores one system's translations of the test set."""
        statistics = self.scorer.statistics(translations)
        return Output(
            translations,
            statistics,
            self.scorer.scores(translations, statistics),
            RareWordScores.of(self.scorer, translations, self.ranks, self.rare_rank),
            WordCounts.of(self.scorer, translations, self.ranks),
        )


@dataclasses.dataclass(frozen=True)
class Variant:
    """`single` is the best model on dev, and `ensemble` has `members` models.

    `continues` is the baseline or the round that it trained on from, whose steps do not count.
    """

    name: str
    dev_bleu: float
    steps: int
    converged: bool
    continues: str | None
    members: int
    single: Output
    ensemble: Output | None

    @property
    def strongest(self) -> Output:
        """The ensemble's output, if there is one."""
        return self.ensemble or self.single


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


@dataclasses.dataclass(frozen=True)
class Comparison:
    judge: Judge
    segmentations: list[Segmentation]
    variants: list[Variant]
    test_lines_in_dev: int

    @property
    def caveats(self) -> list[str]:
        """Why the scores may say less than they seem to."""
        notes = []
        if cut_short := ", ".join(each.name for each in self.variants if not each.converged):
            notes.append(
                f"Training ended at training.steps for {cut_short}, "
                "and more steps could change the comparison."
            )
        return notes + describe_bias(self.judge.scored_on, self.test_lines_in_dev)

    @functools.cached_property
    def differences(self) -> dict[tuple[str, str], Difference]:
        """From the first variant, by name and then `single` or `ensemble`."""
        first, *others = self.variants
        return {
            (variant.name, kind): paired_bootstrap(base.statistics, own.statistics)
            for variant in others
            for kind in ("single", "ensemble")
            if (base := getattr(first, kind)) and (own := getattr(variant, kind))
        }

    @property
    def tables(self) -> list[Table]:
        """The tables of units and of scores, as text."""
        target = self.judge.languages[1]
        counted = [
            [x.name, *(f"{n:,}" for n in (x.pairs, x.tokens, x.types, x.unknown))]
            for x in self.segmentations
        ]
        headings = ["segmentation", "pairs kept", "tokens", "types", "unknown in dev"]
        tables = [Table(f"Units of the {target} training text", headings, counted)]
        tables.append(self._scores("single", "The best model on dev"))
        if any(each.ensemble for each in self.variants):
            tables.append(self._scores("ensemble", "An ensemble of the last checkpoints"))
        return tables

    def _scores(self, kind: str, title: str) -> Table:
        headings = ["system", "dev BLEU" if kind == "single" else "models", "BLEU", "chrF3"]
        headings += ["F1 all", "F1 rare", "F1 OOV", f"against {self.variants[0].name}"]
        rows = [
            [
                variant.name,
                f"{variant.dev_bleu:.1f}" if kind == "single" else str(variant.members),
                *(f"{x:.1f}" for x in (own.scores.bleu, *dataclasses.astuple(own.rare_words))),
                str(self.differences.get((variant.name, kind), "")),
            ]
            for variant in self.variants
            if (own := getattr(variant, kind))
        ]
        return Table(f"{title}, scored on {self.judge.scored_on}", headings, rows)
