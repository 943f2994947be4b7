"""Before the search: lines are cut into sentences, masked by the text rules, and encoded as ids.

It needs no JAX, and runs in worker processes.
"""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxnmt.batch import Sentences
from jaxnmt.config.sections import LONGEST, MAX_UNITS, SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.rules.glossary import Glossary
from jaxnmt.rules.masking import Masked, StandIns, mask, with_unspellable, with_values
from jaxnmt.rules.messages import Message, Passage, cut_message, with_numbers
from jaxnmt.rules.sentences import halve, split_sentences
from jaxnmt.rules.spans import Sentence, Span, find_syntax, with_spans
from jaxnmt.rules.spelling import escapes_apostrophes, plainly_spelled, recase, take_accelerator
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.languages import is_wrong_script
from jaxnmt.tokenize.segmenter import Segmenter, StoredSegmenter
from jaxnmt.tokenize.tokenizer import MAX_TOKEN_CHARACTERS

# A sentence past one of these is halved until it fits. Models train on at most 100 units.
HALVE_OVER_UNITS, HALVE_OVER_CHARACTERS, HALVE_OVER_SPANS = 200, 2000, 50
# The mean log-probability of a unit under which a translation is unsure, if no dev set has set it.
UNSURE_BELOW = -0.8
MAX_ALIGNED_WORDS = 2_000  # A line's alignment has a weight for each two words.
# A line is foreign if so many more of its words are in the target's vocabulary than the source's.
FOREIGN_WORDS = 4
_MAX_CHARACTERS = MAX_UNITS * (MAX_TOKEN_CHARACTERS + 1)  # Any longer text has too many units.
# Added to a line's number for each later sentence, so that each gets different random draws.
_SENTENCE_STRIDE = 0x9E3779B1
_LETTER = re.compile(r"[^\W\d_\u3131-\u318e]")  # Lone Hangul letters, as in ㅋㅋ, are no word.


@dataclasses.dataclass(frozen=True)
class TextSettings:
    """All that preprocessing and postprocessing need. It is small enough to send to workers."""

    source: StoredSegmenter
    target: StoredSegmenter
    config: SearchConfig
    dictionary: Path
    glossary: Glossary | None = None
    unsure_below: float = UNSURE_BELOW

    @property
    def languages(self) -> tuple[str, str]:
        """The source's and the target's language."""
        return self.source.tokenizer.language, self.target.tokenizer.language


class Block(NamedTuple):
    """Consecutive lines. `start` counts the lines before them, and seeds their sampling."""

    start: int
    lines: Sequence[str]


class PassageTemplate(NamedTuple):
    """The text `before` a passage of so many `sentences`, and what to put back in its translation.

    `wraps` are its line breaks, and `accelerator` is the shortcut key of a menu label.
    """

    before: str
    sentences: int
    wraps: tuple[str, ...] = ()
    accelerator: str = ""


class LineTemplate(NamedTuple):
    """How a line is put together again from its sentences' translations."""

    passages: list[PassageTemplate]
    is_numbered: bool = False
    escapes_apostrophes: bool = False

    @property
    def sentences(self) -> int:
        """How many sentences the line has. It has at least one."""
        return sum(passage.sentences for passage in self.passages)


class EncodedBlock(NamedTuple):
    """A block's sentences, as masked text and as ids. A row is a line's index in the block."""

    start: int
    lines: list[str]  # Blank, unless they are to be aligned.
    templates: list[LineTemplate]
    masked: list[Masked]
    sentences: Sentences
    truncated_rows: list[int]
    foreign_rows: list[int]  # One for each sentence that seems to be in another language.
    sentences_with_words: int

    @property
    def searched(self) -> np.ndarray:
        """The indices of the sentences that are neither blank nor copied."""
        return np.flatnonzero(self.sentences.lengths)

    @property
    def sampling_keys(self) -> np.ndarray:
        """A number for each sentence, made of its line's number and its place in that line."""
        counts = np.array([template.sentences for template in self.templates], int)
        rows = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        return (self.start + rows + places * _SENTENCE_STRIDE) % 2**32


def encode_block(settings: TextSettings, align: bool, block: Block) -> EncodedBlock:
    """Returns a block's lines as sentences of ids, with all that postprocessing needs."""
    lines = [line if isinstance(line, Message) else normalize(line) for line in block.lines]
    for number, line in enumerate(lines if align else (), block.start + 1):
        if line.count(" ") >= MAX_ALIGNED_WORDS:
            raise UserError(
                f"Line {number} has over {MAX_ALIGNED_WORDS:,} words, too many to align. Split it."
            )
    by_line = list(map(_LineEncoder(settings).encode, lines))
    sentences = [(row, each) for row, (_, line) in enumerate(by_line) for each in line]
    plain = ((row, each.masked.source.plain()) for row, each in sentences)
    with_words = [(row, text) for row, text in plain if has_words(text)]
    source, target = settings.source.load(), settings.target.load()
    return EncodedBlock(
        start=block.start,
        lines=lines if align else [""] * len(lines),
        templates=[template for template, _ in by_line],
        masked=[each.masked for _, each in sentences],
        sentences=Sentences.from_lists([each.ids[:LONGEST] for _, each in sentences]),
        truncated_rows=[row for row, each in sentences if len(each.ids) > LONGEST],
        foreign_rows=[row for row, text in with_words if is_foreign(text, source, target)],
        sentences_with_words=len(with_words),
    )


