"""The one place that knows format 1. It rewrites a run's or a job's records as format 2, once.

Models, shards, checkpoints and translations are the same in both formats, and are not touched.
Each stage's recipe is written last, so a migration that is killed goes on at the next start.
"""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path

import yaml

from jaxnmt.config import schema
from jaxnmt.config.resolve import ResolvedTraining, fill, resolve_model
from jaxnmt.config.sections import (
    TEXT_RULES,
    ModelConfig,
    TrainingConfig,
    default_settings,
    without_removed_keys,
)
from jaxnmt.errors import UserError
from jaxnmt.storage.files import open_output, write_lines
from jaxnmt.storage.manifests import (
    MANIFEST,
    NEEDS,
    RECIPE,
    UNSET,
    Json,
    Stage,
    flatten,
    read_manifest,
    write_manifest,
)

Replaced = dict[Path, bytes | None]  # What each file held before, in the order of writing.

_JOB, _TRAINING = "back-translation", "training"
_AREAS = (
    "recut monolingual selected backtranslation synthetic dictionary training translations choice"
)
# Where release 0.1.0's defaults differ from today's. It had no key for most, and behaved thus.
_FIRST_DEFAULTS: Json = {
    "segmentation": {"markers": False, "standard_codes": False},
    "model": {"dropout": 0.2, "word_dropout": 0.1},
    "training": {"batch_size": 128, "min_bleu_gain": 0.0, "min_loss_gain": 1.0},
    "search": {"length_penalty": 1.0, **dict.fromkeys(TEXT_RULES, False)},
    "backtranslation": {"train_on": False, "tagged": False},
}


def is_old(folder: Path) -> bool:
    """Returns whether a run folder or a comparison holds any record of format 1."""
    return any(_is_old(stage) for run in _runs(folder) for stage in _stages(run))


def migrate(folder: Path) -> Replaced:
    """Rewrites the records of a run folder, or of a comparison and its variants."""
    runs, replaced = _runs(folder), Replaced()
    # A comparison's translations were made with its variants' defaults.
    defaults = next(filter(None, map(_stored_defaults, runs)), None)
    defaults = flatten(defaults or schema.merge(default_settings(), _FIRST_DEFAULTS))
    is_in_use = any(stage.kind in (_TRAINING, _JOB) for run in runs for stage in _stages(run))
    try:
        for run in runs:
            _Run(run, defaults, is_in_use, replaced).migrate()
    except Exception:
        undo(replaced)
        raise
    return replaced


def undo(replaced: Replaced) -> None:
    """Puts back what a migration replaced, so that a command which is refused changes nothing."""
    for path, content in reversed(replaced.items()):
        if content is not None:
            with open_output(path) as stream:
                stream.write(content)
            continue
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)


def migrate_job(stage: Stage) -> None:
    """Rewrites a lone job's recipe. It goes on without the text rules that are newer than it."""
    if _is_old(stage) and (recipe := stage.recipe()):
        newer = [f"search.{key}" for key in TEXT_RULES if key not in recipe["search"]]
        stage.begin(_completed(recipe, "search") | {"newer keys": newer})


def _runs(folder: Path) -> list[Path]:
    return [folder, *sorted(folder.glob("variants/*/"))]


def _stages(run: Path) -> Iterator[Stage]:
    """Yields the begun stages, `prepared` first. A file that is not ours is passed over."""
    patterns = ["prepared", *(f"{area}/*" for area in _AREAS.split())]
    for path in (x for pattern in patterns for x in sorted(run.glob(f"{pattern}/{RECIPE}"))):
        with contextlib.suppress(ValueError, KeyError, TypeError, UserError):
            stage = Stage(path.parent, json.loads(path.read_bytes())["kind"])
            if stage.recipe():
                yield stage


def _is_old(stage: Stage) -> bool:
    path = stage.folder / RECIPE
    return bool(stage.recipe()) and json.loads(path.read_bytes())["format_version"] == 1


def _stored_defaults(run: Path) -> Json | None:
    """Returns the defaults that a run was begun with, which release 0.1.0 did not store."""
    with contextlib.suppress(OSError, UserError):
        return read_manifest(run / "defaults.json", "defaults")
    return None


def _completed(recipe: Json, section: str) -> Json:
    """Returns a recipe with the keys that a section lacks at the values that 0.1.0 behaved by."""
    first = default_settings()[section] | _FIRST_DEFAULTS.get(section, {})
    return recipe | {section: first | recipe[section]}


