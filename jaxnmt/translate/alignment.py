"""What a translation's attention is used for: word alignments, their plot, and unknown words."""

import difflib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxnmt.errors import UserError
from jaxnmt.rules.spans import find_spans
from jaxnmt.runtime import plots
from jaxnmt.storage.files import open_output
from jaxnmt.tokenize import units
from jaxnmt.tokenize.languages import CYRILLIC_LANGUAGES, to_cyrillic, to_latin

log = logging.getLogger(__name__)

PLOTTED_LINES, PLOTTED_WORDS, PLOTTED_LETTERS = 12, 60, 24
_CELL, _MARGIN = 0.3, 2.2  # Inches.

Sides = tuple[Sequence[str], Sequence[str]]  # The units that a model read, and those that it wrote.


class Alignment(NamedTuple):
    """`weights[t, s]` is the attention that target word t gave to source word s."""

    source: list[str]
    target: list[str]
    weights: np.ndarray

    @classmethod
    def of(cls, texts: tuple[str, str], sides: Sides, weights: np.ndarray) -> "Alignment":
        """Returns the attention between two texts' words, given that between their units."""
        source, target = (text.split() for text in texts)
        return cls(source, target, _regrouped((source, target), sides, weights))

    @classmethod
    def copied(cls, text: str) -> "Alignment":
        """Returns the alignment of a text with itself."""
        words = text.split()
        return cls(words, words, np.eye(len(words), dtype=np.float32))

    @classmethod
    def joined(cls, sentences: Sequence["Alignment"]) -> "Alignment":
        """Returns the alignment of consecutive sentences, none of which attends to another."""
        source = [word for each in sentences for word in each.source]
        target = [word for each in sentences for word in each.target]
        weights, row, column = np.zeros((len(target), len(source)), np.float32), 0, 0
        for each in sentences:
            height, width = each.weights.shape
            weights[row : row + height, column : column + width] = each.weights
            row, column = row + height, column + width
        return cls(source, target, weights)

    def after_edits(self, source: list[str], target: list[str]) -> "Alignment":
        """Returns the alignment of edited texts. A word that holds a span links to its original."""
        if (source, target) == (self.source, self.target):
            return self
        weights = np.zeros((len(target), len(source)), np.float32)
        if self.target and self.source:
            rows = self.weights[_counterparts(target, self.target)]
            np.add.at(weights.T, _counterparts(self.source, source), rows.T)
        spans = [{x.text for x in find_spans(word) if x.kind != "tag"} for word in source]
        for row, word in enumerate(target):
            if held := {x.text for x in find_spans(word)}:
                originals = np.array([not held.isdisjoint(each) for each in spans])
                weights[row] = originals * (weights[row] + 1) if originals.any() else weights[row]
        return Alignment(source, target, _normalised(weights))

    @property
    def links(self) -> list[tuple[int, int]]:
        """A (source, target) pair for each target word, with the word it attended to most."""
        return [(int(row.argmax()), index) for index, row in enumerate(self.weights)]

    def __str__(self) -> str:
        return " ".join(f"{source}-{target}" for source, target in self.links)


class AttentionPlot:
    """Draws the alignments of the first lines that it is given, one under another."""

    def __init__(self, path: Path) -> None:
        self._path, self._kind = path, path.suffix.lower().removeprefix(".")
        self._panels: dict[int, Alignment] = {}
        if self._kind not in plots.FORMATS:
            raise UserError(f"--attention-plot is {path}; end it in .png, .svg or .pdf.")

    def add(self, line: int, alignment: Alignment | None) -> None:
        """Keeps a line's alignment, cut to fit the plot, unless it is empty or the plot is full."""
        if alignment and alignment.target and len(self._panels) < PLOTTED_LINES:
            source, target = (
                [word[:PLOTTED_LETTERS] for word in side[:PLOTTED_WORDS]] for side in alignment[:2]
            )
            weights = alignment.weights[:PLOTTED_WORDS, :PLOTTED_WORDS]
            self._panels[line] = Alignment(source, target, weights)

    def save(self) -> None:
        """Draws a heat map of each alignment and writes the file, or warns if there are none."""
        if not self._panels:
            log.warning("Nothing was translated, so %s is not drawn.", self._path)
            return
        rows = [len(each.target) for each in self._panels.values()]
        width = _CELL * max(len(each.source) for each in self._panels.values()) + _MARGIN
        with plots.new_figure(width, _CELL * sum(rows) + _MARGIN * 0.7 * len(rows)) as figure:
            panels = figure.subplots(len(rows), squeeze=False, height_ratios=rows)[:, 0]
            for axes, (line, each) in zip(panels, self._panels.items(), strict=True):
                axes.imshow(each.weights, cmap="Blues", vmin=0, vmax=1)
                axes.set_xticks(range(len(each.source)), each.source, rotation=45, ha="right")
                axes.set_yticks(range(len(each.target)), each.target)
                axes.set_title(f"Line {line}", loc="left")
            picture = plots.render(figure, self._kind)
        with open_output(self._path) as stream:
            stream.write(picture)


def between_characters(texts: tuple[str, str], sides: Sides, weights: np.ndarray) -> np.ndarray:
    """Returns `[target characters, source characters]` attention, each unit's at its first one."""
    source, target = ([character.strip() for character in text] for text in texts)
    return _regrouped((source, target), sides, weights)


def replace_unknown(
    sides: Sides, weights: np.ndarray, dictionary: Mapping[str, Sequence[str]], language: str
) -> list[str]:
    """Returns the written units, with each unknown one replaced as in Jean et al. (2015).

    It becomes the translation of the word that it attended to, or else a copy of that word.
    """
    read, written = sides
    transliterate = to_cyrillic if language in CYRILLIC_LANGUAGES else to_latin

    def back_off(word: str) -> str:
        if known := dictionary.get(word):
            return known[0]
        return word if word in units.RESERVED else transliterate(word)

    return [
        back_off(read[row.argmax()]) if unit == units.UNKNOWN else unit
        for unit, row in zip(written, weights, strict=True)
    ]


def _regrouped(groups: Sides, sides: Sides, weights: np.ndarray) -> np.ndarray:
    source, target = map(_membership, groups, sides)
    return _normalised(target @ weights @ source.T)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)


def _counterparts(words: Sequence[str], others: Sequence[str]) -> list[int]:
    """For each word, the place of the same one among the others, or of one that replaced it."""
    changes = difflib.SequenceMatcher(None, words, others).get_opcodes()
    return [
        min(first + step * (last - first) // (end - start), len(others) - 1)
        for _, start, end, first, last in changes
        for step in range(end - start)
    ]


def _membership(words: Sequence[str], pieces: Sequence[str]) -> np.ndarray:
    """`[words, pieces]`, by counting bytes: tokenising and joining move only spaces."""
    ends = np.cumsum([len(word.encode()) for word in words])
    starts = np.cumsum([0, *map(units.written_bytes, pieces)])[:-1]
    owners = np.searchsorted(ends, starts, "right").clip(max=len(words) - 1)
    return (np.arange(len(words))[:, None] == owners).astype(np.float32)
