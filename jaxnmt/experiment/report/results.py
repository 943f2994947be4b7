"""What a run found: each system's scores, what helped, and which model to use."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxnmt.corpus.held_out import describe_bias
from jaxnmt.data.coverage import TextCoverage
from jaxnmt.data.prepare import Statistics
from jaxnmt.experiment.report.breakdown import Slice
from jaxnmt.experiment.steps.choosing import Choice
from jaxnmt.experiment.steps.training import Training
from jaxnmt.experiment.systems import BASELINE
from jaxnmt.metrics.scores import Scores
from jaxnmt.metrics.significance import Difference
from jaxnmt.storage.manifests import Json, write_manifest
from jaxnmt.training.history import Validation

FINE_TUNING = "fine-tuning"


@dataclasses.dataclass(frozen=True)
class Progress:
    """All None for a model that was given. `synthetic_epochs` under 1 is the share trained on.

    `continues` is the baseline or the round that it trained on from, whose steps do not count.
    """

    steps: int | None = None
    best_step: int | None = None
    dev_bleu: float | None = None
    converged: bool | None = None
    synthetic_epochs: float | None = None
    continues: str | None = None

    @classmethod
    def of(cls, system: Training) -> "Progress":
        """Returns how far a system was trained."""
        trained, epochs = system.result, None
        real, *made = trained.mixture.parts
        if made:
            share = 1 - real.weight / sum(each.weight for each in trained.mixture.parts)
            pairs = trained.history.best.step * trained.mixture.pairs_per_batch(
                trained.settings.shapes
            )
            epochs = pairs * share / sum(len(each.shards) for each in made)
        steps, best = trained.history.step, trained.history.best
        return cls(steps, best.step, best.bleu, system.has_converged, epochs, system.continued_name)


@dataclasses.dataclass(frozen=True)
class Tested:
    name: str
    scores: Scores
    translations: list[str]
    statistics: np.ndarray
    training: Progress
    review: Json | None = None


@dataclasses.dataclass(frozen=True)
class Effect:
    """What a method did: the system `after` it against the one `before`."""

    method: str
    before: Tested
    after: Tested
    difference: Difference

    @property
    def helped(self) -> bool:
        """Whether there is a gain that is unlikely to be chance."""
        return self.difference.is_significant and self.difference.bleu > 0

    @property
    def was_cut_short(self) -> bool:
        """Whether either system was still improving when it reached `training.steps`."""
        return any(x.training.converged is False for x in (self.before, self.after))

    def __str__(self) -> str:
        if self.difference.p is None:
            effect = "cannot be judged"
        elif not self.difference.is_significant:
            effect = "made no clear difference"
        else:
            effect = "helped" if self.helped else "hurt"
        verdict = f"{self.method} {effect}, {self.difference}."
        if self.was_cut_short:
            verdict += " Training ended at training.steps, and more steps could change this."
        return verdict


@dataclasses.dataclass(frozen=True)
class Direction:
    """`systems` are any starting model, the baseline, and any augmented system.

    `effects` compare each that was trained with the one before it. `raw_dev_bleu` is the chosen
    system's with the text rules off.
    """

    source: str
    target: str
    sources: list[str]
    references: list[str]
    systems: list[Tested]
    effects: list[Effect]
    lengths: list[Slice]
    domains: list[Slice]
    curves: dict[str, list[Validation]]
    choice: Choice
    advice: str
    raw_dev_bleu: float | None = None

    @property
    def name(self) -> str:
        """As in `ko-en`."""
        return f"{self.source}-{self.target}"

    @property
    def verdicts(self) -> list[str]:
        """A sentence for each method, that says whether it helped."""
        said = list(map(str, self.effects))
        if not said:
            said.append(f"only the {BASELINE} was trained, as data.monolingual is empty.")
        return [f"{self.name}: {each}" for each in said]

    @property
    def rules_verdict(self) -> str:
        """The chosen system's dev BLEU with and without the text rules, and whether they lose."""
        if (raw := self.raw_dev_bleu) is None:
            return "The text rules are off."
        bleu = self.choice.dev_bleu[self.choice.system]
        scores = f"Dev BLEU is {bleu:.2f} with the text rules, and {raw:.2f} without."
        if round(bleu, 2) >= round(raw, 2):
            return scores
        return f"The text rules lose here. {scores} Compare translate with translate --raw."

    @property
    def reason(self) -> str:
        """Which system is the one to use, and why."""
        scores = ", ".join(f"{name} {bleu:.2f}" for name, bleu in self.choice.dev_bleu.items())
        is_alone = len(self.choice.dev_bleu) == 1
        return f"a copy of {self.choice.system}" + ("" if is_alone else f" (dev BLEU: {scores})")


@dataclasses.dataclass(frozen=True)
class Results:
    """`scored_on` is `test`, or `dev` if there is none."""

    directions: list[Direction]
    corpora: list[Statistics]
    scored_on: str
    generated: bool
    test_lines_in_dev: int
    coverage: Mapping[str, TextCoverage] = dataclasses.field(default_factory=dict)

    @property
    def caveats(self) -> list[str]:
        """Why the scores may say less than they seem to."""
        notes = []
        if self.generated:
            notes.append(
                "This text was generated by a small grammar: "
                "the scores mean nothing about real text."
            )
        return notes + describe_bias(self.scored_on, self.test_lines_in_dev)

    def write(self, path: Path) -> None:
        """Writes results.json."""
        systems = [
            {
                "name": system.name,
                "direction": direction.name,
                **dataclasses.asdict(system.scores),
                **dataclasses.asdict(system.training),
                "review": system.review,
                "domains": {x.name: x.bleu[index] for x in direction.domains},
            }
            for direction in self.directions
            for index, system in enumerate(direction.systems)
        ]
        comparisons = [
            {"direction": each.name, "method": x.method, "verdict": f"{each.name}: {x}"}
            | dataclasses.asdict(x.difference)
            for each in self.directions
            for x in each.effects
        ]
        comparisons.sort(key=lambda each: each["method"] == FINE_TUNING)
        best = [
            {
                "direction": each.name,
                "system": each.choice.system,
                "model": each.choice.path.relative_to(path.parent).as_posix(),
                "dev_bleu": each.choice.dev_bleu,
                "raw_dev_bleu": each.raw_dev_bleu,
                "advice": each.advice,
            }
            for each in self.directions
        ]
        content = {
            "scored_on": self.scored_on,
            "generated": self.generated,
            "test_lines_in_dev": self.test_lines_in_dev,
            "systems": systems,
            "comparisons": comparisons,
            "best": best,
            "corpora": [dataclasses.asdict(each) for each in self.corpora],
            "coverage": {
                language: {"real": x.together.real, "added": x.together.added}
                for language, x in self.coverage.items()
            },
        }
        write_manifest(path, "results", content, sealed=False)
