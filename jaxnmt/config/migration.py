"""The one place that knows what earlier releases stored. It reads their folders as today's.

Nothing is rewritten: a record is upgraded each time that it is read. `format-1-defaults.json` has
each key's value in a folder that does not mention it, which for a newer key is the old behaviour.
"""

import json
from pathlib import Path

from jaxnmt.config import schema
from jaxnmt.config.resolve import ResolvedTraining, fill, resolve_model
from jaxnmt.config.sections import ModelConfig, TrainingConfig
from jaxnmt.storage.manifests import CHOSEN, Json, Stage, read_manifest

OLD_DEFAULTS: Json = json.loads(Path(__file__).with_name("format-1-defaults.json").read_bytes())
_OLD_FILTERS: Json = OLD_DEFAULTS["backtranslation"]["filters"]


def with_old_defaults(stored: Json, defaults: Json = OLD_DEFAULTS) -> Json:
    """Returns stored sections, in which each missing key has the value that it then had."""
    return {
        key: defaults[key] | with_old_defaults(value, defaults[key])
        if isinstance(value, dict) and isinstance(defaults.get(key), dict)
        else value
        for key, value in stored.items()
    }


def first_defaults(run: Path) -> Json:
    """Returns the defaults of a run that was begun before folders recorded theirs."""
    defaults = {name: dict(section) for name, section in OLD_DEFAULTS.items()}
    for work in run.glob("training/*"):
        if recipe := Stage(work, "training").recipe():
            if "lexical" not in recipe["model"]:
                defaults["model"]["lexical"] = False
            if "weight_decay" not in recipe["training"]:
                defaults["training"]["weight_decay"] = 0.0
            if not all(recipe["backtranslation"]["tagged"][1:]):
                defaults["backtranslation"]["tagged"] = False
    return defaults


def read_recipe(stage: Stage) -> Json:
    """Returns a stage's recipe as this release would have written it."""
    if not (recipe := stage.recipe()):
        return recipe
    if stage.kind == "synthetic data" and "cleaning" not in recipe:
        recipe = _prepared(stage.folder).recipe() | recipe
    if CHOSEN not in recipe and (settings := stage.folder / "settings.json").exists():
        recipe = _resolved(recipe, read_settings(settings))
    # A recipe has the filters at its top.
    return with_old_defaults(recipe, OLD_DEFAULTS | {"filters": _OLD_FILTERS})


def read_settings(path: Path) -> Json:
    """Returns a system's settings.json, with no value left open."""
    stored = read_manifest(path, "settings")
    stored["training"] = OLD_DEFAULTS["training"] | stored["training"]
    if "auto_batch_size" in stored:
        return stored
    prepared = _prepared(path.parent).manifest()
    pairs = sum(prepared["shards"]["sizes"]) if prepared else 0
    return stored | {
        "model": resolve_model(schema.build(ModelConfig, stored["model"]), pairs).to_json(),
        "training": vars(fill(ResolvedTraining, schema.build(TrainingConfig, stored["training"]))),
        "auto_batch_size": OLD_DEFAULTS["training"]["batch_size"],
    }


def _resolved(recipe: Json, settings: Json) -> Json:
    """The first release's recipes hold None for an open key, and 0 for an open warm-up."""
    sections = ("model", "training")
    chosen = [f"{x}.{key}" for x in sections for key, value in recipe[x].items() if value is None]
    is_transformer = recipe["model"]["architecture"] == "transformer"
    had_warmup = bool(settings["training"]["warmup_steps"])
    if not recipe["training"]["warmup_steps"] and had_warmup == is_transformer:
        chosen.append("training.warmup_steps")
    training = settings["training"] | {"init_from": recipe["training"].get("init_from")}
    return recipe | {"model": settings["model"], "training": training, CHOSEN: chosen}


def _prepared(folder: Path) -> Stage:
    return Stage(folder.parents[1] / "prepared", "prepared data")
