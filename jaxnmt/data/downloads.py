"""Corpora named by an address: fetched once into the user's cache, and unpacked there."""

import hashlib
import tarfile
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, urldefrag, urlsplit

import filelock
import platformdirs

from jaxnmt import progress
from jaxnmt.config import Entry
from jaxnmt.errors import UserError

SECONDS_OF_SILENCE = 60


def localize(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """The entries, with a local path in the place of each address."""
    return tuple(
        {key: _local(value) for key, value in entry.items()}
        if isinstance(entry, dict)
        else _local(entry)
        for entry in entries
    )


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def _local(name: str) -> str:
    """An address may end in `#member=PATH&sha256=HASH`. A member may be a stem."""
    if not is_url(name):
        return name
    url, fragment = urldefrag(name)
    options = dict(parse_qsl(fragment.replace("+", "%2B"), keep_blank_values=True))
    member = PurePosixPath(options.get("member", ""))
    if options.keys() - {"member", "sha256"} or member.is_absolute() or ".." in member.parts:
        raise UserError(f"{name} has an odd ending. Write URL#member=PATH&sha256=HASH, or less.")
    key = hashlib.sha256(url.encode()).hexdigest()[:16]
    folder = platformdirs.user_cache_path("jaxnmt") / "downloads" / key
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".lock"):
        file = _fetch(url, options.get("sha256"), folder)
        return str(_unpack(file, url) / member if member.parts else file)


def _fetch(url: str, sha256: str | None, folder: Path) -> Path:
    import pooch
    import requests

    name = PurePosixPath(urlsplit(url).path).name.lstrip(".") or "download"
    cache = pooch.Pooch(folder, "", {name: sha256 and f"sha256:{sha256}"}, {name: url})
    try:
        return Path(cache.fetch(name, downloader=_download))
    except requests.RequestException as error:
        raise UserError(
            f"{url} could not be fetched: {error}. The same command goes on from where it stopped."
        ) from None
    except ValueError:
        raise UserError(f"{url} does not have the sha256 given. Check both.") from None


def _download(url: str, target: str, cache: Any) -> None:
    """pooch's own downloader starts from nothing after a break. This one asks for the rest."""
    import requests

    part, version = Path(cache.path, ".part"), Path(cache.path, ".version")
    have = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if have and version.exists() and (known := version.read_text()):
        # One byte again, so that the range is never empty. A changed file comes whole.
        headers |= {"Range": f"bytes={have - 1}-", "If-Range": known}
    with requests.get(url, headers=headers, stream=True, timeout=SECONDS_OF_SILENCE) as answer:
        answer.raise_for_status()
        start = have - 1 if answer.status_code == requests.codes.partial_content else 0
        total = (start + int(answer.headers.get("Content-Length", 0))) >> 20
        with part.open("ab") as stream, progress.task(f"Fetching {url}", total, "MB") as update:
            stream.truncate(start)
            version.write_text(
                answer.headers.get("ETag") or answer.headers.get("Last-Modified", "")
            )
            for block in answer.iter_content(2**16):
                start += stream.write(block)
                update(start >> 20)
    part.replace(target)


def _unpack(archive: Path, url: str) -> Path:
    folder = archive.with_name(f"unpacked-{archive.stat().st_mtime_ns}")
    scratch = folder.with_suffix(".partial")
    if not folder.exists():
        try:
            with progress.task(f"Unpacking {archive.name}", None):
                if zipfile.is_zipfile(archive):
                    with zipfile.ZipFile(archive) as zipped:
                        zipped.extractall(scratch)
                else:
                    with tarfile.open(archive) as tar:
                        tar.extractall(scratch, filter="data")
        except (tarfile.TarError, zipfile.BadZipFile, EOFError):
            raise UserError(
                f"{url} is no whole zip or tar archive. Leave out #member, or delete {archive}."
            ) from None
        scratch.mkdir(exist_ok=True)
        scratch.rename(folder)
    return folder
