"""`run`, `train` and `prepare`, and the one driver that they share with `compare` and `distill`."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from jaxnmt.config.sections import Config
from jaxnmt.data.inputs import open_inputs
from jaxnmt.errors import UserError
from jaxnmt.experiment import external
from jaxnmt.experiment.plan import Entry, Plan
from jaxnmt.experiment.report.run import read_results, write_run_report
from jaxnmt.experiment.run_folder import RunFolder, overwrite_refusal
from jaxnmt.experiment.runner import Runner
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.data import CleanMonolingual
from jaxnmt.experiment.steps.training import SharedBatch, Trained, Training
from jaxnmt.experiment.steps.translating import TranslateSet
from jaxnmt.experiment.systems import BASELINE, Experiment, RunPaths
from jaxnmt.storage.manifests import Json

log = logging.getLogger(__name__)

Command = Literal["run", "compare", "distill", "train", "prepare"]
# Yields the steps that a command wants. It can ask which are finished, as more may follow.
Goals = Callable[[Callable[[Step], bool]], Iterable[Step]]


def run(config: Config, out: Path, runner: Runner, *, generated: bool = False) -> Json:
    """Trains, back-translates, trains again and scores. Returns what results.json holds.

    `generated` marks the demo's results.
    """
    with _opened(config, out, runner, "run") as experiment:
        directions = list(map(experiment.evaluate, experiment.targets))
        tests = [test for each in directions for test in each.tests.values()]
        if complaint := experiment.unused_start(tests):
            log.warning("%s", complaint)
        goals: list[Step] = [*tests, *(each.raw or each.choice for each in directions)]
        goals += [each.look_up for each in directions]
        folder = experiment.paths.rest

        def write_report() -> None:
            write_run_report(experiment, directions, runner.done, generated)

        execute("run", folder, [experiment], lambda _: goals, runner, write_report)
        return read_results(folder)


def train(config: Config, out: Path, runner: Runner) -> Trained:
    """Prepares, and trains the baseline from source to target, or in the one direction named."""
    with _opened(config, out, runner, "train") as experiment:
        baseline = experiment.train(BASELINE, experiment.targets[0])
        if complaint := experiment.unused_start([baseline]):
            raise UserError(complaint)
        execute("train", experiment.paths.rest, [experiment], lambda _: [baseline], runner)
    return baseline.result


def prepare(config: Config, out: Path, runner: Runner) -> Experiment:
    """Cleans, segments and shards the corpora. The results are in the experiment's `data`."""
    with _opened(config, out, runner, "prepare") as experiment:
        execute("prepare", experiment.paths.rest, [experiment], lambda _: [], runner)
    return experiment


@contextlib.contextmanager
def open_experiment(
    config: Config, paths: RunPaths, batch: SharedBatch, runner: Runner, command: Command
) -> Iterator[Experiment]:
    """Finds a config's inputs, and yields its steps."""
    local = external.localized(config, runner.mirror)
    if command in ("train", "prepare"):
        local = external.without_unfinished(local, starts=command == "prepare")
    starts = external.open_starts(local)
    config, local = (external.with_tokenizers_of_starts(x, starts) for x in (config, local))
    with open_inputs(local) as inputs:
        experiment = Experiment(config, inputs, paths, batch, runner.mirror)
        if command in ("run", "compare"):
            experiment.check_all_is_used()
        yield experiment


@contextlib.contextmanager
def _opened(config: Config, out: Path, runner: Runner, command: Command) -> Iterator[Experiment]:
    with runner.locked(out) as path:
        folder = RunFolder(path, config.languages)
        paths = RunPaths(folder, folder, folder)
        with open_experiment(config, paths, SharedBatch(), runner, command) as experiment:
            # Every command knows these steps, so that none leaves a best model that is stale.
            for target in config.languages[::-1]:
                experiment.evaluate(target)
            yield experiment


