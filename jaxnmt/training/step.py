"""One update of the weights, on every device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jaxnmt import parallel
from jaxnmt.batch import BOS, PAD, TAG, Batch
from jaxnmt.config import ModelConfig, TrainingConfig
from jaxnmt.models.architectures import named_arrays, with_arrays
from jaxnmt.models.dropout import Dropout
from jaxnmt.models.protocol import Model
from jaxnmt.training.adadelta import scale_by_adadelta
from jaxnmt.training.loss import cross_entropy
from jaxnmt.training.sampled import sample_vocabulary

# On a CPU, this many tokens' logits stay in the cache. An accelerator is best given them all.
CPU_LOSS_CHUNK = 256


class TrainState(NamedTuple):
    """`average` is the moving average of the weights, or None without `training.averaging`."""

    model: Model
    optimizer: Any
    average: Model | None

    @classmethod
    def create(cls, model: Model, config: TrainingConfig) -> "TrainState":
        """The model's arrays are given up to the state."""

        def start(model: Model) -> TrainState:
            return cls(model, _optimizer(config).init(model), model if config.averaging else None)

        placed = jax.device_put(model, parallel.everywhere(), donate=True)
        return jax.jit(start, donate_argnums=0, out_shardings=parallel.everywhere())(placed)

    @property
    def best_guess(self) -> Model:
        return self.model if self.average is None else self.average


class Clock(NamedTuple):
    """All that differs between steps but the batch. The random state is `seed` and `step`."""

    step: Any
    seed: Any
    learning_rate: Any


TrainStep = Callable[[TrainState, Batch, Clock], tuple[TrainState, Array]]


def make_train_step(model: ModelConfig, config: TrainingConfig) -> TrainStep:
    """The step returns the new state and the mean loss of a token."""
    return parallel.data_parallel(device_step(model, config))


def device_step(settings: ModelConfig, config: TrainingConfig) -> TrainStep:
    chunk = CPU_LOSS_CHUNK if parallel.on_cpu() else None

    def summed_loss(model: Model, batch: Batch, dropout: Dropout, clock: Clock) -> Array:
        model = model.at_precision(config.precision or "float32")
        previous = jnp.pad(batch.target[:, :-1], ((0, 0), (1, 0)), constant_values=BOS)
        features = model.features(batch.source, previous, dropout)
        flat, targets = features.reshape(-1, features.shape[-1]), batch.target.ravel()
        layer, units = model.output_layer, model.output_layer.outputs
        # However small the sample is set, a batch's own targets must fit into it.
        size = max(config.sampled_vocabulary, config.batch_size * previous.shape[1] + TAG + 1)
        if config.sampled_vocabulary and size < units:
            sample = sample_vocabulary(targets, units, size, clock.seed, clock.step)
            layer, targets = layer.columns(sample), jnp.searchsorted(sample, targets)
        return cross_entropy(layer, flat, targets, config.label_smoothing, chunk)

    def step(state: TrainState, batch: Batch, clock: Clock) -> tuple[TrainState, Array]:
        rows = jax.lax.axis_index(parallel.AXIS) * len(batch.source) + jnp.arange(len(batch.source))
        rates = settings.dropout, settings.word_dropout
        dropout = Dropout.at_step(clock.seed, clock.step, rows, *rates)
        tokens = parallel.summed((batch.target != PAD).sum())
        share = jax.value_and_grad(lambda model: summed_loss(model, batch, dropout, clock) / tokens)
        loss, gradients = parallel.summed(share(state.model))
        if config.freeze_embeddings:
            gradients = _without_embeddings(gradients)
        return _update(state, gradients, clock, config), loss

    return step


def _without_embeddings(gradients: Model) -> Model:
    arrays = named_arrays(gradients)
    zeros = {
        name: jnp.zeros_like(x) for name, x in arrays.items() if name.startswith("embeddings/")
    }
    return with_arrays(gradients, arrays | zeros)


def _optimizer(config: TrainingConfig) -> optax.GradientTransformation:
    clip = optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity()
    if config.optimizer == "adadelta":
        return optax.chain(clip, scale_by_adadelta())
    return optax.chain(clip, optax.scale_by_adam())


def _update(
    state: TrainState, gradients: Model, clock: Clock, config: TrainingConfig
) -> TrainState:
    direction, optimizer = _optimizer(config).update(gradients, state.optimizer)
    model = jax.tree.map(lambda w, d: w - clock.learning_rate * d, state.model, direction)
    if state.average is None:
        return TrainState(model, optimizer, None)
    # Early on, the average looks back over a tenth of the steps so far.
    share = jnp.maximum(1 - config.averaging, 10 / (clock.step + 10))
    return TrainState(model, optimizer, optax.incremental_update(model, state.average, share))
