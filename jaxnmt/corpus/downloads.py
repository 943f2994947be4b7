"""Corpora named by an address: fetched once into the user's cache, and unpacked there."""

import contextlib
import hashlib
import json
import re
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, urldefrag, urlsplit

import filelock
import platformdirs

from jaxnmt.config.sections import Entry
from jaxnmt.errors import UserError
from jaxnmt.runtime import progress
from jaxnmt.storage.files import read_start

SECONDS_OF_SILENCE = 60
_INSPECTED_BYTES = 8192
# HTML, or an object store's <Error>. WMT's SGML starts with other tags.
_PAGE = re.compile(
    r"\s*(?><\?xml.*?>\s*|<!--.*?-->\s*)*<(!doctype\s+html|html|head|body|h1|error)[\s>]",
    re.IGNORECASE | re.DOTALL,
)


def localize(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """Returns the entries, with a local path in the place of each address."""
    return tuple(
        {
            key: _local(x) if isinstance(x, str) else tuple(map(_local, x))
            for key, x in entry.items()
        }
        if isinstance(entry, dict)
        else _local(entry)
        for entry in entries
    )


def is_url(name: str) -> bool:
    """Returns whether the name is an `http` or `https` address."""
    return name.lower().startswith(("http://", "https://"))


def _local(name: str) -> str:
    """Returns the local path of `URL#member=PATH&sha256=HASH`. A member may be a stem."""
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
        file = folder / (PurePosixPath(urlsplit(url).path).name.lstrip(".") or "download")
        sha256 = options.get("sha256")
        _fetch(url, sha256, file)
        if member.parts and (unpacked := _unpack(file)):
            return str(unpacked / member)
        if member.parts:
            fault = "is no whole zip or tar archive, which #member needs"
        elif sha256 or not (fault := _fault(file)):  # A hash vouches for whatever it holds.
            return str(file)
        if not sha256:
            file.unlink()
        cure = "" if member.parts else " If it is the corpus, add #sha256= and its hash."
        raise UserError(f"What {url} gave {fault}. Check the address, or try again later.{cure}")


def _fault(file: Path) -> str:
    """Returns why a download is no corpus, or else "". Servers send errors with status 200."""
    if (start := read_start(file, _INSPECTED_BYTES)) is None:
        return f"is no {file.suffix} file"
    if not (text := start.decode("utf-8-sig", "replace").strip()):
        return "is empty" if len(start) < _INSPECTED_BYTES else ""
    if _PAGE.match(text):
        return "is a web page, not a corpus"
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(text), dict) and not _holds_records(message):
            return f"is the message {text!r:.200}, not a corpus"
    return ""


def _holds_records(message: dict[str, Any]) -> bool:
    """Whether a small JSON object may be a corpus: one record, or a wrapper round several."""
    lists = (x for key, x in message.items() if isinstance(x, list) and "error" not in key.lower())
    return "translation" in message or any(x and isinstance(x[0], dict) for x in lists)


def _fetch(url: str, sha256: str | None, file: Path) -> None:
    """Downloads into `file`, unless that is there already and has the hash, if one is given."""
    import pooch
    import requests

    hashes = {file.name: sha256 and f"sha256:{sha256}"}
    try:
        pooch.Pooch(file.parent, "", hashes, {file.name: url}).fetch(
            file.name, downloader=_download
        )
    except requests.RequestException as error:
        raise UserError(
            f"{url} could not be fetched: {error}. The same command goes on from where it stopped."
        ) from None
    except ValueError:
        raise UserError(f"{url} does not have the sha256 given. Check both.") from None


def _download(url: str, target: str, cache: Any) -> None:
    """Downloads for pooch, and resumes after a break, which its built-in downloader cannot."""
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


def _unpack(archive: Path) -> Path | None:
    """Returns the folder of the archive's files, or None if it is no whole zip or tar archive."""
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
        except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error):
            shutil.rmtree(scratch, ignore_errors=True)
            return None
        scratch.mkdir(exist_ok=True)
        scratch.rename(folder)
    return folder
