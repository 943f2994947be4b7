"""Text in, text out. Workers preprocess and postprocess while the device searches.

A block of lines goes through `encode_block`, `Translator.search`, `select_nbest` and
`Translator.finish`, in that order.
"""

import dataclasses
import functools
import logging
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from jaxnmt.batch import Sentences
from jaxnmt.config import schema
from jaxnmt.config.sections import LONGEST, SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.model_store import WEIGHTS, ModelFolder, open_alike
from jaxnmt.rules.checks import in_order
from jaxnmt.runtime import progress
from jaxnmt.runtime.workers import INLINE_BLOCKS, compile_all, mapper_for
from jaxnmt.storage.files import blocks, check_sentences
from jaxnmt.tokenize.dictionary import DICTIONARY, Dictionary
from jaxnmt.tokenize.languages import english_name
from jaxnmt.tokenize.units import RESERVED
from jaxnmt.translate.glossary import Terms, read_glossary
from jaxnmt.translate.postprocess import (
    Hypothesis,
    NBest,
    Postprocessor,
    SearchOutput,
    Translation,
    select_nbest,
)
from jaxnmt.translate.preprocess import (
    HALVE_OVER_UNITS,
    UNSURE_BELOW,
    Block,
    EncodedBlock,
    TextSettings,
    encode_block,
    encode_raw,
)
from jaxnmt.translate.review import Review

if TYPE_CHECKING:
    from jaxnmt.search.decoders import Shortlist
    from jaxnmt.search.searcher import Searcher

log = logging.getLogger(__name__)

BLOCK_LINES = 10_000
FOREIGN_SHARE = 0.05  # Up to this share, foreign lines are code or quotations, and no wrong file.
# `fast` scores the first eighth of the vocabulary, or at least this many ids, and few candidates.
FAST_SHARE, FAST_FEWEST, FAST_CANDIDATES = 8, 768, 4


class TranslatedBlock(NamedTuple):
    """Each line's translations, best first, and the rows whose source was truncated."""

    start: int
    translations: list[list[Translation]]
    truncated_rows: list[int]


@dataclasses.dataclass(frozen=True)
class Translator:
    """Make one with `load`. `files` are its inputs, which no output may overwrite."""

    settings: TextSettings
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
        loaded = searcher.result()  # It has checked the weights file, which is read again next.
        unsure = min(UNSURE_BELOW if (x := each.unsure_below()) is None else x for each in folders)
        files = [file for folder in folders for file in folder.files]
        files += [Path(glossary)] if isinstance(glossary, str | os.PathLike) else []
        settings = TextSettings(source, target, config, dictionary, terms, unsure)
        return cls(settings, loaded, tuple(files))

    def compile(self) -> None:
        """Compiles for text of every length, so that no later translation waits for that."""
        from jaxnmt.search.scoring import attention_warm_ups

        searcher = self.searcher
        calls = searcher.warm_ups(HALVE_OVER_UNITS if searcher.config.split_sentences else LONGEST)
        calls += attention_warm_ups(searcher.whole_decoders, searcher.device)
        with progress.task("Compiling", len(calls), "shapes") as update:
            for done, _ in enumerate(compile_all(calls), 1):
                update(done)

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
        work = (
            Block(start + index * BLOCK_LINES, lines)
            for index, lines in enumerate(blocks(check_sentences(sentences), BLOCK_LINES))
        )
        for block in self.translate_blocks(work, nbest, align, warn_of_any=True):
            _warn_of_truncation(block.start, block.truncated_rows)
            yield from block.translations

    def translate_lines(
        self, lines: Iterable[str], review: Review, nbest: int = 1, *, align: bool = False
    ) -> Iterator[list[Translation]]:
        """As `stream`, and adds each line to the review, after any that are in it already."""
        lines, sources = tee(lines)
        for found in self.stream(lines, nbest, align=align, start=review.lines):
            review.add(review.lines + 1, next(sources), found[0].text, found[0].reasons)
            yield found

    def translate_blocks(
        self, work: Iterable[Block], nbest: int = 1, align: bool = False, warn_of_any: bool = False
    ) -> Iterator[TranslatedBlock]:
        """Yields each block's translations, and warns once of text in the wrong language.

        A few foreign lines among many, which any large corpus has, count only with `warn_of_any`.
        """
        work = iter(work)
        first = list(islice(work, INLINE_BLOCKS + 1))
        spread, settings = mapper_for(len(first)), self.settings
        encoded = spread(functools.partial(encode_block, settings, align), chain(first, work))
        in_progress, to_search = _with_queue(self._warn_of_language(encoded, warn_of_any))
        select = functools.partial(select_nbest, settings, align, nbest)
        for selected in spread(select, self.search(to_search, nbest)):
            block = self.finish(in_progress.popleft(), selected, align)
            if [] in block.translations:
                line = block.start + block.translations.index([]) + 1
                raise self._diverged(f"The search found no translation of line {line:,}")
            yield block

    def search(self, blocks: Iterable[EncodedBlock], nbest: int = 1) -> Iterator[SearchOutput]:
        """Searches the sentences that have words. The searcher reads several blocks ahead."""
        from jaxnmt.search.searcher import Request

        in_progress, blocks = _with_queue(blocks)
        requests = (Request(x.sentences[x.searched], x.sampling_keys[x.searched]) for x in blocks)
        for found in self.searcher.stream(
            requests, nbest, self.settings.config.extra_hypotheses(nbest)
        ):
            block = in_progress.popleft()
            yield SearchOutput([block.masked[index] for index in block.searched], *found)

    def finish(
        self, block: EncodedBlock, selected: list[NBest], align: bool = False
    ) -> TranslatedBlock:
        """Joins the sentences' translations into lines. A line whose search failed gets none."""
        post = Postprocessor(self.settings, align)
        by_index = dict(zip(block.searched, selected, strict=True))
        attended = self._with_attention(*_unfinished(block, selected))
        sentences = (
            [
                post.finish_sentence(masked, next(attended)) if isinstance(x, Hypothesis) else x
                for x in (by_index[index] if index in by_index else [post.copied(masked)])
            ]
            for index, masked in enumerate(block.masked)
        )
        lines = [
            post.join_line(line, template, list(islice(sentences, template.sentences)))
            for line, template in zip(block.lines, block.templates, strict=True)
        ]
        for row in block.truncated_rows:
            lines[row] = [x._replace(reasons=in_order([*x.reasons, "short"])) for x in lines[row]]
        return TranslatedBlock(block.start, lines, block.truncated_rows)

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """Returns each target's log-probability in nats, or NaN where a side is blank."""
        from jaxnmt.search.scoring import score_pairs

        sources, targets = list(check_sentences(sources)), list(check_sentences(targets))
        if len(sources) != len(targets):
            raise UserError(f"{len(sources):,} sources have {len(targets):,} targets. Align them.")
        source, long_sources = encode_raw(self.settings.source, sources)
        target, long_targets = encode_raw(self.settings.target, targets)
        _warn_of_truncation(0, sorted({*long_sources, *long_targets}))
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

    def _warn_of_language(
        self, blocks: Iterable[EncodedBlock], warn_of_any: bool
    ) -> Iterator[EncodedBlock]:
        """Passes the blocks on, and warns of the first line that seems to be foreign."""
        has_warned, largest = False, 0
        for block in blocks:
            largest = max(largest, block.sentences_with_words)  # The last block may be small.
            is_common = len(block.foreign_rows) > FOREIGN_SHARE * largest
            if block.foreign_rows and (is_common or warn_of_any) and not has_warned:
                has_warned, (source, target) = True, map(english_name, self.settings.languages)
                advice = "Check the model's direction" if is_common else "It is read as it stands"
                log.warning(
                    "Line %d does not look like %s, and this model translates from %s to %s. "
                    "%s. No more such lines are named.",
                    *(block.start + block.foreign_rows[0] + 1, source, source, target, advice),
                )
            yield block

    def _with_attention(self, sources: Sentences, found: list[Hypothesis]) -> Iterator[Hypothesis]:
        """Adds attention weights. They are computed again, so the search need not keep them."""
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
    """Returns the model's stored `search` settings, with those changes that are not None."""
    given = {key: value for key, value in changes.items() if value is not None}
    return schema.build(SearchConfig, dataclasses.asdict(folder.settings.search) | given, "search")


