"""A sentence as a model reads it: with stand-ins for its spans, and without tags and emoji."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxnmt.rules.particles import agree
from jaxnmt.rules.spans import Sentence, Span, tag_name
from jaxnmt.rules.stand_ins import StandIn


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
