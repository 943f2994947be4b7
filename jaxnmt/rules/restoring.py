"""From what a model wrote to a translation, in which each piece of syntax comes exactly once."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxnmt.rules.checks import check_words
from jaxnmt.rules.comparing import Comparison
from jaxnmt.rules.loops import cut_loops, loops
from jaxnmt.rules.masking import Masked
from jaxnmt.rules.matching import is_surplus, match
from jaxnmt.rules.particles import agree
from jaxnmt.rules.placing import DELETED, Edit, Placer, sure_places, tag_pairs, well_nested
from jaxnmt.rules.spans import Sentence, Span, find_spans
from jaxnmt.rules.values import has_numeral

# Signs, and the beginning of the syntax that a stray one of each would break.
_DEBRIS = {"`": "", "{": "{", "}": "{", "<": "<", ">": "<", "\\": '\\"', '"': '\\"'}
_BROKEN_ROLE = re.compile(r"(?::[a-z]{1,30}){1,3}:(?=`)")
_CLOSING = (". ", ", ", "? ", "! ")
_ENDS_IN_NUMBER, _GOES_ON_IN_DIGITS = re.compile(r"\d[.,]?$"), re.compile(r"[.,]?\d")


class Restored(NamedTuple):
    """A translation and its reasons. `mends` counts the garbled copies that were set right.

    It `is_whole` unless a piece is left out for want of the attention that would place it.
    """

    text: str
    reasons: frozenset[str]
    faults: int
    mends: int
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
    slots, (edits, guesses) = masked.slots, match(masked, text, languages[1])
    edits += sure_places(masked, text, edits)
    placed = {edit.slot for edit in edits}
    # A value is never forced in: the comparison below finds whether it is missing.
    unplaced = [n for n, x in enumerate(slots) if n not in placed and x.span.kind != "value"]
    if unplaced and attention is not None:
        edits += _place(masked, text, attention, unplaced, edits)
    ordered = sorted(edits)
    nested = well_nested(ordered, slots) if attention is not None or not unplaced else ordered
    has_loop = loops(text, masked.text)
    written, has_debris = _write(masked, text, nested, cuts_loops and has_loop)

    faults = ["term" if slots[n].span.kind == "term" else "inserted" for n in unplaced]
    faults += ["inserted"] * (guesses + (nested != ordered)) + ["loop"] * has_loop
    faults += ["removed"] * (has_debris + sum(edit.slot == DELETED for edit in edits))
    source, mends = masked.source.prose(), []
    if has_numeral(source) or has_numeral(written.text):
        comparison = Comparison(source, written.prose(), languages)
        if mends := comparison.mends():
            written = _mended(written, mends)
            comparison = Comparison(source, written.prose(), languages)
        faults += ["value"] * comparison.differs
    faults += check_words(source, written.prose())
    is_whole = attention is not None or not unplaced
    return Restored(
        " ".join(written.text.split()), frozenset(faults), len(faults), len(mends), is_whole
    )


def _place(
    masked: Masked, text: str, attention: np.ndarray, unplaced: Sequence[int], edits: Sequence[Edit]
) -> list[Edit]:
    """The edits that insert the unplaced spans: words first, since tags go round them."""
    slots, placer, pairs = (
        masked.slots,
        Placer(masked, text, attention),
        tag_pairs(masked.source.spans),
    )
    added: list[Edit] = []
    for index in (x for x in unplaced if slots[x].span.is_word):
        added.append(placer.place_word(index, [*edits, *added]))
    words = [x for x in (*edits, *added) if x.slot == DELETED or slots[x.slot].span.is_word]
    whole = {first: last for first, last in pairs.items() if {first, last} <= {*unplaced}}
    for index in unplaced:
        if index in whole:
            added += placer.place_pair(index, whole[index], words)
        elif not slots[index].span.is_word and index not in whole.values():
            added.append(placer.place_mark(index, words))
    return added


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
        text = Sentence(text, [x for x in find_spans(text) if is_surplus(x, masked)]).plain()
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


def _mended(sentence: Sentence, mends: Sequence[tuple[int, int, str]]) -> Sentence:
    text, spans = sentence
    for start, end, new in reversed(mends):
        text = text[:start] + new + text[end:]
        spans = [x.moved(len(new) - (end - start)) if x.start >= end else x for x in spans]
    return Sentence(text, spans)
