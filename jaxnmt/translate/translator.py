"""Text in, text out. Workers tokenise and detokenise while the device searches."""

import dataclasses
import functools
import logging
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, repeat, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxnmt.batch import Sentences
from jaxnmt.config import schema
from jaxnmt.config.sections import LONGEST, SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.formats.documents import Document
from jaxnmt.model_store import WEIGHTS, ModelFolder, open_alike
from jaxnmt.rules.checks import in_order
from jaxnmt.runtime.workers import INLINE_BLOCKS, mapper_for
from jaxnmt.storage.files import blocks, check_sentences
from jaxnmt.tokenize.dictionary import DICTIONARY, Dictionary
from jaxnmt.tokenize.languages import english_name
from jaxnmt.translate.blocks import (
    Beams,
    Block,
    Chosen,
    Encoded,
    Translated,
    choose_translations,
    encode_block,
)
from jaxnmt.translate.loading import load_searcher
from jaxnmt.translate.reading import UNSURE_BELOW, Setup, encode_whole
from jaxnmt.translate.review import Review
from jaxnmt.translate.terms import Terms, read_glossary
from jaxnmt.translate.writing import Hypothesis, Translation, Writer
from jaxnmt.translate.wrong_language import STRAY_SHARE

if TYPE_CHECKING:
    from jaxnmt.search.searcher import Searcher

log = logging.getLogger(__name__)

BLOCK_LINES = 10_000


@dataclasses.dataclass(frozen=True)
class Translator:
    """Make one with `load`. `files` are those that it was made from, which no output may be."""

    setup: Setup
    searcher: "Searcher"
    files: tuple[Path, ...] = ()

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
        loaded = searcher.result()  # It has checked the weights, which hold the next value too.
        unsure = min(UNSURE_BELOW if (x := each.unsure_below()) is None else x for each in folders)
        files = [file for folder in folders for file in folder.files]
        files += [Path(glossary)] if isinstance(glossary, str | os.PathLike) else []
        return cls(Setup(source, target, config, dictionary, terms, unsure), loaded, tuple(files))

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

    def translate_document(self, document: Document, review: Review) -> bytes:
        """Returns a document's translation, and adds each of its texts to the review."""
        found = [best for (best,) in self.stream(document.texts)]
        for entry, source, each in zip(document.entries, document.texts, found, strict=True):
            review.add(entry, source, each.text, each.reasons)
        return document.write(found)

    def translate_lines(
        self, lines: Iterable[str], review: Review, nbest: int = 1, *, align: bool = False
    ) -> Iterator[list[Translation]]:
        """As `stream`, and adds each line to the review, after any that are in it already."""
        lines, sources = tee(lines)
        for found in self.stream(lines, nbest, align=align, start=review.lines):
            review.add(review.lines + 1, next(sources), found[0].text, found[0].reasons)
            yield found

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
        kept, searched = _keeping(checked)
        choose = functools.partial(choose_translations, setup, align, nbest)
        chosen = spread(choose, self.search(searched, nbest))
        for each in chosen:
            block = self.finish(kept.popleft(), each, align)
            if [] in block.translations:
                line = block.start + block.translations.index([]) + 1
                raise self._diverged(f"The search found no translation of line {line:,}")
            yield block

    def search(self, blocks: Iterable[Encoded], nbest: int = 1) -> Iterator[Beams]:
        """Searches the sentences that have words. The searcher reads several blocks ahead."""
        from jaxnmt.search.searcher import Request

        asked, blocks = _keeping(blocks)
        requests = (Request(x.sentences[x.searched], x.numbers[x.searched]) for x in blocks)
        for found in self.searcher.stream(requests, nbest, self.setup.config.spare(nbest)):
            block = asked.popleft()
            yield Beams([block.masked[place] for place in block.searched], *found)

    def finish(self, block: Encoded, chosen: Chosen, align: bool = False) -> Translated:
        """Returns a block's lines, given what was chosen for its sentences."""
        writer, by_place = Writer(self.setup, align), dict(zip(block.searched, chosen, strict=True))
        attended = self._with_attention(*_unfinished(block, chosen))
        sentences = (
            [
                writer.sentence(masked, next(attended)) if isinstance(each, Hypothesis) else each
                for each in (by_place[place] if place in by_place else [writer.copied(masked)])
            ]
            for place, masked in enumerate(block.masked)
        )
        lines = [
            writer.line(line, layout, list(islice(sentences, layout.sentences)))
            for line, layout in zip(block.lines or repeat(""), block.layouts, strict=False)
        ]
        for row in block.shortened:
            lines[row] = [x._replace(reasons=in_order([*x.reasons, "short"])) for x in lines[row]]
        return Translated(block.start, lines, block.shortened)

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
        if len(failed := rows[np.isnan(scores[rows])]):
            raise self._diverged(f"Line {failed[0] + 1:,} cannot be scored")
        return scores.tolist()

    def _diverged(self, symptom: str) -> UserError:
        """Returns the error for a model, or an ensemble, whose output is NaN."""
        models = " or ".join(str(file.parent) for file in self.files if file.name == WEIGHTS)
        return UserError(
            f"{symptom}, because {models or 'the model'} gives probabilities that are NaN. Its "
            "training has probably diverged: use an earlier checkpoint, or train again with a "
            "lower training.learning_rate."
        )

    def _warn_of_language(self, blocks: Iterable[Encoded], names_strays: bool) -> Iterator[Encoded]:
        has_warned, largest = False, 0
        for block in blocks:
            largest = max(largest, block.worded)  # The last block may be of a few lines.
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

    def _with_attention(self, sources: Sentences, found: list[Hypothesis]) -> Iterator[Hypothesis]:
        """Attention is found again afterwards, so that the search need not carry it."""
        from jaxnmt.search.scoring import attention_of

        targets = Sentences.from_lists([each.ids for each in found])
        decoders, device = self.searcher.whole_decoders, self.searcher.device
        weights = attention_of(decoders, sources, targets, device)
        return (x._replace(attention=y) for x, y in zip(found, weights, strict=True))

    def check_nbest(self, nbest: int) -> None:
        """Refuses a number of translations that this search does not keep."""
        if not 1 <= nbest <= (width := self.searcher.config.width):
            raise UserError(
                f"{nbest} translations are asked of a search that keeps {width}. "
                "Use beam search, with --beam at least as large as --nbest."
            )


def search_config(folder: ModelFolder, **changes: Any) -> SearchConfig:
    """Returns the model's own settings, with those changes that are not None."""
    given = {key: value for key, value in changes.items() if value is not None}
    return schema.build(SearchConfig, dataclasses.asdict(folder.settings.search) | given, "search")


def _unfinished(block: Encoded, chosen: Chosen) -> tuple[Sentences, list[Hypothesis]]:
    """The chosen hypotheses that are no translations yet, after the source of each."""
    rows = zip(block.searched, chosen, strict=True)
    waiting = [(place, x) for place, each in rows for x in each if isinstance(x, Hypothesis)]
    return block.sentences[np.array([place for place, _ in waiting], int)], [x for _, x in waiting]


def _keeping(blocks: Iterable[Encoded]) -> tuple[deque[Encoded], Iterator[Encoded]]:
    """A queue, and the blocks. Each joins the queue when a stage that reads ahead takes it."""
    kept: deque[Encoded] = deque()

    def passing() -> Iterator[Encoded]:
        for block in blocks:
            kept.append(block)
            yield block

    return kept, passing()


def _name_shortened(start: int, rows: Iterable[int]) -> None:
    for row in rows:
        log.warning("Line %d is too long: only its first %d units count.", start + row + 1, LONGEST)
