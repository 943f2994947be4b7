"""`distill`: a small model learns from a teacher's translations, as in Kim and Rush (2016)."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from jaxnmt.config.sections import MOST, Config
from jaxnmt.errors import UserError
from jaxnmt.experiment.external import check_languages
from jaxnmt.experiment.pipeline import execute, open_experiment
from jaxnmt.experiment.report.distillation import STUDENT, TEACHER, write_distillation
from jaxnmt.experiment.report.run import read_results
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.runner import Runner
from jaxnmt.experiment.steps.base import External
from jaxnmt.experiment.steps.data import Jobs, SelectLines
from jaxnmt.experiment.steps.distilling import GatherSources, ShardDistilled
from jaxnmt.experiment.steps.training import SharedBatch, Training
from jaxnmt.experiment.steps.translating import BackTranslate, System
from jaxnmt.experiment.systems import Experiment, RunPaths
from jaxnmt.model_store import ModelFolder, open_alike
from jaxnmt.storage.manifests import Json
from jaxnmt.storage.mirror import Mirror

log = logging.getLogger(__name__)


def distill(config: Config, teachers: Sequence[Path], out: Path, runner: Runner) -> Json:
    """Trains a student in the teachers' direction, and tests both. Returns results.json's content.

    Several teachers are an ensemble.
    """
    models = open_alike(teachers)
    _check_teacher(config, models[0])
    teacher = list(map(External, models))
    with runner.locked(out) as path:
        folder = RunFolder(path, config.languages)
        for other in path.glob("training/[!.]*"):  # It would be stale, and may be the teacher.
            if not other.name.startswith(f"{STUDENT}."):
                raise UserError(f"{out} holds {other.name}. Give the student an --out of its own.")
        paths = RunPaths(folder, folder, folder)
        with open_experiment(_for_student(config), paths, SharedBatch(), runner, "distill") as run:
            student = _add_student(run, teacher, models[0].languages, runner.mirror)
            direction, scored_on = run.direction(student.languages[1]), config.data.scored_on
            tests = {  # Both wait for the student, so that they are timed one after the other.
                name: run.test(
                    folder, f"{name}.{direction}", systems, scored_on, student, is_timed=True
                )
                for name, systems in ((TEACHER, teacher), (STUDENT, [student]))
            }

            def write_report() -> None:
                write_distillation(run, tests, student, runner.done)

            execute("distill", folder, [run], lambda _: tests.values(), runner, write_report)
        return read_results(folder)


def _check_teacher(config: Config, teacher: ModelFolder) -> None:
    check_languages(teacher.path, teacher.languages, config.languages)
    if not (teacher.settings.reversible and config.segmentation.reversible):
        raise UserError(
            "A student and its teacher must both have segmentation.reversible: true, so that the "
            "teacher's translations are text like the real pairs'."
        )


def _for_student(config: Config) -> Config:
    """Returns the config with a student's defaults. The one that made the teacher will do."""
    if config.training.init_from:
        log.info("The student starts afresh, whatever training.init_from is.")
    settings = config.backtranslation
    checks = settings.filters.checks or "backtranslation.filters.checks" in config.unset
    return (
        config.with_changes("training", init_from=None, lora_rank=0)
        .with_changes("model", preset=config.model.preset or "tiny")
        .with_changes("data", synthetic=None)
        .with_changes(
            "backtranslation",
            filters=dataclasses.replace(settings.filters, checks=checks),
            max_lines=settings.max_lines or MOST,
        )
    )


def _add_student(
    run: Experiment, teacher: Sequence[System], languages: tuple[str, str], mirror: Mirror
) -> Training:
    """Adds the teacher's job, the student's corpus and its training."""
    (source, target), folder, config = languages, run.paths.rest, run.config
    selected = None
    if source in run.texts:
        stage = folder.stage("selected", source)
        selected = run.add(SelectLines(stage, config, run.pairs, run.texts[source]))
    else:
        log.warning(
            "data.monolingual has no %s text, so the student has little to learn from.", source
        )
    name = f"{TEACHER}.{source}-{target}"
    stage = folder.stage("selected", name)
    text = run.add(GatherSources(stage, run.inputs, run.pairs, source, selected))
    settings = config.with_changes("search", method=config.backtranslation.method)
    job = run.add(
        BackTranslate(folder.stage("backtranslation", name), settings, teacher, text, mirror)
    )
    stage = folder.stage("distilled", name)
    pairs = run.add(ShardDistilled(stage, run.inputs, run.pairs, source, Jobs(job, None, 1)))
    return run.train(STUDENT, target, pairs=pairs)
