"""Telling whether a line is in dev or test, though it may be spelled a little differently."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import regex

from jaxnmt.storage.files import read_raw_lines, spreadsheet_cell

_PUNCTUATION = regex.compile(r"[\p{P}`´]+")  # The two accents are often typed as quotes.


def loose_form(line: str) -> str:
    """Returns a line without case, punctuation or spaces, unless nothing else would be left."""
    return _PUNCTUATION.sub("", line.casefold()).replace(" ", "") or line


class HeldOutLines:
    """A set of one language's lines, which holds every other line of the same `loose_form`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._forms = {loose_form(line) for line in lines if line}

    def __contains__(self, line: object) -> bool:
        return isinstance(line, str) and loose_form(line) in self._forms


def kept_forms(
    pairs: Iterable[Sequence[str]], dropped: Path, barred: Sequence[HeldOutLines]
) -> set[str]:
    """Returns the loose forms of the barred lines that a corpus holds and cleaning did not drop.

    `dropped` is the corpus's dropped.tsv, and `barred` has a set of lines for each side.
    """

    def count(rows: Iterable[Sequence[str]]) -> Counter[str]:
        sides = (each for row in rows for each in zip(row, barred, strict=True))
        return Counter(loose_form(line) for line, lines in sides if line in lines)

    cells = (row.split("\t")[3:] for row in read_raw_lines(dropped))
    sides = ([x[1:] if spreadsheet_cell(x[1:]) == x else x for x in row] for row in cells)
    return set(count(pairs) - count(sides))


def count_shared(dev: Sequence[Sequence[str]], test: Sequence[Sequence[str]]) -> int:
    """Returns how many pairs of test have a side in dev. Each is given as its two sides' lines."""
    known = [HeldOutLines(side) for side in dev]
    found = ([line in lines for line in side] for lines, side in zip(known, test, strict=True))
    return sum(map(any, zip(*found, strict=True)))


def describe_overlap(in_dev: int, in_training: int = 0) -> list[str]:
    """Returns a caveat for the lines of test that are in dev, and for those trained on."""
    caveats = []
    if in_training:
        caveats.append(
            f"The systems were trained on copies or near copies of {in_training:,} of test's "
            "lines, so scores on test are too high. A new run with cleaning.held_out drops them."
        )
    if in_dev:
        caveats.append(
            f"Test shares {in_dev:,} of its lines with dev. Dev chooses the models, so scores on "
            "test may be too high."
        )
    return caveats
