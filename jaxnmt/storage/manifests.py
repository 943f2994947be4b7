"""Checksums, manifests, and the stage: a folder that says what it was made from."""

import dataclasses
import functools
import hashlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxnmt.errors import UserError
from jaxnmt.storage.files import write_lines

FORMAT_VERSION = 2
_FORMAT_1_KINDS = ("model", "results", "comparison")  # They have not changed since then.
MANIFEST, RECIPE, CHECKPOINT_MARK = "manifest.json", "recipe.json", "_CHECKPOINT_METADATA"
UNSET = "unset"  # A recipe lists here the keys that the config left to their defaults.
NEEDS = "needs"  # And here the stages that the work was made from.
_LARGE_FILE_BYTES = 2**20

Json = dict[str, Any]


def checksum(path: Path) -> str:
    """Returns a file's SHA-256, as `sha256sum` prints it. A large file is read once a process."""
    status = path.stat()
    if status.st_size < _LARGE_FILE_BYTES:  # It could change twice in a tick of the file's clock.
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return _large_checksum(path, status.st_ino, status.st_size, status.st_ctime_ns)


@functools.lru_cache(4096)
def _large_checksum(path: Path, *version: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(*paths: Path) -> str:
    """Returns a hash of the files' content alone, so that a folder can move."""
    return hashlib.sha256(bytes.fromhex("".join(map(checksum, paths)))).hexdigest()


def json_digest(content: Any) -> str:
    """Returns a hash of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def as_json(content: Any) -> Any:
    """Returns a value as it would be read back, with lists for tuples."""
    return json.loads(json.dumps(content))


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Json:
    """Returns the values of nested mappings by their dotted keys."""
    flat: Json = {}
    for key, value in tree.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def write_manifest(path: Path, kind: str, content: Mapping[str, Any], *, crc: bool = True) -> None:
    """Writes JSON that names its kind and format. With `crc`, editing it counts as damage."""
    manifest = as_json({"kind": kind, "format_version": _version_of(kind), **content})
    manifest |= {"crc32": _crc32(manifest)} if crc else {}
    write_lines(path, [json.dumps(manifest, indent=2, ensure_ascii=False)])


def read_manifest(path: Path, kind: str) -> Json:
    """Returns what `write_manifest` was given. Refuses damage, another kind or a newer format."""
    damaged = UserError(f"{path} is damaged, or is not jaxnmt's. Restore it.")
    try:
        manifest = json.loads(path.read_bytes())
        found, version = manifest["kind"], int(manifest["format_version"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise damaged from None
    if found != kind:
        raise UserError(f"{path.parent} is a {found} folder. Give a {kind} folder.")
    if version > _version_of(kind):
        raise UserError(
            f"{path} has format_version {version}, and this jaxnmt reads up to "
            f"{_version_of(kind)}. Upgrade jaxnmt."
        )
    if manifest.pop("crc32", None) not in (None, _crc32(manifest)):
        raise damaged
    return {key: x for key, x in manifest.items() if key not in ("kind", "format_version")}


def _version_of(kind: str) -> int:
    return 1 if kind in _FORMAT_1_KINDS else FORMAT_VERSION


def _crc32(manifest: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(manifest, sort_keys=True).encode())


def changed_keys(old: Json, new: Json) -> list[str]:
    """Returns the dotted keys in which a new recipe differs from a stored one.

    A key that both leave to its default is no change, and nor is such a key if the stored recipe
    lacks it. So a release with other defaults, or more keys, makes no finished work stale.
    """
    before, after = flatten(old), flatten(as_json(new))
    defaults = {x for x in new.get(UNSET, ()) if x in old.get(UNSET, ()) or x not in before}
    changed = {key for key, value in after.items() if before.get(key) != value}
    return sorted(changed - defaults - {UNSET, NEEDS})


@dataclasses.dataclass(frozen=True)
class Stage:
    """A folder that one piece of work fills: its recipe is written first, and its manifest last."""

    folder: Path
    kind: str

    def recipe(self) -> Json:
        """Returns the settings and the hashes of input that the work was begun with, if it was."""
        path = self.folder / RECIPE
        return read_manifest(path, self.kind) if path.exists() else {}

    def recipe_digest(self) -> str:
        """Returns a hash of the recipe's values, for the recipes of later stages to hold."""
        return json_digest(self.recipe() | {UNSET: None, NEEDS: None})

    def manifest(self) -> Json | None:
        """Returns the results that the work finished with, or None if it has not."""
        path = self.folder / MANIFEST
        return read_manifest(path, self.kind) if path.exists() and self.recipe() else None

    def begin(self, recipe: Json) -> None:
        """Records what the work is made from."""
        write_manifest(self.folder / RECIPE, self.kind, recipe)

    def finish(self, results: Json) -> None:
        """Marks the work as done."""
        write_manifest(self.folder / MANIFEST, self.kind, results)
