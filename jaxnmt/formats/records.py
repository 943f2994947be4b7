"""Sentence pairs from JSON or JSON lines, which may have either extension, and from Parquet."""

import codecs
import contextlib
import json
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import ijson

from jaxnmt.errors import UserError
from jaxnmt.formats.pairs import KeyedFile, Texts
from jaxnmt.storage import files

MAX_RECORD_BYTES = 10_000_000
MAX_DEPTH = 100  # ijson's memory grows with the square of the depth.
_BLOCK_BYTES = 2**16
_BATCH_ROWS, _BUFFER_BYTES = 4096, 2**20  # Of Parquet.


def _texts_of(record: Any) -> dict[str, str]:
    """Returns a record's strings by key, or by number from 1 if it is a list.

    Those under Hugging Face's `translation` keep their keys. Other nested ones get dotted keys.
    """
    if isinstance(record, list):
        record = {str(number): value for number, value in enumerate(record, 1)}
    texts: dict[str, str] = {}
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, dict):
            prefix = "" if key.casefold() == "translation" else f"{key}."
            texts |= {prefix + name: x for name, x in value.items() if isinstance(x, str)}
        elif isinstance(value, str):
            texts[key] = value
    return texts


class Json(KeyedFile):
    """Records stand one after another, or in lists, which may be values of one outer object."""

    def records(self) -> Iterator[Texts]:
        """Yields each record's texts, with its line in JSON lines and otherwise its number."""
        for number, record in self._lines() if self._has_lines() else self._items():
            texts = _texts_of(record)
            try:
                "".join([*texts, *texts.values()]).encode()
            except UnicodeEncodeError:
                raise UserError(
                    f"{self.path}, record {number}: a \\u escape is half a character. Mend it."
                ) from None
            yield number, texts

    def _has_lines(self) -> bool:
        """Whether a whole value on the first line has more after it."""
        with self._utf8() as stream:
            first, _, rest = stream.read(_BLOCK_BYTES).lstrip().partition(b"\n")
        try:
            json.loads(first, strict=False)
        except (ValueError, RecursionError):
            return False
        return bool(rest.strip())

    def _lines(self) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(files.read_raw_lines(self.path, self.encoding), 1):
            try:
                if line.strip():
                    yield number, json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                raise UserError(
                    f"{self.path}, line {number}: this is not JSON "
                    f"({getattr(error, 'msg', error)}). Put one whole record on each line."
                ) from None

    def _items(self) -> Iterator[tuple[int, Any]]:
        number = 0
        try:
            is_listed = self._is_listed()
            with self._utf8() as stream:
                events = ijson.parse(self._events(stream))
                for record in _listed(events) if is_listed else ijson.items(events, ""):
                    number, stream.unparsed = number + 1, 0
                    yield number, record
        except (ijson.JSONError, ArithmeticError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise UserError(
                f"{self.path} is not JSON after {number:,} records ({cause:.200}). Mend it, or "
                "check its encoding."
            ) from None

    def _is_listed(self) -> bool:
        """Whether the first value has a list of records, or else is one itself."""
        with self._utf8() as stream:
            for prefix, event, _ in ijson.parse(self._events(stream)):
                if _begins_record(prefix, event):
                    return True
                if not prefix and event not in ("start_map", "start_array", "map_key"):
                    break
        return False

    def _events(self, stream: "_Utf8") -> Iterator[tuple[str, Any]]:
        depth = 0
        for event, value in ijson.basic_parse(stream, multiple_values=True):
            depth += event.startswith("start_") - event.startswith("end_")
            if depth > MAX_DEPTH:
                raise UserError(f"{self.path} is nested over {MAX_DEPTH} deep. Give flat records.")
            yield event, value

    @contextlib.contextmanager
    def _utf8(self) -> Iterator["_Utf8"]:
        with files.open_bytes(self.path) as stream, files.decoding(self.path, self.encoding):
            yield _Utf8(self, stream)


def _begins_record(prefix: str, event: str) -> bool:
    return event in ("start_map", "start_array") and prefix.rpartition(".")[2] == "item"


def _listed(events: Iterator[tuple[str, str, Any]]) -> Iterator[Any]:
    """Yields the records of every list, and not only of the first."""
    for prefix, event, value in events:
        if _begins_record(prefix, event):
            builder, depth = ijson.ObjectBuilder(), 0
            for _, kind, part in chain([(prefix, event, value)], events):
                builder.event(kind, part)
                if not (depth := depth + kind.startswith("start_") - kind.startswith("end_")):
                    break
            yield builder.value


class _Utf8:
    """A stream as UTF-8 with no BOM, which refuses to run on for long without a record."""

    def __init__(self, file: Json, stream: IO[bytes]) -> None:
        self.unparsed = 0
        self._path, self._is_at_start = file.path, True
        self._text = codecs.getreader(file.encoding)(stream)

    def read(self, size: int) -> bytes:
        text = self._text.read(size, size) if size else ""
        if text and self._is_at_start:
            text, self._is_at_start = text.removeprefix("\ufeff"), False
        block = text.encode()
        self.unparsed += len(block)
        if self.unparsed > MAX_RECORD_BYTES:
            raise UserError(
                f"{self._path} has a record of over {MAX_RECORD_BYTES:,} bytes. Give each pair a "
                "record of its own, in a list or one on each line."
            )
        return block


class Parquet(KeyedFile):
    """Its keys are its columns of text, and those inside Hugging Face's `translation`."""

    def records(self) -> Iterator[Texts]:
        """Yields each row's number, from 1, and its texts."""
        import pyarrow
        from pyarrow import parquet

        try:
            # Opened here, since pyarrow would take some names for addresses.
            with self.path.open("rb") as stream:
                file = parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
                names = [x.path for x in file.schema if x.logical_type.type == "STRING"]
                batches = file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
                rows = (row for batch in batches for row in batch.to_pylist())
                yield from enumerate(map(_texts_of, rows), 1)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise UserError(
                f"{self.path} cannot be read as Parquet: {str(error).strip().rstrip('.')}. Give a "
                "whole file, with no compression round it."
            ) from None
