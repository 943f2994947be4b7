"""Why a translation needs a person, as far as that can be told with no model."""

import re
from collections import Counter
from collections.abc import Iterable

import regex

from jaxnmt.rules.comparing import Comparison
from jaxnmt.rules.glossary import Glossary
from jaxnmt.rules.loops import loops
from jaxnmt.rules.messages import cut_message, unnumbered_arguments
from jaxnmt.rules.spans import BLANK, Sentence, Span, find_spans, find_syntax, tag_pairs, with_spans
from jaxnmt.rules.spelling import plainly_spelled, take_accelerator
from jaxnmt.rules.values import has_numeral

REASONS = {
    "value": "a number, time, date, amount, unit or sign differs",
    "syntax": "a placeholder, tag, address or other piece of syntax is missing or added",
    "inserted": "a piece of syntax was inserted, at a place that is a guess",
    "removed": "a piece of syntax that the model repeated or made up was removed",
    "reordered": "arguments changed order, and were given their numbers",
    "term": "the model did not write a glossary term",
    "untranslated": "the text is left untranslated",
    "short": "it is much too short",
    "long": "it is much too long",
    "loop": "it loops",
    "unsure": "the model is unsure",
}
SHORTEST, LONGEST = 0.55, 2.2  # Of a translation's size over its source's.
SLACK = 8  # Added to both sizes, since a short line's translation may well be half as long.
COPIED_SHARE = 0.8  # Of a source's words. With so many of them, a translation is none.

# How many Latin letters one character is worth, beyond the first.
_DENSE = (
    (2.2, regex.compile(r"\p{Han}")),
    (1.2, regex.compile(r"\p{Hangul}")),
    (0.7, regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Cher}\p{Ethi}\p{Cans}\p{Yiii}]")),
)
_WORD = re.compile(r"[^\W\d_]{2,}")


def in_order(reasons: Iterable[str]) -> tuple[str, ...]:
    """Returns the reasons once each, the gravest first."""
    return tuple(filter(set(reasons).__contains__, REASONS))


def check(
    source: str, translation: str, languages: tuple[str, str], glossary: Glossary | None = None
) -> tuple[str, ...]:
    """Returns the reasons for which a translation of a normalised line needs a person."""
    (first, accelerator), (second, kept) = (
        take_accelerator(plainly_spelled(text)) for text in (source, translation)
    )
    given = Sentence(first, find_syntax(first, languages[0]))
    # An item's number may be an ordinal in the translation, or the reverse.
    keys, spans = {x.key for x in given.spans}, find_spans(second)
    written = Sentence(second, [x for x in spans if x.key in keys or not _is_number(x)])
    is_broken = _syntax_differs(given, written) or accelerator[:1] not in ("", kept[:1])
    reasons = {"syntax"} if is_broken else set()
    if glossary:
        given = Sentence(first, glossary.find(first, given.spans))
        for term in {x.text for x in given.spans if x.kind == "term"}:
            places = list(re.finditer(re.escape(term), second, re.IGNORECASE))
            found = (Span(*x.span(), "term", term) for x in places)
            written = Sentence(second, with_spans(written.spans, found))
            reasons |= set() if places else {"term"}
    texts = given.prose(), written.prose()
    if any(map(has_numeral, texts)) and Comparison(*texts, languages).differs:
        reasons.add("value")
    return in_order([*reasons, *check_words(*texts), *["loop"] * loops(texts[1], texts[0])])


def check_words(source: str, translation: str) -> set[str]:
    """Returns which of `untranslated`, `short` and `long` hold, given two texts' prose."""
    ratio = (_size(translation) + SLACK) / (_size(source) + SLACK)
    found = {
        "untranslated": _is_copied(source, translation),
        "short": ratio < SHORTEST or bool(source and not translation),
        "long": ratio > LONGEST or bool(translation and not source),
    }
    return {reason for reason, holds in found.items() if holds}


def _is_number(span: Span) -> bool:
    return bool(re.fullmatch(r"%\d|\d+\.", span.text))


def _syntax_differs(source: Sentence, translation: Sentence) -> bool:
    structures = [_selectors(x.text) for x in (source, translation)]
    if any(structures):  # A language has as many branches as it has plurals.
        wanted, found = (_branch_keys(x.text) for x in (source, translation))
        return wanted != found or structures[0] != structures[1]
    wanted = Counter(x.key for x in source.spans)
    found = Counter(x.key for x in translation.spans if x.key in wanted or x.is_unmistakable)
    if wanted != found or len(tag_pairs(source.spans)) != len(tag_pairs(translation.spans)):
        return True
    given, written = ([x.key for x in unnumbered_arguments(y.spans)] for y in (source, translation))
    return bool(given and written) and given != written


def _selectors(message: str) -> tuple[int, ...]:
    """How many ICU messages and `other` branches a text has, and how many braces stay open."""
    count = len(re.findall(r"\{\s*\w+\s*,\s*(?:plural|select)", message))
    others = len(re.findall(r"\bother\s*\{", message))
    return (count, others, message.count("{") - message.count("}")) if count else ()


def _branch_keys(message: str) -> Counter[str]:
    passages = cut_message(message, at_syntax=True)
    return Counter({x.key for passage in passages for x in find_spans(passage.text)})


def _size(text: str) -> float:
    """A text's length in Latin letters. Its syntax, which is blanked out, counts for nothing."""
    dense = () if text.isascii() else (x * len(script.findall(text)) for x, script in _DENSE)
    return len(text) - text.count(BLANK) + sum(dense)


def _is_copied(source: str, translation: str) -> bool:
    """Names are rightly copied, so only the words that have no capital count, and the first."""
    first, *others = _WORD.findall(source) or [""]
    if not (words := [x for x in others if x[0].islower() or x.lower() == x.upper()]):
        return False
    written = set(_WORD.findall(translation))
    return sum(x in written for x in (first, *words)) >= COPIED_SHARE * (len(words) + 1)
