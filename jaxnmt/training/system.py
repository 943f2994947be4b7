"""Training one system, from shards to model folders."""

import functools
import logging
from pathlib import Path

import jax

from jaxnmt.data.feed import ShardReader
from jaxnmt.data.mixture import Mixture
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.models.architectures import build_model, model_shape, named_arrays, with_arrays
from jaxnmt.models.protocol import Model
from jaxnmt.runtime import parallel
from jaxnmt.runtime.devices import local_device
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.training.adapters import Adapted
from jaxnmt.training.checkpoints import Checkpoints
from jaxnmt.training.history import History
from jaxnmt.training.loop import Board, Loop
from jaxnmt.training.ngrams import Ngrams
from jaxnmt.training.saved import SavedModels
from jaxnmt.training.settings import Settings
from jaxnmt.training.step import TrainState, make_train_step
from jaxnmt.training.two_way import TwoWay
from jaxnmt.training.validation import DevScores, Validator

log = logging.getLogger(__name__)


def train_system(
    settings: Settings,
    prepared: Prepared,
    mixture: Mixture,
    models: SavedModels,
    hosts: Hosts,
    *,
    checkpoints: Path,
    curves: Path,
    may_keep_start: bool = True,
    is_two_way: bool = False,
) -> History:
    """Trains from the last checkpoint, or from the start, to the end. Returns the history."""
    config, folder = settings.training, models.best
    source, target = (prepared.segmenters[each].load().vocabulary for each in folder.languages)
    network, two_way = settings.model, None
    if is_two_way:
        two_way = TwoWay(network, source, target)
        network, source, target = two_way.shape, two_way.vocabulary, two_way.vocabulary
    sizes, device = (len(source), len(target)), local_device()
    shape = model_shape(network, sizes)
    ngrams = Ngrams.of(shape, source, target) if config.character_ngrams else None

    def create(model: Model) -> TrainState:
        return TrainState.create(model, config, ngrams)

    def first_model() -> Model:
        if config.init_from:
            return with_arrays(shape, ModelFolder.open(Path(config.init_from)).read_network())
        return build_model(network, sizes, config.seed)

    @functools.cache
    def resume() -> tuple[Checkpoints, TrainState, History]:
        saver = Checkpoints(checkpoints, hosts.is_first)
        found = saver.restore(jax.eval_shape(create, shape))
        with parallel.if_memory_runs_out("Lower model.hidden_size, or the vocabulary's size."):
            state, history = found or (create(first_model()), History())
            if found and (frozen := Adapted(first_model()) if config.lora_rank else ngrams):
                state = state._replace(
                    frozen=jax.device_put(frozen, parallel.replicated_sharding())
                )
        return saver, state, history

    saver, state, history = hosts.in_turn(lambda: models.rewind(resume()[2]), resume)
    resume.cache_clear()
    if len(set(map(tuple, hosts.gather(history.step, config.steps)))) > 1:
        raise UserError(
            f"The hosts differ in training.steps, or in what they can read of {checkpoints}. "
            "Give each the same command again."
        )
    if history.step:
        log.info("%s: going on from step %d.", folder.path.name, history.step)
    history.position = history.position or mixture.position_at(history.step)
    if device.usable(config.precision) != config.precision:
        log.warning("This device lacks %s, so training is in float32.", config.precision)
    directions = (False, True) if two_way else (False,)
    validators = [Validator(prepared, folder, config.min_loss_gain < 1, x) for x in directions]

    def validate(model: Model) -> list[DevScores]:
        one_way = two_way.models(model) if two_way else [model]
        return [score(each) for score, each in zip(validators, one_way, strict=True)]

    loop = Loop(
        name=f"Training {folder.path.name}{' and its reverse' * is_two_way}",
        config=config,
        hosts=hosts,
        step=make_train_step(network, config, device),
        examples=[mixture.empty_batch(each) for each in settings.shapes],
        checkpoints=saver,
        board=Board(curves, config, history.step, hosts.is_first),
        validate=validate,
        weights=two_way.weights if two_way else named_arrays,
        models=models,
        validates_start=may_keep_start and bool(config.init_from),
    )
    read = ShardReader([source, target])
    loop.run(state, history, mixture.batches(read, settings.shapes, history.position))
    return history
