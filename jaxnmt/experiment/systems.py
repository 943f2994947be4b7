"""Building the steps of one config. Nothing here does their work."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from jaxnmt.config.sections import with_training
from jaxnmt.data.dictionary import has_aligner
from jaxnmt.data.inputs import Inputs
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.experiment.given import Brought
from jaxnmt.experiment.plan import with_needs
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.steps.base import Given, Step
from jaxnmt.experiment.steps.choosing import Choosing, ScoringRaw
from jaxnmt.experiment.steps.data import Aligning, Cleaning, Preparing, Recutting, Selecting
from jaxnmt.experiment.steps.synthetic import FromJob, FromOutside, Synthesizing, Translation
from jaxnmt.experiment.steps.training import SharedBatch, System, Training
from jaxnmt.experiment.steps.translating import BackTranslating, Testing
from jaxnmt.translate.job import Job

S = TypeVar("S", bound=Step)

START, BASELINE, AUGMENTED, BEST = "start", "baseline", "augmented", "best"


class Homes(NamedTuple):
    """The run folders of the baselines, of the first round's jobs, and of all else.

    They differ only where the variants of a comparison share work.
    """

    baselines: RunFolder
    jobs: RunFolder
    rest: RunFolder


class Steps:
    """Each method adds steps to `all`, after those that they need, and returns the last.

    `inputs.config` has local paths alone. `open_job` opens a back-translation's folder.
    """

    def __init__(
        self, inputs: Inputs, homes: Homes, batch: SharedBatch, open_job: Callable[[Path], Job]
    ) -> None:
        self.config, self.inputs, self.homes = inputs.config, inputs, homes
        self._batch, self._open_job = batch, open_job
        self._given = Brought.open(self.config, open_job)
        self._once: dict[Path, Step] = {}
        self.all: list[Step] = []
        self.pairs = self._add(Preparing(homes.rest, inputs))
        # The starting models, and the pairs in their units, by target.
        self.starts = {self.other(source): x for source, x in self._given.starts.items()}
        self.recut = {
            target: self._add(
                Recutting(homes.rest.stage("recut", self.direction(target)), inputs, self.pairs, x)
            )
            for target, x in self.starts.items()
        }
        self.texts = {
            language: self._add(
                Cleaning(homes.rest.stage("monolingual", language), inputs, self.pairs)
            )
            for language in inputs.monolingual
        }
        # Pairs from outside need no model, so that a fault in them shows before any training.
        wanted = self.targets if inputs.synthetic else ()
        self.outside = list(
            dict.fromkeys(x for each in wanted for x in self._synthetic(each, None))
        )

    def _add(self, step: S) -> S:
        """A step that is built twice, as each system's dictionary is, is added once."""
        if self._once.setdefault(step.stage.folder, step) is step:
            self.all.append(step)
        return self._once[step.stage.folder]  # type: ignore[return-value]

    @property
    def data(self) -> list[Step]:
        """The steps that prepare the real pairs, the monolingual text and `data.synthetic`."""
        return [self.pairs, *self.recut.values(), *self.texts.values(), *self.outside]

    def pairs_for(self, target: str) -> Step[Prepared]:
        """Returns the real pairs, in the units of the systems into `target`."""
        return self.recut.get(target, self.pairs)

    def other(self, language: str) -> str:
        """Returns the config's other language."""
        return self.config.source if language == self.config.target else self.config.target

    def direction(self, target: str) -> str:
        """Returns the name of the direction into `target`, as in `ko-en`."""
        return f"{self.other(target)}-{target}"

    @property
    def targets(self) -> list[str]:
        """The languages into which `run` is to translate, with the config's target first.

        A run that brings its back-translation from outside has no need of the reverse direction,
        unless that has text of its own to learn from.
        """
        config = self.config
        if wanted := [x.lower() for x in config.directions]:
            return [x for x in config.languages[::-1] if self.direction(x) in wanted]
        is_outside = config.backtranslation.models or self.inputs.synthetic
        is_both = config.source in self.text_languages or not is_outside
        return [config.target, config.source] if is_both else [config.target]

    @property
    def text_languages(self) -> list[str]:
        """The languages that have text to translate or translated already, the target first."""
        found = {*self.texts, *self._given.jobs, *self.inputs.synthetic}
        return [x for x in self.config.languages[::-1] if x in found]

    def text_for(self, target: str) -> str:
        """Returns the language whose text the system into `target` learns from.

        That is the target, if it has any. Else it is the source, as in Xu et al.'s self-training.
        """
        is_own = target in self.text_languages and not self.config.backtranslation.one_corpus
        return target if is_own else self.text_languages[0]

    def check_all_is_used(self) -> None:
        """Refuses back-translation settings that would have nothing to act on."""
        for language, model in self._given.translators.items():
            if self.texts and language not in self.texts:
                raise UserError(
                    f"{model.path} in backtranslation.models translates from {language}, and "
                    f"data.monolingual has no {language} text. Give it, or the reverse model."
                )
            if language in self._given.jobs:
                raise UserError(
                    f"backtranslation.models and backtranslation.jobs both translate the "
                    f"{language} text. Give one of them."
                )
        filters = self.config.backtranslation.filters
        is_all_outside = self.inputs.synthetic and not (self.texts or self._given.jobs)
        if is_all_outside and (filters.lowest_scores or filters.round_trip):
            raise UserError(
                "The filters lowest_scores and round_trip judge only what jaxnmt has translated, "
                "and not data.synthetic. Unset them."
            )

    def unused_start(self, goals: Iterable[object]) -> str | None:
        """Returns a complaint if there are starting models, and no goal needs any of them."""
        trained = (x for x in with_needs(goals, self.all) if isinstance(x, Training))
        if not self.starts or any(each.start for each in trained):
            return None
        target, start = next(iter(self.starts.items()))
        return (
            f"training.init_from is {start.path}, which differs from this run in direction: "
            f"no {self.direction(target)} system is trained here."
        )

    def baseline(self, target: str) -> System:
        """Adds the training of a system on the real pairs alone, unless its model is given."""
        given = self._given.baselines.get(self.other(target))
        return Given(given) if given else self.train(BASELINE, target, home=self.homes.baselines)

    def back_translate(
        self, language: str, systems: Mapping[str, System], round: int
    ) -> Translation | None:
        """Adds the translating of a language's text, if it has any. `systems` are by target."""
        config, rest, jobs = self.config, self.homes.rest, self._given.jobs
        if language not in {*self.texts, *jobs}:
            return None
        name = language if round == 1 else f"{language}.{round}"

        def translate(
            home: RunFolder, name: str, source: str, text: Step | Given, method: str
        ) -> Step[Job]:
            stage = home.stage("backtranslation", name)
            search = dataclasses.replace(config.search, method=method)  # type: ignore[arg-type]
            outside = self._given.translators.get(source) if round == 1 else None
            system = Given(outside) if outside else systems[self.other(source)]
            return self._add(BackTranslating(stage, system, text, search, self._open_job))

        text: Step | Given
        job: Step[Job] | Given[Job]
        if language in jobs:
            text = job = Given(jobs[language])
        else:
            stage = self.homes.jobs.stage("selected", language)
            text = self._add(Selecting(stage, config, self.pairs, self.texts[language]))
        if round > 1 or language not in jobs:
            home = self.homes.jobs if round == 1 else rest
            job = translate(home, name, language, text, config.backtranslation.method)
        if not config.backtranslation.filters.round_trip:
            return Translation(job, None, round)
        back = translate(rest, f"{name}.back", self.other(language), job, "greedy")
        return Translation(job, back, round)

    def augmented(
        self, target: str, last: System, made: Translation | None, round: int
    ) -> Training:
        """Adds the training of a system on real and synthetic pairs, and any fine-tuning.

        `last` is the direction's baseline, or its system of the round before.
        """
        settings, synthetic = self.config.backtranslation, self._synthetic(target, made)
        name = AUGMENTED if round == settings.rounds else f"round-{round}"
        # Only a system that is seen to converge is trained on from, and a given one is not.
        may_train_on = settings.train_on and self.config.training.patience
        earlier = last if may_train_on and isinstance(last, Training) else None
        if not (steps := settings.fine_tune_steps):
            return self.train(name, target, synthetic, earlier=earlier)
        mixed = self.train(f"{name}-mixed", target, synthetic, earlier=earlier)
        return self.train(name, target, after=mixed, steps=steps, init_from=None, warmup_steps=0)

    def _synthetic(self, target: str, made: Translation | None) -> list[Synthesizing]:
        """Both directions share a corpus's shards, unless one has a starting model's units."""
        language, pairs, rest = self.text_for(target), self.pairs_for(target), self.homes.rest
        units = f".{self.direction(target)}" if target in self.starts else ""
        found: list[Synthesizing] = []
        if made:
            name = language if made.round == 1 else f"{language}.{made.round}"
            stage = rest.stage("synthetic", name + units)
            found.append(FromJob(stage, self.config, pairs, language, made))
        if language in self.inputs.synthetic:
            stage = rest.stage("synthetic", f"{language}.given{units}")
            found.append(FromOutside(stage, self.inputs, pairs, language))
        return list(map(self._add, found))

    def train(
        self,
        name: str,
        target: str,
        synthetic: Sequence[Synthesizing] = (),
        *,
        after: Training | None = None,
        earlier: Training | None = None,
        home: RunFolder | None = None,
        **changes: object,
    ) -> Training:
        """Adds the training of a system, with `changes` to the config's `training` keys."""
        folder, start, pairs = (
            home or self.homes.rest,
            self.starts.get(target),
            self.pairs_for(target),
        )
        config = with_training(self.config, **{"init_from": start and str(start.path)} | changes)
        step = Training(name, target, config, folder, pairs, self._batch, synthetic, after, earlier)
        # A shortlist from a few new pairs would hide most of what an imported model knows.
        if has_aligner() and (config.search.needs_dictionary or not step.is_imported):
            stage = folder.stage("dictionary", self.direction(target))
            step.uses.append(self._add(Aligning(stage, config, pairs, target)))
        return self._add(step)

    def test(
        self,
        name: str,
        systems: Sequence[System],
        folder: RunFolder,
        *needs: Step,
        held_out: str | None = None,
    ) -> Testing:
        """Adds the translating of the scored set or of `held_out`, by a system or an ensemble."""
        stage, held_out = folder.stage("translations", name), held_out or self.config.data.scored_on
        return self._add(Testing(stage, self.config.search, self.pairs, systems, needs, held_out))

    def choose(self, target: str, systems: Mapping[str, System]) -> Choosing:
        """Adds the choice on dev among the systems into `target`, which are by name."""
        rest, direction = self.homes.rest, self.direction(target)
        mark = "" if self.config.data.scored_on == "dev" else "-dev"
        trials = {
            name: self.test(f"{name}{mark}.{direction}", [system], rest, held_out="dev")
            for name, system in systems.items()
        }
        name, search = f"{BEST}.{direction}", self.config.search
        return self._add(Choosing(rest, name, self.pairs, systems, trials, search))

    def score_raw(self, target: str, choice: Choosing) -> ScoringRaw | None:
        """Adds the scoring of the chosen model without the text rules, if the run has any on."""
        if not self.config.search.has_text_rules:
            return None
        stage = self.homes.rest.stage("translations", f"{BEST}-raw-dev.{self.direction(target)}")
        return self._add(ScoringRaw(stage, self.pairs, choice))
