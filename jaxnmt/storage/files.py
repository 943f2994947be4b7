"""The one place where bytes become lines, and where outputs appear whole or not at all."""

import codecs
import contextlib
import fcntl
import glob
import io
import lzma
import os
import re
import shutil
import stat
import sys
import tempfile
import unicodedata
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from xopen import xopen

from jaxnmt.errors import UserError

T = TypeVar("T")

STANDARD_STREAM = Path("-")
COMPRESSION_SUFFIXES = (".gz", ".xz", ".zst", ".bz2")
MAX_LINE_CHARACTERS = 10_000_000
PARTIAL = ".partial-"  # Begins the name of a file that is being written.
MIRROR = "jaxnmt-mirror-"  # Begins the name of a temporary folder of remote files' copies.

# Python's decoders report a byte offset in a buffer, but users need a line number. So bad bytes
# become a lone surrogate, which no valid text holds, and the line that has one is refused.
_UNDECODABLE = "\udc80"
codecs.register_error("jaxnmt.mark", lambda error: (_UNDECODABLE, error.end))  # type: ignore[attr-defined]
# Latin letters in UTF-16 are valid UTF-8, with a NUL beside each. Its BOM would have been refused.
_UTF_16 = re.compile(r"(?:[^\0]\0{1,3}){4}")
_FIRST_LINES = 10  # Are searched for that.
_MOST_STRAY_CRS = 9  # In a first line that LF ends.

_ENCODING_HINT = (
    "Save it as UTF-8, or name its encoding with --encoding (data.encoding in a config), "
    "such as cp949 or utf-16."
)


def normalize(text: str) -> str:
    """Returns NFC, with each run of whitespace as one space and none at either end."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def spreadsheet_cell(text: str) -> str:
    """Returns text that a spreadsheet takes for no formula and no open quotation."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def check_sentences(sentences: Iterable[str]) -> Iterable[str]:
    """Returns the sentences, and raises `TypeError` for anything but several strings."""
    if isinstance(sentences, str | bytes | os.PathLike):
        raise TypeError("Give a list of sentences, not one string or a path.")
    return map(_check_sentence, sentences)


def _check_sentence(sentence: object) -> str:
    if not isinstance(sentence, str):
        raise TypeError(f"Each sentence must be a string, and {sentence!r:.60} is not.")
    return sentence


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Returns the normalised lines of a text file."""
    return map(normalize, read_raw_lines(path, encoding))


def read_raw_lines(
    path: Path, encoding: str = "utf-8", hint: str = _ENCODING_HINT
) -> Iterator[str]:
    """Yields the lines of a plain or compressed file, or of standard input. Only LF ends a line."""
    with open_bytes(path) as binary:
        yield from decoded_lines(binary, path, encoding, hint)


def decoded_lines(
    binary: IO[bytes], path: Path, encoding: str, hint: str = _ENCODING_HINT
) -> Iterator[str]:
    """Yields the lines of a file's bytes. An error names the file by its `path`."""
    with decoding(path, encoding, hint):
        text = io.TextIOWrapper(binary, encoding, errors="jaxnmt.mark", newline="\n")
        try:
            yield from _checked_lines(text, display_name(path), encoding, hint)
        finally:
            text.detach()


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Yields a file's bytes, decompressed. A fault in reading them becomes a `UserError`."""
    name = display_name(path)
    try:
        with _open_binary(path) as binary:
            yield binary
    except FileNotFoundError:
        raise UserError(f"{name} does not exist. Check the path and the working folder.") from None
    except _read_errors() as error:
        raise UserError(f"{name} cannot be read: {error}. Give a whole, readable file.") from None


@contextlib.contextmanager
def decoding(path: Path, encoding: str, hint: str = _ENCODING_HINT) -> Iterator[None]:
    """Turns an unknown encoding, or a failure to decode the file, into a `UserError`."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise UserError(f"{encoding!r} is no text encoding. Try utf-8, cp949 or utf-16.") from None
    try:
        yield
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        if "BOM" in str(cause):
            hint = f"Name its byte order too: {encoding}-le or {encoding}-be."
        raise UserError(f"{display_name(path)} is not {encoding} text: {cause}. {hint}") from None


def read_start(path: Path, size: int) -> bytes | None:
    """A file's first bytes, decompressed. None if it is not compressed as its name says."""
    try:
        with _open_binary(path) as binary:
            return binary.read(size)
    except _read_errors():
        return None


def _open_binary(path: Path) -> contextlib.AbstractContextManager[IO[bytes]]:
    if path == STANDARD_STREAM:
        return contextlib.nullcontext(sys.stdin.buffer)
    if path.suffix.lower() in COMPRESSION_SUFFIXES:
        return xopen(path, "rb", threads=0)
    return path.open("rb")


def _read_errors() -> tuple[type[Exception], ...]:
    """xopen picks among several libraries, whose errors share no base class."""
    loaded = [("isal.isal_zlib", "error"), ("zlib_ng.zlib_ng", "error")]
    loaded += [("backports.zstd", "ZstdError"), ("compression.zstd", "ZstdError")]
    others = (getattr(sys.modules[name], error) for name, error in loaded if name in sys.modules)
    return (OSError, EOFError, lzma.LZMAError, zlib.error, *others)


