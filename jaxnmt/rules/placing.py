"""Finding a place in a translation for the syntax and terms that the model did not write."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxnmt.rules.masking import Masked, Slot
from jaxnmt.rules.particles import particle_length
from jaxnmt.rules.spans import tag_pairs

DELETED = -1  # In an edit, in place of a slot's number.
# A word that gave a span this share of its attention is the model's attempt at that span.
ATTEMPT = 0.5
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Kana and Han, of which each character counts as a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:['’-]\w+|[.,:/]\d+)*")
_OPENING = "([\"'“‘«*"
# No word starts here.
_JOINS = re.compile(rf"(?<=[^ {_UNSPACED}{re.escape(_OPENING)}])[^{_UNSPACED}]")
_WORD_CHARACTER = re.compile(r"\w")


class Edit(NamedTuple):
    """A stretch of the translation gives way to `text`, which is the span of slot number `slot`."""

    start: int
    end: int
    slot: int
    text: str


class Placer:
    """`attention[t, s]` is what the unit at character t gave to the unit at source character s."""

    def __init__(self, masked: Masked, text: str, attention: np.ndarray) -> None:
        self._masked, self._text, self._attention = masked, text, attention
        self._begins_unit = attention.any(1)

    def place(self, unplaced: Sequence[int], edits: Sequence[Edit]) -> list[Edit]:
        """Returns the edits that insert these slots' spans: words first, as tags go round them."""
        slots, pairs = self._masked.slots, tag_pairs(self._masked.source.spans)
        added: list[Edit] = []
        for index in (x for x in unplaced if slots[x].span.is_word):
            added.append(self._place_word(index, [*edits, *added]))
        words = [x for x in (*edits, *added) if x.slot == DELETED or slots[x.slot].span.is_word]
        whole = {first: last for first, last in pairs.items() if {first, last} <= {*unplaced}}
        for index in unplaced:
            if index in whole:
                added += self._place_pair(index, whole[index], words)
            elif not slots[index].span.is_word and index not in whole.values():
                added.append(self._place_mark(index, words))
        return added

    def _place_word(self, index: int, edits: Sequence[Edit]) -> Edit:
        """Returns the edit that inserts a span before the word that attended to it most.

        Only a term replaces that word, if it is the model's translation of the term.
        """
        slot = self._masked.slots[index]
        if not (words := list(self._free_words(edits))):
            end = max((x.end for x in edits), default=0)
            return Edit(end, end, index, f" {slot.span.text} ")
        start, end, share = self._attending(words, slot.start, slot.end, edits)
        if slot.span.kind == "term" and share >= ATTEMPT:
            return Edit(start, end, index, slot.span.text)
        while _JOINS.match(self._text, start):
            start -= 1
        start = min([start, *(x.start for x in edits if x.start < start < x.end)])
        space = "" if self._text[start - 1 : start] in _OPENING else " "
        return Edit(start, start, index, f"{space}{slot.span.text} ")

    def _place_pair(self, opening: int, closing: int, edits: Sequence[Edit]) -> list[Edit]:
        """Returns the edits that put two tags round the translation of what they enclosed."""
        slots = self._masked.slots
        start, end = slots[opening].start, slots[closing].start
        places = [(x.start, x.end) for x in edits if opening < x.slot < closing]
        stand_ins = sum(x.end - x.start for x in slots[opening:closing])
        if end - start > stand_ins and (words := list(self._free_words(edits))):
            places.append(self._attending(words, start, end)[:2])
        if not places:
            places = [(self._place_mark(opening, edits).start,) * 2]
        first, last = min(x for x, _ in places), max(x for _, x in places)
        return [
            Edit(first, first, opening, slots[opening].span.text),
            Edit(last, last, closing, slots[closing].span.text),
        ]

    def _place_mark(self, index: int, edits: Sequence[Edit]) -> Edit:
        """Returns the edit that puts an emoji or a lone tag beside the word that it was beside."""
        masked, place = self._masked, len(self._text)
        slot, spaced = masked.slots[index], masked.spaced(masked.slots[index].span)
        if words := sorted([*self._free_words(edits), *((x.start, x.end) for x in edits)]):
            if spaced[0] == " " != spaced[-1]:
                end = f"{masked.text} ".index(" ", min(slot.start, len(masked.text)))
                place = self._attending(words, slot.start, end)[0]
            else:
                start = masked.text.rfind(" ", 0, max(slot.start - 1, 0)) + 1
                place = self._attending(words, start, slot.start)[1]
                if masked.text[slot.start : slot.start + 1].isalnum() or spaced[-1] == " ":
                    place = f"{self._text} ".index(" ", place)
            place = max([place, *(x.end for x in edits if x.start < place)])
        return Edit(place, place, index, spaced)

    def _free_words(self, edits: Sequence[Edit]) -> Iterator[tuple[int, int]]:
        """The words that no edit touches, without their Korean particles."""
        taken = {
            offset
            for start, end, _, _ in edits
            for offset in range(start, end + particle_length(self._text, end) * (end > start))
        }
        for found in _WORD.finditer(self._text):
            start, end = found.span()
            if taken.isdisjoint(range(start, end)):
                cuts = (x for x in range(start + 1, end) if self._begins_unit[x])
                yield start, next((x for x in cuts if particle_length(self._text, x)), end)

    def _attending(
        self, words: Sequence[tuple[int, int]], start: int, end: int, edits: Sequence[Edit] = ()
    ) -> tuple[int, int, float]:
        """The run of words that attended most to a stretch of the source, and its best share."""
        by_character = self._attention[:, start:end].sum(1)
        shares = [by_character[a:b].max(initial=0) for a, b in words]
        first = last = best = int(np.argmax(shares))

        def joins(word: int, gap: int) -> bool:
            a, b = words[gap][1], words[gap + 1][0]
            return shares[word] >= ATTEMPT and not any(a <= x.start <= b for x in edits)

        while first > 0 and joins(first - 1, first - 1):
            first -= 1
        while last + 1 < len(words) and joins(last + 1, last):
            last += 1
        return words[first][0], words[last][1], shares[best]


