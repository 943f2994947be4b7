"""One update of the weights, on every device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jaxnmt.batch import BOS, PAD, TAG, Batch
from jaxnmt.config.resolve import ResolvedModel, ResolvedTraining
from jaxnmt.models.architectures import named_arrays, with_arrays
from jaxnmt.models.protocol import Model
from jaxnmt.models.random import Dropout
from jaxnmt.runtime import parallel
from jaxnmt.runtime.devices import Device
from jaxnmt.training.adapters import Adapted, new_adapters
from jaxnmt.training.loss import cross_entropy, sample_vocabulary
from jaxnmt.training.ngrams import Ngrams

ADADELTA_DECAY, ADADELTA_EPSILON = 0.95, 1e-6  # As in Bahdanau et al. (2015).


class TrainState(NamedTuple):
    """What is trained, the optimiser's state, and with `training.averaging` the moving average.

    If there is a `frozen` part, which no checkpoint holds, it makes a model of what is trained:
    of adapters, or of a model and its n-grams' embeddings.
    """

    model: Any
    optimizer: Any
    average: Any
    frozen: Adapted | Ngrams | None = None

    @classmethod
    def create(
        cls, model: Model, config: ResolvedTraining, ngrams: Ngrams | None = None
    ) -> "TrainState":
        """Returns the state before the first step, replicated on every device.

        The model's arrays are donated to it, and must not be used afterwards.
        """

        def start(model: Model) -> TrainState:
            frozen: Adapted | Ngrams | None = ngrams
            trained: Any = ngrams.start(model) if ngrams else model
            if rank := config.lora_rank:
                trained, frozen = new_adapters(model, rank, config.seed), Adapted(model)
            average = trained if config.averaging else None
            return cls(trained, _optimizer(config).init(trained), average, frozen)

        sharding = parallel.replicated_sharding()
        placed = jax.device_put(model, sharding, donate=True)
        return jax.jit(start, donate_argnums=0, out_shardings=sharding)(placed)

    @property
    def eval_model(self) -> Model:
        """The weights to validate and save: the moving average, if there is one."""
        return self.whole(self.model if self.average is None else self.average)

    def whole(self, trained: Any) -> Model:
        """Returns the model that these values of the trained weights give."""
        return trained if self.frozen is None else self.frozen.whole(trained)


class StepInputs(NamedTuple):
    """All that differs between steps but the batch. The random state is `seed` and `step`."""

    step: Any
    seed: Any
    learning_rate: Any


TrainStep = Callable[[TrainState, Batch, StepInputs], tuple[TrainState, Array]]


def make_train_step(
    model: ResolvedModel, config: ResolvedTraining, device: Device
) -> parallel.DataParallel:
    """Returns the data-parallel step, which gives the new state and the mean loss of a token."""
    return parallel.DataParallel(device_step(model, config, device))


def device_step(settings: ResolvedModel, config: ResolvedTraining, device: Device) -> TrainStep:
    """Returns the step as one device takes it, on its own rows of the batch."""

    def summed_loss(model: Model, batch: Batch, dropout: Dropout, sample: Array | None) -> Array:
        model = model.at_precision(device.usable(config.precision), device)
        previous = jnp.pad(batch.target[:, :-1], ((0, 0), (1, 0)), constant_values=BOS)
        features = model.features(batch.source, previous, dropout)
        flat, targets = features.reshape(-1, features.shape[-1]), batch.target.ravel()
        layer = model.output_layer
        if sample is not None:
            layer, targets = layer.columns(sample), jnp.searchsorted(sample, targets)
        return cross_entropy(layer, flat, targets, config.label_smoothing, device)

    def step(state: TrainState, batch: Batch, inputs: StepInputs) -> tuple[TrainState, Array]:
        rows = jax.lax.axis_index(parallel.AXIS) * len(batch.source) + jnp.arange(len(batch.source))
        tokens = parallel.summed((batch.target != PAD).sum())
        units = state.whole(state.model).output_layer.outputs
        sample = _sample(batch.target, units, inputs, config)

        def of_part(batch: Batch, rows: Array) -> tuple[Array, Model]:
            rates = settings.dropout, settings.word_dropout
            dropout = Dropout.at_step(inputs.seed, inputs.step, rows, *rates)
            return jax.value_and_grad(
                lambda x: summed_loss(state.whole(x), batch, dropout, sample) / tokens
            )(state.model)

        loss, gradients = parallel.summed(_accumulated(of_part, config.accumulation, batch, rows))
        if config.freeze_embeddings:
            gradients = _without_embeddings(gradients)
        return _update(state, gradients, inputs, config), loss

    return step


def _sample(
    targets: Array, units: int, inputs: StepInputs, config: ResolvedTraining
) -> Array | None:
    """Returns the units in this step's softmax, or None for all. Every target is among them."""
    if not config.sampled_vocabulary:
        return None
    length, rows = targets.shape[1], config.batch_size
    positions = max(config.batch_tokens, length) if config.batch_tokens else rows * length
    size = max(config.sampled_vocabulary, positions + TAG + 1)
    if size >= units:
        return None
    return sample_vocabulary(targets.ravel(), units, size, inputs.seed, inputs.step)


