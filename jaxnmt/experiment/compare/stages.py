"""`compare`: every variant's steps in one plan, and then their scores."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxnmt.config.sections import Config, with_training
from jaxnmt.errors import UserError
from jaxnmt.experiment.compare.report import KIND, write_comparison
from jaxnmt.experiment.compare.results import Comparison, Judge, Segmentation, Variant
from jaxnmt.experiment.compare.variants import Variants, folder_name
from jaxnmt.experiment.pipeline import Experiment, check_not_users, laid_out
from jaxnmt.experiment.plan import Plan, with_needs
from jaxnmt.experiment.record import folder_defaults
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.runner import Runner
from jaxnmt.experiment.steps.base import Given, Step
from jaxnmt.experiment.steps.training import SharedBatch, System, Training
from jaxnmt.experiment.steps.translating import Testing
from jaxnmt.experiment.systems import Homes
from jaxnmt.model_store import ModelFolder


@dataclasses.dataclass
class _Trial:
    """One variant, with an experiment for each of its runs. One that is only counted has one."""

    name: str
    runs: list[Experiment]
    is_trained: bool

    @property
    def finals(self) -> list[Training]:
        """Each run's last system."""
        last = [[*run.systems.values()][-1][run.config.target] for run in self.runs]
        if self.is_trained and isinstance(last[0], Given):
            raise UserError(f"{self.name} is a given model, with nothing to train. Use `evaluate`.")
        return [x for x in last if isinstance(x, Training) and self.is_trained]

    @property
    def best(self) -> Training:
        """The run whose model is best on dev."""
        return max(self.finals, key=lambda each: each.result.history.best.bleu)

    def tests(self, folder: RunFolder, frozen_steps: int) -> tuple[list[System], list[Testing]]:
        """Adds the tests of the best model and of the ensemble, whose members are returned too."""
        runs = zip(self.runs, self.finals, strict=True)
        members = [x for run, final in runs for x in _members(run, final, frozen_steps)]
        kinds: dict[str, list[System]] = {"single": [self.best]}
        if len(members) > 1:
            kinds["ensemble"] = members
        name, steps = folder_name(self.name), self.runs[-1].steps
        tests = [steps.test(f"{name}.{k}", x, folder, *self.finals) for k, x in kinds.items()]
        return members, tests

    @property
    def steps(self) -> list[Step]:
        """Every step so far, each after those that it needs."""
        return [step for run in self.runs for step in run.steps.all]


def compare(variants: Variants, out: Path, runner: Runner) -> Comparison:
    """Trains and tests each variant, and writes the comparison's results and report."""
    frozen_steps = variants.settings.frozen_steps
    with runner.holding(out), contextlib.ExitStack() as stack:
        folder = RunFolder(out, next(iter(variants.trained.values())).languages)
        trials = list(_trials(variants, folder, runner, stack))
        trained, runs = [x for x in trials if x.is_trained], [x for t in trials for x in t.runs]
        steps = [step for trial in trials for step in trial.steps]
        # Everything is prepared first, so that a fault shows before any training.
        data = [step for run in runs for step in run.steps.data]
        work = [x for x in with_needs(sum((x.finals for x in trained), []), steps) if x not in data]
        reports = folder.plot, folder.results, folder.report

        def fill(plan: Plan) -> None:
            records = [
                (x.folder, path) for x in runs for path in (x.folder.record, x.folder.defaults)
            ]
            for home, path in [*((folder, x) for x in reports), *records]:
                if home.is_users(path, KIND):
                    plan.refuse_users(path)
            plan.add(steps, data + work)
            for trial in trained:  # An ensemble's members are known once their run has trained.
                ends = zip(trial.runs, trial.finals, strict=True)
                known = [(run, final) for run, final in ends if plan.is_finished(final)]
                goals = [x for each in known for x in _members(*each, frozen_steps)]
                is_whole = len(known) == len(trial.runs)
                tests = trial.tests(folder, frozen_steps)[1] if is_whole else []
                needed = with_needs([*goals, *tests], trial.steps)
                plan.add(later := [x for x in needed if x not in data + work], later)
            inputs = [path for run in runs for path in run.steps.inputs.paths]
            for home in (folder, *(run.folder for run in runs)):
                plan.add_leftovers(home, inputs)
            plan.protect(inputs)

        def begin(plan: Plan) -> None:
            for path in reports if plan.changes_anything else ():
                path.unlink(missing_ok=True)
            for run in runs:
                run.record()

        runner.start(out, fill, begin)
        for step in data:
            runner.run(step)
        judge = _judge(trained, variants.settings.rare_rank)
        for step in work:
            runner.run(step)
        scored = [_score(x, folder, frozen_steps, judge, runner, data + work) for x in trained]
        firsts = {trial.name: trial.runs[0].steps for trial in trials}
        units = [
            Segmentation.of(name, x.config, x.pairs_for(x.config.target).result)
            for name, x in firsts.items()
        ]
        shared = max(firsts[x.name].pairs.result.count_test_lines_in_dev() for x in trained)
        comparison = Comparison(judge, units, scored, shared)
        if runner.hosts.is_first:
            for run in runs:
                run.record([x for x in run.steps.all if x in data + work])
            check_not_users(folder, KIND, *reports)
            write_comparison(folder, comparison)
    return comparison


