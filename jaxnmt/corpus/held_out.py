"""Telling whether a line is in dev or test, though it may be spelled a little differently."""

from collections.abc import Iterable, Sequence

import regex

_PUNCTUATION = regex.compile(r"[\p{P}`´]+")  # The two accents are often typed as quotes.


def loose_form(line: str) -> str:
    """Returns a line without case, punctuation or spaces, unless nothing else would be left."""
    return _PUNCTUATION.sub("", line.casefold()).replace(" ", "") or line


class HeldOutLines:
    """A set of one language's lines. If `loose`, it holds every line of the same `loose_form`."""

    def __init__(self, lines: Iterable[str], *, loose: bool) -> None:
        self._form = loose_form if loose else str
        self._forms = {self._form(line) for line in lines if line}

    def __contains__(self, line: object) -> bool:
        return isinstance(line, str) and self._form(line) in self._forms


def count_shared(dev: Sequence[Sequence[str]], test: Sequence[Sequence[str]]) -> int:
    """Returns how many pairs of test have a side in dev. Each is given as its two sides' lines."""
    known = [HeldOutLines(side, loose=True) for side in dev]
    found = ([line in lines for line in side] for lines, side in zip(known, test, strict=True))
    return sum(map(any, zip(*found, strict=True)))


def describe_shared(count: int) -> list[str]:
    """Returns a caveat about `count_shared`'s result, or none if that is 0."""
    if not count:
        return []
    return [
        f"Test shares {count:,} of its lines with dev. Dev chooses the models, so scores on test "
        "may be too high."
    ]


def describe_bias(scored_on: str, test_lines_in_dev: int) -> list[str]:
    """Returns a caveat if any of the lines scored also chose the models."""
    if scored_on == "dev":
        return ["With no data.test, these are scores on dev, which chose the models."]
    return describe_shared(test_lines_in_dev)