class _EncodedSentence(NamedTuple):
    """With no `ids` a sentence is not searched, and `masked.text` is its translation."""

    masked: Masked
    ids: list[int]


class _LineEncoder:
    """Applies the glossary, and the `search` keys that concern the source."""

    def __init__(self, settings: TextSettings) -> None:
        self._config, self._glossary = settings.config, settings.glossary
        self._languages, self._segmenter = settings.languages, settings.source.load()
        self._stand_ins = StandIns(self._segmenter, settings.target.load())

    def encode(self, line: str) -> tuple[LineTemplate, list[_EncodedSentence]]:
        """Returns a line's template and sentences. Any line ends and columns in it are kept."""
        protects, count = self._config.protect, line.number if isinstance(line, Message) else None
        passages = cut_message(line, at_syntax=protects)
        texts = [normalize(passage.text) for passage in passages]
        labels = [take_accelerator(self._respelled(x)) if protects else (x, "") for x in texts]
        parts = [self._with_spans(text, x) for (text, _), x in zip(labels, passages, strict=True)]
        numbered = None if any(x.branch for x in passages) else with_numbers(parts)
        templates, encoded = [], list[_EncodedSentence]()
        for part, passage, (_, accelerator) in zip(
            numbered or parts, passages, labels, strict=True
        ):
            found = self._encode_passage(part, 1 if passage.branch in ("one", "=1") else count)
            templates.append(
                PassageTemplate(passage.before, len(found), passage.wraps, accelerator)
            )
            encoded += found
        template = LineTemplate(templates, bool(numbered), protects and escapes_apostrophes(line))
        return template, encoded

    def _respelled(self, text: str) -> str:
        plain = plainly_spelled(text)
        return text if plain == text else min(plain, text, key=self._segmenter.surprisal)

    def _with_spans(self, text: str, passage: Passage) -> Sentence:
        spans = find_syntax(text, self._languages[0]) if self._config.protect else []
        if passage.has_count:
            counts = (Span(*x.span(), "placeholder", "#") for x in re.finditer(r"#(?!\w)", text))
            spans = with_spans([x for x in spans if x.text != "#"], counts)
        return Sentence(text, self._glossary.find(text, spans) if self._glossary else spans)

    def _encode_passage(self, part: Sentence, count: int | None) -> list[_EncodedSentence]:
        splits = self._config.split_sentences
        sentences = split_sentences(part, self._languages[0]) if splits else [part]
        return [each for sentence in sentences for each in self._encode_sentence(sentence, count)]

    def _encode_sentence(self, sentence: Sentence, count: int | None) -> list[_EncodedSentence]:
        """Masks and encodes a sentence, or else each half of one that is too long."""
        config, spans = self._config, sentence.spans
        if (config.copy_wordless or spans) and not has_words(sentence.plain()):
            return [self._copied(sentence, sentence)]
        is_long = len(sentence.text) > HALVE_OVER_CHARACTERS or len(spans) > HALVE_OVER_SPANS
        may_halve = config.split_sentences or spans  # Cutting it short would lose spans.
        if not (is_long and may_halve):
            cased = recase(sentence, self._segmenter) if config.recase else sentence
            marked = self._with_copied_spans(cased) if config.protect and not is_long else cased
            if marked is not cased and not has_words(marked.plain()):
                return [self._copied(sentence, marked)]
            masked = mask(marked, self._stand_ins.choose(marked, self._languages[1], count))
            ids = self._segmenter.encode(masked.text[:_MAX_CHARACTERS].rstrip())
            if len(ids) <= HALVE_OVER_UNITS or not may_halve:
                return [_EncodedSentence(masked, ids)]
        return [each for half in halve(sentence) for each in self._encode_sentence(half, count)]

    def _copied(self, sentence: Sentence, marked: Sentence) -> _EncodedSentence:
        """Returns a sentence that has no words to translate, and so is copied."""
        marked = with_values(marked, self._languages) if self._config.protect else marked
        text = marked.replace_spans(lambda x: x.text).rstrip()
        return _EncodedSentence(Masked(sentence, text), [])

    def _with_copied_spans(self, sentence: Sentence) -> Sentence:
        """Marks what the model cannot spell. One trained with markers cannot copy numbers."""
        sentence = with_unspellable(sentence, self._segmenter, self._languages)
        has_markers = self._segmenter.vocabulary.has_markers
        return with_values(sentence, self._languages) if has_markers else sentence


def has_words(text: str) -> bool:
    """Returns whether a text has anything to translate."""
    return bool(_LETTER.search(text))


def is_foreign(line: str, source: Segmenter, target: Segmenter) -> bool:
    """Returns whether a line is in another script than the source's, or in the target's words."""
    if is_wrong_script(line, source.tokenizer.language):
        return True
    source_ids, target_ids = source.vocabulary.ids, target.vocabulary.ids
    words = [word for word in line.split() if word.isalpha()]
    return sum((word in target_ids) - (word in source_ids) for word in words) >= FOREIGN_WORDS


def encode_raw(stored: StoredSegmenter, lines: list[str]) -> tuple[Sentences, list[int]]:
    """Returns the ids of lines with no text rules applied, and the rows that were truncated."""
    segmenter = stored.load()
    ids = [segmenter.encode(normalize(line)[:_MAX_CHARACTERS].rstrip()) for line in lines]
    truncated = [row for row, sentence in enumerate(ids) if len(sentence) > LONGEST]
    return Sentences.from_lists([x[:LONGEST] for x in ids]), truncated
