"""Every setting. `None` means "chosen for the corpus or the device"; see docs/configuration.md."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from jaxnmt.config import schema
from jaxnmt.config.presets import EFFORTS
from jaxnmt.config.schema import Between
from jaxnmt.errors import UserError
from jaxnmt.storage.manifests import flatten

MAX_UNITS = 512  # The longest sentence that a model reads or writes.
LONGEST = MAX_UNITS - 1  # Without its EOS.
MAX_TOP_K = 256  # The most units among which top-k and top-p sampling draw.
MAX_CANDIDATES = 20  # The translations of each unit that a dictionary holds.
# The `search` keys for what is done to text round the search. With all off, a line is a sentence.
TEXT_RULES = ("split_sentences", "protect", "copy_wordless", "recase", "cut_loops")
# Each removed key, and what is now always done.
REMOVED_KEYS = {
    "cleaning.held_out_match": "near copies of dev and test are always dropped",
    "cleaning.keep_short_copies": "a name that is the same on both sides is always kept",
    "cleaning.standard_codes": "every standard spelling of a language's code is known",
    "segmentation.standard_codes": "every standard spelling of a language's code is known",
}

MOST = 1_000_000_000  # Of steps, lines or anything else that a key counts.
Count = Annotated[int, Between(0, MOST)]
Positive = Annotated[int, Between(1, MOST)]
Share = Annotated[float, Between(0, 1)]
Rate = Annotated[float, Between(0, 0.99)]
Amount = Annotated[float, Between(0, 1000)]
Depth = Annotated[int, Between(1, 32)]
Names = str | tuple[str, ...]  # Several files of one language are its several references.
Entry = str | dict[str, Names]
Models = str | tuple[str, ...] | dict[str, str | None]  # By source language, or by direction.
TokenizerName = Literal["moses", "komoran", "kiwi", "none"]
SegmentationMethod = Literal[
    "bpe", "words", "characters", "ngrams", "compounds", "morfessor", "hyphenation"
]
Size = Annotated[int, Between(2, 16_384)]
Method = Literal["beam", "greedy", "sampling"]
Precision = Literal["float32", "bfloat16", "int8"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig:
    train: tuple[Entry, ...]
    dev: tuple[Entry, ...]
    test: tuple[Entry, ...] = ()
    monolingual: tuple[Entry, ...] = ()
    synthetic: dict[str, tuple[Entry, ...]] | None = None
    encoding: str = "utf-8"
    seed: Count = 1

    def __post_init__(self) -> None:
        for name in ("train", "dev"):
            if not getattr(self, name):
                raise UserError(f"data.{name} is empty. Give a stem, such as corpus/{name}.")

    @property
    def scored_on(self) -> str:
        """The held-out set that gives the final scores."""
        return "test" if self.test else "dev"


@dataclasses.dataclass(frozen=True, kw_only=True)
class CleaningConfig:
    duplicates: bool = True
    min_words: dict[str, Count] | None = None
    max_words: Count = 100
    max_units: Annotated[int, Between(1, MAX_UNITS - 2)] = 100
    max_length_ratio: Amount = 6.0
    wrong_script: bool = True
    copies: bool = True
    held_out: bool = True
    misaligned: Literal["refuse", "drop", "keep"] = "refuse"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SegmentationConfig:
    method: SegmentationMethod = "bpe"
    joint: bool = True
    merges: Annotated[int, Between(1, 1_000_000)] | None = None
    codes: str | None = None
    transliterate: bool = False
    dropout: Rate = 0.0
    ngram: Annotated[int, Between(1, 20)] = 2
    whole_words: Count | dict[str, Count] | None = None
    vocabulary_threshold: Positive | None = None
    shared_vocabulary: bool = False
    reversible: bool = True
    markers: bool = True
    tokenizers: dict[str, TokenizerName] | None = None

    def __post_init__(self) -> None:
        for key in ("codes", "transliterate", "dropout"):
            if getattr(self, key) and self.method != "bpe":
                raise UserError(f"segmentation.{key} is for BPE, not {self.method}. Unset it.")
        if self.whole_words is not None and self.method not in ("words", "characters", "ngrams"):
            raise UserError("segmentation.whole_words is for words, characters and ngrams alone.")
        if self.transliterate and not self.joint:
            raise UserError("segmentation.transliterate needs segmentation.joint: true.")

    def whole_words_of(self, language: str) -> int | None:
        """Returns `whole_words` for one language."""
        given = self.whole_words
        return given.get(language) if isinstance(given, dict) else given


ARCHITECTURE_OF_KEY = {
    "attention": "luong_lstm",
    "lexical": "luong_lstm",
    "fixed_norm": "luong_lstm",
    "alignment_biases": "luong_lstm",
    "forget_bias": "luong_lstm",
    "embedding_size": "bahdanau_gru",
    "encoder_size": "bahdanau_gru",
    "heads": "transformer",
    "feed_forward_size": "transformer",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    architecture: Literal["luong_lstm", "bahdanau_gru", "transformer"] = "luong_lstm"
    preset: Literal["tiny", "base", "big"] | None = None
    layers: Depth | None = None
    encoder_layers: Depth | None = None
    hidden_size: Size | None = None
    embedding_size: Size | None = None
    encoder_size: Size | None = None
    heads: Annotated[int, Between(1, 128)] | None = None
    feed_forward_size: Annotated[int, Between(1, 65_536)] | None = None
    attention: Literal["general", "scaled"] = "general"
    lexical: bool | None = None
    fixed_norm: bool | None = None
    alignment_biases: bool | None = None
    dropout: Rate | None = None
    word_dropout: Rate | None = None
    tie_embeddings: Literal["none", "target", "all"] = "target"
    initialization: Literal["scaled", "uniform"] = "scaled"
    forget_bias: Amount = 0.0

    def __post_init__(self) -> None:
        for key in ("hidden_size", "encoder_size"):
            if (getattr(self, key) or 0) % 2:
                raise UserError(f"model.{key} is used in two halves, so it must be even.")
        if self.heads and (self.hidden_size or 0) % self.heads:
            raise UserError(
                f"model.hidden_size is {self.hidden_size}, which {self.heads} heads cannot share. "
                "Set model.heads to a number that divides it."
            )

    def check_keys(self) -> None:
        """Refuses another architecture's keys. A stored model, unlike a config, may hold them."""
        for key, owner in ARCHITECTURE_OF_KEY.items():
            is_set = getattr(self, key) not in (getattr(ModelConfig, key), False)
            if is_set and self.architecture != owner:
                raise UserError(f"model.{key} is for {owner}, not {self.architecture}. Unset it.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    steps: Positive = 1_000_000
    batch_size: Annotated[int, Between(1, 65_536)] | None = None
    batch_tokens: Annotated[int, Between(0, 10_000_000)] = 0
    accumulation: Annotated[int, Between(1, 4096)] = 1
    optimizer: Literal["adam", "adadelta"] = "adam"
    learning_rate: Amount | None = None
    warmup_steps: Count | None = None
    decay_from: Count = 0
    decay_every: Count = 0
    decay_on_plateau: bool = True
    clip_norm: Amount = 5.0
    weight_decay: Amount | None = None
    label_smoothing: Rate = 0.1
    averaging: Annotated[float, Between(0, 0.99999)] = 0.998
    sampled_vocabulary: Count = 0
    character_ngrams: bool | None = None
    init_from: Models | None = None
    freeze_embeddings: bool = False
    lora_rank: Annotated[int, Between(0, 1024)] = 0
    keep_last: Annotated[int, Between(0, 1000)] = 4
    checkpoint_every: Positive | None = None
    validate_every: Positive | None = None
    patience: Count = 4
    min_bleu_gain: Annotated[float, Between(0, 100)] = 0.2
    min_loss_gain: Share = 0.005
    precision: Literal["float32", "bfloat16"] | None = None
    shapes: Annotated[int, Between(1, 64)] | None = None
    profile_from: Count = 0
    profile_steps: Annotated[int, Between(1, 1000)] = 5
    seed: Count = 1

    def __post_init__(self) -> None:
        if self.character_ngrams and (self.freeze_embeddings or self.lora_rank):
            raise UserError(
                "training.character_ngrams trains the embeddings, which freeze_embeddings and "
                "lora_rank leave as they are. Unset it."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchConfig:
    method: Method = "beam"
    beam_size: Annotated[int, Between(1, 256)] = 5
    length_penalty: Annotated[float, Between(0, 4)] = 0.7
    lookahead: Annotated[int, Between(0, MAX_UNITS)] = 2
    temperature: Annotated[float, Between(0.01, 100)] = 1.0
    top_k: Annotated[int, Between(0, MAX_TOP_K)] = 0
    top_p: Annotated[float, Between(0.01, 1)] = 1.0
    seed: Count = 1
    batch_size: Annotated[int, Between(1, 65_536)] | None = None
    precision: Precision | None = None
    fast: bool = False
    shortlist: Count = 0
    candidates: Annotated[int, Between(1, MAX_CANDIDATES)] = 10
    unknown_words: Literal["keep", "copy", "dictionary"] = "keep"
    split_sentences: bool = True
    protect: bool = True
    copy_wordless: bool = True
    recase: bool = True
    cut_loops: bool = True

    @property
    def needs_dictionary(self) -> bool:
        """Whether this search cannot do without the model's dictionary."""
        return bool(self.shortlist) or self.unknown_words == "dictionary"

    @property
    def width(self) -> int:
        """How many hypotheses the search follows for a sentence."""
        return self.beam_size if self.method == "beam" else 1

    @property
    def has_text_rules(self) -> bool:
        """Whether any of the text rules is on."""
        return any(getattr(self, key) for key in TEXT_RULES)

    def extra_hypotheses(self, nbest: int = 1) -> int:
        """Returns how many more hypotheses are kept, for when the best ones fail the checks."""
        return self.width - nbest if self.protect else 0

    def with_text_rules(self, on: bool = True) -> "SearchConfig":
        """Returns the search with every text rule on, as a model stores it, or with all off."""
        rules: dict[str, Any] = dict.fromkeys(TEXT_RULES, on)
        return dataclasses.replace(self, **rules)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FilterConfig:
    checks: bool = False
    unknown: bool = False
    repetition: bool = False
    length_ratio: Amount = 0.0
    lowest_scores: Rate = 0.0
    round_trip: Annotated[float, Between(0, 100)] = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class BacktranslationConfig:
    ratio: str | None = None
    method: Method = "beam"
    tagged: bool | None = None
    noise: Rate = 0.0
    max_lines: Positive | None = None
    select: bool = False
    rounds: Annotated[int, Between(1, 20)] = 1
    train_on: bool = True
    fine_tune_steps: Count = 0
    one_corpus: bool = False
    models: Models | None = None
    baselines: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    filters: FilterConfig = FilterConfig()

    def __post_init__(self) -> None:
        if self.select and not self.max_lines:
            raise UserError("backtranslation.select needs backtranslation.max_lines. Set it.")
        if self.ratio and not re.fullmatch(r"[1-9][0-9]{0,2} *: *[1-9][0-9]{0,2}", self.ratio):
            raise UserError(
                f'backtranslation.ratio is {self.ratio!r}; write real:synthetic, as in "2:1".'
            )

    def weights(self, real: int, synthetic: int) -> tuple[int, int]:
        """Returns the ratio that is set, or else the one for corpora of these sizes."""
        if self.ratio:
            first, second = self.ratio.split(":")
            return int(first), int(second)
        if synthetic < real:
            return round(real / synthetic), 1
        return 1, min(max(round(synthetic / real / 4), 1), 4)

    def lines_for(self, real: int) -> int:
        """Returns `max_lines`, or else as many as ten passes over the real pairs use at 1:4."""
        return self.max_lines or 40 * real


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """`unset` names the keys that the user left out, which take their defaults."""

    source: str
    target: str
    directions: tuple[str, ...] = ()
    two_way: bool | None = None
    effort: Literal["quick", "normal", "best"] = "normal"
    data: DataConfig
    cleaning: CleaningConfig = CleaningConfig()
    segmentation: SegmentationConfig = SegmentationConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    search: SearchConfig = SearchConfig()
    backtranslation: BacktranslationConfig = BacktranslationConfig()
    unset: frozenset[str] = dataclasses.field(default=frozenset(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", language_code(self.source, "source"))
        object.__setattr__(self, "target", language_code(self.target, "target"))
        if self.source == self.target:
            raise UserError(f"source and target are both {self.source}. Name two languages.")
        for key, by_language in (
            ("cleaning.min_words", self.cleaning.min_words),
            ("segmentation.tokenizers", self.segmentation.tokenizers),
            ("segmentation.whole_words", self.segmentation.whole_words),
        ):
            named = set(by_language) if isinstance(by_language, dict) else set()
            if others := sorted(named - set(self.languages)):
                raise UserError(f"{key} names {others[0]}. Use {self.source} or {self.target}.")
        both = f"{self.source}-{self.target}", f"{self.target}-{self.source}"
        if others := [x for x in self.directions if x.lower() not in both]:
            raise UserError(f"directions names {others[0]}. Use {both[0]}, {both[1]} or both.")
        self.model.check_keys()
        if self.model.tie_embeddings == "all" and not self.segmentation.shared_vocabulary:
            raise UserError("model.tie_embeddings: all needs segmentation.shared_vocabulary: true.")

    @property
    def languages(self) -> tuple[str, str]:
        """The source and the target."""
        return self.source, self.target

    def to_json(self) -> dict[str, Any]:
        """Returns every setting, as a config file would give it."""
        return {key: x for key, x in dataclasses.asdict(self).items() if key != "unset"}

    def unset_in(self, *sections: str) -> list[str]:
        """Returns the dotted keys of these sections that are left to their defaults."""
        return sorted(key for key in self.unset if key.partition(".")[0] in sections)

    def with_changes(self, section: str, **changes: Any) -> "Config":
        """Returns the config with these keys of a section set."""
        changed: Any = {section: dataclasses.replace(getattr(self, section), **changes)}
        unset = self.unset - {f"{section}.{key}" for key in changes}
        return dataclasses.replace(self, **changed, unset=unset)


def model_names(models: Models | None) -> list[str]:
    """Returns the folders that a key names, in whichever form it gives them."""
    if isinstance(models, dict):
        return [name for name in models.values() if name]
    return [models] if isinstance(models, str) else list(models or ())


def language_code(code: str, key: str) -> str:
    """Returns a checked language code, in lower case. It becomes part of file names."""
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,2}", code):
        raise UserError(f"{key} is {code!r}; use a language code, such as ko, en or pt_br.")
    return code.lower()


def load_config(path: Path, overrides: Iterable[str] = ()) -> Config:
    """Reads a config file, and applies overrides such as `training.steps=50`."""
    return build_config(schema.override(schema.read_yaml(path), overrides))


def build_config(settings: Mapping[str, Any]) -> Config:
    """Returns the checked config. A run's config.yaml is a config too, and so is a comparison's."""
    if "versions" in settings:  # The user did not write it, and so has nothing to correct.
        settings = without_removed_keys(settings)
    given = flatten(schema.merge({}, settings))
    for key in sorted(given.keys() & REMOVED_KEYS.keys()):
        raise UserError(
            f"{key} is gone: {REMOVED_KEYS[key]}. Delete the key. Finished work stays valid."
        )
    others = ("chosen", "versions", "compare")
    config = schema.build(Config, {key: x for key, x in settings.items() if key not in others})
    values = flatten(config.to_json())
    unset = (key for key, value in values.items() if value is None or key not in given)
    return _with_effort(dataclasses.replace(config, unset=frozenset(unset)))


def _with_effort(config: Config) -> Config:
    """Returns the config with its effort's values, which then count as set."""
    model = config.model
    has_shape = model.architecture != "luong_lstm" or model.preset or config.training.init_from
    for section, values in EFFORTS[config.effort].items():
        if not (section == "model" and has_shape):
            unset = {key: x for key, x in values.items() if f"{section}.{key}" in config.unset}
            config = config.with_changes(section, **unset)
    return config


def without_removed_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns nested settings without the keys that no longer exist."""
    kept = dict(settings)
    for section, key in (each.split(".") for each in REMOVED_KEYS):
        if isinstance(kept.get(section), Mapping):
            kept[section] = {name: x for name, x in kept[section].items() if name != key}
    return kept


def default_settings() -> dict[str, Any]:
    """Returns this release's defaults, by section."""
    config = Config(source="ko", target="en", data=DataConfig(train=("-",), dev=("-",)))
    return {key: x for key, x in config.to_json().items() if isinstance(x, dict) and key != "data"}
