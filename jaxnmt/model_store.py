"""The model folder: settings, splitters, vocabularies and weights, and nothing that is run."""

import contextlib
import dataclasses
import hashlib
import logging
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
    Config,
    ModelConfig,
    SearchConfig,
    TokenizerName,
    language_code,
)
from jaxnmt.errors import UserError
from jaxnmt.storage.files import replacing
from jaxnmt.storage.manifests import MANIFEST, digest, read_manifest, write_manifest
from jaxnmt.storage.seals import (
    SEALS,
    broken_seals,
    file_seal,
    matches_seal,
    read_seals,
    settings_seal,
)
from jaxnmt.tokenize.dictionary import DICTIONARY
from jaxnmt.tokenize.languages import language_of
from jaxnmt.tokenize.segmenter import StoredSegmenter, segmenter_files
from jaxnmt.tokenize.tokenizer import Tokenizer

if TYPE_CHECKING:
    from jaxnmt.models.protocol import Model

log = logging.getLogger(__name__)

WEIGHTS = "weights.safetensors"
UNSURE = "unsure_below"  # It is among the weights, since training replaces that file alone.
_KIND = "model"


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
    standard_codes: bool = False  # A manifest of the first release has no such key.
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
    def of(cls, config: Config, languages: tuple[str, str], model: ModelConfig) -> "ModelSettings":
        """Returns the settings of a config's model, from the first language to the second.

        The text rules stay on, so that an older run, which has them off, takes none from its model.
        """
        source, target = (Tokenizer.of(each, config.segmentation) for each in languages)
        return cls(
            source=languages[0],
            target=languages[1],
            source_tokenizer=source.name,
            target_tokenizer=target.name,
            reversible=config.segmentation.reversible,
            standard_codes=config.segmentation.standard_codes,
            model=model,
            search=config.search.with_text_rules(),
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
        folder._check_files(read_seals(path, manifest))
        return folder

    def _check_files(self, seals: Mapping[str, str]) -> None:
        broken = broken_seals(self.path, seals)
        if missing := [each for each in (*self._files, *broken) if not each.is_file()]:
            raise UserError(f"{missing[0]} is missing. Copy the whole model folder.")
        if broken:
            raise UserError(
                f"{broken[0]} is damaged: its checksum is wrong. Copy it again. If you changed "
                f"it yourself, delete its entry under `{SEALS}` in {MANIFEST}."
            )
        for file in self._files[1:]:  # With no seal, most cuts still show.
            if file.name not in seals and not file.read_bytes().endswith(b"\n"):
                raise UserError(f"{file} is damaged: it ends inside a line. Copy it again.")

    def save(
        self, segmenters: Path, weights: Mapping[str, np.ndarray], extras: Sequence[Path]
    ) -> None:
        """Writes the model, with the codes and vocabularies in `segmenters`, and `extras`.

        Only the weights change when a run saves again, so the folder is always whole.
        """
        texts = [file for each in self.languages for file in segmenter_files(segmenters, each)]
        seals = self._copy_in([*texts, *extras])
        with replacing(self.path / WEIGHTS) as scratch:
            safetensors.numpy.save_file(dict(weights), scratch, {"sha256": _checksum(weights)})
            shutil.copymode(self._files[-1], scratch)  # safetensors makes it private.
        _write_manifest(self.path, self.settings.to_json(), seals)

    def update(self, extras: Sequence[Path]) -> None:
        """Copies files into a saved model, and gives it this object's `search` settings."""
        seals = self._copy_in(extras)
        settings, stored = _read_stored(self.path)
        wanted = settings | {"search": vars(self.settings.search)}
        if settings and (wanted, seals) != (settings, stored):
            _write_manifest(self.path, wanted, seals)

    def _copy_in(self, files: Sequence[Path]) -> dict[str, str]:
        """Copies those files that differ, and returns the seals that the manifest should have."""
        settings, seals = _read_stored(self.path)
        new = {file.name: file_seal(file) for file in files}
        holding = {name: seal for name, seal in seals.items() if new.get(name, seal) == seal}
        if holding != seals:  # Or a kill would leave a new file under an old seal.
            _write_manifest(self.path, settings, holding)
        for file in files:
            if not matches_seal(self.path / file.name, new[file.name]):
                _copy(file, self.path / file.name)
        return seals | new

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

    def content(self) -> str:
        """Returns a hash of the weights, codes and vocabularies."""
        return digest(*self._files)

    def dictionary_content(self, search: SearchConfig) -> str | None:
        """Returns a hash of the dictionary, or None if this search does without it."""
        path = self.path / DICTIONARY
        return digest(path) if (search.fast or search.needs_dictionary) and path.exists() else None

    def units(self) -> list[tuple[Tokenizer, str]]:
        """Returns a value that two models share only if their ids mean the same text."""
        return [(each.tokenizer, each.content) for each in map(self.segmenter, self.languages)]

    def read_weights(self) -> dict[str, np.ndarray]:
        """Returns the arrays by name, once their checksum has been checked."""
        try:
            with safetensors.safe_open(self.path / WEIGHTS, "numpy") as stored:
                weights = {name: stored.get_tensor(name) for name in stored.offset_keys()}
                metadata = stored.metadata() or {}
        except safetensors.SafetensorError as error:
            raise self._damaged(error) from None
        if metadata.get("sha256") != _checksum(weights):
            raise self._damaged("its checksum is wrong")
        return weights

    def read_network(self) -> dict[str, np.ndarray]:
        """Returns those of the arrays that are the network's."""
        return {name: array for name, array in self.read_weights().items() if name != UNSURE}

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


def restore_sealed_files(paths: Sequence[Path]) -> None:
    """Replaces each model's damaged files with whole copies from the others, if any has one."""
    for path in paths:
        seals = _read_stored(path)[1]
        for file in broken_seals(path, seals):
            copies = (other / file.name for other in paths)
            if whole := next((x for x in copies if matches_seal(x, seals[file.name])), None):
                log.warning("%s is damaged. It is restored from %s.", file, whole)
                _copy(whole, file)


def _read_stored(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """A manifest's settings and seals, which are empty if it is missing or damaged."""
    with contextlib.suppress(FileNotFoundError, UserError):
        manifest = read_manifest(path / MANIFEST, _KIND)
        seals = read_seals(path, manifest)
        return manifest["settings"], seals
    return {}, {}


def _write_manifest(path: Path, settings: Mapping[str, Any], seals: Mapping[str, str]) -> None:
    sealed = dict(sorted({**seals, MANIFEST: settings_seal(settings)}.items()))
    content = {"jaxnmt": __version__, "settings": settings, SEALS: sealed}
    write_manifest(path / MANIFEST, _KIND, content, sealed=False)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def _checksum(weights: Mapping[str, np.ndarray]) -> str:
    total = hashlib.sha256()
    for name in sorted(weights):
        total.update(np.ascontiguousarray(weights[name]))
    return total.hexdigest()
