"""`run`, `train` and `prepare`: the experiment's steps, planned and then done in order."""

import contextlib
import functools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxnmt.config import schema
from jaxnmt.config.sections import Config
from jaxnmt.data.inputs import open_inputs
from jaxnmt.errors import UserError
from jaxnmt.experiment.addresses import localized
from jaxnmt.experiment.given import defaults_of_starts, without_unfinished
from jaxnmt.experiment.plan import Plan, with_needs
from jaxnmt.experiment.record import folder_defaults, write_record
from jaxnmt.experiment.report.page import write_report
from jaxnmt.experiment.report.results import Results
from jaxnmt.experiment.report.scoring import Contest, evaluate_systems
from jaxnmt.experiment.run_folder import RunFolder, in_the_way
from jaxnmt.experiment.runner import Runner
from jaxnmt.experiment.steps.base import Given, Step
from jaxnmt.experiment.steps.training import SharedBatch, System, Trained, Training
from jaxnmt.experiment.systems import AUGMENTED, BASELINE, START, Homes, Steps
from jaxnmt.storage.manifests import Json
from jaxnmt.translate.job import Job

log = logging.getLogger(__name__)

Command = Literal["run", "train", "prepare"]


def three_steps(steps: Steps) -> dict[str, dict[str, System]]:
    """Lays out Xu et al.'s experiment. Returns the baselines and the last systems, by target."""
    config = steps.config
    targets = config.target, config.source

    # 1. Train a model in each direction on the real pairs.
    systems = baselines = {target: steps.baseline(target) for target in targets}
    if not steps.text_languages:
        return {BASELINE: baselines}

    for round in range(1, config.backtranslation.rounds + 1):
        # 2. Translate the monolingual text with those models.
        made = {x: steps.back_translate(x, systems, round) for x in steps.text_languages}

        # 3. Train each direction further, on the real and the synthetic pairs.
        systems = {
            x: steps.augmented(x, systems[x], made[steps.text_for(x)], round) for x in targets
        }
    return {BASELINE: baselines, AUGMENTED: systems}


def run(config: Config, out: Path, runner: Runner, *, generated: bool = False) -> Results:
    """Trains, back-translates, trains again and scores. `generated` marks the demo's results."""
    with _opened(config, out, runner) as experiment:
        steps, folder = experiment.steps, experiment.folder
        wanted = [_contest(experiment, target) for target in steps.targets]
        tests = [test for each in wanted for test in each.tests.values()]
        if complaint := steps.unused_start(tests):
            log.warning("%s", complaint)
        last = [each.raw or each.choice for each in wanted]
        done = _carry_out(experiment, [*steps.data, *tests, *last], runner)
        results = evaluate_systems(steps, wanted, done, generated)
        if runner.hosts.is_first:
            check_not_users(folder, "results", folder.results, folder.report)
            results.write(folder.results)
            write_report(folder.report, results, folder.record.read_text("utf-8"))
    return results


def _contest(experiment: "Experiment", target: str) -> Contest:
    """Adds the tests of a direction's systems and of its starting model, and the choice of one."""
    steps = experiment.steps
    systems = {name: by_target[target] for name, by_target in experiment.systems.items()}
    if target in steps.starts:
        systems = {START: Given(steps.starts[target]), **systems}
    tests = {
        name: steps.test(f"{name}.{steps.direction(target)}", [system], experiment.folder)
        for name, system in systems.items()
    }
    choice = steps.choose(target, systems)
    return Contest(target, systems, tests, choice, steps.score_raw(target, choice))


def train(config: Config, out: Path, runner: Runner) -> Trained:
    """Prepares, and trains the baseline from source to target, or in the one direction named."""
    with _opened(config, out, runner, "train") as experiment:
        baseline = (steps := experiment.steps).train(BASELINE, steps.targets[0])
        if complaint := steps.unused_start([baseline]):
            raise UserError(complaint)
        _carry_out(experiment, [*steps.data, baseline], runner)
    return baseline.result


