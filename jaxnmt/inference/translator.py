"""Text in, text out. Workers tokenise and detokenise while the device searches."""

import dataclasses
import functools
import logging
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from jaxnmt.batch import Sentences
from jaxnmt.config import schema
from jaxnmt.config.sections import LONGEST, SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.inference.folder import ModelFolder, open_alike
from jaxnmt.inference.loading import load_searcher
from jaxnmt.inference.reading import Reader, Setup, encode_whole
from jaxnmt.inference.terms import Terms, read_glossary
from jaxnmt.inference.writing import Hypothesis, Translation, Writer
from jaxnmt.inference.wrong_language import STRAY_SHARE, is_foreign
from jaxnmt.runtime.workers import INLINE_BLOCKS, mapper_for
from jaxnmt.storage.files import blocks, check_sentences, normalize
from jaxnmt.text.dictionary import DICTIONARY, Dictionary
from jaxnmt.text.languages import english_name
from jaxnmt.text.protection.masking import Masked

if TYPE_CHECKING:
    from jaxnmt.search.searcher import Searcher

log = logging.getLogger(__name__)

BLOCK_LINES = 10_000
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
    """A block's sentences, of which each line has `counts`. `lines` are kept only to be aligned.

    `foreign` has the row of each sentence that seems to be in another language.
    """

    start: int
    lines: list[str]
    counts: np.ndarray
    masked: list[Masked]
    sentences: Sentences
    shortened: list[int]
    foreign: list[int]

    @property
    def searched(self) -> np.ndarray:
        """The places of the sentences that are neither blank nor copied."""
        return np.flatnonzero(self.sentences.lengths)

    @property
    def numbers(self) -> np.ndarray:
        """What keys each sentence's sampling: its line's number, and its place in that line."""
        rows = np.repeat(np.arange(len(self.counts)), self.counts)
        places = np.arange(len(rows)) - (np.cumsum(self.counts) - self.counts)[rows]
        return (self.start + rows + places * _SENTENCE_STRIDE) % 2**32


