"""Settings with nothing left open, which are all that models and training ever see."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from jaxnmt.config import schema
from jaxnmt.config.layout import Layout
from jaxnmt.config.presets import PRESETS, USUAL_BATCH_SIZE, preset_name
from jaxnmt.config.sections import ARCHITECTURE_OF_KEY, ModelConfig, TrainingConfig
from jaxnmt.storage.manifests import as_json

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResolvedModel(ModelConfig):
    """A model's shape. A size that its architecture lacks has a value that changes nothing.

    Only an imported model has a `layout`. Its architecture is the Transformer.
    """

    preset: Literal["tiny", "base", "big"] = dataclasses.field()
    layers: int = dataclasses.field()
    encoder_layers: int = dataclasses.field()
    hidden_size: int = dataclasses.field()
    embedding_size: int = dataclasses.field()
    encoder_size: int = dataclasses.field()
    heads: int = dataclasses.field()
    feed_forward_size: int = dataclasses.field()
    lexical: bool = dataclasses.field()
    fixed_norm: bool = False
    alignment_biases: bool = False
    dropout: float = 0.2
    word_dropout: float = 0.1
    layout: Layout | None = None

    def __post_init__(self) -> None:
        if not self.is_imported:  # T5's heads need not divide its hidden size.
            super().__post_init__()

    @property
    def is_imported(self) -> bool:
        """Whether this is the shape of a model that `import` made, or of one trained from that."""
        return self.layout is not None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ResolvedModel":
        """Returns the shape that `to_json` described."""
        if "layout" in stored:
            return schema.build(cls, stored, "model")
        return resolve_model(schema.build(ModelConfig, stored, "model"))

    def to_json(self) -> dict[str, Any]:
        """Returns the settings as a config would give them, with other architectures' unset."""
        if self.is_imported:
            return as_json(dataclasses.asdict(self))
        others = (key for key, owner in ARCHITECTURE_OF_KEY.items() if owner != self.architecture)
        return set_values(self) | {key: getattr(ModelConfig, key) for key in others}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResolvedTraining(TrainingConfig):
    """How a system trains. `training.settings` chooses the values that suit a corpus and device."""

    batch_size: int = USUAL_BATCH_SIZE
    learning_rate: float = 1.0
    warmup_steps: int = 0
    weight_decay: float = 0.0
    character_ngrams: bool = False
    init_from: str | None = None
    checkpoint_every: int = 1000
    validate_every: int = 1000
    precision: Literal["float32", "bfloat16"] = "float32"
    shapes: int = 1


def resolve_model(given: ModelConfig, pairs: int = 0, *, is_new: bool = False) -> ResolvedModel:
    """Fills the open sizes from the config's preset, or from the one for so many real pairs.

    An LSTM that `is_new` gets the methods that suit few pairs. A stored one has what it names.
    """
    name = given.preset or preset_name(pairs)
    sizes = PRESETS[given.architecture][name].model | set_values(given)
    width, has_methods = sizes["hidden_size"], is_new and given.architecture == "luong_lstm"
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
        lexical=has_methods,
        fixed_norm=has_methods and given.lexical is not False,
        alignment_biases=has_methods and given.lexical is not False,
    )


def fill(resolved: type[T], given: object, **chosen: Any) -> T:
    """Returns the resolved form of a section, with the `chosen` values where it sets none."""
    return resolved(**chosen | set_values(given))


def set_values(section: object) -> dict[str, Any]:
    """Returns a section's values by key, without those that are left open."""
    return {key: value for key, value in vars(section).items() if value is not None}
