"""Settings with nothing left open, which are all that models and training ever see."""

import dataclasses
from typing import Any, Literal, TypeVar

from jaxnmt.config.presets import PRESETS, USUAL_BATCH_SIZE, preset_name
from jaxnmt.config.sections import ARCHITECTURE_OF_KEY, ModelConfig, TrainingConfig

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResolvedModel(ModelConfig):
    """A model's shape. A size that its architecture lacks has a value that changes nothing."""

    preset: Literal["tiny", "base", "big"] = dataclasses.field()
    layers: int = dataclasses.field()
    encoder_layers: int = dataclasses.field()
    hidden_size: int = dataclasses.field()
    embedding_size: int = dataclasses.field()
    encoder_size: int = dataclasses.field()
    heads: int = dataclasses.field()
    feed_forward_size: int = dataclasses.field()
    lexical: bool = dataclasses.field()
    dropout: float = 0.2
    word_dropout: float = 0.1

    @property
    def is_imported(self) -> bool:
        """Whether the network is another toolkit's."""
        return False

    def to_json(self) -> dict[str, Any]:
        """Returns the settings as a config would give them, with other architectures' unset."""
        others = (key for key, owner in ARCHITECTURE_OF_KEY.items() if owner != self.architecture)
        return vars(self) | {key: getattr(ModelConfig, key) for key in others}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResolvedTraining(TrainingConfig):
    """How a system trains. `training.settings` chooses the values that suit a corpus and device."""

    batch_size: int = USUAL_BATCH_SIZE
    learning_rate: float = 1.0
    warmup_steps: int = 0
    weight_decay: float = 0.0
    init_from: str | None = None
    checkpoint_every: int = 1000
    validate_every: int = 1000
    precision: Literal["float32", "bfloat16"] = "float32"
    shapes: int = 1


def resolve_model(given: ModelConfig, pairs: int = 0, *, lexical: bool = False) -> ResolvedModel:
    """Fills the open sizes from the config's preset, or from the one for so many real pairs.

    `lexical` is for an LSTM whose config leaves that open.
    """
    name = given.preset or preset_name(pairs)
    sizes = PRESETS[given.architecture][name].model | set_values(given)
    width = sizes["hidden_size"]
    return fill(
        ResolvedModel,
        given,
        preset=name,
        layers=sizes["layers"],
        encoder_layers=sizes["layers"],
        hidden_size=width,
        embedding_size=width,
        encoder_size=width,
        heads=sizes.get("heads", 1),
        feed_forward_size=sizes.get("feed_forward_size", width),
        lexical=lexical and given.architecture == "luong_lstm",
    )


def fill(resolved: type[T], given: object, **chosen: Any) -> T:
    """Returns the resolved form of a section, with the `chosen` values where it sets none."""
    return resolved(**chosen | set_values(given))


def set_values(section: object) -> dict[str, Any]:
    """Returns a section's values by key, without those that are left open."""
    return {key: value for key, value in vars(section).items() if value is not None}