def prepare(config: Config, out: Path, runner: Runner) -> Steps:
    """Cleans, segments and shards the corpora. The results are in `pairs` and `texts`."""
    with _opened(config, out, runner, "prepare") as experiment:
        steps = experiment.steps
        _carry_out(experiment, steps.data, runner)
    return steps


class Experiment(NamedTuple):
    """A config's steps. `config` is as the user gave it, with the folder's `defaults`."""

    config: Config
    defaults: Json
    steps: Steps
    systems: dict[str, dict[str, System]]
    is_partial: bool

    @property
    def folder(self) -> RunFolder:
        """The run folder."""
        return self.steps.homes.rest

    def record(self, done: Sequence[Step] = ()) -> None:
        """Writes the folder's config.yaml, with what was chosen for the steps that are done."""
        chosen = {x.title: x.chosen() for x in done if isinstance(x, Training)}
        merges = {"merges": self.steps.pairs.result.merges} if done else {}
        write_record(self.folder, self.config, self.defaults, chosen | merges)


@contextlib.contextmanager
def laid_out(
    config: Config,
    defaults: Json,
    homes: Homes,
    batch: SharedBatch,
    runner: Runner,
    command: Command = "run",
) -> Iterator[Experiment]:
    """Finds a config's inputs and builds its steps."""
    local, is_partial = localized(config, runner.mirror), command != "run"
    if is_partial:
        local = without_unfinished(local, starts=command == "prepare")
    taken = schema.merge(defaults, defaults_of_starts(local))
    config, local = config.with_defaults(taken), local.with_defaults(taken)
    with open_inputs(local) as inputs:
        steps = Steps(inputs, homes, batch, functools.partial(Job.open, mirror=runner.mirror))
        if not is_partial:
            steps.check_all_is_used()
        yield Experiment(config, defaults, steps, three_steps(steps), is_partial)


@contextlib.contextmanager
def _opened(
    config: Config, out: Path, runner: Runner, command: Command = "run"
) -> Iterator[Experiment]:
    with runner.holding(out):
        folder = RunFolder(out, config.languages)
        homes, defaults = Homes(folder, folder, folder), folder_defaults(folder)
        with laid_out(config, defaults, homes, SharedBatch(), runner, command) as experiment:
            # Every command knows these steps, so that none leaves a best model that is stale.
            for target in config.languages[::-1]:
                _contest(experiment, target)
            yield experiment


def _carry_out(experiment: Experiment, goals: Sequence[Step], runner: Runner) -> list[Step]:
    """Plans the work that the goals need, and does it. Returns its steps."""
    steps, folder, is_partial = experiment.steps, experiment.folder, experiment.is_partial
    wanted, reports = with_needs(goals, steps.all), (folder.results, folder.report)
    # `prepare` leaves the settings of a run's trained systems on record.
    has_trained = any(isinstance(x, Training) and x.has_progress() for x in steps.all)
    records = any(isinstance(x, Training) for x in wanted) or not has_trained

    def fill(plan: Plan) -> None:
        for path in filter(folder.is_users, [folder.record, folder.defaults, *reports]):
            if not (is_partial and path in reports):
                plan.refuse_users(path)
        plan.add(steps.all, wanted)
        if not is_partial:
            plan.add_leftovers(folder, steps.inputs.paths)
        plan.protect(steps.inputs.paths)

    def begin(plan: Plan) -> None:
        for path in reports if plan.changes_anything else ():
            if not folder.is_users(path):
                path.unlink(missing_ok=True)
        if records:
            experiment.record()

    runner.start(folder.path, fill, begin, is_partial=is_partial)
    for step in wanted:
        runner.run(step)
    if records and runner.hosts.is_first:
        experiment.record(wanted)
    return wanted


def check_not_users(folder: RunFolder, kind: str, *paths: Path) -> None:
    """Refuses to write over a file that the user has put here since the plan was made."""
    for path in paths:
        if folder.is_users(path, kind):
            raise in_the_way(path)
