"""The settings that a config leaves to the corpus and the device."""

import dataclasses
import math
from pathlib import Path
from typing import TypeVar

from jaxnmt import parallel, remote, schema
from jaxnmt.config import Config, ModelConfig, TrainingConfig
from jaxnmt.data.buckets import Shape, choose_shapes
from jaxnmt.data.mixture import Mixture
from jaxnmt.inference.folder import ModelFolder
from jaxnmt.presets import preset_for
from jaxnmt.stages import RECIPE, read_manifest, write_manifest

T = TypeVar("T")

SETTINGS = "settings.json"

# These may change on a folder that has been trained in. Every other setting is refused.
FREE_TO_CHANGE = (
    "steps",
    "checkpoint_every",
    "keep_last",
    "accumulation",
    "profile_from",
    "profile_steps",
)

# Padding falls as 1 / shapes, and each shape takes as long to compile as this many steps to run.
STEPS_TO_COMPILE, MIN_SHAPES, MAX_SHAPES = 16, 3, 12


@dataclasses.dataclass(frozen=True)
class Settings:
    model: ModelConfig
    training: TrainingConfig
    shapes: list[Shape]


def choose_settings(config: Config, mixture: Mixture) -> Settings:
    training, preset = config.training, preset_for(config.model, len(mixture.parts[0].shards))
    count = min(max(math.isqrt(training.steps // STEPS_TO_COMPILE), MIN_SHAPES), MAX_SHAPES)
    shapes = choose_shapes(mixture.lengths(), training.shapes or count)
    two_epochs = 2 * mixture.epoch_pairs / mixture.pairs_per_batch(shapes)
    validate_every = training.validate_every or int(min(max(round(two_epochs, -2), 200), 5000))
    is_adadelta = training.optimizer == "adadelta"
    training = _fill(
        training,
        learning_rate=1.0 if is_adadelta else preset.rate_for(config.model),
        warmup_steps=preset.warmup_steps,
        weight_decay=0.0 if is_adadelta else preset.weight_decay,
        validate_every=validate_every,
        checkpoint_every=validate_every,
        precision=parallel.fastest_float(),
        shapes=count,
    )
    return Settings(_fill(preset.sized(config.model), lexical=_lexical(config)), training, shapes)


def _lexical(config: Config) -> bool | None:
    """An LSTM has the lexical model, unless it starts from weights that have none."""
    if config.model.architecture != "luong_lstm":
        return None
    start = config.training.init_from
    return not start or bool(ModelFolder.open(remote.place(start)).settings.model.lexical)


def fixed_settings(path: Path, config: Config, mixture: Mixture) -> Settings:
    """Chooses at a run's first start, and holds to that on any machine that resumes it."""
    if not path.exists():
        write_manifest(path, "settings", dataclasses.asdict(choose_settings(config, mixture)))
    stored = read_manifest(path, "settings")
    training = schema.build(TrainingConfig, stored["training"])
    free = {key: getattr(config.training, key) for key in (*FREE_TO_CHANGE, "init_from")}
    free["checkpoint_every"] = config.training.checkpoint_every or training.checkpoint_every
    return Settings(
        schema.build(ModelConfig, stored["model"]),
        dataclasses.replace(training, **free),
        [(source, target) for source, target in stored["shapes"]],
    )


def as_begun(config: Config, run_folder: Path) -> Config:
    """A run goes on without what the release that began it lacked, so its systems stay alike."""
    for path in run_folder.glob(f"training/*/{SETTINGS}"):
        stored = read_manifest(path, "settings")
        if "lexical" not in stored["model"]:
            config = dataclasses.replace(config, model=_fill(config.model, lexical=False))
        if "weight_decay" not in stored["training"]:
            config = dataclasses.replace(config, training=_fill(config.training, weight_decay=0.0))
    return config


def tags_by_default(run_folder: Path) -> bool:
    """Synthetic pairs are tagged, unless the run has begun to train on untagged ones."""
    recipes = (read_manifest(x, "training") for x in run_folder.glob(f"training/*/{RECIPE}"))
    return all(all(each["backtranslation"]["tagged"][1:]) for each in recipes)


def _fill(section: T, **chosen: object) -> T:
    unset = {key: value for key, value in chosen.items() if getattr(section, key) is None}
    return dataclasses.replace(section, **unset)  # type: ignore[type-var]
