"""From lines to the sentences that a model searches."""

import dataclasses
import re
from pathlib import Path
from typing import NamedTuple

from jaxnmt.batch import Sentences
from jaxnmt.config.sections import LONGEST, MAX_UNITS, SearchConfig
from jaxnmt.rules.glossary import Glossary
from jaxnmt.rules.masking import Masked, StandIns, mask, with_unspellable, with_values
from jaxnmt.rules.messages import Message, Passage, cut_message, with_numbers
from jaxnmt.rules.sentences import halve, split_sentences
from jaxnmt.rules.spans import Sentence, Span, find_syntax, with_spans
from jaxnmt.rules.spelling import escapes_apostrophes, plainly_spelled, recase, take_accelerator
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.segmenter import StoredSegmenter
from jaxnmt.tokenize.tokenizer import MAX_TOKEN_CHARACTERS

# A sentence past one of these is halved until it fits. Models train on at most 100 units.
MOST_UNITS, MOST_CHARACTERS, MOST_SPANS = 200, 2000, 50
# For a model with no dev set of its own: the log-probability of a unit, on a sentence's average.
UNSURE_BELOW = -0.8
_ENOUGH = MAX_UNITS * (MAX_TOKEN_CHARACTERS + 1)  # So many characters are too many units.
_LETTER = re.compile(r"[^\W\d_\u3131-\u318e]")  # Lone Hangul letters, as in ㅋㅋ, are no word.


class Piece(NamedTuple):
    """A sentence of a line. With no `ids` it is not searched, and `masked.text` is its result."""

    masked: Masked
    ids: list[int]


class Frame(NamedTuple):
    """What goes before, and into, the translation of a passage of so many `sentences`."""

    before: str
    sentences: int
    wraps: tuple[str, ...] = ()
    accelerator: str = ""


class Layout(NamedTuple):
    """How a line is put together again from its sentences' translations."""

    frames: list[Frame]
    is_numbered: bool = False
    escapes_apostrophes: bool = False

    @property
    def sentences(self) -> int:
        """How many sentences the line has. It has at least one."""
        return sum(frame.sentences for frame in self.frames)


@dataclasses.dataclass(frozen=True)
class Setup:
    """All that decides how text is read and written. It is small enough to send to workers."""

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


class Reader:
    """Applies the glossary, and the `search` keys that concern the source."""

    def __init__(self, setup: Setup) -> None:
        self._config, self._glossary = setup.config, setup.glossary
        self._languages, self._segmenter = setup.languages, setup.source.load()
        self._stand_ins = StandIns(self._segmenter, setup.target.load())

    def read(self, line: str) -> tuple[Layout, list[Piece]]:
        """Returns a line's layout and sentences. Any line ends and columns in it are kept."""
        protects, count = self._config.protect, line.number if isinstance(line, Message) else None
        passages = cut_message(line, at_syntax=protects)
        texts = [normalize(passage.text) for passage in passages]
        labels = [take_accelerator(self._spelled(x)) if protects else (x, "") for x in texts]
        parts = [self._with_spans(text, x) for (text, _), x in zip(labels, passages, strict=True)]
        numbered = None if any(x.branch for x in passages) else with_numbers(parts)
        frames, pieces = [], list[Piece]()
        for part, passage, (_, accelerator) in zip(
            numbered or parts, passages, labels, strict=True
        ):
            found = self._passage(part, 1 if passage.branch in ("one", "=1") else count)
            frames.append(Frame(passage.before, len(found), passage.wraps, accelerator))
            pieces += found
        return Layout(frames, bool(numbered), protects and escapes_apostrophes(line)), pieces

    def _spelled(self, text: str) -> str:
        plain = plainly_spelled(text)
        return text if plain == text else min(plain, text, key=self._segmenter.surprisal)

    def _with_spans(self, text: str, passage: Passage) -> Sentence:
        spans = find_syntax(text, self._languages[0]) if self._config.protect else []
        if passage.has_count:
            counts = (Span(*x.span(), "placeholder", "#") for x in re.finditer(r"#(?!\w)", text))
            spans = with_spans([x for x in spans if x.text != "#"], counts)
        return Sentence(text, self._glossary.find(text, spans) if self._glossary else spans)

    def _passage(self, part: Sentence, count: int | None) -> list[Piece]:
        splits = self._config.split_sentences
        sentences = split_sentences(part, self._languages[0]) if splits else [part]
        return [piece for sentence in sentences for piece in self._pieces(sentence, count)]

    def _pieces(self, sentence: Sentence, count: int | None) -> list[Piece]:
        config, spans = self._config, sentence.spans
        if (config.copy_wordless or spans) and not has_words(sentence.plain()):
            return [self._copied(sentence, sentence)]
        is_long = len(sentence.text) > MOST_CHARACTERS or len(spans) > MOST_SPANS
        may_halve = config.split_sentences or spans  # Cutting it short would lose spans.
        if not (is_long and may_halve):
            cased = recase(sentence, self._segmenter) if config.recase else sentence
            carried = self._with_carried(cased) if config.protect and not is_long else cased
            if carried is not cased and not has_words(carried.plain()):
                return [self._copied(sentence, carried)]
            masked = mask(carried, self._stand_ins.choose(carried, self._languages[1], count))
            ids = self._segmenter.encode(masked.text[:_ENOUGH].rstrip())
            if len(ids) <= MOST_UNITS or not may_halve:
                return [Piece(masked, ids)]
        return [piece for half in halve(sentence) for piece in self._pieces(half, count)]

    def _copied(self, sentence: Sentence, carried: Sentence) -> Piece:
        carried = with_values(carried, self._languages) if self._config.protect else carried
        return Piece(Masked(sentence, carried.replace_spans(lambda x: x.text).rstrip()), [])

    def _with_carried(self, sentence: Sentence) -> Sentence:
        """A model that was taught markers was not taught to copy numbers."""
        sentence = with_unspellable(sentence, self._segmenter, self._languages)
        has_markers = self._segmenter.vocabulary.has_markers
        return with_values(sentence, self._languages) if has_markers else sentence


def has_words(text: str) -> bool:
    """Returns whether a text has anything to translate."""
    return bool(_LETTER.search(text))


def encode_whole(stored: StoredSegmenter, lines: list[str]) -> tuple[Sentences, list[int]]:
    """Returns the ids of lines as they stand, and the rows that had to be cut short."""
    segmenter = stored.load()
    ids = [segmenter.encode(normalize(line)[:_ENOUGH].rstrip()) for line in lines]
    shortened = [row for row, sentence in enumerate(ids) if len(sentence) > LONGEST]
    return Sentences.from_lists([x[:LONGEST] for x in ids]), shortened
