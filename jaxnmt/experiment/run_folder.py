"""The run folder: every path in it, which files each stage writes, and which are the user's."""

import contextlib
import dataclasses
import json
import platform
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import yaml

from jaxnmt import __version__
from jaxnmt.config.schema import dump_yaml
from jaxnmt.config.sections import Config
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import PARTIAL, write_lines
from jaxnmt.storage.manifests import (
    CHECKPOINT_MARK,
    MANIFEST,
    RECIPE,
    UNSET,
    Json,
    Stage,
    checksum,
    flatten,
)


class StageType(NamedTuple):
    """A type of stage: its `kind` in its JSON, and globs for its `files`, between spaces.

    A type with a glob for its saved `progress` is costly: it is never thrown away without --redo.
    """

    kind: str
    files: str
    progress: str = ""


_UNITS = "codes.{language} vocabulary.{language}"
_SHARDS = "shards/[0-9]*.{language} tokens dropped.tsv"
_CHUNKS = "chunks/[0-9]*.tsv"
_JOB = f"{_CHUNKS} synthetic.{{language}} scores.txt reasons.txt skipped.tsv"
_MODEL = f"manifest.json weights.safetensors dictionary.txt {_UNITS}"
_TRAINING = "checkpoints/[0-9]* settings.json best-[0-9]*.safetensors"
STAGE_TYPES = {
    "prepared": StageType(
        "prepared data", f"{_SHARDS} {_UNITS} dev.{{language}} dev.[0-9]*.{{language}}"
    ),
    "test-set": StageType("test set", ""),
    "recut": StageType("recut data", _SHARDS),
    "monolingual": StageType("monolingual text", "text.{language} dropped.tsv"),
    "selected": StageType("selected text", "text.{language}"),
    "backtranslation": StageType("back-translation", _JOB, _CHUNKS),
    "synthetic": StageType("synthetic data", _SHARDS),
    "distilled": StageType("distilled data", f"{_SHARDS} {_UNITS}"),
    "dictionary": StageType("dictionary", "dictionary.txt"),
    "training": StageType("training", _TRAINING, f"checkpoints/*/{CHECKPOINT_MARK}"),
    "translations": StageType("translation", "output.{language}"),
    "choice": StageType("choice", ""),
}
REVERSE_OF = "reverse of"  # A recipe with this key is of a system that is cut out of another.
_REPORT_TITLE = b"<title>jaxnmt: "
_LIBRARIES = (
    "jax flax optax orbax-checkpoint tensorflow-text konlpy sacremoses subword-nmt sacrebleu"
)


