"""From what a model wrote to a translation, in which each piece of syntax comes exactly once."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from jaxnmt.rules.checks import check_words
from jaxnmt.rules.comparing import Comparison
from jaxnmt.rules.loops import cut_loops, loops
from jaxnmt.rules.masking import Masked, Slot
from jaxnmt.rules.particles import agree, particle_length
from jaxnmt.rules.placing import DELETED, Edit, Placer, sure_places, well_nested
from jaxnmt.rules.spans import Sentence, Span, find_spans, with_spans
from jaxnmt.rules.values import find_values, has_numeral
from jaxnmt.tokenize.units import MARKERS

# Signs, and the beginning of the syntax that a stray one of each would break.
_DEBRIS = {"`": "", "{": "{", "}": "{", "<": "<", ">": "<", "\\": '\\"', '"': '\\"'}
_BROKEN_ROLE = re.compile(r"(?::[a-z]{1,30}){1,3}:(?=`)")
_CLOSING = (". ", ", ", "? ", "! ")
_ENDS_IN_NUMBER, _GOES_ON_IN_DIGITS = re.compile(r"\d[.,]?$"), re.compile(r"[.,]?\d")
_HANGUL = re.compile("[가-힣]")
_ENDING = regex.compile(r"[\p{Ll}]{0,2}(?![\p{Ll}\p{Lu}])")  # Of a name, as in Toms and Томом.
_HAS_UNIT = regex.compile(r"\p{Sc}|\d ?\p{L}")


class Restored(NamedTuple):
    """A translation and its reasons. `repairs` counts the garbled copies that were set right.

    It `is_whole` unless a piece is left out for want of the attention that would place it.
    """

    text: str
    reasons: frozenset[str]
    faults: int
    repairs: int
    is_whole: bool


def restore(
    masked: Masked,
    text: str,
    languages: tuple[str, str],
    attention: np.ndarray | None = None,
    *,
    cuts_loops: bool = True,
) -> Restored:
    """Returns a model's text with the source's spans. Text that passes every check is untouched.

    `attention[t, s]` is what the unit at character t gave to the unit at source character s.
    """
    slots = masked.slots
    edits, guesses = _match(masked, text, languages[1])
    edits += sure_places(masked, text, edits)
    placed = {edit.slot for edit in edits}
    # A value is never forced in: the comparison below finds whether it is missing.
    unplaced = [n for n, x in enumerate(slots) if n not in placed and x.span.kind != "value"]
    if unplaced and attention is not None:
        edits += Placer(masked, text, attention).place(unplaced, edits)
    ordered = sorted(edits)
    nested = well_nested(ordered, slots) if attention is not None or not unplaced else ordered
    has_loop = loops(text, masked.text)
    written, has_debris = _write(masked, text, nested, cuts_loops and has_loop)

    faults = ["term" if slots[n].span.kind == "term" else "inserted" for n in unplaced]
    faults += ["inserted"] * (guesses + (nested != ordered)) + ["loop"] * has_loop
    faults += ["removed"] * (has_debris + sum(edit.slot == DELETED for edit in edits))
    source, repairs = masked.source.prose(), []
    if has_numeral(source) or has_numeral(written.text):
        comparison = Comparison(source, written.prose(), languages)
        if repairs := comparison.repairs():
            written = _repaired(written, repairs)
            comparison = Comparison(source, written.prose(), languages)
        faults += ["value"] * comparison.differs
    faults += check_words(source, written.prose())
    is_whole = attention is not None or not unplaced
    translation = " ".join(written.text.split())
    return Restored(translation, frozenset(faults), len(faults), len(repairs), is_whole)


def _match(masked: Masked, text: str, language: str) -> tuple[list[Edit], int]:
    """Returns the edits that put the spans back, and how many of them are guesses.

    A span takes the place of its stand-in or its copy or, as a guess, that of a garbled one. What
    is left of those is deleted. A span that finds no place gets no edit.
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
    for found in (x for x in spare if _is_surplus(x, masked)):
        end = found.end + particle_length(text, found.end) * found.is_word
        edits.append(Edit(found.start, end, DELETED, ""))
    return edits, guesses