def execute(
    command: Command,
    folder: RunFolder,
    experiments: Sequence[Experiment],
    goals: Goals,
    runner: Runner,
    write_report: Callable[[], None] | None = None,
) -> None:
    """Plans the experiments' data and the goals, does the work, and writes the report.

    A command with no report, `prepare` or `train`, gets a partial `Plan`.
    """
    data = [step for each in experiments for step in each.data]
    kind = {"compare": "comparison", "distill": "distillation"}.get(command, "results")
    reports = [folder.plot] * (command == "compare") + [folder.results, folder.report]
    # `prepare` leaves the settings of a run's trained systems on record.
    recorded = [] if command == "prepare" and folder.has_costly_work() else experiments
    work: list[Entry] = []

    def user_owned_reports() -> list[Path]:
        return [path for path in reports if folder.is_user_owned(path, kind)]

    def plan_and_begin() -> None:
        plan = _plan(folder, experiments, goals, runner, is_partial=not write_report)
        for path in user_owned_reports() if write_report else ():
            plan.refuse(path)
        if runner.print_plan:
            runner.print_plan(plan.describe())
        plan.check()
        runner.keep_migration()
        work.extend(plan.work)
        if work:
            for path in [each for each in reports if each not in user_owned_reports()]:
                path.unlink(missing_ok=True)
        _write_records(recorded, [])
        runner.hosts.publish()  # The old results go before what they describe.
        _begin(plan, runner)

    def finish() -> None:
        # Only now is it known which of the other stages are stale, and which came out the same.
        doomed = {entry.stage.folder for entry in work if entry.action == "remove"}
        if doomed or (work and write_report):
            for entry in _plan(folder, experiments, goals, runner, is_partial=False).work:
                is_allowed = write_report and (runner.redo or not entry.needs_redo)
                if entry.action == "remove" and (is_allowed or entry.stage.folder in doomed):
                    runner.remove(entry.stage)
        _write_records(recorded, runner.done)
        if write_report:
            for path in user_owned_reports():
                raise UserError(overwrite_refusal(path))
            write_report()

    runner.hosts.in_turn(plan_and_begin)
    for step in data:
        runner.run(step)
    texts = {x.stage.folder: x.result for x in data if isinstance(x, CleanMonolingual)}
    for text in texts.values():
        if warning := text.coverage and text.coverage.warning():
            log.warning("%s", warning)
    for step in goals(lambda _: True):
        runner.run(step)
    runner.hosts.in_turn(finish)


def _plan(
    folder: RunFolder,
    experiments: Sequence[Experiment],
    goals: Goals,
    runner: Runner,
    *,
    is_partial: bool,
) -> Plan:
    """Returns the plan, and refuses any faulty input that its work would read."""
    plan = Plan(folder.path, redo=runner.redo, is_partial=is_partial)
    for step in (step for each in experiments for step in each.data):
        plan.add(step)
    for step in goals(lambda step: plan.entries[step].action == "reuse"):
        plan.add(step)
    for experiment in experiments:
        _check_inputs(experiment, plan)
        if experiment.paths.rest.is_user_owned(record := experiment.paths.rest.record):
            plan.refuse(record)
    plan.add_unwanted(step for each in experiments for step in each.steps.values())
    inputs = [path for each in experiments for path in each.inputs.paths]
    if not is_partial:
        for each in (folder, *(experiment.paths.rest for experiment in experiments)):
            plan.add_leftovers(each, inputs)
    plan.protect(inputs)
    return plan


def _check_inputs(experiment: Experiment, plan: Plan) -> None:
    steps = filter(plan.entries.__contains__, experiment.steps.values())
    work = [step for step in steps if plan.entries[step].action != "reuse"]
    if any(step in experiment.data or isinstance(step, Training) for step in work):
        experiment.inputs.check()
    for step in work:
        if isinstance(step, CleanMonolingual):
            step.corpus.check()


def _begin(plan: Plan, runner: Runner) -> None:
    """Tidies the stages, and makes the new work comparable with the work that is kept."""
    for entry in plan.listed:
        entry.stage.tidy()
    for step, entry in plan.entries.items():
        if isinstance(step, Training) and entry.action not in ("remake", "remove"):
            step.batch.kept.append(step)
    # Systems are compared under one search, so a new test renews those made by older defaults.
    work = [x for x, entry in plan.entries.items() if entry.action in ("go on", "make", "remake")]
    trains = any(isinstance(step, Training) for step in work)
    tests = [step for step in plan.entries if isinstance(step, TranslateSet) and not step.is_raw]
    renewed = {test.held_out for test in tests if trains or test in work}
    for test in tests:
        is_kept = plan.entries[test].action == "reuse"
        if is_kept and test.held_out in renewed and test.result.search != test.search:
            runner.remove(test.stage)


def _write_records(experiments: Sequence[Experiment], done: Sequence[Step]) -> None:
    """Writes each config.yaml, with what was chosen for the steps that are done."""
    for experiment in experiments:
        steps = experiment.steps.values()
        chosen = {x.title: x.chosen() for x in steps if isinstance(x, Training) and x in done}
        merges = {"merges": experiment.pairs.result.merges} if done else {}
        stages = [step.stage for step in steps]
        experiment.paths.rest.write_record(experiment.given, stages, chosen | merges)