class RunFolder:
    """A run's folder or a comparison's. A system is named as in `baseline.ko-en`."""

    def __init__(self, path: Path, languages: Iterable[str] = ()) -> None:
        self.path = path
        self.record = path / "config.yaml"
        self.results = path / "results.json"
        self.report = path / "report.html"
        self.plot = path / "f1-by-rank.png"
        self.demo_corpus = path / "demo-corpus"
        # The files of a run that was begun with other languages are still ours.
        begun = Stage(path / "prepared", STAGE_TYPES["prepared"].kind).recipe()
        self.languages = {*languages, *(begun[key] for key in ("source", "target") if begun)}

    def variant(self, name: str, run: int = 0) -> "RunFolder":
        """Returns the folder of a comparison's variant, for one of its runs, counted from 0."""
        name = f"{name}.{run + 1}" if run else name
        return RunFolder(self.path / "variants" / name, self.languages)

    def model(self, system: str) -> Path:
        """Returns the folder of a system's best model."""
        return self.path / "models" / system

    def last_models(self, system: str) -> Path:
        """Returns the folder of a system's last validated models."""
        return self.path / "checkpoints" / system

    def curves(self, system: str) -> Path:
        """Returns the folder of a system's TensorBoard files."""
        return self.path / "tensorboard" / system

    def stage(self, area: str, name: str = "") -> "RunStage":
        """Returns a stage by its place, as in `stage("monolingual", "en")`."""
        outputs = {self.path / area / name: self._globs(STAGE_TYPES[area].files)}
        if area == "test-set":  # Users find it beside dev.
            outputs[self.path / "prepared"] = self._globs("test.{language} test.[0-9]*.{language}")
        if area in ("training", "choice"):
            outputs[self.model(name)] = self._globs(_MODEL)
        if area == "training":
            outputs[self.last_models(name)] = [f"[0-9]*/{x}" for x in self._globs(_MODEL)]
            outputs[self.curves(name)] = ["events.out.tfevents.*", "plugins/profile"]
        return RunStage(self.path / area / name, STAGE_TYPES[area].kind, self, area, outputs)

    def _globs(self, files: str) -> list[str]:
        return sorted({x.format(language=each) for x in files.split() for each in self.languages})

    def begun_stages(self) -> Iterator["RunStage"]:
        """Yields the stages that a run has begun here. A job under a name of the user's is not."""
        language = "|".join(self.languages)
        direction = f"({language})-({language})"
        name = rf"({language})(\.\d+)?(\.back|\.given)?|.+\.({direction}|single|ensemble)"
        for area in STAGE_TYPES:
            for recipe in sorted(self.path.glob(f"{area}/*/{RECIPE}")):
                if re.fullmatch(direction if area == "recut" else name, recipe.parent.name):
                    yield self.stage(area, recipe.parent.name)

    def has_costly_work(self) -> bool:
        """Returns whether anything has been trained or back-translated here."""
        return any(stage.is_costly and stage.has_progress() for stage in self.begun_stages())

    def read_chosen(self) -> Json:
        """Returns what config.yaml says was chosen, or nothing if it cannot be read."""
        with contextlib.suppress(OSError, yaml.YAMLError, TypeError, KeyError):
            return {**yaml.safe_load(self.record.read_bytes())["chosen"]}
        return {}

    def write_record(self, config: Config, stages: Iterable["RunStage"], chosen: Json) -> None:
        """Writes config.yaml, which is a config under which the work in `stages` is not stale.

        A system's entry under `chosen` stays for as long as its model.
        """
        content, kept = config.to_json(), defaultdict(list)
        for stage in stages:
            for key, value in stage.kept_defaults(config).items():
                kept[key].append(value)
        for key, values in kept.items():
            section, name = key.split(".")
            if content[section][name] is not None:
                content[section][name] = values[0]
                if values.count(values[0]) < len(values):  # Releases with other defaults made it.
                    del content[section][name]
        earlier = {name: x for name, x in self.read_chosen().items() if self.model(name).exists()}
        content["chosen"] = dict(sorted((earlier | chosen).items()))
        content["versions"] = {"jaxnmt": __version__, "python": platform.python_version()}
        content["versions"] |= {name: metadata.version(name) for name in _LIBRARIES.split()}
        write_lines(self.record, [dump_yaml(content)])

    def is_user_owned(self, path: Path, kind: str = "results") -> bool:
        """Returns whether a file at the folder's top exists, and is not one that jaxnmt wrote.

        `kind` is that of the results.json which the command writes.
        """
        if not path.exists():
            return False
        content = path.read_bytes() if path.is_file() else b""
        with contextlib.suppress(yaml.YAMLError, TypeError, KeyError, ValueError, RecursionError):
            if path == self.report:
                return _REPORT_TITLE not in content
            if path == self.plot:  # It is written after the one, and deleted before the other.
                return not (self.results.exists() or self.report.exists())
            if path == self.record:  # An edited copy of another run's is the user's.
                record = yaml.safe_load(content)
                is_begun = any((self.path / x).exists() for x in ("prepared", "training"))
                is_unedited = f"{dump_yaml(record)}\n".encode() == content
                return not ("jaxnmt" in record["versions"] and (is_begun or is_unedited))
            stored = json.loads(content)
            return not (stored["kind"] == kind and "format_version" in stored)
        return True


