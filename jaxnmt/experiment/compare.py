"""`compare`: the experiments of several variants, in one plan."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

from jaxnmt.config.sections import Config
from jaxnmt.errors import UserError
from jaxnmt.experiment.pipeline import execute, open_experiment
from jaxnmt.experiment.report.comparison import Variant, check_test_sets, write_comparison
from jaxnmt.experiment.report.run import read_results
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.runner import Runner
from jaxnmt.experiment.steps.base import External, Step
from jaxnmt.experiment.steps.training import SharedBatch, Training
from jaxnmt.experiment.steps.translating import System
from jaxnmt.experiment.systems import Experiment, RunPaths
from jaxnmt.experiment.variants import Variants, folder_name
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.manifests import Json


def compare(variants: Variants, out: Path, runner: Runner) -> Json:
    """Trains and tests each variant, and writes the report. Returns what results.json holds."""
    with runner.locked(out) as path, contextlib.ExitStack() as stack:
        folder = RunFolder(path, variants.languages)
        runs = dict(_open_runs(variants, folder, runner, stack))
        finals = {name: _final_systems(name, runs[name]) for name in variants.trained}
        firsts = {name: each[0] for name, each in runs.items()}
        tested: dict[str, Variant] = {}
        look_up = next(iter(firsts.values())).look_up(folder, variants.languages[1])

        def goals(is_finished: Callable[[Step], bool]) -> Iterator[Step]:
            if all(is_finished(firsts[name].test_set) for name in finals):
                check_test_sets({name: firsts[name] for name in finals})
            yield look_up
            for systems in finals.values():
                yield from systems
            for name, systems in finals.items():
                members: list[System] = []  # They are known once their run has trained.
                for run, final in zip(runs[name], systems, strict=True):
                    if is_finished(final):
                        members += _members(run, final, variants.settings.frozen_steps)
                yield from (each for each in members if isinstance(each, Step))
                if all(map(is_finished, systems)):
                    tested[name] = _add_tests(name, runs[name][-1], systems, members, folder)
                    yield from tested[name].tests.values()

        def write_report() -> None:
            write_comparison(
                folder, tested, look_up, firsts, runner.done, variants.settings.rare_rank
            )

        experiments = [run for each in runs.values() for run in each]
        execute("compare", folder, experiments, goals, runner, write_report)
        return read_results(folder)


def _open_runs(
    variants: Variants, folder: RunFolder, runner: Runner, stack: contextlib.ExitStack
) -> Iterator[tuple[str, list[Experiment]]]:
    """Yields each variant's name, and an experiment for each of its seeds."""
    configs, shared_batch = variants.trained | variants.counted, SharedBatch()
    for name, places in shared_folders(configs).items():
        config, is_trained, runs = configs[name], name in variants.trained, []
        batch = shared_batch if is_trained else SharedBatch()
        for run in range(variants.settings.runs if is_trained else 1):
            seeded = config.with_changes("training", seed=config.training.seed + run)
            paths = RunPaths(*(folder.variant(place, run) for place in places))
            runs.append(
                stack.enter_context(open_experiment(seeded, paths, batch, runner, "compare"))
            )
        yield name, runs


def shared_folders(configs: dict[str, Config]) -> dict[str, list[str]]:
    """Returns each variant's `RunPaths` by name: those of the first with the same settings."""
    firsts: dict[str, str] = {}
    return {
        name: [firsts.setdefault(repr(x), folder_name(name)) for x in enumerate(_settings(config))]
        for name, config in configs.items()
    }


def _settings(config: Config) -> tuple[object, object, object]:
    """Returns the settings behind a variant's baselines, its first jobs, and its last system."""
    data = dataclasses.replace(config.data, monolingual=(), synthetic=None)
    settings = config.backtranslation
    baselines = (
        data,
        config.cleaning,
        config.segmentation,
        config.model,
        config.training,
        config.two_way,
    )
    if not (config.data.monolingual or config.data.synthetic or settings.jobs):
        return baselines, baselines, baselines
    text = config.data.monolingual, settings.max_lines, settings.select
    jobs = baselines, text, config.search, settings.method, settings.baselines, settings.models
    return baselines, jobs, config.to_json()


def _final_systems(name: str, runs: list[Experiment]) -> list[Training]:
    """Returns each run's last system, and refuses a variant that trains none or wastes a start."""
    last = [[*run.systems.values()][-1][run.config.target] for run in runs]
    if not (finals := [each for each in last if isinstance(each, Training)]):
        raise UserError(f"{name} is a given model, with nothing to train. Use `evaluate`.")
    if complaint := runs[0].unused_start(finals[:1]):
        raise UserError(f"In the variant {name}: {complaint}")
    return finals


def _members(run: Experiment, final: Training, frozen_steps: int) -> Iterator[System]:
    """Yields the last checkpoints, each trained further with frozen embeddings, as in the paper."""
    trained = final.result
    last = {int(path.name): path for path in trained.last}
    for step, path in (last or {trained.history.best.step: trained.model.path}).items():
        if not frozen_steps:
            yield External(ModelFolder.open(path))
            continue
        yield run.train(
            f"{final.name}-{step}-frozen",
            run.config.target,
            final.synthetic,
            fine_tunes=final,
            init_from=str(path),
            freeze_embeddings=True,
            steps=frozen_steps,
            warmup_steps=0,
            keep_last=0,
            seed=run.config.training.seed + 1000,
        )


def _add_tests(
    name: str, run: Experiment, finals: list[Training], members: list[System], folder: RunFolder
) -> Variant:
    """Adds the tests of a variant's best model on dev, and of its ensemble if it has one."""
    best = max(finals, key=lambda each: each.result.history.best.bleu)
    kinds: dict[str, list[System]] = {"single": [best]}
    if len(members) > 1:
        kinds["ensemble"] = members
    scored_on = run.config.data.scored_on
    tests = {
        kind: run.test(folder, f"{folder_name(name)}.{kind}", systems, scored_on, *finals)
        for kind, systems in kinds.items()
    }
    return Variant(best, all(each.has_converged for each in finals), len(members), tests)