class _Searched(NamedTuple):
    """`attention` is for those hypotheses that need it, by their place in `sentences`."""

    block: Encoded
    sentences: Sentences
    scores: np.ndarray
    attention: dict[int, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Translator:
    """Make one with `load`."""

    setup: Setup
    searcher: "Searcher"

    @classmethod
    def load(
        cls, *models: str | os.PathLike[str], glossary: Terms | None = None, **search: Any
    ) -> Self:
        """Returns a translator of one model folder, or of several as an ensemble.

        `glossary` is a table or a mapping of terms. Other keywords override the `search` keys.
        """
        folders = open_alike(list(map(Path, models)))
        terms = None if glossary is None else read_glossary(glossary, folders[0].languages)
        config, dictionary = search_config(folders[0], **search), folders[0].path / DICTIONARY
        source, target = map(folders[0].segmenter, folders[0].languages)
        if config.needs_dictionary:
            Dictionary.read(dictionary)
        with ThreadPoolExecutor(1) as thread:  # JAX and Java each take seconds to start.
            searcher = thread.submit(load_searcher, folders, config)
            source.tokenizer.start()
        return cls(Setup(source, target, config, dictionary, terms), searcher.result())

    def translate(self, sentences: Iterable[str]) -> list[str]:
        """Returns the best translation of each sentence."""
        return [best.text for (best,) in self.stream(sentences)]

    def translate_nbest(
        self, sentences: Iterable[str], nbest: int = 1, *, align: bool = False
    ) -> list[list[Translation]]:
        """Returns up to `nbest` translations of each sentence, best first, with their scores."""
        return list(self.stream(sentences, nbest, align=align))

    def stream(
        self, sentences: Iterable[str], nbest: int = 1, *, align: bool = False, start: int = 0
    ) -> Iterator[list[Translation]]:
        """Yields `translate_nbest`'s lists in flat memory. `start` counts earlier lines."""
        self.check_nbest(nbest)
        numbered: Iterator[Block] = (
            Block(start + index * BLOCK_LINES, lines)
            for index, lines in enumerate(blocks(check_sentences(sentences), BLOCK_LINES))
        )
        first = list(islice(numbered, INLINE_BLOCKS + 1))
        work = chain(first, numbered)
        for block in self.translate_blocks(work, len(first), nbest, align, names_strays=True):
            _name_shortened(block.start, block.shortened)
            yield from block.translations

    def translate_blocks(
        self,
        work: Iterable[Block],
        count: int,
        nbest: int = 1,
        align: bool = False,
        *,
        names_strays: bool = False,
    ) -> Iterator[Translated]:
        """Yields each block's translations, and warns once of text in the wrong language.

        `count` says whether there are enough blocks to repay starting the workers. A few foreign
        lines among many, which any large corpus has, get the warning only with `names_strays`.
        """
        spread, setup = mapper_for(count), self.setup
        encoded = spread(functools.partial(encode_block, setup, align), work)
        checked = self._warn_of_language(encoded, names_strays)
        searched = self._search(checked, nbest, Writer(setup, align))
        return spread(functools.partial(_decode, setup, align, nbest), searched)

    def translate_encoded(self, block: Encoded) -> list[str]:
        """Returns each line's best translation. Many models can be given a block encoded once."""
        (searched,) = self._search([block], 1, Writer(self.setup, False))
        found = _decode(self.setup, False, 1, searched).translations
        return [each[0].text if each else "" for each in found]  # A diverging model may find none.

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """Returns each target's log-probability in nats, or NaN where a side is blank."""
        from jaxnmt.search.scoring import score_pairs

        sources, targets = list(check_sentences(sources)), list(check_sentences(targets))
        if len(sources) != len(targets):
            raise UserError(f"{len(sources):,} sources have {len(targets):,} targets. Align them.")
        source, long_sources = encode_whole(self.setup.source, sources)
        target, long_targets = encode_whole(self.setup.target, targets)
        _name_shortened(0, sorted({*long_sources, *long_targets}))
        rows = np.flatnonzero(source.lengths * target.lengths)
        scores = np.full(len(sources), math.nan)
        decoders, device = self.searcher.whole_decoders, self.searcher.device
        scores[rows] = score_pairs(decoders, source[rows], target[rows], device)
        return scores.tolist()

    def _warn_of_language(self, blocks: Iterable[Encoded], names_strays: bool) -> Iterator[Encoded]:
        has_warned, largest = False, 0
        for block in blocks:
            largest = max(largest, len(block.searched))  # The last block may be of a few lines.
            is_common = len(block.foreign) > STRAY_SHARE * largest
            if block.foreign and (is_common or names_strays) and not has_warned:
                has_warned, (source, target) = True, map(english_name, self.setup.languages)
                advice = "Check the model's direction" if is_common else "It is read as it stands"
                log.warning(
                    "Line %d does not look like %s, and this model translates from %s to %s. "
                    "%s. No more such lines are named.",
                    *(block.start + block.foreign[0] + 1, source, source, target, advice),
                )
            yield block

    def _search(self, blocks: Iterable[Encoded], nbest: int, writer: Writer) -> Iterator[_Searched]:
        """Searches the sentences that have words. The searcher reads several blocks ahead."""
        from jaxnmt.search.searcher import Request

        asked: deque[Encoded] = deque()

        def request(block: Encoded) -> Request:
            asked.append(block)
            return Request(block.sentences[block.searched], block.numbers[block.searched])

        for found in self.searcher.stream(map(request, blocks), nbest):
            block = asked.popleft()
            yield _Searched(block, *found, self._attention(block, found.sentences, nbest, writer))

    def _attention(
        self, block: Encoded, found: Sentences, nbest: int, writer: Writer
    ) -> dict[int, np.ndarray]:
        """Attention is found again afterwards, so that the search need not carry it."""
        from jaxnmt.search.scoring import attention_of

        places = np.repeat(block.searched, nbest)
        masked = map(block.masked.__getitem__, places.tolist())
        wanted = np.flatnonzero(list(map(writer.needs_attention, masked, found.to_lists())))
        decoders, device = self.searcher.whole_decoders, self.searcher.device
        attention = attention_of(decoders, block.sentences[places[wanted]], found[wanted], device)
        return dict(zip(wanted.tolist(), attention, strict=True))

    def check_nbest(self, nbest: int) -> None:
        """Refuses a number of translations that this search does not keep."""
        config = self.searcher.config
        width = config.beam_size if config.method == "beam" else 1
        if not 1 <= nbest <= width:
            raise UserError(
                f"{nbest} translations are asked of a search that keeps {width}. "
                "Use beam search, with --beam at least as large as --nbest."
            )


def search_config(folder: ModelFolder, **changes: Any) -> SearchConfig:
    """Returns the model's own settings, with those changes that are not None."""
    given = {key: value for key, value in changes.items() if value is not None}
    return schema.build(SearchConfig, dataclasses.asdict(folder.settings.search) | given, "search")


def encode_block(setup: Setup, aligns: bool, block: Block) -> Encoded:
    """Returns a block's lines as sentences of ids, with all that writing them needs."""
    lines = list(map(normalize, block.lines))
    for number, line in enumerate(lines if aligns else (), block.start + 1):
        if line.count(" ") >= MAX_ALIGNED_WORDS:
            raise UserError(
                f"Line {number} has over {MAX_ALIGNED_WORDS:,} words, too many to align. Split it."
            )
    by_line = list(map(Reader(setup).read, lines))
    pieces = [(row, piece) for row, line in enumerate(by_line) for piece in line]
    searched = ((row, piece.masked.plain()) for row, piece in pieces if piece.ids)
    source, target = setup.source.load(), setup.target.load()
    return Encoded(
        block.start,
        lines if aligns else [],
        np.array(list(map(len, by_line)), int),
        [piece.masked for _, piece in pieces],
        Sentences.from_lists([piece.ids[:LONGEST] for _, piece in pieces]),
        [row for row, piece in pieces if len(piece.ids) > LONGEST],
        [row for row, text in searched if is_foreign(text, source, target)],
    )


def _decode(setup: Setup, aligns: bool, nbest: int, searched: _Searched) -> Translated:
    block, writer = searched.block, Writer(setup, aligns)
    found = enumerate(zip(searched.sentences.to_lists(), searched.scores.tolist(), strict=True))

    def sentence(masked: Masked, length: int) -> list[Translation]:
        if not length:
            return [Translation(masked.text)]
        return [
            writer.sentence(masked, Hypothesis(ids, score, searched.attention.get(place)))
            for place, (ids, score) in islice(found, nbest)
            if score > -math.inf
        ]

    sentences = map(sentence, block.masked, block.sentences.lengths.tolist())
    translations = [
        writer.line(line, list(islice(sentences, count)))
        for line, count in zip(block.lines or repeat(""), block.counts.tolist(), strict=False)
    ]
    return Translated(block.start, translations, block.shortened)


def _name_shortened(start: int, rows: Iterable[int]) -> None:
    for row in rows:
        log.warning("Line %d is too long: only its first %d units count.", start + row + 1, LONGEST)
