"""Cutting a line into sentences, by sentencex's rules and never inside a span."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex
import sentencex

from jaxnmt.rules.conventions import conventions_of
from jaxnmt.rules.spans import Sentence, closes, inner_offsets
from jaxnmt.tokenize.languages import base_language

WINDOW = 8000  # Characters given to sentencex at once. Its time grows with the square of theirs.

_LETTER = re.compile(r"[^\W\d_]")
_UNSPACED = re.compile(r"(?<=[。！？])|(?<=[。！？][」』”）])|(?<=[가-힣][.!?])[가-힣]")
_QUOTING = re.compile(r"(?<=[\"'”’] )(이?라[고며는]|하[고며]) ")  # As in `"가자!" 라고 말했다`.
# As "Tab. 2". Such abbreviations are too many to list, and few sentences begin with a number.
_ABBREVIATED = regex.compile(r"(?<=\b[\p{Lu}\p{Ll}]{1,4}\. )\d")
_ORDINAL = regex.compile(r"(?<=(?<![\d.,])\d{1,2}\. )")  # As in "im 19. Jahrhundert".
_CLAUSE_END = re.compile(r"[,;:] |[，、；]")


def split_sentences(line: Sentence, language: str) -> list[Sentence]:
    """Returns a line's sentences. Together they are the whole line."""
    text, ends = line.text, list(_sentence_ends(line.text, base_language(language)))
    if not ends:
        return [line]
    inside = inner_offsets(line.spans)
    trailing = {x.start: x.end for x in line.spans if closes(x) or x.kind == "mark"}
    offsets, has_word = [0], False
    for start, end in pairwise([0, *ends]):
        has_word = has_word or bool(_LETTER.search(text, start, end))  # "1." is no sentence.
        while end in trailing:
            end = trailing[end] + text.startswith(" ", trailing[end])
        is_break = text[end - 1] == " " or _UNSPACED.match(text, end)
        goes_on = _QUOTING.match(text, end) or _ABBREVIATED.match(text, end) or end in inside
        goes_on = goes_on or (_ORDINAL.match(text, end) and conventions_of(language).dots_ordinals)
        if has_word and is_break and not goes_on and offsets[-1] < end < len(text):
            offsets.append(end)
            has_word = False
    return list(line.cut(offsets[1:]))


def _sentence_ends(text: str, language: str) -> Iterator[int]:
    """Where each sentence but the last ends. A window begins with the last one of that before."""
    start = 0
    while True:
        found = sentencex.get_sentence_boundaries(language, text[start : start + WINDOW])
        ends = [start + sentence["end_index"] for sentence in found[:-1]]
        if start + WINDOW >= len(text):
            yield from ends
            return
        # A window's end may cut a quotation, whose inside would then pass for sentences.
        ends = [end for end in ends if end <= start + WINDOW * 3 // 4]
        yield from ends
        start = max([start + WINDOW // 4, *ends])


def halve(sentence: Sentence) -> list[Sentence]:
    """Returns two parts, cut near the middle: after a clause, or else a word, or else anywhere."""
    text, inside = sentence.text, inner_offsets(sentence.spans)
    middle, quarter = len(text) // 2, len(text) // 4
    for places in (
        (x.end() for x in _CLAUSE_END.finditer(text, quarter, middle + quarter)),
        (x.end() for x in re.finditer(" (?=.)", text)),
        range(1, len(text)),
    ):
        if allowed := [place for place in places if place not in inside]:
            return list(sentence.cut([min(allowed, key=lambda place: abs(place - middle))]))
    return [sentence]
