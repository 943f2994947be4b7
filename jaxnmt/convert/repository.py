"""A published model's files, in a local folder or on Hugging Face's hub. None of them is run."""

import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import huggingface_hub
import yaml
from huggingface_hub import errors

from jaxnmt.errors import UserError
from jaxnmt.model_store import Origin

CONFIG = "config.json"

Family = Literal["marian", "m2m100", "t5"]  # NLLB is an M2M100, and mT5 and MADLAD are T5s.

_FAMILIES: dict[str, Family] = {"marian": "marian", "m2m_100": "m2m100", "t5": "t5", "mt5": "t5"}


@dataclasses.dataclass(frozen=True)
class Repository:
    """With a `revision`, `folder` is the hub's cache of that commit, filled as files are wanted."""

    name: str
    folder: Path
    revision: str | None = None

    @classmethod
    def open(cls, place: str | os.PathLike[str], revision: str | None = None) -> "Repository":
        """Returns the folder at `place` if there is one, or else the hub's model of that name."""
        path = Path(place).expanduser()
        if path.is_dir():
            if revision:
                raise UserError(f"{path} is a folder, which has no revisions. Leave that out.")
            if not (path / CONFIG).is_file():
                raise UserError(f"{path} has no {CONFIG}. Give a folder that transformers saved.")
            return cls(path.resolve().name, path)
        if path.exists():
            raise UserError(f"{path} is a file. Give the folder that holds it and its {CONFIG}.")
        with _hub_errors(name := str(place)):
            folder = Path(huggingface_hub.hf_hub_download(name, CONFIG, revision=revision)).parent
        return cls(name, folder, folder.name)

    def find(self, file: str) -> Path | None:
        """Returns the local path of one of the model's files, or None if it has no such file."""
        if file in self._listed:
            with _hub_errors(self.name):
                huggingface_hub.hf_hub_download(self.name, file, revision=self.revision)
        return self.folder / file if self.has(file) else None

    def has(self, file: str) -> bool:
        """Returns whether the model has a file, without downloading it."""
        return (self.folder / file).is_file() or file in self._listed

    def require(self, file: str) -> Path:
        """Does what `find` does, but refuses a model that lacks the file."""
        if not (path := self.find(file)):
            raise UserError(f"{self.name} has no {file}. Give the whole model, with its tokeniser.")
        return path

    def read_json(self, file: str) -> dict[str, Any]:
        """Returns a JSON file's keys, or none if there is no such file."""
        if not (path := self.find(file)):
            return {}
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(content := json.loads(path.read_bytes()), dict):
                return content
        raise damaged(path, "it is no JSON object")

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """The keys of the model's `config.json`."""
        return self.read_json(CONFIG)

    @property
    def family(self) -> Family:
        """The family that the model belongs to. An unknown one is refused."""
        if (kind := str(self.config.get("model_type"))) not in _FAMILIES:
            raise UserError(
                f"{self.name} has model_type {kind}, which cannot be imported. Give a Marian "
                "(OPUS-MT), M2M100, NLLB, T5, mT5 or MADLAD model."
            )
        return _FAMILIES[kind]

    @functools.cached_property
    def card(self) -> dict[str, Any]:
        """The keys at the top of the model's README, with every value as text."""
        path = self.find("README.md")
        parts = path.read_text("utf-8-sig", "replace").split("---", 2) if path else []
        with contextlib.suppress(yaml.YAMLError):
            if len(parts) == 3 and not parts[0].strip():
                keys = yaml.load(parts[1], yaml.BaseLoader)  # Any other reads `no` as false.
                return keys if isinstance(keys, dict) else {}
        return {}

    @property
    def origin(self) -> Origin:
        """The model's name, its revision, and the licence that its card names."""
        licence = self.card.get("license_name") or self.card.get("license")
        named = ", ".join(map(str, licence)) if isinstance(licence, list) else str(licence or "")
        return Origin(name=self.name, revision=self.revision, licence=named.strip() or None)

    @functools.cached_property
    def _listed(self) -> list[str]:
        """The files on the hub. Offline there are none, and what is in the cache must do."""
        if not self.revision or huggingface_hub.is_offline_mode():
            return []
        with _hub_errors(self.name):
            found = huggingface_hub.model_info(self.name, revision=self.revision).siblings
        return [each.rfilename for each in found or ()]


def damaged(path: Path, cause: object) -> UserError:
    """Returns the error for a published file that cannot be read."""
    return UserError(f"{path} is damaged: {cause}. Download or copy it again.")


@contextlib.contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise UserError(
            f"{name} is neither a folder nor a model's name, such as google-t5/t5-small."
        ) from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{name} has no such revision. Check it, or leave it out.") from None
    except errors.RepositoryNotFoundError:
        raise UserError(
            f"{name} is no folder, and Hugging Face shows no such model. Check the name. "
            "A private or gated model needs `hf auth login`."
        ) from None
    except errors.RemoteEntryNotFoundError:
        raise UserError(f"{name} has no {CONFIG}. Give a model for transformers.") from None
    except (OSError, errors.HTTPError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"{name} is no folder, and could not be downloaded: {cause}. "
            "Check the name and the network, or give a folder that holds a copy."
        ) from None
