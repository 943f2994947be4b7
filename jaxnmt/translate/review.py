"""The review: a list of the translations that someone should look at, and why."""

import contextlib
import functools
import tempfile
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from jaxnmt.corpus.entries import AlignedFiles, rereadable
from jaxnmt.errors import UserError
from jaxnmt.rules.checks import check, in_order
from jaxnmt.rules.glossary import Glossary
from jaxnmt.runtime.workers import map_blocks
from jaxnmt.storage.files import blocks, normalize, open_output, spreadsheet_cell

CHECKED_LINES = 10_000  # That a worker is given at once.


class Review:
    """Counts the lines that have reasons, and writes each as a row of `stream` if there is one.

    `noun` is what the rows' numbers count: a line, or a document's entry.
    """

    def __init__(self, stream: IO[bytes] | None = None, noun: str = "line") -> None:
        self.lines, self.listed, self.reasons = 0, 0, Counter[str]()
        self._stream, self._noun = stream, noun
        self._write(noun, "reasons", "source", "translation")

    def add(self, number: int, source: str, translation: str, reasons: Sequence[str]) -> None:
        """Counts a line, and lists it if it has reasons."""
        self.lines += 1
        if reasons:
            self.listed += 1
            self.reasons.update(reasons)
            self._write(str(number), ", ".join(reasons), source, translation)

    def __str__(self) -> str:
        plural = "lines" if self._noun == "line" else "texts"
        counts = f" ({describe_reasons(self.reasons)})" if self.listed else ""
        need = "needs" if self.listed == 1 else "need"
        return f"{self.listed:,} of {self.lines:,} {plural} {need} a look{counts}."

    def _write(self, *cells: str) -> None:
        if self._stream:
            row = "\t".join(spreadsheet_cell(normalize(cell)) for cell in cells)
            self._stream.write(f"{row}\n".encode())


@contextlib.contextmanager
def open_review(path: Path | None, noun: str = "line") -> Iterator[Review]:
    """Yields a review that is written to a file, which appears whole, or that only counts."""
    with open_output(path) if path else contextlib.nullcontext() as stream:
        yield Review(stream, noun)


def describe_reasons(counts: dict[str, int]) -> str:
    """Returns the count of each reason, as in `value 3, unsure 12`."""
    return ", ".join(f"{reason} {counts[reason]:,}" for reason in in_order(counts))


def check_files(
    paths: tuple[Path, Path],
    languages: tuple[str, str],
    glossary: Glossary | None,
    output: Path,
    encoding: str,
) -> Review:
    """Writes and returns the review of a source file and its translation, made on every core."""
    work = functools.partial(_check_block, languages, glossary)
    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as spool:
        found = (path for each in paths for path in rereadable(each, Path(spool)))
        rows = AlignedFiles(tuple(found), encoding, languages, outputs=True)
        if len(rows.paths) > 2:
            raise UserError("--source and --target each take one file. Check them in turn.")
        deque(rows, maxlen=0)  # Files of unequal length are refused before any row is written.
        with open_review(output) as review:
            for block in map_blocks(work, blocks(rows, CHECKED_LINES)):
                for row in block:
                    review.add(*row)
    return review


def _check_block(
    languages: tuple[str, str], glossary: Glossary | None, rows: list[tuple[int, str, str]]
) -> list[tuple[int, str, str, tuple[str, ...]]]:
    return [(*row, check(*row[1:], languages, glossary)) for row in rows]
