"""The settings that a config leaves to the corpus and the device."""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING

from jaxnmt.config import schema
from jaxnmt.config.presets import PRESETS, USUAL_BATCH_SIZE, Preset
from jaxnmt.config.resolve import ResolvedModel, ResolvedTraining, fill, resolve_model, set_values
from jaxnmt.config.sections import Config, SearchConfig
from jaxnmt.data.mixture import Mixture, Shape, choose_shapes
from jaxnmt.data.prepare import Prepared
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.manifests import Json, read_manifest, write_manifest

if TYPE_CHECKING:
    from jaxnmt.runtime.devices import Device

MIN_SHAPES, MAX_SHAPES = 3, 12
LIKELY_EPOCHS, LIKELY_STEPS = 100, 10_000  # Training seldom goes on past the longer of these.
LARGEST_RATE_FACTOR, LARGE_BATCH_WARMUP = 2, 400
# The defaults were tuned with this many updates in an epoch. The batch is sized to leave as many.
STEPS_PER_EPOCH = 160
SMALLEST_BATCH_SIZE, LARGEST_BATCH_SIZE = 64, 4096
# The backward pass keeps about this many values for each position, layer and hidden unit.
ACTIVATIONS = 40
TUNING_WARMUP = 50  # Adam's first steps are its largest, and would undo what the model knows.
IMPORTED_RATE, IMPORTED_BATCH_SIZE = 0.0001, 32
ADAPTER_RATE = 0.001
# The `model` keys that a starting model leaves to the config, since they fit any weights.
FREE_MODEL_KEYS = ("preset", "dropout", "word_dropout", "forget_bias")


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a system is begun with, and keeps.

    `auto_batch_size` is the batch that suited the run, whether or not the config set one. Its
    models are saved with the `search_defaults`, so that no later release changes their output.
    """

    model: ResolvedModel
    training: ResolvedTraining
    shapes: list[Shape]
    auto_batch_size: int
    search_defaults: Json = dataclasses.field(default_factory=lambda: vars(SearchConfig()))

    @classmethod
    def read(cls, path: Path) -> "Settings":
        """Returns the settings that a system was begun with."""
        stored = read_manifest(path, "settings")
        return cls(
            ResolvedModel.from_json(stored["model"]),
            schema.build(ResolvedTraining, stored["training"]),
            [(source, target) for source, target in stored["shapes"]],
            stored["auto_batch_size"],
            stored["search_defaults"],
        )

    def write(self, path: Path) -> None:
        """Stores the settings, so that any machine resumes with the same."""
        write_manifest(path, "settings", dataclasses.asdict(self) | {"model": self.model.to_json()})


def choose_settings(
    config: Config, mixture: Mixture, device: "Device", auto_batch: int, earlier: Path | None = None
) -> Settings:
    """Returns the config's model and training, with a value chosen for each open key.

    `earlier` is a system of the same run to continue from, at the rate of a fresh start.
    """
    training, model = config.training, choose_model(config, len(mixture.parts[0].shards), earlier)
    preset = fine_tuning(model) if training.init_from else PRESETS[model.architecture][model.preset]
    if training.lora_rank:
        preset = Preset({"hidden_size": model.hidden_size}, ADAPTER_RATE, TUNING_WARMUP)
    count = _shape_count(training.steps, mixture, device)
    shapes = choose_shapes(mixture.lengths(), training.shapes or count)
    # A trained model can overfit new text within an epoch or two.
    epochs = 1 if training.init_from else 2
    between = round(epochs * mixture.epoch_pairs / mixture.pairs_per_batch(shapes), -2)
    validate_every = training.validate_every or int(min(max(between, 100 * epochs), 5000))
    is_adadelta = training.optimizer == "adadelta"
    # Adam's rate rises as the root of the batch, as far as the batch that the device calls for.
    growth = min(mixture.pairs_per_batch(shapes), auto_batch) / preset.batch_size
    factor = min(math.sqrt(max(growth, 1)), LARGEST_RATE_FACTOR)
    warmup = max(
        preset.warmup_steps,
        LARGE_BATCH_WARMUP if factor > 1 else 0,
        TUNING_WARMUP if earlier else 0,
    )
    is_small_lstm = model.fixed_norm and model.preset == "tiny"
    resolved = fill(
        ResolvedTraining,
        training,
        batch_size=mixture.batch_size,
        learning_rate=1.0 if is_adadelta else round(factor * preset.rate_for(model.hidden_size), 5),
        warmup_steps=warmup,
        weight_decay=0.0 if is_adadelta else preset.weight_decay,
        character_ngrams=is_small_lstm and not (training.init_from or training.freeze_embeddings),
        validate_every=validate_every,
        checkpoint_every=validate_every,
        precision=device.training_precision,
        shapes=count,
    )
    if earlier:
        resolved = dataclasses.replace(resolved, init_from=str(earlier))
    return Settings(model, resolved, shapes, auto_batch)


def choose_model(config: Config, pairs: int, earlier: Path | None = None) -> ResolvedModel:
    """Returns the shape of the model that training starts from, or one for so many real pairs."""
    if not (start := earlier or config.training.init_from):
        return resolve_model(config.model, pairs, is_new=True)
    free = {key: x for key, x in set_values(config.model).items() if key in FREE_MODEL_KEYS}
    return dataclasses.replace(ModelFolder.open(Path(str(start))).settings.shape, **free)


def fine_tuning(model: ResolvedModel) -> Preset:
    """Returns the rate, warm-up and weight decay for fine-tuning a model of this shape."""
    if model.is_imported:
        return Preset({"hidden_size": model.hidden_size}, IMPORTED_RATE, TUNING_WARMUP)
    usual = PRESETS[model.architecture][model.preset]
    return usual._replace(learning_rate=usual.learning_rate / 2, warmup_steps=TUNING_WARMUP)


def _shape_count(steps: int, mixture: Mixture, device: "Device") -> int:
    """Padding falls as 1 / shapes and compiling grows with them, so the best count is a root."""
    likely = max(LIKELY_EPOCHS * mixture.epoch_pairs // mixture.batch_size, LIKELY_STEPS)
    count = math.isqrt(min(steps, likely) // device.steps_per_compilation)
    return min(max(count, MIN_SHAPES), MAX_SHAPES)


def suited_batch_size(config: Config, prepared: Prepared, device: "Device", devices: int) -> int:
    """Returns the sentences in a batch: the most that help, as a power of two from 64 up.

    A batch of the longest sentences that cleaning allows must fit in half the devices' memory.
    """
    if (pairs := len(prepared.shards)) < STEPS_PER_EPOCH * USUAL_BATCH_SIZE:
        return SMALLEST_BATCH_SIZE
    # A sampled softmax grows with the batch, to hold all of its targets.
    if not device.largest_batch or config.training.sampled_vocabulary:
        return USUAL_BATCH_SIZE
    model = choose_model(config, pairs)
    values = ACTIVATIONS * max(model.layers, model.encoder_layers) * model.hidden_size
    precision = device.usable(config.training.precision or device.training_precision)
    width = 2 if precision == "bfloat16" else 4
    units = max(len(each.load().vocabulary) for each in prepared.segmenters.values())
    room = device.memory // 2 - 2 * device.loss_tokens * units * width  # Logits and their gradient.
    fitting = room // (values * width * (config.cleaning.max_units + 2))
    most = min(pairs // STEPS_PER_EPOCH, devices * min(fitting, device.largest_batch))
    return 1 << min(max(most, USUAL_BATCH_SIZE), LARGEST_BATCH_SIZE).bit_length() - 1
