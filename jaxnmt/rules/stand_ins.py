"""What a model reads in place of a span, and writes where that span belongs."""

import dataclasses
import re
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

from jaxnmt.rules.conventions import conventions_of
from jaxnmt.rules.spans import Sentence, Span, unescaped
from jaxnmt.rules.values import has_numeral
from jaxnmt.tokenize.segmenter import Segmenter
from jaxnmt.tokenize.units import MARKERS

# A model that was taught no markers carries the names and numbers that it has often seen.
_PEOPLE = (
    "Tom 톰 Том トム 汤姆",
    "David 데이비드 Дэвид",
    "Anna 안나 Анна",
    "Mary 메리 Мэри メアリー 玛丽 Maria Marie",
    "John 존 Джон ジョン 约翰",
)
_THINGS = (
    "Google 구글 グーグル 谷歌",
    "Linux 리눅스",
    "Python 파이썬",
    "Boston 보스턴 Бостон",
    "Seoul 서울",
    "London 런던 Лондон Londres Londra",
)
_COUNTS = (27, 38, 46, 59, 67, 78)  # No hours, and of the commonest plural in Slavic and Arabic.
_COUNT = re.compile(
    r"""\# | %.*(?:[diufFeEgGHIMSYy]|<PRI.*) | [{$:\ ]+n[\ }]*
      | .*(?:count|num|total|,\ ?(?:date|time)|:[.,\d]*[df]\}).*""",
    re.VERBOSE,
)
_UNIT = re.compile(r"(?<=\d) ?[^\W\d]+$")
_QUOTES = tuple('"„“”«»')


class StandIn(NamedTuple):
    """One word as the model reads it, and the ways in which it may write that word."""

    read: str
    written: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class StandIns:
    """A model's stand-ins for counts, for people and for things. `source` is its segmenter."""

    counts: tuple[StandIn, ...]
    people: tuple[StandIn, ...]
    things: tuple[StandIn, ...]
    source: Segmenter

    @classmethod
    def of(cls, source: Segmenter, target: Segmenter) -> "StandIns":
        """Returns the markers, or else the words that are whole units of both vocabularies."""
        if source.vocabulary.has_markers:
            markers = tuple(StandIn(marker, (marker,)) for marker in MARKERS)
            return cls(markers, markers, markers, source)

        def known(*words: str) -> tuple[StandIn, ...]:
            found = (StandIn(_commonest(x, source), tuple(x.split())) for x in words)
            return tuple(x for x in found if x.read and _commonest(" ".join(x.written), target))

        counts, people, things = known(*map(str, _COUNTS)), known(*_PEOPLE), known(*_THINGS)
        return cls(counts or people + things, people + things, things + people, source)

    def choose(
        self, sentence: Sentence, language: str, count: int | None
    ) -> Iterator[StandIn | None]:
        """Yields a stand-in for each span that is a word, or None where the model reads the span.

        Stand-ins are used in turn, and again if they are too few. `language` is the target, and
        `count` is what the first count must be, if the sentence is one of a plural's forms.
        """
        if not sentence.spans:
            return
        plain = sentence.plain().casefold()
        unused = {
            kind: cycle([x for x in kind if not any(y.casefold() in plain for y in x.written)])
            for kind in (self.counts, self.people, self.things)
        }
        taken: set[StandIn] = set()
        digits = "" if count is None or self.source.vocabulary.has_markers else str(count)
        for span in (x for x in sentence.spans if x.is_word):
            text, kind = sentence.text[span.start : span.end], self._kind(sentence, span)
            character = unescaped(span)
            if character and self.source.can_spell(character):
                yield StandIn(character, _QUOTES if character == '"' else (character,))
            elif self._is_read(span, text):
                yield None
            elif kind is self.counts and digits in self.source.vocabulary and digits not in plain:
                yield _count(digits, language)
                digits = ""
            else:
                turns = (next(unused[kind], None) for _ in kind)
                word = next((x for x in turns if x not in taken), None) or next(unused[kind], None)
                taken.update(filter(None, [word]))
                if word and word.read.isdecimal():
                    unit = self._unit(text) if span.kind == "word" else ""
                    word = _count(word.read, language)._replace(read=word.read + unit)
                yield word

    def _unit(self, value: str) -> str:
        """What the model can spell of a value's unit, so that a measure reads as a measure."""
        found = _UNIT.search(value)
        if not found or self.source.can_spell(found[0]):  # Then it is a scale, as "million" is.
            return ""
        letters = filter(self.source.can_spell, filter(str.isalpha, found[0]))
        return f" {''.join(letters)}".rstrip()

    def _kind(self, sentence: Sentence, span: Span) -> tuple[StandIn, ...]:
        if span.kind in ("value", "word"):
            return self.counts if has_numeral(span.text) else self.people
        if span.kind != "placeholder":
            return self.things
        beside = sentence.text[span.start - 1 : span.start], sentence.text[span.end : span.end + 1]
        is_glued = any(map(str.islower, beside))  # As in v%s and {0}ms.
        return self.counts if is_glued or _COUNT.fullmatch(span.text) else self.people

    def _is_read(self, span: Span, text: str) -> bool:
        """Whether a span, which the source spells so, is better read than replaced."""
        vocabulary = self.source.vocabulary
        if vocabulary.has_markers:
            return False
        if span.kind == "term":
            return all(word in vocabulary for word in text.split())
        # A model that has seen much code knows what is said of it.
        knows_code = vocabulary.ids.get("`@@", len(vocabulary)) <= len(vocabulary) // 2
        return span.kind == "code" and "`" in text and knows_code


def _count(digits: str, language: str) -> StandIn:
    """A model may write a number out in words."""
    words = sorted(x for x in conventions_of(language).spellings(int(digits)) if len(x) > 1)
    return StandIn(digits, (digits, *words, *map(str.capitalize, words)))


def _commonest(words: str, segmenter: Segmenter) -> str:
    ids = segmenter.vocabulary.ids
    return min((x for x in words.split() if x in ids), key=ids.__getitem__, default="")