def _trials(
    variants: Variants, folder: RunFolder, runner: Runner, stack: contextlib.ExitStack
) -> Iterator[_Trial]:
    configs, batch = variants.trained | variants.counted, SharedBatch()
    defaults = folder_defaults(*(folder.variant(folder_name(name)) for name in configs))
    for name, homes in shared_homes(configs).items():
        config, is_trained, runs = configs[name], name in variants.trained, []
        seed = config.with_defaults(defaults).training.seed
        for run in range(variants.settings.runs if is_trained else 1):
            seeded = with_training(config, seed=seed + run)
            places = Homes(*(folder.variant(home, run) for home in homes))
            own_batch = batch if is_trained else SharedBatch()
            runs.append(stack.enter_context(laid_out(seeded, defaults, places, own_batch, runner)))
        trial = _Trial(name, runs, is_trained)
        if is_trained and (complaint := runs[0].steps.unused_start(trial.finals[:1])):
            raise UserError(f"In the variant {name}: {complaint}")
        yield trial


def shared_homes(configs: dict[str, Config]) -> dict[str, list[str]]:
    """Returns each variant's `Homes` by name: those of the first variant that needs just that."""
    firsts: dict[str, str] = {}
    return {
        name: [firsts.setdefault(repr(x), folder_name(name)) for x in enumerate(_needs(config))]
        for name, config in configs.items()
    }


def _needs(config: Config) -> tuple[object, object, object]:
    """The settings behind a variant's baselines, its first jobs, and its last system."""
    data, settings = (
        dataclasses.replace(config.data, monolingual=(), synthetic=None),
        config.backtranslation,
    )
    baselines = data, config.cleaning, config.segmentation, config.model, config.training
    if not (config.data.monolingual or config.data.synthetic or settings.jobs):
        return baselines, baselines, baselines
    text = config.data.monolingual, settings.max_lines, settings.select
    jobs = baselines, text, config.search, settings.method, settings.baselines, settings.models
    return baselines, jobs, config.to_json()


def _members(run: Experiment, final: Training, frozen_steps: int) -> Iterator[System]:
    """The last checkpoints, each trained further with its embeddings frozen, as in the paper."""
    trained = final.result
    last = {int(path.name): path for path in trained.last}
    for step, path in (last or {trained.history.best.step: trained.model.path}).items():
        if not frozen_steps:
            yield Given(ModelFolder.open(path))
            continue
        yield run.steps.train(
            f"{final.name}-{step}-frozen",
            run.config.target,
            final.synthetic,
            after=final,
            init_from=str(path),
            freeze_embeddings=True,
            steps=frozen_steps,
            warmup_steps=0,
            keep_last=0,
            seed=run.config.training.seed + 1000,
        )


def _judge(trials: Sequence[_Trial], rare_rank: int) -> Judge:
    """One judge for all, whose training text is the least that cleaning has cut."""
    steps = {trial.name: trial.runs[0].steps for trial in trials}
    widest = max(steps.values(), key=lambda each: len(each.pairs.result.shards))
    judge = Judge.of(widest.config, widest.pairs.result, rare_rank)
    for name, each in steps.items():
        if each.pairs.result.held_out(judge.scored_on, judge.languages[1]) != judge.references:
            raise UserError(f"{name} draws another test set. Give data.test as files.")
    return judge


def _score(
    trial: _Trial,
    folder: RunFolder,
    frozen_steps: int,
    judge: Judge,
    runner: Runner,
    done: Sequence[Step],
) -> Variant:
    members, tests = trial.tests(folder, frozen_steps)
    for step in with_needs(tests, trial.steps):
        if step not in done:
            runner.run(step)
    single, *ensemble = (judge.score(test.result) for test in tests)
    best = trial.best.result.history.best
    return Variant(
        name=trial.name,
        dev_bleu=best.bleu,
        steps=best.step,
        converged=all(final.has_converged for final in trial.finals),
        continues=trial.best.continued_name,
        members=len(members),
        single=single,
        ensemble=next(iter(ensemble), None),
    )
