"""What a translation's attention is used for: aligning words, and replacing unknown ones."""

import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxnmt.rules.spans import find_spans
from jaxnmt.tokenize import units
from jaxnmt.tokenize.languages import CYRILLIC_LANGUAGES, to_cyrillic, to_latin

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

    def carried_to(self, source: list[str], target: list[str]) -> "Alignment":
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
        """For each target word, the source word that it attended to most, and itself."""
        return [(int(row.argmax()), index) for index, row in enumerate(self.weights)]

    def __str__(self) -> str:
        return " ".join(f"{source}-{target}" for source, target in self.links)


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