@dataclasses.dataclass(frozen=True)
class RunStage(Stage):
    """A stage of a `run`. `outputs` has each folder that it writes in, with globs for its files."""

    run: RunFolder
    area: str
    outputs: dict[Path, list[str]]

    @property
    def name(self) -> str:
        """Its place in the run folder, as in `monolingual/en`."""
        return self.folder.relative_to(self.run.path).as_posix()

    @property
    def is_costly(self) -> bool:
        """Whether it is training or back-translation, in which every host takes part."""
        return bool(STAGE_TYPES[self.area].progress) and REVERSE_OF not in self.recipe()

    def has_progress(self) -> bool:
        """Returns whether it holds any work that could be kept."""
        has_saved = not self.is_costly or any(self.folder.glob(STAGE_TYPES[self.area].progress))
        return bool(self.recipe()) and (has_saved or self.manifest() is not None)

    def kept_defaults(self, config: Config) -> Json:
        """Returns the values that the work was begun with, of the keys that are still unset."""
        recipe = self.recipe() if self.has_progress() else {}
        values = flatten(recipe)
        return {x: values[x] for x in recipe.get(UNSET, ()) if x in config.unset and x in values}

    def finish(self, results: Json) -> None:
        """Marks the work as done, with its files' checksums. Models carry theirs already."""
        files = [] if self.is_costly or self.area in ("training", "choice") else self._files()
        listed = {path.relative_to(self.run.path).as_posix(): checksum(path) for path in files}
        super().finish(results | {"sha256": listed})

    def corrupt_files(self) -> list[Path]:
        """Returns the files that are missing or have changed since the work was finished."""
        listed = (self.manifest() or {}).get("sha256", {})
        files = {self.run.path / name: expected for name, expected in listed.items()}
        return [path for path in files if not path.is_file() or checksum(path) != files[path]]

    def _files(self) -> list[Path]:
        return sorted(x for at, globs in self.outputs.items() for y in globs for x in at.glob(y))

    def has_model_alone(self) -> bool:
        """Returns whether a model that was trained here has outlived its deleted stage."""
        system, run = self.folder.name, self.run
        if self.area != "training" or (self.folder / RECIPE).exists():
            return False
        is_ours = run.curves(system).exists() or system in run.read_chosen()
        return is_ours and (run.model(system) / MANIFEST).exists()

    def user_owned_files(self) -> Path | None:
        """Returns a folder in which the stage would write, if what it holds is the user's."""
        model = self.run.model(self.folder.name)
        if self.area == "choice" and (manifest := self.manifest()):
            with contextlib.suppress(UserError):  # A damaged copy is still ours.
                (found := ModelFolder.open(model)).check_weights()
                return model if found.digest() != manifest["content"] else None
        if (self.folder / RECIPE).exists() or self.has_model_alone():
            return None
        places = [self.folder]
        if model in self.outputs:
            places += [model, self.run.last_models(self.folder.name)]
        return next((x for x in places if x.is_file() or any(x.glob("[!.]*"))), None)

    def reopen(self) -> None:
        """Marks the work as unfinished."""
        (self.folder / MANIFEST).unlink(missing_ok=True)

    def clear(self) -> None:
        """Deletes what the stage wrote, and nothing else. An empty recipe disowns it first."""
        self.begin({})
        self.reopen()
        for path in self._files():
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        self.tidy()

    def remove(self) -> None:
        """Deletes a cleared stage's folder, unless that holds a user's file."""
        if [path.name for path in self.folder.iterdir()] == [RECIPE]:
            (self.folder / RECIPE).unlink()
            self.tidy()

    def tidy(self) -> None:
        """Deletes the torn files that a kill leaves, and empty folders."""
        for folder in self.outputs:
            for torn in folder.rglob(f"{PARTIAL}{'[0-9a-f]' * 8}-*"):
                torn.unlink()
            for path in sorted(folder.glob("**/"), reverse=True):
                with contextlib.suppress(OSError):
                    path.rmdir()


def overwrite_refusal(path: Path) -> str:
    """Returns the refusal to write over a user's file."""
    return f"{path} is yours, and a run would write over it. Move it."