def _is_surplus(found: Span, masked: Masked) -> bool:
    """Returns whether a span that stands for none of the source's must be deleted."""
    for slot in masked.slots:
        if found.text in slot.stand_in and slot.span.kind != "escape":
            return not _is_common(slot)
        if slot.span.is_syntax and found.key == slot.span.key:
            return True
    return found.is_syntax and found.is_unmistakable and found.text not in masked.plain()


def _written_spans(masked: Masked, text: str, language: str) -> list[Span]:
    """The syntax in a translation, and all else that may stand for one of the source's spans."""
    syntax = find_spans(text)
    prose = Sentence(text, syntax).prose()
    copies = [
        x for slot in masked.slots for x in _copies(slot, text if _may_hold_syntax(slot) else prose)
    ]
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


def _may_hold_syntax(slot: Slot) -> bool:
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


def _write(
    masked: Masked, text: str, edits: Sequence[Edit], cuts_loops: bool
) -> tuple[Sentence, bool]:
    """The edited text with the places of its spans, and whether debris had to be removed."""
    between, kept, position = [""], [], 0
    for edit in edits:
        between[-1] += text[position : edit.start]
        position = max(position, edit.end)
        if edit.slot != DELETED:
            kept.append(edit)
            between.append("")
        elif f"{text} ".startswith(_CLOSING, position):
            between[-1] = between[-1].rstrip(", ")
    between[-1] += text[position:]
    clean = [_without_debris(masked, each) for each in between]
    written, *others = (cut_loops(x, masked.text) if cuts_loops else x for x in clean)
    spans, word = list[Span](), ""
    for edit, following in zip(kept, others, strict=True):
        span, new = masked.slots[edit.slot].span, edit.text
        is_ours = new != text[edit.start : edit.end]
        if span.is_word:
            word = new.strip() * is_ours
            if is_ours or span.is_syntax:
                new = _set_apart(span, written[spans[-1].start if spans else 0 :], new, following)
        if word and following:  # A closing tag may stand between a word and its particle.
            following, word = agree(word, following), ""
        spans.append(Span(len(written), len(written) + len(new), span.kind, new))
        written += new + following
    return Sentence(written, spans), clean != between


def _without_debris(masked: Masked, text: str) -> str:
    """A model that garbles markup leaves bits of it, which would break the markup put back."""
    syntax = [slot.span.text for slot in masked.slots if slot.span.is_syntax]
    if syntax:  # Taking a span out can uncover another, as the URL of "%shttp://a.test".
        text = Sentence(text, [x for x in find_spans(text) if _is_surplus(x, masked)]).plain()
    for sign in filter(text.__contains__, _DEBRIS):
        if any(x.startswith(_DEBRIS[sign]) for x in syntax) and sign not in masked.source.plain():
            text = (_BROKEN_ROLE.sub("", text) if sign == "`" else text).replace(sign, "")
    is_format = "%" in text and "%" not in masked.source.plain()
    return re.sub("%+", "%%", text) if is_format and any(x[0] == "%" for x in syntax) else text


def _set_apart(span: Span, before: str, new: str, after: str) -> str:
    """A span's text, with a space on each side on which it would run into its neighbour."""
    is_closed = new.endswith(("`", "}")) and not after.startswith(("`", "_", "}"))
    if before[-1:] in ("", " ") and (after[:1] in ("", " ") or is_closed):
        return new
    if not span.is_syntax:
        new = " " * bool(new[0].isdigit() and _ENDS_IN_NUMBER.search(before[-2:])) + new
        new += " " * bool(new[-1].isdigit() and _GOES_ON_IN_DIGITS.match(after))
    earlier = {(x.start, x.text) for x in find_spans(before)[-1:]}
    for spaced in (new, f"{new} ", f" {new}", f" {new} "):
        start = len(before) + len(spaced) - len(spaced.lstrip())
        wanted = earlier | {(start, new.strip())} if span.is_syntax else earlier
        if wanted <= {(x.start, x.text) for x in find_spans(before + spaced + after[:40])}:
            return spaced
    return new


def _repaired(sentence: Sentence, repairs: Sequence[tuple[int, int, str]]) -> Sentence:
    text, spans = sentence
    for start, end, new in reversed(repairs):
        text = text[:start] + new + text[end:]
        spans = [x.moved(len(new) - (end - start)) if x.start >= end else x for x in spans]
    return Sentence(text, spans)