def _accumulated(function: Callable[..., Any], parts: int, *arguments: Any) -> Any:
    """Sums `function` over so many parts of its arguments' rows, one part at a time."""
    if parts == 1:
        return function(*arguments)

    def cut(x: Array) -> Array:
        padded = jnp.pad(x, [(0, -len(x) % parts), *[(0, 0)] * (x.ndim - 1)])
        return padded.reshape(parts, -1, *x.shape[1:])

    def add(total: Any, part: tuple) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, function(*part)), None

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *arguments))
    return jax.lax.scan(add, zeros, jax.tree.map(cut, arguments))[0]


def _without_embeddings(gradients: Model) -> Model:
    arrays = named_arrays(gradients)
    zeros = {key: jnp.zeros_like(x) for key, x in arrays.items() if key.startswith("embeddings/")}
    return with_arrays(gradients, arrays | zeros)


def _optimizer(config: ResolvedTraining) -> optax.GradientTransformation:
    clip = optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity()
    if config.optimizer == "adadelta":
        return optax.chain(clip, scale_by_adadelta())
    return optax.chain(clip, optax.scale_by_adam())


def scale_by_adadelta() -> optax.GradientTransformation:
    """Returns Zeiler (2012)'s Adadelta, with one square root where optax's takes two.

    XLA stores each root, and each is as large as all the weights.
    """

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        squares = optax.tree.update_moment(gradients, state.e_g, ADADELTA_DECAY, 2)
        steps = jax.tree.map(
            lambda g, e_x, e_g: g * jnp.sqrt((e_x + ADADELTA_EPSILON) / (e_g + ADADELTA_EPSILON)),
            gradients,
            state.e_x,
            squares,
        )
        moved = optax.tree.update_moment(steps, state.e_x, ADADELTA_DECAY, 2)
        return steps, optax.ScaleByAdaDeltaState(e_g=squares, e_x=moved)

    return optax.GradientTransformation(optax.scale_by_adadelta().init, update)


def _decaying(model: Model, config: ResolvedTraining) -> Model:
    """Returns the weights that decay, and zeros for biases, gains and whatever is frozen."""
    matrices = jax.tree.map(lambda w: w * (w.ndim > 1), model)
    return _without_embeddings(matrices) if config.freeze_embeddings else matrices


def _update(
    state: TrainState, gradients: Model, inputs: StepInputs, config: ResolvedTraining
) -> TrainState:
    direction, optimizer = _optimizer(config).update(gradients, state.optimizer)
    if decay := config.weight_decay:  # Outside the optimiser, whose state checkpoints hold.
        direction = optax.tree.add_scale(direction, decay, _decaying(state.model, config))
    model = jax.tree.map(lambda w, d: w - inputs.learning_rate * d, state.model, direction)
    if state.average is None:
        return state._replace(model=model, optimizer=optimizer)
    # Early on, the average looks back over a tenth of the steps so far.
    rate = jnp.maximum(1 - config.averaging, 10 / (inputs.step + 10))
    # Unlike optax's form, this leaves a frozen weight exactly as it is.
    average = jax.tree.map(lambda old, new: old + rate * (new - old), state.average, model)
    return TrainState(model, optimizer, average, state.frozen)