def _checked_lines(text: IO[str], name: str, encoding: str, hint: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 2), ""), 1):
        if _UNDECODABLE in line:
            raise UserError(f"{name}, line {number}: this is not {encoding} text. {hint}")
        if number <= _FIRST_LINES and "\0" in line and _UTF_16.search(line):
            raise UserError(
                f"{name}, line {number}: every other byte is NUL, as in UTF-16 with no BOM. "
                + hint.replace("cp949 or utf-16", "utf-16-le or utf-16-be")
            )
        if number == 1:
            line = line.removeprefix("\ufeff")
            if line.rstrip("\r\n").count("\r") > (_MOST_STRAY_CRS if line.endswith("\n") else 0):
                raise UserError(f"{name} ends its lines with CR alone. Save it with LF or CRLF.")
        line = line.removesuffix("\n").removesuffix("\r")
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{name}, line {number}: over {MAX_LINE_CHARACTERS:,} characters. "
                "Put one sentence on each line."
            )
        yield line


def open_text(pattern: Path, encoding: str = "utf-8") -> tuple[Iterator[str], int | None]:
    """The normalised lines of a file or a glob, and their number.

    Files are read through first, so that a fault shows early. A stream has no count.
    """
    paths = find_files(pattern)
    lines = (line for path in paths for line in read_lines(path, encoding))
    if not all(path != STANDARD_STREAM and path.is_file() for path in paths):
        return lines, None
    return lines, sum(1 for path in paths for _ in read_raw_lines(path, encoding))


def read_aligned(paths: Sequence[Path], encoding: str = "utf-8") -> list[list[str]]:
    """The lines of small files that must all be as long as the first."""
    texts = [list(read_lines(path, encoding)) for path in paths]
    for path, lines in zip(paths[1:], texts[1:], strict=True):
        check_aligned(paths[0], len(texts[0]), path, len(lines))
    return texts


def as_address(text: object) -> str:
    """Returns a path or a message with addresses in the place of their local copies."""
    if MIRROR not in str(text):
        return str(text)
    mirrors = re.escape(str(Path(tempfile.gettempdir()).resolve() / MIRROR))
    return re.sub(rf"{mirrors}\w+/(\w+)/", r"\1://", str(text))


def display_name(path: Path) -> str:
    """Returns what a message calls an input."""
    return "standard input" if path == STANDARD_STREAM else str(path)


def expand(pattern: str | Path) -> list[Path]:
    """The path itself if it exists, else the sorted matches of it as a glob."""
    path = Path(pattern)
    if path == STANDARD_STREAM or os.path.exists(path):
        return [path]
    return sorted(map(Path, glob.glob(str(path), recursive=True)))


def find_files(pattern: str | Path) -> list[Path]:
    """As `expand`, but there must be a match."""
    if not (paths := expand(pattern)):
        raise UserError(f"{pattern} does not exist. Check the path and the working folder.")
    return paths


def plain_suffix(path: Path) -> str:
    """The extension under any compression, in lower case: `.ko` for `train.KO.gz`."""
    compressed = path.suffix.lower() in COMPRESSION_SUFFIXES
    return (path.with_suffix("") if compressed else path).suffix.lower()


def check_aligned(first: Path, first_lines: int, second: Path, second_lines: int) -> None:
    """Refuses two files whose numbers of lines differ, naming both."""
    if first_lines != second_lines:
        raise UserError(
            f"{display_name(first)} has {first_lines:,} lines but {display_name(second)} has "
            f"{second_lines:,}. Line n of one must answer line n of the other: realign them."
        )


def claim_outputs(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuses an output that is the same file as an input or as another output, and tidies up.

    Files are compared by identity, which sees through links and redirected standard streams.
    """
    taken = {_identity(path, sys.stdin): f"the input {display_name(path)}" for path in inputs}
    for path in outputs:
        name = "standard output" if path == STANDARD_STREAM else str(path)
        if (identity := _identity(path, sys.stdout)) and identity in taken:
            raise UserError(
                f"{name} is the same file as {taken[identity]}, which would be lost. "
                "Write to another file."
            )
        taken[identity] = f"the output {name}"
        _remove_partial_files(path)


def _identity(path: Path, standard: IO[str]) -> tuple[int, int] | str | None:
    """A file's device and inode, or its real path if it is yet to be made. None for a stream."""
    try:
        status = os.fstat(standard.fileno()) if path == STANDARD_STREAM else path.stat()
    except FileNotFoundError:
        return os.path.realpath(path)
    except OSError:  # Reading or writing it will name the fault.
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole, compressed if its name says so, or else a stream."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif str(path.parent) in ("/dev", "/dev/fd") or (path.exists() and not path.is_file()):
        with path.open("ab") as stream:  # A pipe, or the log behind /dev/stdout, is not replaced.
            yield stream
    else:
        with replacing(path := path.resolve()) as scratch, scratch.open("wb") as held:
            _try_lock(held)
            with xopen(scratch, "wb", threads=0) as stream:
                if path.exists():
                    shutil.copymode(path, scratch)  # Before any of a private file's text is in it.
                yield stream


def _remove_partial_files(path: Path) -> None:
    """Deletes what killed commands left of an output. A running one holds a lock on its own."""
    path = path.resolve()
    for partial in path.parent.glob(f"{PARTIAL}{'[0-9a-f]' * 8}-{glob.escape(path.name)}"):
        with contextlib.suppress(OSError), partial.open("rb+") as stream:
            if _try_lock(stream):
                partial.unlink()


def _try_lock(stream: IO[bytes]) -> bool:
    """Some network disks have no locks."""
    with contextlib.suppress(OSError):
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Writes lines as UTF-8 with LF, to a file that appears whole or not at all."""
    with open_output(path) as stream:
        for line in lines:
            stream.write(f"{line}\n".encode())


def read_stored_lines(path: Path) -> list[str]:
    """The lines of a small file that `write_lines` wrote, exactly as they were."""
    return path.read_bytes().decode().split("\n")[:-1]


def blocks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yields the items in lists of `size`, of which the last may be shorter."""
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])
