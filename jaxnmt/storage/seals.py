"""The hashes in a model's manifest, by which a damaged file is found and named.

They are kept under `sha256`, by file name. The weights carry their own, since training replaces
them alone. A model of release 0.1.0 has none in its manifest.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxnmt.errors import UserError
from jaxnmt.storage.manifests import MANIFEST

SEALS = "sha256"


def file_seal(path: Path) -> str:
    """The file's SHA-256, as `sha256sum` prints it."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def matches_seal(path: Path, seal: str) -> bool:
    """Whether the file exists and has this seal."""
    return path.is_file() and file_seal(path) == seal


def settings_seal(settings: Mapping[str, Any]) -> str:
    """The manifest's own seal. It leaves out `search`, which is a user's to edit."""
    fixed = {key: value for key, value in settings.items() if key != "search"}
    return hashlib.sha256(json.dumps(fixed, sort_keys=True).encode()).hexdigest()


def read_seals(folder: Path, manifest: Mapping[str, Any]) -> dict[str, str]:
    """The seals of the files beside a manifest, which is first checked against its own."""
    seals, settings = manifest.get(SEALS, {}), manifest.get("settings")
    if not (
        isinstance(seals, dict)
        and isinstance(settings, dict)
        and seals.get(MANIFEST) in (None, settings_seal(settings))
        and all(name.isprintable() and Path(name).name == name for name in seals)
    ):
        raise UserError(
            f"{folder / MANIFEST} is damaged, or was edited outside `search`. Copy it again."
        )
    return {name: seal for name, seal in seals.items() if name != MANIFEST}


def broken_seals(folder: Path, seals: Mapping[str, str]) -> list[Path]:
    """The sealed files that are missing or have changed."""
    return [folder / name for name, seal in seals.items() if not matches_seal(folder / name, seal)]
