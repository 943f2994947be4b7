"""Finding a source's spans in what a model wrote, and what it wrote that must not stay."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from jaxnmt.rules.masking import Masked, Slot
from jaxnmt.rules.particles import particle_length
from jaxnmt.rules.placing import DELETED, Edit
from jaxnmt.rules.spans import PRINTF, Sentence, Span, find_spans, with_spans
from jaxnmt.rules.values import find_values
from jaxnmt.tokenize.units import MARKERS

# No word of any language looks like these, so one that the source lacks was made up.
_UNMISTAKABLE = re.compile(
    rf"{PRINTF}|[{MARKERS}]|.*`.*|[$%]?\{{.*|</?[a-z].*|.*(?:://|@|www\.).*", re.VERBOSE
)
_HANGUL = re.compile("[가-힣]")
_ENDING = regex.compile(r"[\p{Ll}]{0,2}(?![\p{Ll}\p{Lu}])")  # Of a name, as in Toms and Томом.
_HAS_UNIT = regex.compile(r"\p{Sc}|\d ?\p{L}")


class Matched(NamedTuple):
    """`edits` place the spans that were found, and delete. `guesses` took another's place."""

    edits: list[Edit]
    guesses: int


def match(masked: Masked, text: str, language: str) -> Matched:
    """Gives each span the place of its stand-in or its copy, or else that of a garbled one.

    What is left of those is deleted. A span that finds no place gets no edit.
    """
    slots, edits, guesses = masked.slots, [], 0
    stand_ins = {form for slot in slots for form in slot.stand_in}
    spare, missing = _written_spans(masked, text, language), dict(enumerate(slots))

    def is_copy(slot: Slot, found: Span) -> bool:
        given = slot.span._replace(text=masked.source.text[slot.span.start : slot.span.end])
        return found.key in (slot.span.key, given.key if slot.span.is_syntax else None)

    def is_garbled(slot: Slot, found: Span) -> bool:
        is_ours = found.text in MARKERS or (found.text in stand_ins and found.text.isalnum())
        is_alike = found.kind == slot.span.kind and found.text not in masked.plain()
        return slot.span.is_word and (is_ours or (slot.span.is_syntax and is_alike))

    rules: list[Callable[[Slot, Span], bool]] = [
        lambda slot, found: found.text in slot.stand_in[:1],
        lambda slot, found: found.text == slot.span.text,
        lambda slot, found: found.text in slot.stand_in,
        is_copy,
        is_garbled,
    ]
    for fits in rules:
        for index, slot in list(missing.items()):
            if found := next((x for x in spare if fits(slot, x)), None):
                # A link keeps the words that the model gave it.
                is_link = fits is is_copy and slot.span.kind != "placeholder"
                new = found.text if is_link else slot.span.text
                edits.append(Edit(found.start, found.end, index, new))
                guesses += fits is is_garbled
                spare.remove(found)
                del missing[index]
    for found in (x for x in spare if is_surplus(x, masked)):
        end = found.end + particle_length(text, found.end) * found.is_word
        edits.append(Edit(found.start, end, DELETED, ""))
    return Matched(edits, guesses)


def is_unmistakable(span: Span) -> bool:
    """Returns whether a span is surely syntax, as `%s` is and as Turkish's %5 is not."""
    return bool(_UNMISTAKABLE.fullmatch(span.text))


def is_surplus(found: Span, masked: Masked) -> bool:
    """Returns whether a span that stands for none of the source's must be deleted."""
    for slot in masked.slots:
        if found.text in slot.stand_in and slot.span.kind != "escape":
            return not _is_common(slot)
        if slot.span.is_syntax and found.key == slot.span.key:
            return True
    return found.is_syntax and is_unmistakable(found) and found.text not in masked.plain()


def _written_spans(masked: Masked, text: str, language: str) -> list[Span]:
    """The syntax in a translation, and all else that may stand for one of the source's spans."""
    syntax = find_spans(text)
    prose = Sentence(text, syntax).prose()
    copies = [x for slot in masked.slots for x in _copies(slot, text if _holds(slot) else prose)]
    stand_ins = []
    for slot in masked.slots:
        found = list(_stand_ins(slot, prose, language))
        if _is_common(slot) and len(found) > 1:  # No telling which "ein" is the count.
            found = [x for x in found if x.text.isdecimal()]
        stand_ins += found
    longest_first = sorted([*copies, *syntax, *stand_ins], key=lambda x: x.start - x.end)
    return with_spans([], longest_first)


def _is_common(slot: Slot) -> bool:
    """Whether a stand-in is so small a number that the model may write it for another reason."""
    return bool(slot.stand_in) and len(slot.stand_in[0]) == 1 and slot.stand_in[0].isdecimal()


def _holds(slot: Slot) -> bool:
    """Whether a span may hold syntax, or be syntax that is not found without its spaces."""
    return slot.span.kind in ("term", "code", "address", "placeholder")


def _copies(slot: Slot, text: str) -> Iterator[Span]:
    span = slot.span
    if not span.is_word or span.text not in text:
        return
    before = r"(?<![\p{Lu}\p{Ll}\d]|\d[.,])" * span.text[0].isalnum()
    after = r"(?![A-Za-z\d]|[.,]\d)" * span.text[-1].isalnum()
    for found in regex.finditer(before + regex.escape(span.text) + after, text):
        if not (span.kind == "term" and _runs_on(text, found.end())):
            yield Span(found.start(), found.end(), span.kind, span.text)


def _stand_ins(slot: Slot, text: str, language: str) -> Iterator[Span]:
    for form in (x for x in slot.stand_in if x in text):
        for start, end in (x.span() for x in re.finditer(re.escape(form), text)):
            if form.isdecimal():
                if text[start - 1 : start].isdecimal() or text[end : end + 1].isdecimal():
                    continue
                if slot.span.kind == "word" and _HAS_UNIT.search(slot.span.text):
                    start, end = _with_unit(text, start, end, language)
            elif form.isalpha():
                ending = _ENDING.match(text, end)
                if not ending or text[start - 1 : start].islower() or _runs_on(text, end):
                    continue
                if slot.stand_in[0].isdecimal() and ending[0]:
                    continue
                end += len(ending[0]) * (ending[0] != "s")  # Any name can take a genitive's s.
            yield Span(start, end, "word", form)


def _with_unit(text: str, start: int, end: int, language: str) -> tuple[int, int]:
    """A value brings its own unit, so any that the model gave its stand-in goes too."""
    for value in find_values(text, language):
        if value.numeral == (start, end) and value.units:
            return value.start, value.end
    return start, end


def _runs_on(text: str, end: int) -> bool:
    """Whether a Korean word goes on with more than particles."""
    return bool(_HANGUL.match(text, end)) and not particle_length(text, end)
