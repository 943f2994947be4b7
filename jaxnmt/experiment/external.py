"""What a config names outside the run: remote files, starting models, translators and jobs."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from jaxnmt.config.sections import Config, Entry, ModelConfig, Models, Names, model_names
from jaxnmt.corpus.downloads import is_url
from jaxnmt.corpus.entries import names_table
from jaxnmt.corpus.pairing import sides_of_stem
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.manifests import MANIFEST, Json
from jaxnmt.storage.mirror import Mirror
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.languages import language_of
from jaxnmt.training.settings import FREE_MODEL_KEYS
from jaxnmt.translate.job import Job

log = logging.getLogger(__name__)

Folder = TypeVar("Folder", ModelFolder, Job)


class ExternalModels(NamedTuple):
    """The models and jobs that a config names, each by the language that it translates from."""

    starts: dict[str, ModelFolder]
    translators: dict[str, ModelFolder]
    baselines: dict[str, ModelFolder]
    jobs: dict[str, Job]

    @classmethod
    def open(cls, config: Config, mirror: Mirror) -> "ExternalModels":
        """Opens all that a config names, and refuses whatever does not fit it."""
        settings = config.backtranslation
        found = cls(
            open_starts(config),
            _by_source(config, ModelFolder.open, settings.models),
            _by_source(config, ModelFolder.open, settings.baselines),
            _by_source(config, functools.partial(Job.open, mirror=mirror), settings.jobs),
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
            if config.segmentation.dropout:
                splitters = (start.segmenter(x).load().splitter for x in start.languages)
                if not all(isinstance(each, Codes) for each in splitters):
                    raise UserError(f"{start.path} has no BPE merges. Unset segmentation.dropout.")
        return found


def _by_source(
    config: Config, open: Callable[[Path], Folder], names: Models | None
) -> dict[str, Folder]:
    found: dict[str, Folder] = {}
    labels = list(names) if isinstance(names, dict) else []
    for place, name in enumerate(model_names(names)):
        each = open(Path(name))
        source, direction = each.languages[0], "-".join(each.languages)
        check_languages(name, each.languages, config.languages)
        if labels and not _is_label_of(labels[place], each.languages):
            raise UserError(
                f"{name} translates {direction}, and is given for {labels[place]}. Give a model "
                "under the language that it translates from."
            )
        if found.setdefault(source, each) is not each:
            raise UserError(f"{name} is the second given for {direction}. Give one for each.")
    return found


def check_languages(name: object, languages: tuple[str, str], wanted: tuple[str, str]) -> None:
    """Refuses a model or a job that translates neither way between the wanted languages."""
    if set(languages) != set(wanted):
        raise UserError(
            f"{name} is for {'-'.join(languages)}. Give one for {' and '.join(wanted)}, or spell "
            "`source` and `target` as it does."
        )


def _is_label_of(label: str, languages: tuple[str, str]) -> bool:
    return label == "-".join(languages) or language_of(label, languages) == languages[0]


def _warn_of_unused_shape(wanted: ModelConfig, start: ModelFolder) -> None:
    shape = start.settings.shape.to_json()
    for key, value in vars(wanted).items():
        if key not in FREE_MODEL_KEYS and value not in (getattr(ModelConfig, key), shape[key]):
            log.warning("Training from %s keeps its shape, whatever model.%s is.", start.path, key)


def with_tokenizers_of_starts(config: Config, starts: dict[str, ModelFolder]) -> Config:
    """Returns the config with its starting models' way of tokenising, unless it sets another."""
    taken: Json = {}
    for start in (starts[language] for language in config.languages if language in starts):
        taken["reversible"] = start.settings.reversible
        if not start.settings.shape.is_imported:
            names = {x: start.segmenter(x).tokenizer.name for x in start.languages}
            taken.setdefault("tokenizers", names)
    unset = {key: value for key, value in taken.items() if f"segmentation.{key}" in config.unset}
    return config.with_changes("segmentation", **unset)


def open_starts(config: Config) -> dict[str, ModelFolder]:
    """Returns the models of `training.init_from`, by the language that each translates from."""
    return _by_source(config, ModelFolder.open, config.training.init_from)


def without_unfinished(config: Config, *, starts: bool) -> Config:
    """Returns the config less the models and jobs that are not there yet.

    `prepare` and `train` may come before them. Starting models go only if `starts` is set.
    """

    def finished(names: Models | None) -> tuple[str, ...]:
        return tuple(name for name in model_names(names) if Path(name, MANIFEST).exists())

    settings = config.backtranslation
    kept = {key: finished(getattr(settings, key)) for key in ("models", "baselines", "jobs")}
    if starts:
        config = config.with_changes("training", init_from=finished(config.training.init_from))
    return config.with_changes("backtranslation", **kept)


def localized(config: Config, mirror: Mirror) -> Config:
    """Fetches the config's remote files, and returns it with the paths of their copies."""

    def file(name: str) -> str:
        return name if is_url(name) or name.isdecimal() else _text(mirror.fetch(name))

    def files(names: Names) -> Names:
        return file(names) if isinstance(names, str) else tuple(map(file, names))

    def pairs(entry: Entry) -> Entry:
        if isinstance(entry, dict):
            return {
                k: x if "table" in entry and k != "table" else files(x) for k, x in entry.items()
            }
        if is_url(entry) or entry.isdecimal() or names_table(entry):
            return file(entry)
        for code in {*(x[0] for x in config.languages), "d"}:  # The sides, and STEM.domain.
            mirror.fetch(f"{entry}.[{code}{code.upper()}]*")
        stem = _text(mirror.place(entry))
        if not all(sides_of_stem(stem, config.languages)):
            mirror.fetch(f"{entry}.*")  # A code may be spelled otherwise, as spa is for es.
            mirror.fetch(entry)  # Or one file holds both languages.
        return stem

    def text(entry: Entry) -> Entry:
        return {k: files(x) for k, x in entry.items()} if isinstance(entry, dict) else file(entry)

    def models(names: Models | None) -> Models | None:
        if isinstance(names, dict):
            return {label: file(name) for label, name in names.items() if name}
        return names and files(names)

    data, settings, replace = config.data, config.backtranslation, dataclasses.replace
    codes, start = config.segmentation.codes, config.training.init_from
    parallel = {x: tuple(map(pairs, getattr(data, x))) for x in ("train", "dev", "test")}
    synthetic = data.synthetic and {k: tuple(map(pairs, x)) for k, x in data.synthetic.items()}
    data = replace(data, monolingual=tuple(map(text, data.monolingual)), synthetic=synthetic)
    given = {x: tuple(map(file, getattr(settings, x))) for x in ("baselines", "jobs")}
    return replace(
        config,
        data=replace(data, **parallel),  # type: ignore[arg-type]
        segmentation=replace(config.segmentation, codes=codes and file(codes)),
        training=replace(config.training, init_from=models(start)),
        backtranslation=replace(settings, models=models(settings.models), **given),  # type: ignore[arg-type]
    )


def _text(path: Path) -> str:
    """A stem that is all digits would be taken for a number of pairs."""
    return f"./{path}" if str(path).isdecimal() else str(path)
