"""Writing a source's value as the target language does, where there is no doubt of what it is."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import regex

from jaxnmt.rules.conventions import conventions_of
from jaxnmt.rules.values import RANGE_GAP, Figure, Value, find_values

_AMOUNT = regex.compile(
    r"(?P<symbol>\p{Sc}) ?(?P<number>\d.*)|(?P<number>\d.*?) ?(?P<symbol>\p{Sc})"
)
_LABEL_BEFORE = regex.compile(r"(?r)\b(?:\w{0,3}\p{Lu}\w{0,30}|v|version|section|chapter)s?\.? ")


def unambiguous(values: Sequence[Value]) -> Iterator[Value]:
    """Yields the values that stand by themselves, as the 3 of "3 to 4 million" does not."""
    figures = [figure for value in values for figure in value.figures]
    doubtful = {x for x in figures if x.scale > 1 and not x.is_exact}
    for first, second in zip(figures, figures[1:], strict=False):
        if second.scale > first.scale == 1 and second.start - first.end <= RANGE_GAP:
            doubtful |= {first, second}
    return (x for x in values if x.kind != "month" and doubtful.isdisjoint(x.figures))


def write_value(text: str, value: Value, start: int, end: int, languages: tuple[str, str]) -> str:
    """Returns a stretch of the source that holds a value, with its numbers in the target's way."""
    source, target = map(conventions_of, languages)
    if source is target:
        return text[start:end]
    parts = []
    for figure in value.figures:
        written = "".join(str(unicodedata.decimal(x, x)) for x in text[figure.start : figure.end])
        if target.is_known and is_quantity(text, value, figure):
            written = write_figure(written, figure, languages)
        parts += [text[start : figure.start], written]
        start = figure.end
    written = "".join([*parts, text[start:end]])
    if target.is_known and (amount := _AMOUNT.fullmatch(written)):
        symbol, number = amount["symbol"], amount["number"]
        return symbol + number if target.currency_comes_first else f"{number} {symbol}"
    return written


def write_figure(written: str, figure: Figure, languages: tuple[str, str]) -> str:
    """Returns an exact figure as the target writes it. `written` is how the source does."""
    assert (number := figure.number) is not None
    source, target = map(conventions_of, languages)
    if figure.scale > 1:
        compact = target.write_compactly(number)
        read_back = [
            x.number for value in find_values(compact, languages[1]) for x in value.figures
        ]
        return compact if read_back == [number] else target.write(number.normalize(), grouped=True)
    alike = (source.decimal, source.group) == (target.decimal, target.group)
    if written.isdecimal() or (alike and written.isascii()):
        return written
    return target.write(number, grouped=source.group in written or "٬" in written)


def is_quantity(text: str, value: Value, figure: Figure) -> bool:
    """Returns whether a figure may be respelled. Python 3.9, 9.30 and 10.100.100.100 may not."""
    written = text[figure.start : figure.end]
    if not figure.is_exact or value.kind != "number":
        return False
    if value.units or value.sign or figure.scale > 1 or not re.fullmatch(r"[\d.]+", written):
        return True
    is_address = len(figure.groups) == 4 and max(figure.groups) < 256
    is_label = _LABEL_BEFORE.match(text, 0, value.start) and len(figure.groups) == 2
    return not (is_address or is_label or re.fullmatch(r"\d\d?\.\d\d", written))
