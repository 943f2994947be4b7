"""The training stage: one system, in one direction, from shards to a model folder."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxnmt.batch import Sentences
from jaxnmt.config import MAX_UNITS, Config, SearchConfig
from jaxnmt.data.dictionary import check_aligner, has_aligner, learn_dictionary
from jaxnmt.data.mixture import Mixture, Part
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.inference.folder import ModelFolder, ModelSettings
from jaxnmt.metrics.scores import bleu_of, scorer_for
from jaxnmt.models.architectures import build_model, model_shape, named_arrays, with_arrays
from jaxnmt.models.protocol import Model
from jaxnmt.search.searcher import Searcher
from jaxnmt.stages import MANIFEST, Stage
from jaxnmt.training.history import History
from jaxnmt.training.last import LastModels
from jaxnmt.training.settings import Settings, fixed_settings
from jaxnmt.training.step import TrainState, make_train_step

log = logging.getLogger(__name__)

# These may change on a folder that has been trained in. Every other setting is refused.
_FREE_TO_CHANGE = ("steps", "checkpoint_every", "keep_last")


@dataclasses.dataclass(frozen=True)
class Trained:
    name: str
    folder: ModelFolder
    settings: Settings
    history: History
    last: LastModels
    parts: Sequence[Part]


def train_system(
    config: Config, prepared: Prepared, run_folder: Path, name: str, parts: Sequence[Part]
) -> Trained:
    """Trains in the direction of the parts' shards, or goes on, or finds that it is done."""
    if config.search.needs_dictionary:
        check_aligner()
    source, target = parts[0].shards.languages
    title = f"{name}.{source}-{target}"
    stage = Stage(run_folder / "training" / title, "training", _recipe(config, prepared, parts))
    has_progress = (stage.folder / MANIFEST).exists() or any(stage.folder.glob("checkpoints/*"))
    manifest = stage.begin(start_over=not has_progress)
    mixture = Mixture(parts, config.training.batch_size, config.training.seed)
    settings = fixed_settings(stage.folder / "settings.json", config, mixture)
    described = ModelSettings(
        source=source,
        target=target,
        source_tokenizer=config.segmentation.tokenizer(source),
        target_tokenizer=config.segmentation.tokenizer(target),
        reversible=config.segmentation.reversible,
        model=settings.model,
        search=config.search,
    )
    folder = ModelFolder(run_folder / "models" / title, described)
    last = LastModels(run_folder / "checkpoints" / title, config.training.keep_last)
    history = History.from_json(manifest["history"]) if manifest else History()
    place = run_folder / "dictionary" / f"{source}-{target}"
    extras = [learn_dictionary(parts[0].shards, place)] if has_aligner() else []
    if not history.is_over(settings.training):
        (stage.folder / MANIFEST).unlink(missing_ok=True)
        history = _train(stage.folder, folder, last, extras, settings, prepared, mixture)
        stage.finish(history=dataclasses.asdict(history))
    # The search settings may change, and an aligner may have been installed since.
    for each in (ModelFolder(path, described) for path in [folder.path, *last.paths]):
        each.add(*extras)
        if ModelFolder.open(each.path).settings != described:
            each.save_settings()
    best = history.best
    log.info("%s: dev BLEU %.2f at step %d of %d.", title, best.bleu, best.step, history.step)
    return Trained(name, folder, settings, history, last, parts)


def _recipe(config: Config, prepared: Prepared, parts: Sequence[Part]) -> dict[str, Any]:
    training = dataclasses.asdict(config.training)
    if start := config.training.init_from:
        training["init_from"] = ModelFolder.open(Path(start).expanduser()).content()
    return {
        "prepared data": prepared.content,
        "corpora": [part.shards.content for part in parts],
        "backtranslation": {
            "ratio": [part.weight for part in parts],
            "tagged": [part.tagged for part in parts],
            "noise": [part.noise for part in parts],
        },
        "model": dataclasses.asdict(config.model),
        "training": {key: value for key, value in training.items() if key not in _FREE_TO_CHANGE},
    }


def _train(
    work: Path,
    folder: ModelFolder,
    last: LastModels,
    extras: list[Path],
    settings: Settings,
    prepared: Prepared,
    mixture: Mixture,
) -> History:
    # TensorFlow and Orbax take seconds to load, which a finished stage need not pay.
    from jaxnmt.data.feed import ShardReader
    from jaxnmt.training.checkpoints import Checkpoints
    from jaxnmt.training.loop import Loop

    source, target = (prepared.segmenters[each].load().vocabulary for each in folder.languages)
    checkpoints = Checkpoints(work / "checkpoints")
    sizes, create = (
        (len(source), len(target)),
        functools.partial(TrainState.create, config=settings.training),
    )
    state, history = checkpoints.restore(
        jax.eval_shape(create, model_shape(settings.model, sizes))
    ) or (create(_first_model(settings, sizes, prepared, folder)), History())

    last.drop_after(history.step)

    def keep(model: Model, history: History) -> None:
        weights = jax.device_get(named_arrays(model))
        last.add(history.step, folder.settings, prepared.folder, weights, extras)
        if history.best.step == history.step:
            folder.save(prepared.folder, weights, extras)

    if history.step:
        log.info("%s: going on from step %d.", folder.path.name, history.step)
    loop = Loop(
        name=f"Training {folder.path.name}",
        config=settings.training,
        step=make_train_step(settings.model, settings.training),
        checkpoints=checkpoints,
        validate=_dev_bleu(prepared, folder),
        keep=keep,
    )
    loop.run(
        state,
        history,
        mixture.batches(ShardReader([source, target]), settings.shapes, history.step),
    )
    return history


def _first_model(
    settings: Settings, sizes: tuple[int, int], prepared: Prepared, folder: ModelFolder
) -> Model:
    if not settings.training.init_from:
        return build_model(settings.model, sizes, settings.training.seed)
    segmenters = [prepared.segmenters[each] for each in folder.languages]
    start = ModelFolder.open(Path(settings.training.init_from).expanduser())
    if start.units() != [(each.tokenizer, each.content) for each in segmenters]:
        raise UserError(
            f"training.init_from is {start.path}, which differs from this run in direction or "
            "vocabulary. Give it the data and the segmentation that it was trained with."
        )
    try:
        return with_arrays(model_shape(settings.model, sizes), start.read_weights())
    except ValueError:
        raise UserError(
            f"{start.path} has another shape. Give this run its `model` keys."
        ) from None


def _dev_bleu(prepared: Prepared, folder: ModelFolder) -> Callable[[Model], float]:
    """By greedy search, which takes a small part of a beam's time."""
    source, target = (prepared.segmenters[each].load() for each in folder.languages)
    lines = prepared.held_out("dev", folder.settings.source)
    sources = Sentences.from_lists([source.encode(line)[: MAX_UNITS - 1] for line in lines])
    scorer = scorer_for(prepared.held_out("dev", folder.settings.target), target.tokenizer)
    config = SearchConfig(method="greedy")

    def bleu(model: Model) -> float:
        searcher = Searcher.for_models([model], config, has_unknown=target.has_unknown)
        found = searcher(sources).sentences.to_lists()
        return bleu_of(scorer.statistics([target.decode(ids) for ids in found]).sum(0))

    return bleu