def _as_identity(fingerprint: object) -> object:
    """Format 1 has a hash of a corpus's files, and none of its text. A drawn set is a number."""
    return [fingerprint, None] if isinstance(fingerprint, list) else fingerprint


@dataclasses.dataclass
class _Run:
    """One run folder. `defaults` are those that it was begun with, by dotted key.

    It `is_in_use` if it, or the comparison that it is in, holds costly work.
    """

    path: Path
    defaults: Json
    is_in_use: bool
    replaced: Replaced

    def __post_init__(self) -> None:
        self.stages = list(_stages(self.path))
        self.prepared = Stage(self.path / "prepared", "prepared data")

    def migrate(self) -> None:
        self._rewrite_config()
        upgrades = {
            "prepared data": self._prepared,
            "recut data": self._from_prepared,
            "monolingual text": self._monolingual,
            "selected text": self._selected,
            _JOB: self._job,
            "synthetic data": self._synthetic,
            "dictionary": self._dictionary,
            _TRAINING: self._training,
            "translation": self._translation,
            "choice": self._translation,
        }
        for stage in filter(_is_old, self.stages):
            self._write(stage, RECIPE, upgrades[stage.kind](stage, stage.recipe()))
        if _stored_defaults(self.path):
            self._replacing(self.path / "defaults.json").unlink()

    def _replacing(self, path: Path) -> Path:
        self.replaced[path] = path.read_bytes() if path.exists() else None
        return path

    def _write(self, stage: Stage, name: str, content: Json) -> None:
        write_manifest(self._replacing(stage.folder / name), stage.kind, content)

    def _rewrite_config(self) -> None:
        path = self.path / "config.yaml"
        with contextlib.suppress(OSError, yaml.YAMLError, TypeError, KeyError):
            record = yaml.safe_load(path.read_bytes())
            if "jaxnmt" in record["versions"] and self.stages:
                write_lines(self._replacing(path), [schema.dump_yaml(without_removed_keys(record))])

    def _with_unset(self, recipe: Json, *others: str) -> Json:
        """Format 1 does not say which keys were left unset. Those at their defaults count so."""
        values = flatten(recipe).items()
        at_default = [key for key, value in values if self.defaults.get(key, ...) == value]
        return recipe | {UNSET: sorted({*at_default, *others})}

    def _with_needs(self, recipe: Json) -> Json:
        """Format 1 does not say which stages went into costly work. Any that is here may have."""
        names = [stage.folder.relative_to(self.path).as_posix() for stage in self.stages]
        names += [name.replace("monolingual/", "selected/") for name in names]
        if "training" in recipe and recipe["training"]["init_from"]:  # 0.1.0 cut no pairs again.
            names += [f"recut/{x.rpartition('.')[2]}" for x in names if x.startswith("training/")]
        elif "training" in recipe:  # It began afresh.
            names = [name for name in names if not name.startswith("training/")]
        return recipe | {NEEDS: sorted({"prepared", *names})}

    def _prepared(self, stage: Stage, recipe: Json) -> Json:
        manifest = stage.manifest()
        if not manifest or not self.is_in_use:
            return {}  # No costly work rests on it, so it is made again by today's rules.
        recipe = _completed(recipe, "segmentation")
        data, segmentation = recipe["data"], recipe["segmentation"]
        counted = {each["name"]: each for each in manifest["statistics"]}
        languages = recipe["source"], recipe["target"]
        test_set = Stage(self.path / "test-set", "test set")
        if test_set.manifest() is None:
            drawn_from = manifest["shards"]["content"] if isinstance(data["test"], int) else None
            self._write(
                test_set,
                RECIPE,
                {"data.test": data["test"], "drawn from": drawn_from, "languages": languages},
            )
            self._write(test_set, MANIFEST, {"statistics": counted.get("test")})
        counted.pop("test", None)
        shared = {key: segmentation[key] for key in ("reversible", "standard_codes")}
        named = zip(languages, segmentation["tokenizers"], strict=True)
        tokenizers = [{"language": language, "name": name, **shared} for language, name in named]
        manifest |= {"statistics": list(counted.values()), "tokenizers": tokenizers}
        self._write(stage, MANIFEST, manifest)
        for path in stage.folder.glob("former-test.*"):
            self._replacing(path).unlink()
        recipe = self._with_unset(recipe)
        recipe["data"] |= {name: _as_identity(data[name]) for name in ("train", "dev")}
        recipe["cleaning"]["misaligned"] = recipe["cleaning"].get("misaligned") == "drop"
        recipe[UNSET] = [key for key in recipe[UNSET] if key != "cleaning.misaligned"]
        return recipe

    def _from_prepared(self, stage: Stage, recipe: Json) -> Json:
        """Later stages held a copy of the recipe of `prepared`, and now hold its hash."""
        kept = {key: x for key, x in recipe.items() if key not in ("cleaning", "segmentation")}
        return kept | {"prepared": self.prepared.recipe_digest()}

    def _monolingual(self, stage: Stage, recipe: Json) -> Json:
        selected = Stage(self.path / "selected" / stage.folder.name, "selected text")
        if stage.manifest() and selected.manifest() is None:  # All of the text was taken.
            self._write(selected, RECIPE, {"backtranslation.max_lines": None})
            self._write(selected, MANIFEST, {})
        text = {"data": {"monolingual": _as_identity(recipe["text"])}}
        return self._from_prepared(stage, text)

    def _selected(self, stage: Stage, recipe: Json) -> Json:
        return recipe | {"backtranslation.max_lines": recipe["choice"]}

    def _job(self, stage: Stage, recipe: Json) -> Json:
        recipe = self._with_unset(_completed(recipe, "search"), "dictionary", "search.batch_size")
        return self._with_needs(recipe)

    def _synthetic(self, stage: Stage, recipe: Json) -> Json:
        test = (self.prepared.recipe() | recipe).get("data", {}).get("test")
        data = {"test": test, "synthetic": _as_identity(recipe["text"])}
        filters = {"checks": False} | recipe["filters"]
        return self._from_prepared(stage, recipe | {"data": data, "filters": filters})

    def _dictionary(self, stage: Stage, recipe: Json) -> Json:
        if stage.manifest() == {}:
            self._write(stage, MANIFEST, {"stride": 1})
        return recipe

    def _translation(self, stage: Stage, recipe: Json) -> Json:
        return self._with_unset(_completed(recipe, "search"))

    def _training(self, stage: Stage, recipe: Json) -> Json:
        if not (path := stage.folder / "settings.json").exists():
            return {}  # It was killed before its first step.
        settings = self._settings(path)
        write_manifest(self._replacing(path), "settings", settings)
        unset = recipe.pop("chosen", None) or _left_open(recipe, settings)
        newer_keys = flatten({"training": settings["training"]}).keys() - self.defaults
        unset += list(newer_keys)
        training = settings["training"] | {"init_from": recipe["training"].get("init_from")}
        mixing = {"train_on": False} | recipe["backtranslation"]
        recipe |= {"model": settings["model"], "training": training, "backtranslation": mixing}
        if all(mixing["tagged"][1:]) or self.defaults["backtranslation.tagged"] is False:
            unset.append("backtranslation.tagged")
        return self._with_needs(self._with_unset(recipe, *unset))

    def _settings(self, path: Path) -> Json:
        """Returns a system's settings.json, with a value for each key that is open or newer."""
        stored = _completed(read_manifest(path, "settings"), "training")
        training = schema.build(TrainingConfig, stored["training"])
        stored["training"] = vars(fill(ResolvedTraining, training))
        stored["search_defaults"] = {"length_penalty": self.defaults["search.length_penalty"]}
        if "auto_batch_size" in stored:
            return stored
        prepared = self.prepared.manifest()
        pairs = sum(prepared["shards"]["sizes"]) if prepared else 0
        return stored | {
            "model": resolve_model(schema.build(ModelConfig, stored["model"]), pairs).to_json(),
            "auto_batch_size": _FIRST_DEFAULTS["training"]["batch_size"],
        }


def _left_open(recipe: Json, settings: Json) -> list[str]:
    """Release 0.1.0's recipes hold None for an open key or lack it, and 0 for an open warm-up."""
    keys = flatten({section: settings[section] for section in ("model", "training")})
    given = flatten(recipe)
    unset = [key for key in keys if given.get(key) is None]
    is_transformer = recipe["model"]["architecture"] == "transformer"
    had_warmup = bool(settings["training"]["warmup_steps"])
    if not recipe["training"]["warmup_steps"] and had_warmup == is_transformer:
        unset.append("training.warmup_steps")
    return [*unset, "backtranslation.ratio"]
