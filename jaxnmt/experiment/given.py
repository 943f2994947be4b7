"""The models and jobs that a config brings from outside the run."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from jaxnmt.config.sections import Config, ModelConfig, Models, model_names, with_training
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.manifests import MANIFEST, Json
from jaxnmt.tokenize.languages import language_of
from jaxnmt.training.settings import FREE_MODEL_KEYS
from jaxnmt.translate.job import Job

log = logging.getLogger(__name__)

Folder = TypeVar("Folder", ModelFolder, Job)


class Brought(NamedTuple):
    """Each is by the language that it translates from."""

    starts: dict[str, ModelFolder]
    translators: dict[str, ModelFolder]
    baselines: dict[str, ModelFolder]
    jobs: dict[str, Job]

    @classmethod
    def open(cls, config: Config, open_job: Callable[[Path], Job]) -> "Brought":
        """Opens all that a config names, and refuses whatever does not fit it."""
        settings = config.backtranslation
        found = cls(
            _by_source(config, ModelFolder.open, config.training.init_from),
            _by_source(config, ModelFolder.open, settings.models),
            _by_source(config, ModelFolder.open, settings.baselines),
            _by_source(config, open_job, settings.jobs),
        )
        for job in found.jobs.values():
            if not job.is_finished:
                raise UserError(f"{job.folder} is not finished. {job.describe()}")
        for models in (found.starts, found.translators, found.baselines):
            for model in models.values():
                if model.settings.reversible != config.segmentation.reversible:
                    raise UserError(
                        f"{model.path} and this run differ in segmentation.reversible. Match it."
                    )
        for start in found.starts.values():
            _warn_of_unused_shape(config.model, start)
        return found


def _by_source(
    config: Config, open: Callable[[Path], Folder], names: Models | None
) -> dict[str, Folder]:
    found: dict[str, Folder] = {}
    labels = list(names) if isinstance(names, dict) else []
    for place, name in enumerate(model_names(names)):
        each = open(Path(name))
        source, direction = each.languages[0], "-".join(each.languages)
        if set(each.languages) != set(config.languages):
            wanted = " and ".join(config.languages)
            raise UserError(
                f"{name} is for {direction}. Give one for {wanted}, or spell `source` and "
                "`target` as it does."
            )
        if labels and not _is_label_of(labels[place], each.languages):
            raise UserError(
                f"{name} translates {direction}, and is given for {labels[place]}. Give a model "
                "under the language that it translates from."
            )
        if found.setdefault(source, each) is not each:
            raise UserError(f"{name} is the second given for {direction}. Give one for each.")
    return found


def _is_label_of(label: str, languages: tuple[str, str]) -> bool:
    return label == "-".join(languages) or language_of(label, languages) == languages[0]


def _warn_of_unused_shape(wanted: ModelConfig, start: ModelFolder) -> None:
    shape = start.settings.shape.to_json()
    for key, value in vars(wanted).items():
        if key not in FREE_MODEL_KEYS and value not in (getattr(ModelConfig, key), shape[key]):
            log.warning("Training from %s keeps its shape, whatever model.%s is.", start.path, key)


def defaults_of_starts(config: Config) -> Json:
    """Returns the keys that a run takes from its starting models, unless the config sets them."""
    taken: Json = {}
    starts = _by_source(config, ModelFolder.open, config.training.init_from)
    for start in (starts[language] for language in config.languages if language in starts):
        taken["segmentation.reversible"] = start.settings.reversible
        if not start.settings.shape.is_imported:
            names = {x: start.segmenter(x).tokenizer.name for x in start.languages}
            taken.setdefault("segmentation.tokenizers", names)
    return taken


def without_unfinished(config: Config, *, starts: bool) -> Config:
    """Returns the config less the models and jobs that are not there yet.

    `prepare` and `train` may come before them. Starting models go only if `starts` is set.
    """

    def finished(names: Models | None) -> tuple[str, ...]:
        return tuple(name for name in model_names(names) if Path(name, MANIFEST).exists())

    settings = config.backtranslation
    kept = {key: finished(getattr(settings, key)) for key in ("models", "baselines", "jobs")}
    config = dataclasses.replace(config, backtranslation=dataclasses.replace(settings, **kept))  # type: ignore[arg-type]
    return (
        with_training(config, init_from=finished(config.training.init_from)) if starts else config
    )