def sure_places(masked: Masked, text: str, edits: Sequence[Edit]) -> list[Edit]:
    """Returns edits for the tags and emoji whose place needs no guess, unless they have one.

    They are before the first word, after the last, or round nothing but a span that has an edit.
    """
    slots, placed = masked.slots, {edit.slot: edit for edit in edits}
    places = {}
    for index, slot in enumerate(slots):
        if not slot.span.is_word and index not in placed:
            if not _WORD_CHARACTER.search(masked.text, 0, slot.start):
                places[index] = 0
            elif not _WORD_CHARACTER.search(masked.text, slot.start):
                places[index] = len(text)
    found = {n: Edit(place, place, n, masked.spaced(slots[n].span)) for n, place in places.items()}
    for first, last in tag_pairs(masked.source.spans).items():
        words = [n for n in range(first, last) if slots[n].span.is_word]
        inner = placed.get(words[0]) if len(words) == 1 else None
        is_tight = inner and slots[inner.slot][1:3] == (slots[first].start, slots[last].start)
        if inner and is_tight and first not in placed and last not in placed:
            found[first] = Edit(inner.start, inner.start, first, slots[first].span.text)
            found[last] = Edit(inner.end, inner.end, last, slots[last].span.text)
        elif first not in found or last not in found:  # The two move together.
            found.pop(first, None)
            found.pop(last, None)
    return list(found.values())


def well_nested(edits: Sequence[Edit], slots: Sequence[Slot]) -> list[Edit]:
    """Returns sorted edits as they are, or with the tags in the source's order if they cross."""
    tags = [x for x in edits if x.slot != DELETED and slots[x.slot].span.kind == "tag"]
    pairs, awaited, lone, crosses = tag_pairs([x.span for x in slots]), list[int](), [], False
    for tag in tags:
        if tag.slot in pairs:
            awaited.append(pairs[tag.slot])
        elif awaited[-1:] == [tag.slot]:
            awaited.pop()
        elif not slots[tag.slot].span.text.endswith("/>"):
            lone.append(tag.slot)
            crosses |= bool(awaited)
    if not (crosses or awaited or lone != sorted(lone)):
        return list(edits)
    in_order = dict(zip(tags, sorted(tags, key=lambda tag: tag.slot), strict=True))
    return [Edit(x.start, x.end, *in_order[x][2:]) if x in in_order else x for x in edits]