def load_searcher(folders: Sequence[ModelFolder], config: SearchConfig) -> "Searcher":
    """Loads the folders' models, and returns a searcher for the one or for their ensemble."""
    from jaxnmt.search.searcher import Searcher

    first = folders[0]
    return Searcher.for_models(
        [folder.load_model() for folder in folders],
        config,
        has_unknown=first.segmenter(first.settings.target).load().has_unknown,
        shortlist=_shortlist(first, config),
    )


def _shortlist(folder: ModelFolder, config: SearchConfig) -> "Shortlist | None":
    """Returns the shortlist that the settings ask for, or None to score every unit."""
    from jaxnmt.models.protocol import BLOCK
    from jaxnmt.search.decoders import Shortlist

    source, target = (folder.segmenter(each).load().vocabulary for each in folder.languages)
    if config.shortlist:
        frequent, candidates = len(RESERVED) + config.shortlist, config.candidates
    elif config.fast and (folder.path / DICTIONARY).exists():
        frequent = max(len(target) // FAST_SHARE // BLOCK * BLOCK, FAST_FEWEST)
        candidates = FAST_CANDIDATES
    else:
        return None
    if frequent >= len(target):
        return None
    dictionary = Dictionary.read(folder.path / DICTIONARY)
    return Shortlist(frequent, dictionary.table(source, target, candidates))


def _unfinished(block: EncodedBlock, selected: list[NBest]) -> tuple[Sentences, list[Hypothesis]]:
    """Returns the sources of the hypotheses that still need attention weights, and those."""
    rows = zip(block.searched, selected, strict=True)
    waiting = [(place, x) for place, each in rows for x in each if isinstance(x, Hypothesis)]
    return block.sentences[np.array([place for place, _ in waiting], int)], [x for _, x in waiting]


def _with_queue(
    blocks: Iterable[EncodedBlock],
) -> tuple[deque[EncodedBlock], Iterator[EncodedBlock]]:
    """Returns a queue, and an iterator that adds each block to it. `tee` would hold dozens."""
    kept: deque[EncodedBlock] = deque()

    def passing() -> Iterator[EncodedBlock]:
        for block in blocks:
            kept.append(block)
            yield block

    return kept, passing()


def _warn_of_truncation(start: int, rows: Iterable[int]) -> None:
    for row in rows:
        log.warning("Line %d is too long: only its first %d units count.", start + row + 1, LONGEST)
