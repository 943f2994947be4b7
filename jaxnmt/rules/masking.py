"""A sentence as a model reads it: with stand-ins for its spans, and without tags and emoji.

Besides syntax and terms, the values and words that the model could not copy become spans too.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import regex

from jaxnmt.rules.conventions import conventions_of
from jaxnmt.rules.particles import agree
from jaxnmt.rules.spans import Sentence, Span, tag_name, unescaped, with_spans
from jaxnmt.rules.values import find_values, has_numeral, unambiguous, write_value
from jaxnmt.tokenize.languages import letter_of_usual_script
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

LONGEST_WORD = 40

_WORD_OR_SIGN = regex.compile(
    r"""(?P<word> (?: [\p{Lu}\p{Ll}\p{M}] | (?<=\p{Latin}) [\p{Lm}'’7] (?=\p{Latin}) )+
                | [\p{Han}\p{Hiragana}\p{Katakana}ー]+ | [\p{Lo}\p{Lm}\p{M}\u200c\u200d]+ )
      | [\p{S}§¶†‡]""",
    regex.VERBOSE,
)
_UNIT_SYMBOL = regex.compile(r" ?[\p{Lu}\p{Ll}\p{Sc}\p{So}²³/]{1,4}(?![\p{Lu}\p{Ll}])")
_RARE_LATIN = regex.compile(r"[^\P{Latin}A-Za-z]")


class StandIn(NamedTuple):
    """One word as the model reads it, and the ways in which it may write that word."""

    read: str
    written: tuple[str, ...]


class StandIns:
    """A model's stand-ins for counts, for people and for things.

    They are its markers, or else the words that are whole units of both its vocabularies.
    """

    def __init__(self, source: Segmenter, target: Segmenter) -> None:
        def known(*words: str) -> tuple[StandIn, ...]:
            found = (StandIn(_commonest(x, source), tuple(x.split())) for x in words)
            return tuple(x for x in found if x.read and _commonest(" ".join(x.written), target))

        self.source = source
        if source.vocabulary.has_markers:
            self.counts = self.people = self.things = tuple(StandIn(x, (x,)) for x in MARKERS)
        else:
            people, things = known(*_PEOPLE), known(*_THINGS)
            self.counts = known(*map(str, _COUNTS)) or people + things
            self.people, self.things = people + things, things + people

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


class Slot(NamedTuple):
    """A span, and where its stand-in is in the masked text. A tag or an emoji takes no room.

    `stand_in` has what the model may write for the span. It is empty if the model reads the span.
    """

    span: Span
    start: int
    end: int
    stand_in: tuple[str, ...] = ()


class Masked(NamedTuple):
    """The text that a model reads for `source`, and what must go back into its translation."""

    source: Sentence
    text: str
    slots: Sequence[Slot] = ()

    def plain(self) -> str:
        """Returns the text with a space in place of each stand-in."""
        spans = [Span(x.start, x.end, x.span.kind, "") for x in self.slots if x.span.is_word]
        return Sentence(self.text, spans).plain()

    def spaced(self, span: Span) -> str:
        """Returns a span's text with the spaces that it has round it in the source."""
        text = self.source.text
        before, after = text[span.start - 1 : span.start], text[span.end : span.end + 1]
        return " " * (before == " ") + span.text + " " * (after == " ")


def mask(sentence: Sentence, stand_ins: Iterable[StandIn | None] = ()) -> Masked:
    """Returns the text for a model to read. Each span that is a word has a stand-in, or None."""
    source, spans, stand_ins = sentence.text, sentence.spans, iter(stand_ins)
    if not spans:
        return Masked(sentence, source.rstrip())
    text, slots = source[: spans[0].start], []
    for span, end in zip(spans, [*(x.start for x in spans[1:]), None], strict=True):
        following = source[span.end : end]
        if not span.is_word:
            slots.append(Slot(span, len(text), len(text)))
            if _parts_words(span) and following[:1].isalnum():
                text = _extend(text, " ")
        else:
            read, written = next(stand_ins, None) or (source[span.start : span.end], ())
            slots.append(Slot(span, len(text), len(text) + len(read), written))
            text, following = text + read, agree(read, following) if written else following
        text = _extend(text, following)
    return Masked(sentence, text.rstrip(), slots)


def _parts_words(span: Span) -> bool:
    return tag_name(span) in ("br", "p", "li") or (span.kind == "mark" and span.text.isprintable())


def _extend(text: str, more: str) -> str:
    return text + (more.lstrip() if text[-1:] in ("", " ") else more)


def with_values(sentence: Sentence, languages: tuple[str, str]) -> Sentence:
    """Returns the sentence with a span for each numeral, as the target language writes it."""
    text = sentence.prose()
    values = unambiguous(find_values(text, languages[0]))
    spans = [Span(*x.numeral, "value", write_value(text, x, *x.numeral, languages)) for x in values]
    return Sentence(sentence.text, with_spans(sentence.spans, spans)) if spans else sentence


def with_unspellable(
    sentence: Sentence, segmenter: Segmenter, languages: tuple[str, str]
) -> Sentence:
    """Returns the sentence with a span for each value, word and sign that a model cannot read."""
    if segmenter.can_spell(sentence.plain()):
        return sentence
    spans = with_spans(sentence.spans, _unspellable(sentence.prose(), segmenter, languages))
    return Sentence(sentence.text, spans)


def _unspellable(text: str, segmenter: Segmenter, languages: tuple[str, str]) -> Iterator[Span]:
    for value in unambiguous(find_values(text, languages[0])):
        start, end = value.numeral
        if (unit := _UNIT_SYMBOL.match(text, end)) and not segmenter.can_spell(unit[0]):
            end = unit.end()
        start = start if segmenter.can_spell(text[value.start : start]) else value.start
        if not segmenter.can_spell(text[start:end]):
            yield Span(start, end, "word", write_value(text, value, start, end, languages))
    # A rare letter of the source's script is in a word to translate. But a rare Latin letter,
    # such as ł, is mostly in a name.
    is_known = conventions_of(languages[0]).is_known
    native = letter_of_usual_script(languages[0]) if is_known else None
    for found in _WORD_OR_SIGN.finditer(text):
        is_foreign = native and (not native.match(found[0]) or _RARE_LATIN.search(found[0]))
        may_carry = (is_foreign or not found["word"]) and len(found[0]) <= LONGEST_WORD
        if may_carry and not segmenter.can_spell(found[0]):
            yield Span(found.start(), found.end(), "word", found[0])
