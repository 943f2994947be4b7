"""One config's experiment, laid out as steps. Nothing here does their work."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from jaxnmt.config.sections import Config
from jaxnmt.data.dictionary import check_aligner, has_aligner
from jaxnmt.data.inputs import Inputs
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.experiment.external import ExternalModels
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.steps.base import External, Step
from jaxnmt.experiment.steps.data import (
    CleanMonolingual,
    Jobs,
    LearnDictionary,
    PreparePairs,
    ResegmentPairs,
    SelectLines,
    ShardSynthetic,
    WriteTestSet,
)
from jaxnmt.experiment.steps.reversing import Reversal, suits_two_way
from jaxnmt.experiment.steps.training import SharedBatch, Training
from jaxnmt.experiment.steps.translating import (
    BackTranslate,
    LookUp,
    SelectBest,
    System,
    TranslateSet,
)
from jaxnmt.storage.mirror import Mirror
from jaxnmt.translate.job import Job

S = TypeVar("S", bound=Step)

START, BASELINE, AUGMENTED, BEST = "start", "baseline", "augmented", "best"
LOOK_UP = "look-up"


class RunPaths(NamedTuple):
    """The run folders of the real pairs and the baselines, of the first jobs, and of all else.

    They differ only where the variants of a comparison share work.
    """

    baselines: RunFolder
    jobs: RunFolder
    rest: RunFolder


class Direction(NamedTuple):
    """The systems into `target` and their `tests`, both by name, and the choice among them.

    `raw` is the chosen model's translation of dev without the text rules, if the run has any on.
    """

    target: str
    systems: Mapping[str, System]
    tests: Mapping[str, TranslateSet]
    choice: SelectBest
    raw: TranslateSet | None
    look_up: LookUp


class Experiment:
    """The steps of one config, each after those that it needs. Every command runs those in `data`.

    `systems` are by name, then by target. `config` has local paths, and `given` the user's.
    """

    def __init__(
        self, given: Config, inputs: Inputs, paths: RunPaths, batch: SharedBatch, mirror: Mirror
    ) -> None:
        self.given, self.config, self.inputs, self.paths = given, inputs.config, inputs, paths
        self.batch, self._mirror = batch, mirror
        self._external = ExternalModels.open(self.config, mirror)
        self.steps: dict[Path, Step] = {}
        real = paths.baselines
        self.pairs = self.add(PreparePairs(real.stage("prepared"), inputs))
        self.test_set = self.add(WriteTestSet(real.stage("test-set"), inputs, self.pairs))
        # The starting models, and the pairs in their units, by target.
        self.starts = {self.other(source): x for source, x in self._external.starts.items()}
        self.recut: dict[str, ResegmentPairs] = {}
        for target, start in self.starts.items():
            stage = real.stage("recut", self.direction(target))
            self.recut[target] = self.add(ResegmentPairs(stage, inputs, self.pairs, start))
        self.texts: dict[str, CleanMonolingual] = {}
        for language in inputs.monolingual:
            stage = paths.jobs.stage("monolingual", language)
            self.texts[language] = self.add(CleanMonolingual(stage, inputs, self.pairs))
        for target in self.targets if inputs.synthetic else ():
            self._synthetic(target, None)
        # These need no model, so they come first, and a fault in them shows before any training.
        self.data = list(self.steps.values())
        self.two_way = self._chooses_two_way()
        self._rounds: dict[str, Mapping[str, System]] = {}  # Those before the last, as `systems`.
        self.systems = self._add_systems()

    def _chooses_two_way(self) -> bool | None:
        """Returns None where baselines were begun before there was that choice, and so stay."""
        names = (f"{BASELINE}.{self.direction(x)}" for x in self.config.languages)
        stages = [self.paths.baselines.stage("training", name) for name in names]
        if not self.given.two_way and any(
            x.has_progress() and x.recipe().get("two_way") is None for x in stages
        ):
            return None
        return suits_two_way(self.given, self.inputs.train)

    def _add_systems(self) -> dict[str, dict[str, System]]:
        """Adds Xu et al.'s three phases. Returns the baselines and the last systems."""
        targets = self.config.target, self.config.source

        # 1. Train a model in each direction on the real pairs.
        systems = baselines = {target: self._baseline(target) for target in targets}
        if not self.text_languages:
            return {BASELINE: baselines}

        for round in range(1, self.config.backtranslation.rounds + 1):
            # 2. Translate the monolingual text with those models.
            jobs = {x: self._back_translate(x, systems, round) for x in self.text_languages}

            # 3. Train each direction further, on the real and the synthetic pairs.
            systems = {
                x: self._augmented(x, systems[x], jobs[self.text_for(x)], round) for x in targets
            }
            if (name := self._name_of(round)) != AUGMENTED:
                self._rounds[name] = systems
        return {BASELINE: baselines, AUGMENTED: systems}

    def add(self, step: S) -> S:
        """Adds a step and returns it, or returns the one that has its stage already."""
        return self.steps.setdefault(step.stage.folder, step)  # type: ignore[return-value]

    def pairs_for(self, target: str) -> PreparePairs | ResegmentPairs:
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
        unless that has monolingual text to learn from.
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
        found = {*self.texts, *self._external.jobs, *self.inputs.synthetic}
        return [x for x in self.config.languages[::-1] if x in found]

    def text_for(self, target: str) -> str:
        """Returns the language whose text the system into `target` learns from.

        That is the target, if it has any. Else it is the source, as in Xu et al.'s self-training.
        """
        has_text = target in self.text_languages and not self.config.backtranslation.one_corpus
        return target if has_text else self.text_languages[0]

    def check_all_is_used(self) -> None:
        """Refuses back-translation settings that would have nothing to act on."""
        for language, model in self._external.translators.items():
            if self.texts and language not in self.texts:
                raise UserError(
                    f"{model.path} in backtranslation.models translates from {language}, and "
                    f"data.monolingual has no {language} text. Give it, or the reverse model."
                )
            if language in self._external.jobs:
                raise UserError(
                    f"backtranslation.models and backtranslation.jobs both translate the "
                    f"{language} text. Give one of them."
                )
        filters = self.config.backtranslation.filters
        is_all_outside = self.inputs.synthetic and not (self.texts or self._external.jobs)
        if is_all_outside and (filters.lowest_scores or filters.round_trip):
            raise UserError(
                "The filters lowest_scores and round_trip judge only what jaxnmt has translated, "
                "and not data.synthetic. Unset them."
            )

    def unused_start(self, goals: Iterable[Step]) -> str | None:
        """Returns a complaint if there are starting models, and no goal needs any of them."""

        def uses_a_start(step: Step) -> bool:
            is_started = isinstance(step, Training) and step.start is not None
            return is_started or any(map(uses_a_start, step.needs))

        if not self.starts or any(map(uses_a_start, goals)):
            return None
        target, start = next(iter(self.starts.items()))
        return (
            f"training.init_from is {start.path}, which differs from this run in direction: "
            f"no {self.direction(target)} system is trained here."
        )

    def _baseline(self, target: str) -> System:
        """Adds the training of a system on the real pairs alone, unless its model is given."""
        given = self._external.baselines.get(self.other(target))
        return External(given) if given else self.train(BASELINE, target)

    def _back_translate(
        self, language: str, systems: Mapping[str, System], round: int
    ) -> Jobs | None:
        """Adds the translating of a language's text, if it has any. `systems` are by target."""
        config, rest, given = self.config, self.paths.rest, self._external.jobs.get(language)
        if language not in self.texts and not given:
            return None
        name = language if round == 1 else f"{language}.{round}"

        def translate(
            folder: RunFolder, name: str, source: str, text: Step | External, method: str
        ) -> Step[Job]:
            stage = folder.stage("backtranslation", name)
            outside = self._external.translators.get(source) if round == 1 else None
            system = External(outside) if outside else systems[self.other(source)]
            settings = config.with_changes("search", method=method)
            return self.add(BackTranslate(stage, settings, [system], text, self._mirror))

        text: Step | External
        job: Step[Job] | External[Job]
        if given:
            text = job = External(given)
        else:
            stage = self.paths.jobs.stage("selected", language)
            text = self.add(SelectLines(stage, config, self.pairs, self.texts[language]))
        if round > 1 or not given:
            folder = self.paths.jobs if round == 1 else rest
            job = translate(folder, name, language, text, config.backtranslation.method)
        if not config.backtranslation.filters.round_trip:
            return Jobs(job, None, round)
        return Jobs(
            job, translate(rest, f"{name}.back", self.other(language), job, "greedy"), round
        )

    def _augmented(self, target: str, last: System, jobs: Jobs | None, round: int) -> Training:
        """Adds the training of a system on real and synthetic pairs, and any fine-tuning.

        `last` is the direction's baseline, or its system of the round before.
        """
        settings, synthetic = self.config.backtranslation, self._synthetic(target, jobs)
        name = self._name_of(round)
        # Only a system that is seen to converge is continued, and an external one is not.
        may_continue = settings.train_on and self.config.training.patience
        earlier = last if may_continue and isinstance(last, Training) else None
        if not (steps := settings.fine_tune_steps):
            return self.train(name, target, synthetic, earlier)
        mixed = self.train(f"{name}-mixed", target, synthetic, earlier)
        return self.train(
            name, target, fine_tunes=mixed, steps=steps, init_from=None, warmup_steps=0
        )

    def _name_of(self, round: int) -> str:
        return AUGMENTED if round == self.config.backtranslation.rounds else f"round-{round}"

    def _synthetic(self, target: str, jobs: Jobs | None) -> list[ShardSynthetic]:
        """Adds the sharding of the synthetic corpora that the system into `target` learns from.

        Both directions share a corpus's shards, unless one has a starting model's units.
        """
        language, corpora = self.text_for(target), dict[str, Jobs | None]()
        if jobs:
            corpora[language if jobs.round == 1 else f"{language}.{jobs.round}"] = jobs
        if language in self.inputs.synthetic:
            corpora[f"{language}.given"] = None
        units = f".{self.direction(target)}" if target in self.starts else ""
        found = []
        for name, made in corpora.items():
            stage = self.paths.rest.stage("synthetic", name + units)
            step = ShardSynthetic(stage, self.inputs, self.pairs_for(target), language, made)
            found.append(self.add(step))
        return found

    def train(
        self,
        name: str,
        target: str,
        synthetic: Sequence[ShardSynthetic] = (),
        earlier: Training | None = None,
        fine_tunes: Training | None = None,
        pairs: Step[Prepared] | None = None,
        **changes: object,
    ) -> Training:
        """Adds the training of a system, with `changes` to the config's `training` keys."""
        folder = self.paths.baselines if name == BASELINE else self.paths.rest
        start, pairs, dictionary = self.starts.get(target), pairs or self.pairs_for(target), None
        changes = {"init_from": start and str(start.path)} | changes
        if self.config.training.lora_rank and not start:
            if self.config.training.init_from is None:
                raise UserError("training.lora_rank adapts a model. Name it in training.init_from.")
            changes["lora_rank"] = 0
        config = self.config.with_changes("training", **changes)
        # A shortlist from a few new pairs would hide most of what an imported model knows.
        is_imported = start and start.settings.shape.is_imported
        if config.search.needs_dictionary:
            check_aligner()
        if has_aligner() and (config.search.needs_dictionary or not is_imported):
            stage = folder.stage("dictionary", self.direction(target))
            dictionary = self.add(LearnDictionary(stage, config, pairs, target))
        two_way = self.two_way if name == BASELINE else None
        kind: Callable[..., Training] = Training
        if two_way and target == config.source:
            kind = functools.partial(Reversal, forward=self.train(name, config.target))
        step = kind(
            stage=folder.stage("training", f"{name}.{self.direction(target)}"),
            languages=(self.other(target), target),
            config=config,
            batch=self.batch,
            pairs=pairs,
            synthetic=synthetic,
            earlier=earlier,
            fine_tunes=fine_tunes,
            dictionary=dictionary,
            start=start,
            two_way=two_way,
        )
        return self.add(step)

    def test(
        self,
        folder: RunFolder,
        name: str,
        systems: Sequence[System | SelectBest],
        held_out: str,
        *needs: Step,
        is_timed: bool = False,
    ) -> TranslateSet:
        """Adds the translating of dev or test, by a system or an ensemble."""
        stage = folder.stage("translations", name)
        needs += (self.test_set,) if held_out == "test" else ()
        return self.add(
            TranslateSet(stage, self.config, self.pairs, held_out, systems, needs, is_timed)
        )

    def look_up(self, folder: RunFolder, target: str) -> LookUp:
        """Adds the translating of the scored set with no model, which every system should beat."""
        stage = folder.stage("translations", f"{LOOK_UP}.{self.direction(target)}")
        return self.add(LookUp(stage, self.inputs, self.pairs, self.test_set, target))

    def evaluate(self, target: str) -> Direction:
        """Adds a test of each system into `target`, and a step that selects the best on dev."""
        folder, direction = self.paths.rest, self.direction(target)
        systems = {name: by_target[target] for name, by_target in self.systems.items()}
        if target in self.starts:
            systems = {START: External(self.starts[target]), **systems}
        scored_on = self.config.data.scored_on
        tests = {x: self.test(folder, f"{x}.{direction}", [systems[x]], scored_on) for x in systems}
        # A later round can be worse than an earlier one.
        candidates = systems | {name: each[target] for name, each in self._rounds.items()}
        mark = "" if scored_on == "dev" else "-dev"
        on_dev = {
            name: self.test(folder, f"{name}{mark}.{direction}", [system], "dev")
            for name, system in candidates.items()
        }
        stage = folder.stage("choice", f"{BEST}.{direction}")
        choice, raw = self.add(SelectBest(stage, self.pairs, candidates, on_dev)), None
        if self.config.search.has_text_rules:
            raw = self.test(folder, f"{BEST}-raw-dev.{direction}", [choice], "dev")
        return Direction(target, systems, tests, choice, raw, self.look_up(folder, target))
