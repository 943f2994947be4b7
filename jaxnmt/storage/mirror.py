"""fsspec addresses such as `gs://bucket/run`, mirrored in a temporary folder.

Whole files are got, put and deleted, and none is ever renamed or appended to. Only what is named
as an `output` is ever changed at its address. With a local path, each method does nothing.
"""

import atexit
import contextlib
import glob
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from jaxnmt.errors import UserError, describe
from jaxnmt.storage.files import MIRROR, PARTIAL, as_address
from jaxnmt.storage.manifests import CHECKPOINT_MARK, MANIFEST, RECIPE

LOCK, CLAIM = ".lock", ".claim"
# Files are put in the order of their writing that a kill relies on, and deleted in the reverse.
_PUSH_ORDER = {
    RECIPE: -2,
    "best-*": -1,
    "*.png": 1,
    MANIFEST: 2,
    CHECKPOINT_MARK: 3,
    "report.html": 4,
}

Location = str | os.PathLike[str]


class _Copy(NamedTuple):
    """A file that is alike on both sides. `version` is None if it was put from here."""

    version: str | None
    stamp: tuple[int, int, int]


class Mirror:
    """Local copies of remote files. Each of `guards` may refuse a push, by raising."""

    def __init__(self) -> None:
        self.guards: list[Callable[[], None]] = []
        self._root: Path | None = None
        self._cleanup = contextlib.ExitStack()
        self._copies: dict[Path, _Copy] = {}
        self._outputs: set[Path] = set()

    def place(self, name: Location) -> Path:
        """Returns the local path that stands for an address, or else the path itself."""
        match = re.fullmatch(r"([A-Za-z][\w:]+)://(.*)", str(name), re.DOTALL)
        if not match or match[1].lower() == "file":
            return Path(os.path.expanduser(match[2] if match else name))
        inside = Path(match[2])
        if ":" in match[1] or inside.is_absolute() or ".." in inside.parts or not inside.parts:
            raise UserError(f"{name} is no plain, full address. Write it as in gs://bucket/folder.")
        self._root = self._root or self._new_root()
        return self._root / match[1].lower() / inside

    def _new_root(self) -> Path:
        """The folder is locked, so that one whose process was killed can be told and deleted."""
        for old in Path(tempfile.gettempdir()).glob(f"{MIRROR}*/{LOCK}"):
            with contextlib.suppress(OSError), filelock.FileLock(old, blocking=False):
                shutil.rmtree(old.parent)
        root = Path(tempfile.mkdtemp(prefix=MIRROR)).resolve()
        self._cleanup.enter_context(filelock.FileLock(root / LOCK, thread_local=False))
        self._cleanup.callback(shutil.rmtree, root, ignore_errors=True)
        atexit.register(self.close)
        return root

    def fetch(self, name: Location) -> Path:
        """As `place`, with the file, the folder or the glob's matches brought there."""
        self.pull(path := self.place(name))
        return path

    def output(self, name: Location) -> Path:
        """As `place`, and from now on each `push` brings the address up to date with its copy."""
        if self.is_remote(path := self.place(name)):
            self._outputs.add(path)
        return path

    def writable(self, name: Location) -> Path:
        """As `output`, but an address that cannot be written is refused now, not after the work."""
        if self.is_remote(path := self.output(name)):
            with store(path) as (system, key):
                system.pipe_file(probe := f"{key}{PARTIAL}{uuid.uuid4().hex[:8]}", b"")
                system.rm_file(probe)
        return path

    def is_remote(self, path: Path) -> bool:
        """Returns whether a path stands for an address."""
        return self._root is not None and path.is_relative_to(self._root)

    def names_in(self, folder: Path) -> set[str]:
        """Returns what a folder holds, here or at its address, whether fetched or not."""
        names = set(os.listdir(folder)) if folder.is_dir() else set()
        if self.is_remote(folder):
            with store(folder) as (system, key), contextlib.suppress(FileNotFoundError):
                inside = (name.rstrip("/") for name in system.ls(key, detail=False))
                names |= {name.rpartition("/")[2] for name in inside if name != key}
        return names

    def pull(self, path: Path) -> None:
        """Gets what has changed at the address, and drops the copies of what has gone."""
        if not self.is_remote(path):
            return
        base = next(x for x in (path, *path.parents) if not glob.has_magic(as_address(x)))
        with store(base) as (system, root):
            found = system.find(root + str(path).removeprefix(str(base)), detail=True)
            if not found and base != path:
                found = system.glob(f"{root}/{path.relative_to(base)}", detail=True)
            wanted = {base / key.removeprefix(root).lstrip("/"): key for key in found}
            for file, key in wanted.items():
                if found[key]["type"] == "file" and _is_mirrored(file) and not key.endswith("/"):
                    self._get(system, key, repr(found[key]), file)
        for file in [x for x in self._copies if x.is_relative_to(path) and x not in wanted]:
            del self._copies[file]
            file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                os.removedirs(file.parent)  # Orbax would take an empty folder for a checkpoint.

    def _get(self, system: Any, key: str, version: str, file: Path) -> None:
        if file not in self._copies or self._copies[file].version not in (None, version):
            file.parent.mkdir(parents=True, exist_ok=True)
            system.get_file(key, str(file))
            self._copies[file] = _Copy(version, _stamp(file))
        self._copies[file] = self._copies[file]._replace(version=version)

    def push(self) -> None:
        """Puts the outputs' changed files, and then deletes those that have gone."""
        for guard in self.guards:
            guard()
        found = (x for each in self._outputs for x in (each, *each.rglob("*")))
        files = {x for x in found if x.is_file() and _is_mirrored(x)}
        for file in sorted(files, key=_push_order):
            self.put(file)
        gone = (x for x in self._copies.keys() - files if self._outputs & {x, *x.parents})
        for file in sorted(gone, key=_push_order, reverse=True):
            with store(file) as (system, key), contextlib.suppress(FileNotFoundError):
                system.rm_file(key)
            del self._copies[file]

    def put(self, file: Path) -> None:
        """Uploads one file, unless the address has it already."""
        known = self._copies.get(file)
        if self.is_remote(file) and (not known or known.stamp != _stamp(file)):
            stamp = _stamp(file)
            with store(file) as (system, key):
                system.put_file(str(file), key)
            self._copies[file] = _Copy(None, stamp)

    def push_or_keep(self) -> None:
        """Pushes at a command's end. Output that cannot be put is moved to where it will stay."""
        try:
            self.push()
        except UserError as error:
            kept = Path(tempfile.mkdtemp(prefix="jaxnmt-unsent-"))
            for path in filter(Path.exists, self._outputs):
                os.renames(path, kept / as_address(path).replace("://", "/", 1))
            raise UserError(f"{error} The output is kept in {kept}.") from None

    def close(self) -> None:
        """Deletes the copies."""
        self._cleanup.close()
        self._root, self._copies, self._outputs = None, {}, set()


@contextlib.contextmanager
def store(path: Path) -> Iterator[tuple[Any, str]]:
    """Yields the file system behind a mirrored path, and the path's name there."""
    import fsspec

    try:
        system, key = fsspec.url_to_fs(as_address(path))
        system.invalidate_cache()  # Other machines write there too.
        yield system, key
    except UserError:
        raise
    except Exception as error:  # Each file system raises kinds of its own.
        raise UserError(
            f"{as_address(path)} cannot be reached: {error}. Check the address and your access."
        ) from None


@contextlib.contextmanager
def errors_by_address() -> Iterator[None]:
    """Turns a failure into a `UserError` that names addresses, and not their copies."""
    try:
        yield
    except UserError as error:
        error.args = (as_address(error),)
        raise
    except OSError as error:
        raise UserError(as_address(describe(error))) from error


def _push_order(file: Path) -> tuple[int, Path]:
    return next((rank for name, rank in _PUSH_ORDER.items() if file.match(name)), 0), file


def _is_mirrored(file: Path) -> bool:
    return not file.name.startswith((PARTIAL, LOCK, CLAIM)) and ".." not in file.parts


def _stamp(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
