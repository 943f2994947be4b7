"""Finding a text's numbers, times, dates and amounts, and writing them in another language."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

import regex

from jaxnmt.rules.conventions import CURRENCY, Conventions, conventions_of, currency_symbols

MOST_DIGITS = 24  # A longer run is a code, and is compared and written as it stands.
RANGE_GAP = 5  # Figures so few characters apart share a scale and a unit, as in "2 to 3 inches".

_FRACTIONS, _SUPERSCRIPTS = "¼-¾⅐-⅞", "⁰¹²³⁴-⁹"
_HAS_NUMERAL = re.compile(rf"[\d{_FRACTIONS}]")
_NUMERAL = regex.compile(
    rf"""(?P<name> (?<![\p{{Latin}}\p{{M}}\d]) (?! [A-Za-z]{{1,3}} \d{{1,3}} [.,]\d{{3}} )
                 [A-Za-z]++[0-9][A-Za-z0-9]*+ (?:\.[0-9]++)*+ )
       | (?<!\d) \d{{1,3}}+ (?:\ \d{{3}}(?!\d)){{1,7}}+ (?:[.,]\d++)?
       | (?:(?<![^\s(])\.)? \d++ (?:[.,:/٫٬'’-]\d++|h\d\d\b)*+
         (?:⁻?[{_SUPERSCRIPTS}]++|[{_FRACTIONS}])?
       | [{_FRACTIONS}]""",
    regex.VERBOSE,
)
_DIGITS, _FIGURE = re.compile(r"\d+"), re.compile(r"[^:/h-]+")  # Inside a numeral.
_SIGN = regex.compile(r"(?r)[±≤≥] ?|(?<![^\s(])(?:[<>] ?|(?<!\d )[-−–])")
_SYMBOL = r"(?<![A-Za-z])(?:[A-Z]{0,2}\p{Sc}|[A-Z]{3})(?![A-Za-z])"
_SYMBOL_BEFORE, _SYMBOL_AFTER = regex.compile(rf"(?r)({_SYMBOL}) ?"), regex.compile(_SYMBOL)
_WORD_BEFORE = regex.compile(r"(?r)(?<!\p{L})(\p{L}{1,15})\.? ?")
_WORD_AFTER = regex.compile(r"(?:\.|\p{Ll}{2})? (?:\p{Ll}{2} )?(\p{L}{1,15})")  # As "3rd of May".
_PERIOD_AFTER = regex.compile(r" ?(\p{L}\. ?\p{L}\b\.?|[\p{L}\p{M}]{1,15})")
_LETTERS = regex.compile(r"[\p{Latin}\p{M}]*")
_LETTER_BEFORE = regex.compile(r"(?r)[\p{Latin}\p{M}]")
_ARABIC_SEPARATORS = str.maketrans("٫٬", ".,")
_AMOUNT = regex.compile(
    r"(?P<symbol>\p{Sc}) ?(?P<number>\d.*)|(?P<number>\d.*?) ?(?P<symbol>\p{Sc})"
)
_LABEL_BEFORE = regex.compile(r"(?r)\b(?:\w{0,3}\p{Lu}\w{0,30}|v|version|section|chapter)s?\.? ")


class Figure(NamedTuple):
    """One number in a text. `groups` are its runs of digits, which are all that 1.2.3 has.

    It `is_exact` if it is written in its language's way, and has one reading. `scale` is the
    million of "5 million".
    """

    start: int
    end: int
    number: Decimal | None
    groups: tuple[Decimal, ...]
    is_exact: bool = True
    scale: int = 1


class Value(NamedTuple):
    """A numeral with all that belongs to it, as "≤ 5 kg", "¥3,000", "9:30 p.m." or "70-90".

    `units` are the ids that its unit or currency may have, `period` is `am` or `pm`, and `month`
    is one that is named beside it. A `name` has digits in it, as MP3 has, and a `month` is as 10월.
    """

    start: int
    end: int
    figures: tuple[Figure, ...]
    kind: Literal["number", "name", "month"] = "number"
    sign: str = ""
    units: frozenset[str] = frozenset()
    period: str = ""
    month: int = 0

    @property
    def numeral(self) -> tuple[int, int]:
        """Where its digits and their scale begin and end. Of a name, that is all of it."""
        if self.kind == "name":
            return self.start, self.end
        return self.figures[0].start, self.figures[-1].end


def has_numeral(text: str) -> bool:
    """Returns whether a text may hold a value. It takes far less time than finding one."""
    return bool(_HAS_NUMERAL.search(text))


@functools.lru_cache(16)  # A source is read again for each hypothesis.
def find_values(text: str, language: str) -> tuple[Value, ...]:
    """Returns a text's values, in order. Its syntax must have been blanked out."""
    if not has_numeral(text):
        return ()
    locale, values, position = conventions_of(language), list[Value](), 0
    while found := _NUMERAL.search(text, position):
        if value := _read_value(text, found, position, locale):
            values.append(value)
        position = value.end if value else found.end()
    return tuple(values)


def _read_value(text: str, found: regex.Match, free: int, locale: Conventions) -> Value | None:
    """The value round a numeral, or None if that is a letter. Text before `free` is taken."""
    start, end = found.span()
    ending = _LETTERS.match(text, end)[0]
    is_in_word = _LETTER_BEFORE.match(text, 0, start) and found[0].isdecimal()  # Rs1,500 is not.
    if not locale.is_known and (found["name"] or ending or is_in_word):  # As Salish writes its 7.
        return None
    if is_in_word or not ending.isascii() and (found["name"] or not locale.units.at(text, end)):
        return None
    digits = _DIGITS.finditer(text, start, end)
    if found["name"]:
        return Value(start, end, tuple(_figures(digits, locale)), "name")
    if text[start : end + 1] in locale.months:
        return Value(start, end + 1, tuple(_figures(digits, locale)), "month")
    time = _read_time(text, start, end, free, locale)
    return time or _read_amount(text, start, end, free, locale)


def _read_time(text: str, start: int, end: int, free: int, locale: Conventions) -> Value | None:
    if locale.period_comes_first:
        sizes = (len(x) + space for x in locale.periods for space in (0, 1))
        stretches = [(start - size, start) for size in sizes if start - size >= free]
    else:
        stretches = [found.span() for found in [_PERIOD_AFTER.match(text, end)] if found]
    for first, last in stretches:
        if period := locale.periods.get(re.sub(r"[. ]", "", text[first:last].casefold())):
            figures = tuple(_figures(_DIGITS.finditer(text, start, end), locale))
            if figures and figures[0].groups[0] <= 12:
                first += text.startswith(" ", first)
                return Value(min(first, start), max(last, end), figures, period=period)
    return None


def _read_amount(text: str, start: int, end: int, free: int, locale: Conventions) -> Value:
    figures, units = list(_figures(_FIGURE.finditer(text, start, end), locale)), frozenset[str]()
    if symbol := _SYMBOL_BEFORE.match(text, free, start):
        units = _currencies(symbol[1])
        start = symbol.start() if units or not symbol[1].isalpha() else start
    figures[-1] = _with_scale(text, figures[-1], locale, is_money=bool(units))
    end = figures[-1].end
    if not units and (unit := _unit_at(text, end, locale)):
        end, units = unit
    sign = _SIGN.match(text, free, start)
    words = _WORD_BEFORE.match(text, free, start), _WORD_AFTER.match(text, figures[-1].end)
    month = max(locale.months.get(word[1], 0) if word else 0 for word in words)
    start, written = (sign.start(), re.sub("[−–]", "-", sign[0].strip())) if sign else (start, "")
    return Value(start, end, tuple(figures), "number", written, units, month=month)


def _currencies(symbol: str) -> frozenset[str]:
    known = currency_symbols()
    return known.get(symbol) or known.get(symbol[-1], frozenset())


def _unit_at(text: str, end: int, locale: Conventions) -> tuple[int, frozenset[str]] | None:
    start = end + text.startswith((" ", "-"), end)
    if (symbol := _SYMBOL_AFTER.match(text, start)) and (units := _currencies(symbol[0])):
        return symbol.end(), units
    return locale.units.at(text, start)


def _with_scale(text: str, figure: Figure, locale: Conventions, is_money: bool) -> Figure:
    """The figure with any scale that follows it, and with the rest of a sum such as 2억 5천만."""
    if figure.number is None or not (scale := _scale_at(text, figure.end, locale, is_money)):
        return figure
    terms, size = [figure.number], 1
    while scale:
        end, size = scale
        # A scale multiplies all the smaller terms before it, as the 만 of 1천 5백만 does.
        smaller = [terms.pop()]
        while terms and terms[-1] < size:
            smaller.append(terms.pop())
        terms.append(sum(smaller, Decimal()) * size)
        if not locale.counts_in_myriads or len(terms) > 8 or sum(terms) >= 10**MOST_DIGITS:
            break
        scale = locale.scales.at(text, end)
        more = re.compile(r" ?(\d,\d{3}|\d{1,4})(?![.,]?\d)").match(text, end)
        if not scale and more and (term := Decimal(more[1].replace(",", ""))) < size:
            terms.append(term)
            end, scale = more.end(), _scale_at(text, more.end(), locale, is_money)
    total, following = sum(terms, Decimal()), text[end : end + 1]
    if locale.counts_in_myriads:  # 千葉 is a city, and 1万2 is 12,000.
        is_sure = (size >= 10_000 or not following.isalpha()) and not 0 < terms[-1] < 10
    else:  # As "in 2020 millions died", "5 Millionäre" and "a $5 t-shirt" are not.
        name = text[figure.end : end].strip(" -")
        is_sure = figure.number < 1000 and name in locale.scales and following != "-"
    is_exact = figure.is_exact and is_sure and total < 10**18
    return Figure(figure.start, end, total, () if is_exact else (figure.number,), is_exact, size)


def _scale_at(text: str, end: int, locale: Conventions, is_money: bool) -> tuple[int, int] | None:
    start = end + text.startswith((" ", "-"), end)
    if not (scale := locale.scales.at(text, start)):
        return None
    runs_on = text[scale[0] : scale[0] + 1].isalpha() and not locale.scales.at(text, scale[0])
    if start > end and runs_on:  # The 만 of "3 만들기" only begins a word.
        return None
    # One letter is a scale only for money: 5m is five metres, and 3조 is also the third article.
    if scale[0] - start == 1 and (text[start].isascii() or scale[1] >= 10**12) and not is_money:
        unit = _unit_at(text, scale[0], locale)
        is_money = bool(unit and any(x.startswith(CURRENCY) for x in unit[1]))
        more = re.compile(r" ?[\d,]+ ?").match(text, scale[0])
        return scale if is_money or (more and locale.scales.at(text, more.end())) else None
    return scale


def _figures(matches: Iterable[re.Match[str]], locale: Conventions) -> Iterator[Figure]:
    for found in matches:
        # This spells ½ as 1⁄2, and the space keeps it, or a power, from the digits before it.
        plain = re.sub(f"(?<=\\d)(?=[{_FRACTIONS}{_SUPERSCRIPTS}])", "^", found[0])
        groups = tuple(map(Decimal, re.findall(r"\d+", unicodedata.normalize("NFKC", plain))))
        yield Figure(found.start(), found.end(), *_number(found[0], locale, groups))


def _number(
    written: str, locale: Conventions, groups: tuple[Decimal, ...]
) -> tuple[Decimal | None, tuple[Decimal, ...], bool]:
    """A figure's number, its groups, and whether it is written in the language's usual way."""
    if len(written) > MOST_DIGITS:
        return None, groups, False
    if written.isdecimal():
        return groups[0], groups, True
    is_arabic = written != (latin := written.translate(_ARABIC_SEPARATORS))
    usual = (".", ",") if is_arabic else (locale.decimal, locale.group)
    for decimal, group in (usual, (".", ", '’"), (",", ". '’")):
        if re.fullmatch(
            rf"(\d*|(?!0)\d{{1,3}}([{group}]\d\d)*([{group}]\d{{3}})+)([{decimal}]\d+)?", latin
        ):
            number = Decimal(re.sub(f"[{group}]", "", latin).replace(decimal, "."))
            return number, groups, locale.is_known and (decimal, group) == usual
    return None, groups, False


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
