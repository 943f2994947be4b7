"""Finding where the two sides of a corpus are misaligned, from their sentences' lengths.

A long sentence has a long translation (Gale and Church, 1993), so in aligned text the sides'
lengths rise and fall together. A weak correlation alone proves nothing: a corpus that is sorted
by length has one too. So a window counts as misaligned only if its sides agree far better when
one is moved by some lines, or if both vary freely in length and do not agree at all.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from itertools import count, groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from jaxnmt.corpus.entries import Corpus, Part
from jaxnmt.storage.files import display_name

STEP = 100  # A window is two steps of pairs, and overlaps the next by one.
MAX_SHIFT = 100
_TREND = 15  # Lengths are taken relative to the mean of so many neighbours.
_ALIGNED = 0.55  # The correlation from which a window is plainly aligned.
_UNRELATED = (-0.5, 0.25)  # Where long and short lines take turns, a shift makes it negative.
_SHIFT_GAIN = 0.3  # Over the correlation as given, and over those at the next shifts.
# Deviations of log lengths. Sorting by length leaves little, and patterns that agree by chance.
_LEAST_SPREAD, _FREE_SPREAD = 0.13, 0.2
_SENTENCE_BYTES = 25  # The lengths of single words and terms say little of their translations'.
_FEWEST_SHIFTED, _FEWEST_UNRELATED = 2, 4  # Windows in a row.
_MOST_UNCLEAR = 20  # So many windows with no sign either way end a stretch.


@dataclasses.dataclass(frozen=True)
class Misalignment:
    """A stretch of misaligned pairs, which starts near line `near`.

    It lies within the pairs `start` to `stop`, counted from 0, which leave a margin for doubt.
    `shift` is how many lines later the second side comes at first, or 0 if that is not known.
    """

    near: int
    start: int
    stop: int
    shift: int


class _Window(NamedTuple):
    """The verdict on pairs `start` to `stop`. `line` is the number of their middle line."""

    line: int
    start: int
    stop: int
    is_aligned: bool
    is_unrelated: bool
    shift: int


def check_corpus(corpus: Corpus) -> tuple[int, dict[Misalignment, str]]:
    """Reads a corpus through once. Returns its size, and a sentence on each misalignment.

    Their stretches are counted in the whole corpus's pairs, are in order, and do not overlap.
    """
    found: dict[Misalignment, str] = {}
    size = stop = 0
    for index, group in groupby(corpus.checked_rows(), itemgetter(0)):
        part, read = corpus.parts[index], count()
        rows = (row for (_, row), _ in zip(group, read, strict=False))
        in_part = list(find_misalignments(rows))
        before, size = size, size + next(read)
        for each in in_part:
            start, stop = max(before + each.start, stop), min(before + each.stop, size)
            found[dataclasses.replace(each, start=start, stop=stop)] = _describe(each, part)
    return size, found


def _describe(misalignment: Misalignment, part: Part) -> str:
    names = " and ".join(map(display_name, part.paths))
    subject = names if len(part.paths) > 1 else f"The two sides of {names}"
    opening = f"{subject} are misaligned near line {misalignment.near:,}"
    if not misalignment.shift:
        return f"{opening}: their lengths no longer agree."
    later, size = part.languages[misalignment.shift > 0], abs(misalignment.shift)
    lines = "1 line" if size == 1 else f"{size} lines"
    return f"{opening}: from there, {later} comes {lines} later than its other side."


def find_misalignments(rows: Iterable[tuple[int, str, str]]) -> Iterator[Misalignment]:
    """Yields the misalignments among one file's numbered pairs, in constant memory."""
    doubtful: list[_Window] = []
    for window in _windows(rows):
        if not window.is_aligned:
            doubtful.append(window)
        signs = [each.shift or each.is_unrelated for each in doubtful[-_MOST_UNCLEAR:]]
        if window.is_aligned or (len(signs) == _MOST_UNCLEAR and not any(signs)):
            yield from _misalignment_in(doubtful)
            doubtful = []
    yield from _misalignment_in(doubtful)


def _misalignment_in(windows: list[_Window]) -> Iterator[Misalignment]:
    """Yields the misaligned part, if any, of a run of windows that are not plainly aligned."""
    flagged: set[int] = set()
    for index, window in enumerate(windows):
        shifts = [each.shift for each in windows[index : index + _FEWEST_SHIFTED]]
        if window.shift and shifts == [window.shift] * _FEWEST_SHIFTED:
            flagged.update(range(index, index + _FEWEST_SHIFTED))
        following = windows[index : index + _FEWEST_UNRELATED]
        if sum(each.is_unrelated for each in following) == _FEWEST_UNRELATED:
            flagged.update(range(index, index + _FEWEST_UNRELATED))
    if flagged:
        # The windows that hold the stretch's two ends are neither aligned nor plainly misaligned.
        first, last = windows[max(min(flagged) - 2, 0)], windows[: max(flagged) + 3][-1]
        start, stop = max(first.start - STEP, 0), last.stop + STEP
        yield Misalignment(first.line, start, stop, windows[min(flagged)].shift)


def _windows(rows: Iterable[tuple[int, str, str]]) -> Iterator[_Window]:
    """Yields overlapping windows, of which the last ends at the last pair. Blanks are skipped."""
    measured = (
        (index, line, len(first.encode()), len(second.encode()))
        for index, (line, first, second) in enumerate(rows)
        if first and second
    )
    held = list(islice(measured, STEP))
    while more := list(islice(measured, STEP)):
        held = (held + more)[-2 * STEP :]
        if len(held) == 2 * STEP:
            lengths = np.array(held)[:, 2:].T
            yield _Window(held[STEP][1], held[0][0], held[-1][0] + 1, *_compare_sides(lengths))


def _compare_sides(lengths: np.ndarray) -> tuple[bool, bool, int]:
    """Returns whether `[side, pair]` lengths are aligned, whether unrelated, and their shift."""
    first, second = (_without_trend(np.log(side + 5.0)) for side in lengths)
    norms = float(np.linalg.norm(first) * np.linalg.norm(second)) + 1e-6
    as_given = float(first @ second / norms)
    if as_given >= _ALIGNED:
        return True, False, 0
    size, spread = len(first), min(first.std(), second.std())
    if spread < _LEAST_SPREAD:
        return False, False, 0
    shifted = np.correlate(second, first, "full")[size - 1 - MAX_SHIFT : size + MAX_SHIFT]
    overlap = 1 - np.abs(np.arange(-MAX_SHIFT, MAX_SHIFT + 1)) / size
    shifted /= overlap * norms
    best = int(shifted.argmax())
    beside = np.delete(shifted, best)[max(best - 1, 0) : best + 1].mean()
    is_shifted = shifted[best] >= max(_ALIGNED, as_given + _SHIFT_GAIN, beside + _SHIFT_GAIN)
    is_unrelated = (
        _UNRELATED[0] < as_given < _UNRELATED[1]
        and spread > _FREE_SPREAD
        and np.median(lengths, axis=1).min() >= _SENTENCE_BYTES
    )
    return False, bool(is_unrelated), best - MAX_SHIFT if is_shifted else 0


def _without_trend(values: np.ndarray) -> np.ndarray:
    """Subtracts the running mean, which a change of domain moves even on misaligned sides."""
    padded = np.pad(values, _TREND // 2, mode="reflect")
    return values - np.convolve(padded, np.full(_TREND, 1 / _TREND), "valid")
