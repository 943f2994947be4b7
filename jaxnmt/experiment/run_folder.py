"""The run folder: every path in it, and which of its files are jaxnmt's."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from jaxnmt.errors import UserError
from jaxnmt.storage.manifests import RECIPE, Stage

_UNITS = "codes.{language} vocabulary.{language}"
_SHARDS = "shards/[0-9]*.{language} tokens dropped.tsv"
_HELD_OUT = "dev.{language} dev.[0-9]*.{language} test.{language} test.[0-9]*.{language}"
_MODEL = f"manifest.json weights.safetensors dictionary.txt {_UNITS}"
# Each folder of stages, their kind, and the files that one of them writes.
_AREAS = {
    "prepared": ("prepared data", f"{_SHARDS} {_UNITS} {_HELD_OUT}"),
    "recut": ("recut data", _SHARDS),
    "monolingual": ("monolingual text", "text.{language} dropped.tsv"),
    "selected": ("selected text", "text.{language}"),
    "backtranslation": (
        "back-translation",
        "chunks/[0-9]*.tsv synthetic.{language} scores.txt reasons.txt skipped.tsv",
    ),
    "synthetic": ("synthetic data", _SHARDS),
    "dictionary": ("dictionary", "dictionary.txt"),
    "training": ("training", "checkpoints/[0-9]* settings.json best-[0-9]*.safetensors"),
    "translations": ("translation", "output.{language}"),
    "choice": ("choice", ""),
}
_REPORT_TITLE = b"<title>jaxnmt: "


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """A run's folder or a comparison's. A system is named as in `baseline.ko-en`."""

    path: Path
    languages: tuple[str, ...]

    def __post_init__(self) -> None:
        # The files of a run that was begun with other languages are still its own.
        begun = Stage(self.path / "prepared", _AREAS["prepared"][0]).recipe()
        others = [begun[key] for key in ("source", "target") if begun]
        object.__setattr__(self, "languages", tuple({*self.languages, *others}))

    @property
    def record(self) -> Path:
        """Every setting, and what was chosen for those left open."""
        return self.path / "config.yaml"

    @property
    def defaults(self) -> Path:
        """The defaults of the release that began the run."""
        return self.path / "defaults.json"

    @property
    def results(self) -> Path:
        """The scores, for programs."""
        return self.path / "results.json"

    @property
    def report(self) -> Path:
        """The scores, for people."""
        return self.path / "report.html"

    @property
    def plot(self) -> Path:
        """A comparison's plot of F1 against a word's rank."""
        return self.path / "f1-by-rank.png"

    @property
    def demo_corpus(self) -> Path:
        """The demo's generated text."""
        return self.path / "demo-corpus"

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

    def stage(self, area: str, name: str = "") -> Stage:
        """Returns a stage by its place, as in `stage("monolingual", "en")`."""
        kind, files = _AREAS[area]
        outputs = {self.path / area / name: self._globs(files)}
        if area == "training":
            outputs[self.model(name)] = self._globs(_MODEL)
            outputs[self.last_models(name)] = [f"[0-9]*/{x}" for x in self._globs(_MODEL)]
            outputs[self.curves(name)] = ["events.out.tfevents.*", "plugins/profile"]
        if area == "choice":
            outputs[self.model(name)] = self._globs(_MODEL)
        return Stage(self.path / area / name, kind, outputs)

    def _globs(self, files: str) -> list[str]:
        return sorted({x.format(language=each) for x in files.split() for each in self.languages})

    def begun_stages(self) -> Iterator[Stage]:
        """Yields the stages that a run has begun here. A job under a name of the user's is not."""
        language = "|".join(self.languages)
        direction = f"({language})-({language})"
        name = rf"({language})(\.\d+)?(\.back|\.given)?|.+\.({direction}|single|ensemble)"
        for area in _AREAS:
            for recipe in sorted(self.path.glob(f"{area}/*/{RECIPE}")):
                if re.fullmatch(direction if area == "recut" else name, recipe.parent.name):
                    yield self.stage(area, recipe.parent.name)

    def users_model(self, system: str) -> Path | None:
        """Returns what stands where a system saves its models, if no training here put it there."""
        is_begun = self.stage("training", system).folder.joinpath(RECIPE).exists()
        if is_begun or self.curves(system).exists() or system in self.read_chosen():
            return None
        return next(filter(holds_files, (self.model(system), self.last_models(system))), None)

    def read_chosen(self) -> dict:
        """Returns what the record says was chosen, or nothing if there is no readable record."""
        with contextlib.suppress(OSError, yaml.YAMLError, TypeError, KeyError):
            return {**yaml.safe_load(self.record.read_bytes())["chosen"]}
        return {}

    def is_users(self, path: Path, kind: str = "results") -> bool:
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
                is_whole = is_begun or dump_yaml(record).encode() == content
                return not ("jaxnmt" in record["versions"] and is_whole)
            stored = json.loads(content)
            wanted = "defaults" if path == self.defaults else kind
            return not (stored["kind"] == wanted and "format_version" in stored)
        return True


def in_the_way(path: Path) -> UserError:
    """Returns the refusal to write over a file that the user has added since the plan was made."""
    return UserError(f"{path} is yours. Move it, and give the same command again.")


def holds_files(path: Path) -> bool:
    """Returns whether a path is a file, or a folder with anything in it that is not hidden."""
    return path.is_file() or any(path.glob("[!.]*"))


def dump_yaml(content: object) -> str:
    """Returns the text of a config.yaml with this content."""
    return yaml.safe_dump(json.loads(json.dumps(content)), sort_keys=False, allow_unicode=True)
