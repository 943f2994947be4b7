"""A block of lines at each stage of translating, and the stages that workers do."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxnmt.batch import Sentences
from jaxnmt.config.sections import LONGEST
from jaxnmt.errors import UserError
from jaxnmt.rules.masking import Masked
from jaxnmt.rules.messages import Message
from jaxnmt.storage.files import normalize
from jaxnmt.translate.reading import Layout, Reader, Setup, has_words
from jaxnmt.translate.writing import Hypothesis, Translation, Writer
from jaxnmt.translate.wrong_language import is_foreign

MAX_ALIGNED_WORDS = 2_000  # A line's alignment has a weight for each two words.
# Added to a line's number for each later sentence, so that each is sampled in its own way.
_SENTENCE_STRIDE = 0x9E3779B1


class Block(NamedTuple):
    """Consecutive lines. `start` counts the lines before them, and keys their sampling."""

    start: int
    lines: Sequence[str]


class Translated(NamedTuple):
    """Each line's translations, best first, and the rows whose source was cut short."""

    start: int
    translations: list[list[Translation]]
    shortened: list[int]


class Encoded(NamedTuple):
    """A block's sentences, and the `layouts` that make lines of them. `lines` are kept only to be
    aligned. Of the `worded` sentences, `foreign` has the row of each that seems to be in another
    language.
    """

    start: int
    lines: list[str]
    layouts: list[Layout]
    masked: list[Masked]
    sentences: Sentences
    shortened: list[int]
    worded: int
    foreign: list[int]

    @property
    def searched(self) -> np.ndarray:
        """The places of the sentences that are neither blank nor copied."""
        return np.flatnonzero(self.sentences.lengths)

    @property
    def numbers(self) -> np.ndarray:
        """What keys each sentence's sampling: its line's number, and its place in that line."""
        counts = np.array([layout.sentences for layout in self.layouts], int)
        rows = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        return (self.start + rows + places * _SENTENCE_STRIDE) % 2**32


class Beams(NamedTuple):
    """The `hypotheses` of the sentences that were searched, as many for each, and their scores."""

    masked: list[Masked]
    hypotheses: Sentences
    scores: np.ndarray

    def of(self, place: int) -> Iterator[Hypothesis]:
        """Yields one sentence's hypotheses, best first."""
        found, size = self.hypotheses, len(self.scores) // len(self.masked)
        for row in range(place * size, (place + 1) * size):
            if (score := float(self.scores[row])) > -math.inf:
                ids = found.ids[found.starts[row] :][: found.lengths[row]]
                yield Hypothesis(ids.tolist(), score)


Chosen = list[list[Translation | Hypothesis]]  # For each sentence that was searched.


def encode_block(setup: Setup, aligns: bool, block: Block) -> Encoded:
    """Returns a block's lines as sentences of ids, with all that writing them needs."""
    lines = [line if isinstance(line, Message) else normalize(line) for line in block.lines]
    for number, line in enumerate(lines if aligns else (), block.start + 1):
        if line.count(" ") >= MAX_ALIGNED_WORDS:
            raise UserError(
                f"Line {number} has over {MAX_ALIGNED_WORDS:,} words, too many to align. Split it."
            )
    by_line = list(map(Reader(setup).read, lines))
    pieces = [(row, piece) for row, (_, line) in enumerate(by_line) for piece in line]
    plain = ((row, piece.masked.source.plain()) for row, piece in pieces)
    worded = [(row, text) for row, text in plain if has_words(text)]
    source, target = setup.source.load(), setup.target.load()
    return Encoded(
        block.start,
        lines if aligns else [],
        [layout for layout, _ in by_line],
        [piece.masked for _, piece in pieces],
        Sentences.from_lists([piece.ids[:LONGEST] for _, piece in pieces]),
        [row for row, piece in pieces if len(piece.ids) > LONGEST],
        len(worded),
        [row for row, text in worded if is_foreign(text, source, target)],
    )


def choose_translations(setup: Setup, aligns: bool, nbest: int, beams: Beams) -> Chosen:
    """Returns the `nbest` of each sentence's beam that stand the checks best."""
    writer = Writer(setup, aligns)
    return [writer.choose(x, beams.of(place), nbest) for place, x in enumerate(beams.masked)]
