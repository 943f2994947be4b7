"""The model folder: settings, splitters, vocabularies and weights, and nothing that is run."""

import contextlib
import dataclasses
import functools
import hashlib
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.numpy

from jaxnmt import __version__
from jaxnmt.config import schema
from jaxnmt.config.presets import PRESETS
from jaxnmt.config.resolve import ResolvedModel, resolve_model
from jaxnmt.config.sections import (
    ModelConfig,
    SearchConfig,
    TokenizerName,
    language_code,
)
from jaxnmt.errors import UserError
from jaxnmt.storage.files import replacing
from jaxnmt.storage.manifests import (
    MANIFEST,
    checksum,
    digest,
    json_digest,
    read_manifest,
    write_manifest,
)
from jaxnmt.tokenize.dictionary import DICTIONARY
from jaxnmt.tokenize.languages import language_of
from jaxnmt.tokenize.segmenter import StoredSegmenter, segmenter_files
from jaxnmt.tokenize.tokenizer import Tokenizer

if TYPE_CHECKING:
    from jaxnmt.models.protocol import Model

WEIGHTS = "weights.safetensors"
UNSURE = "unsure_below"  # It is among the weights, since training replaces that file alone.
REVERSE = "reverse/"  # It begins the names of those arrays that only the other direction uses.
_KIND = "model"
# The manifest has here each text file's checksum, and its own. The weights carry theirs, since
# training replaces them alone.
_CHECKSUMS = "sha256"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Origin:
    """Where an imported model came from. Only the hub gives a revision."""

    name: str
    revision: str | None = None
    licence: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """What a model's manifest says of it."""

    source: str
    target: str
    source_tokenizer: TokenizerName
    target_tokenizer: TokenizerName
    reversible: bool
    standard_codes: bool = False  # See `Tokenizer`.
    model: ModelConfig
    search: SearchConfig
    origin: Origin | None = None

    def __post_init__(self) -> None:
        language_code(self.source, "source")
        language_code(self.target, "target")
        for key in PRESETS[self.model.architecture]["tiny"].model:
            if not getattr(self.model, key):
                raise UserError(f"model.{key} is missing.")

    @classmethod
    def of(
        cls, source: Tokenizer, target: Tokenizer, model: ModelConfig, search: SearchConfig
    ) -> "ModelSettings":
        """Returns the settings of a new model that reads and writes with these tokenisers."""
        return cls(
            source=source.language,
            target=target.language,
            source_tokenizer=source.name,
            target_tokenizer=target.name,
            reversible=source.reversible,
            standard_codes=source.standard_codes,
            model=model,
            search=search,
        )

    @classmethod
    def from_json(cls, stored: Any) -> "ModelSettings":
        """Returns the settings that a manifest holds, or raises a UserError that names the key."""
        model = stored.get("model") if isinstance(stored, dict) else None
        if not (isinstance(model, dict) and "layout" in model):
            return schema.build(cls, stored)
        # An imported shape is more than a config's `model` section can hold.
        others = schema.build(cls, stored | {"model": resolve_model(ModelConfig()).to_json()})
        return dataclasses.replace(others, model=ResolvedModel.from_json(model))

    @property
    def shape(self) -> ResolvedModel:
        """The model's settings, with none left open."""
        return resolve_model(self.model)

    def to_json(self) -> dict[str, Any]:
        """Returns the settings as a manifest holds them."""
        stored = dataclasses.asdict(self) | {"model": self.shape.to_json()}
        return {key: value for key, value in stored.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    """Opening one loads no JAX, so that `segment` starts at once."""

    path: Path
    settings: ModelSettings

    @classmethod
    def open(cls, path: Path) -> "ModelFolder":
        """Reads the settings, and refuses a missing or damaged file by name.

        The weights' checksum is left until they are read.
        """
        if not (path / MANIFEST).is_file():
            inside = (
                sorted(each.parent for each in path.glob(f"**/{WEIGHTS}"))
                if (path / "models").is_dir()
                else []
            )
            example = inside[0] if inside else "DIR/models/baseline.ko-en"
            cause = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
            raise UserError(f"{path} is not a model folder: {cause}. Give one such as {example}.")
        manifest = read_manifest(path / MANIFEST, _KIND)
        try:
            settings = ModelSettings.from_json(manifest.get("settings"))
        except UserError as error:
            raise UserError(
                f"{path / MANIFEST} is damaged, or from a newer jaxnmt: {error}"
            ) from None
        folder = cls(path, settings)
        folder._check_files(_read_checksums(path, manifest))
        return folder

    def _check_files(self, checksums: Mapping[str, str]) -> None:
        for file in (*self._files, *(self.path / name for name in checksums)):
            if not file.is_file():
                raise UserError(f"{file} is missing. Copy the whole model folder.")
        for name, expected in checksums.items():
            if checksum(self.path / name) != expected:
                raise UserError(
                    f"{self.path / name} is damaged: its checksum is wrong. Copy it again. If you "
                    f"changed it yourself, delete its entry under `{_CHECKSUMS}` in {MANIFEST}."
                )
        for file in self._files[1:]:  # With no checksum, most cuts still show.
            if file.name not in checksums and not file.read_bytes().endswith(b"\n"):
                raise UserError(f"{file} is damaged: it ends inside a line. Copy it again.")

    def check_weights(self) -> None:
        """Refuses damaged weights by name. The same file is checked once a process."""
        _check_weights(self, checksum(self.path / WEIGHTS))

    def save(
        self, segmenters: Path, weights: Mapping[str, np.ndarray], extras: Sequence[Path]
    ) -> None:
        """Writes the model, with the codes and vocabularies in `segmenters`, and `extras`.

        Only the weights change when a run saves again, so the folder is always whole.
        """
        texts = [file for each in self.languages for file in segmenter_files(segmenters, each)]
        checksums = self._copy_in([*texts, *extras])
        with replacing(self.path / WEIGHTS) as scratch:
            safetensors.numpy.save_file(
                dict(weights), scratch, {"sha256": _array_checksum(weights)}
            )
            shutil.copymode(self._files[-1], scratch)  # safetensors makes it private.
        _write_manifest(self.path, self.settings.to_json(), checksums)

    def update(self, extras: Sequence[Path]) -> None:
        """Copies files into a saved model, and gives it this object's `search` settings."""
        checksums = self._copy_in(extras)
        settings, stored = _read_stored(self.path)
        wanted = settings | {"search": vars(self.settings.search)}
        if settings and (wanted, checksums) != (settings, stored):
            _write_manifest(self.path, wanted, checksums)

    def _copy_in(self, files: Sequence[Path]) -> dict[str, str]:
        """Copies those files that differ. Returns the checksums that the manifest should have."""
        settings, old = _read_stored(self.path)
        new = {file.name: checksum(file) for file in files}
        holding = {name: value for name, value in old.items() if new.get(name, value) == value}
        if holding != old:  # Or a kill would leave a new file under an old checksum.
            _write_manifest(self.path, settings, holding)
        for file in files:
            copy = self.path / file.name
            if not copy.is_file() or checksum(copy) != new[file.name]:
                _copy(file, copy)
        return old | new

    @property
    def languages(self) -> tuple[str, str]:
        """The source and the target."""
        return self.settings.source, self.settings.target

    @property
    def files(self) -> list[Path]:
        """Every file that is part of the model. The dictionary need not exist."""
        return [self.path / MANIFEST, *self._files, self.path / DICTIONARY]

    def segmenter(self, language: str) -> StoredSegmenter:
        """Returns the segmenter of one of the model's two languages."""
        settings = self.settings
        names = {
            settings.source: settings.source_tokenizer,
            settings.target: settings.target_tokenizer,
        }
        language = language_of(language, list(names)) or language
        if language not in names:
            raise UserError(
                f"{self.path} knows {' and '.join(names)}, not {language}. Name one of them."
            )
        tokenizer = Tokenizer(
            language, names[language], settings.reversible, settings.standard_codes
        )
        return StoredSegmenter.at(self.path, tokenizer)

    def digest(self) -> str:
        """Returns a hash of the weights, codes and vocabularies."""
        return digest(*self._files)

    def dictionary_content(self, search: SearchConfig) -> str | None:
        """Returns a hash of the dictionary, or None if this search does without it."""
        path = self.path / DICTIONARY
        return digest(path) if (search.fast or search.needs_dictionary) and path.exists() else None

    def units(self) -> list[tuple[Tokenizer, str]]:
        """Returns a value that two models share only if their ids mean the same text."""
        return [(each.tokenizer, each.digest) for each in map(self.segmenter, self.languages)]

    def read_weights(self) -> dict[str, np.ndarray]:
        """Returns the arrays by name, once their checksum has been checked."""
        try:
            with safetensors.safe_open(self.path / WEIGHTS, "numpy") as stored:
                weights = {name: stored.get_tensor(name) for name in stored.offset_keys()}
                metadata = stored.metadata() or {}
        except safetensors.SafetensorError as error:
            raise self._damaged(error) from None
        if metadata.get("sha256") != _array_checksum(weights):
            raise self._damaged("its checksum is wrong")
        return weights

    def read_network(self) -> dict[str, np.ndarray]:
        """Returns those of the arrays that are the network's."""
        weights = self.read_weights().items()
        return {name: x for name, x in weights if not name.startswith((UNSURE, REVERSE))}

    def unsure_below(self) -> float | None:
        """Returns the confidence under which a translation is unsure, if dev has set one."""
        with safetensors.safe_open(self.path / WEIGHTS, "numpy") as stored:
            return stored.get_tensor(UNSURE).item() if UNSURE in stored.offset_keys() else None

    def load_model(self) -> "Model":
        """Returns the network, with its weights."""
        from jaxnmt.models.architectures import model_shape, with_arrays

        source, target = (len(self.segmenter(each).load().vocabulary) for each in self.languages)
        try:
            return with_arrays(
                model_shape(self.settings.shape, (source, target)), self.read_network()
            )
        except ValueError as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> UserError:
        return UserError(f"{self.path / WEIGHTS} is damaged: {cause}. Copy it again.")

    @property
    def _files(self) -> list[Path]:
        texts = [file for each in self.languages for file in segmenter_files(self.path, each)]
        return [self.path / WEIGHTS, *texts]


def open_alike(paths: Sequence[Path]) -> list[ModelFolder]:
    """Opens models for an ensemble or an average, and refuses any whose units differ."""
    if not paths:
        raise UserError("No model is named. Give a folder such as DIR/models/baseline.ko-en.")
    first, *others = folders = list(map(ModelFolder.open, paths))
    for other in others:
        if other.units() != first.units():
            raise UserError(
                f"{first.path} and {other.path} differ in direction or vocabulary. "
                "Give models of one direction, trained on the same prepared data."
            )
    return folders


@functools.lru_cache(64)
def _check_weights(folder: ModelFolder, version: str) -> None:
    folder.read_weights()


def _read_checksums(folder: Path, manifest: Mapping[str, Any]) -> dict[str, str]:
    """Returns the checksums of the files beside a manifest, after checking the manifest's."""
    checksums, settings = manifest.get(_CHECKSUMS, {}), manifest.get("settings")
    if not (
        isinstance(checksums, dict)
        and isinstance(settings, dict)
        and checksums.get(MANIFEST) in (None, _settings_checksum(settings))
        and all(name.isprintable() and Path(name).name == name for name in checksums)
    ):
        raise UserError(
            f"{folder / MANIFEST} is damaged, or was edited outside `search`. Copy it again."
        )
    return {name: value for name, value in checksums.items() if name != MANIFEST}


def _settings_checksum(settings: Mapping[str, Any]) -> str:
    """It leaves out `search`, which is a user's to edit."""
    return json_digest({key: value for key, value in settings.items() if key != "search"})


def _read_stored(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns a manifest's settings and checksums, which are empty if it is missing or damaged."""
    with contextlib.suppress(FileNotFoundError, UserError):
        manifest = read_manifest(path / MANIFEST, _KIND)
        checksums = _read_checksums(path, manifest)
        return manifest["settings"], checksums
    return {}, {}


def _write_manifest(path: Path, settings: Mapping[str, Any], checksums: Mapping[str, str]) -> None:
    listed = dict(sorted({**checksums, MANIFEST: _settings_checksum(settings)}.items()))
    content = {"jaxnmt": __version__, "settings": settings, _CHECKSUMS: listed}
    write_manifest(path / MANIFEST, _KIND, content, crc=False)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def _array_checksum(weights: Mapping[str, np.ndarray]) -> str:
    total = hashlib.sha256()
    for name in sorted(weights):
        total.update(np.ascontiguousarray(weights[name]))
    return total.hexdigest()
