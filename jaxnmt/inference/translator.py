"""Text in, text out. Workers tokenise and detokenise while the device searches."""

import dataclasses
import functools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxnmt import schema
from jaxnmt.batch import Sentences
from jaxnmt.config import MAX_UNITS, SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.files import blocks, normalize
from jaxnmt.inference.folder import ModelFolder
from jaxnmt.text.segmenter import StoredSegmenter
from jaxnmt.text.tokenizer import MAX_TOKEN_CHARACTERS
from jaxnmt.workers import INLINE_BLOCKS, mapper_for

if TYPE_CHECKING:
    from jaxnmt.search.searcher import Found, Searcher

log = logging.getLogger(__name__)

BLOCK_LINES = 10_000
LONGEST = MAX_UNITS - 1  # EOS takes the last position.


class Translation(NamedTuple):
    """A blank line has one translation, blank and certain."""

    text: str = ""
    log_probability: float = 0.0


class Block(NamedTuple):
    """Consecutive lines. `start` counts the lines before them, and keys their sampling."""

    start: int
    lines: Sequence[str]


class Translated(NamedTuple):
    """Each line's translations, best first, and the rows whose source was cut short."""

    start: int
    translations: list[list[Translation]]
    shortened: list[int]


class _Encoded(NamedTuple):
    start: int
    sentences: Sentences
    shortened: list[int]


@dataclasses.dataclass(frozen=True)
class Translator:
    source: StoredSegmenter
    target: StoredSegmenter
    searcher: "Searcher"

    @classmethod
    def load(cls, *models: str | Path, **search: Any) -> "Translator":
        """Several model folders make an ensemble. Keywords override the stored `search` keys."""
        folders = [ModelFolder.open(Path(model)) for model in models]
        if not folders:
            raise UserError("No model is named. Give a folder such as DIR/models/baseline.ko-en.")
        config = search_config(folders[0], **search)
        source, target = _common_segmenters(folders)
        with ThreadPoolExecutor(1) as thread:  # JAX and Java each take seconds to start.
            searcher = thread.submit(_load_searcher, folders, config)
            source.tokenizer.start()
        return cls(source, target, searcher.result())

    def translate(self, sentences: Iterable[str]) -> list[str]:
        return [best.text for (best,) in self.translate_nbest(sentences, 1)]

    def translate_nbest(
        self, sentences: Iterable[str], nbest: int, block_lines: int = BLOCK_LINES
    ) -> Iterator[list[Translation]]:
        """Up to `nbest` translations of each sentence, as they come and in flat memory."""
        if isinstance(sentences, str):
            raise TypeError("Give a list of sentences, not one string.")
        self._check_nbest(nbest)
        numbered: Iterator[Block] = (
            Block(index * block_lines, lines)
            for index, lines in enumerate(blocks(sentences, block_lines))
        )
        # A person who types line by line must not be read ahead of.
        first = list(islice(numbered, INLINE_BLOCKS + 1 if block_lines > 1 else 0))
        for block in self.translate_blocks(chain(first, numbered), len(first), nbest):
            _name_shortened(block.start, block.shortened)
            yield from block.translations

    def translate_blocks(
        self, work: Iterable[Block], count: int, nbest: int = 1
    ) -> Iterator[Translated]:
        """`count` says whether there are enough blocks to repay starting the workers."""
        spread = mapper_for(count)
        encoded = spread(functools.partial(_encode, self.source), work)
        searched = ((block, *self._search(block, nbest)) for block in encoded)
        return spread(functools.partial(_decode, self.target, nbest), searched)

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """Each target's log-probability in nats, or NaN where a side is blank."""
        from jaxnmt.search.scoring import score_pairs

        if len(sources) != len(targets):
            raise UserError(f"{len(sources):,} sources have {len(targets):,} targets. Align them.")
        source = _encode(self.source, Block(0, sources))
        target = _encode(self.target, Block(0, targets))
        _name_shortened(0, sorted({*source.shortened, *target.shortened}))
        rows = np.flatnonzero(source.sentences.lengths * target.sentences.lengths)
        scores = np.full(len(sources), math.nan)
        decoder = self.searcher.decoders[0]
        scores[rows] = score_pairs(decoder, source.sentences[rows], target.sentences[rows])
        return scores.tolist()

    def _search(self, block: _Encoded, nbest: int) -> "Found":
        rows = np.flatnonzero(block.sentences.lengths)
        return self.searcher(block.sentences[rows], block.start + rows, nbest)

    def _check_nbest(self, nbest: int) -> None:
        config = self.searcher.config
        width = config.beam_size if config.method == "beam" else 1
        if not 1 <= nbest <= width:
            raise UserError(
                f"{nbest} translations are asked of a search that keeps {width}. "
                "Use beam search, with --beam at least as large as --nbest."
            )


def search_config(folder: ModelFolder, **changes: Any) -> SearchConfig:
    """The model's own settings, with those changes that are not None."""
    given = {key: value for key, value in changes.items() if value is not None}
    return schema.build(SearchConfig, dataclasses.asdict(folder.settings.search) | given, "search")


def _common_segmenters(folders: Sequence[ModelFolder]) -> list[StoredSegmenter]:
    first, *others = ([each.segmenter(x) for x in each.languages] for each in folders)
    for folder, own in zip(folders[1:], others, strict=True):
        if [(x.tokenizer, x.content) for x in own] != [(x.tokenizer, x.content) for x in first]:
            raise UserError(
                f"{folders[0].path} and {folder.path} differ in direction or vocabulary. "
                "An ensemble needs models of one direction, trained on the same prepared data."
            )
    return first


def _load_searcher(folders: Sequence[ModelFolder], config: SearchConfig) -> "Searcher":
    from jaxnmt.search.searcher import Searcher

    return Searcher.for_models([folder.load_model() for folder in folders], config)


def _encode(stored: StoredSegmenter, block: Block) -> _Encoded:
    encode = stored.load().encode
    enough = MAX_UNITS * (MAX_TOKEN_CHARACTERS + 1)  # So many characters are too many units.
    ids = [encode(normalize(line)[:enough].rstrip()) for line in block.lines]
    shortened = [row for row, sentence in enumerate(ids) if len(sentence) > LONGEST]
    return _Encoded(block.start, Sentences.from_lists([x[:LONGEST] for x in ids]), shortened)


def _decode(
    stored: StoredSegmenter, nbest: int, searched: tuple[_Encoded, Sentences, np.ndarray]
) -> Translated:
    block, sentences, scores = searched
    found = map(Translation, map(stored.load().decode, sentences.to_lists()), scores.tolist())
    translations = [
        [each for each in islice(found, nbest) if each.log_probability > -math.inf]
        if length
        else [Translation()]
        for length in block.sentences.lengths.tolist()
    ]
    return Translated(block.start, translations, block.shortened)


def _name_shortened(start: int, rows: Iterable[int]) -> None:
    for row in rows:
        log.warning("Line %d is too long: only its first %d units count.", start + row + 1, LONGEST)
