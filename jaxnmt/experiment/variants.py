"""The `compare` section of a config, and the whole config of each variant in it."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from jaxnmt.config import schema
from jaxnmt.config.schema import Between
from jaxnmt.config.sections import Config, Count, build_config
from jaxnmt.data.inputs import tokenizers
from jaxnmt.errors import UserError

MAX_VARIANTS = 200


@dataclasses.dataclass(frozen=True, kw_only=True)
class CompareConfig:
    """An entry of `variants` or `segmentations` is a `name` and the keys that it changes."""

    variants: tuple[Any, ...]
    segmentations: tuple[Any, ...] = ()
    rare_rank: Count = 50_000
    runs: Annotated[int, Between(1, 32)] = 1
    frozen_steps: Count = 0


@dataclasses.dataclass(frozen=True)
class Variants:
    """Each variant's config by name. The units of those in `counted` are counted, and no more."""

    settings: CompareConfig
    trained: dict[str, Config]
    counted: dict[str, Config]

    @property
    def languages(self) -> tuple[str, str]:
        """The source and the target, which all variants share."""
        return next(iter(self.trained.values())).languages


def load_variants(path: Path, overrides: Iterable[str] = ()) -> Variants:
    """Reads a comparison. A variant's keys win over the file's, and the overrides over both."""
    given, assignments = schema.read_yaml(path), list(overrides)
    section = schema.override(given, assignments).get("compare")
    settings = schema.build(CompareConfig, section, "compare")
    if not 0 < len(settings.variants) <= MAX_VARIANTS - len(settings.segmentations):
        raise UserError(f"compare.variants must list from 1 to {MAX_VARIANTS} variants.")
    taken: set[str] = set()

    def configs(entries: Iterable[Any]) -> dict[str, Config]:
        found = {}
        for entry in entries:
            name = _name(entry, taken)
            changes = {key: value for key, value in entry.items() if key != "name"}
            if any(key.partition(".")[0] == "compare" for key in changes):
                raise UserError(f"The variant {name} sets a `compare` key. Set it once, for all.")
            try:
                found[name] = build_config(
                    schema.override(schema.merge(given, changes), assignments)
                )
            except UserError as error:
                raise UserError(f"In the variant {name}: {error}") from None
        return found

    found = Variants(settings, configs(settings.variants), configs(settings.segmentations))
    _check_comparable(found.trained | found.counted)
    return found


def folder_name(name: str) -> str:
    """Returns a variant's name in a form that is safe in a path."""
    return re.sub(r"[^\w+-]+", "_", name)


def _name(entry: Any, taken: set[str]) -> str:
    name = entry.get("name") if isinstance(entry, Mapping) else None
    if not isinstance(name, str) or not 0 < len(name := name.strip()) <= 60:
        raise UserError(
            "Each variant needs a name of up to 60 characters, as in "
            "{name: small, model.hidden_size: 128}."
        )
    if (key := folder_name(name).casefold()) in taken:
        raise UserError(f"Two variants would share the folder of {name}. Rename one.")
    taken.add(key)
    return name


def _check_comparable(configs: Mapping[str, Config]) -> None:
    def task(config: Config) -> tuple:
        return config.languages, config.data.test or config.data.dev

    def morphemes(config: Config) -> str | None:
        target = tokenizers(config)[1]
        return target.name if target.gives_morphemes else None

    (first, model), *others = configs.items()
    for name, config in others:
        if task(config) != task(model):
            raise UserError(
                f"The variants {first} and {name} differ in their languages or their test set. "
                "Compare them apart."
            )
        if morphemes(config) != morphemes(model):
            raise UserError(
                f"The variants {first} and {name} do not both write ordinary text, or the same "
                "morphemes, so their scores would not be alike. Compare them apart."
            )
