"""Comparing the values of a source and its translation, by what they are worth."""

import contextlib
import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import product, zip_longest
from typing import Any, NamedTuple

import regex

from jaxnmt.rules.conventions import CURRENCY, PERCENT, conventions_of, currency_symbols
from jaxnmt.rules.values import RANGE_GAP, Figure, Value, find_values, is_quantity, write_figure

CONVERSION_ERROR = 0.1  # People round what they convert: 3 inches become 7.5 cm, or 8.
MAX_UNMATCHED = 20  # With more such figures, no words or conversions are tried.

_TOKEN = regex.compile(r"[%\p{Sc}]|[\p{Lu}\p{Ll}]+|\p{Lo}")


class Quantity(NamedTuple):
    """A figure of a value, and the `numbers` that another text may rightly have for it.

    `units` are its value's, or those of the other end of its range.
    """

    figure: Figure
    value: Value
    numbers: frozenset[Decimal]
    units: frozenset[str]


class Side:
    """One of the two texts, with its syntax blanked out."""

    def __init__(self, text: str, language: str, other_is_late: bool) -> None:
        self.text, self.locale = text, conventions_of(language)
        self.quantities = list(_quantities(text, language, other_is_late))
        self._by_number: dict[Decimal, dict[tuple, Quantity]] = defaultdict(dict)
        # Another language may set the same digits apart in another way, as 21.30 and 21시 30분.
        self._groups: set[Decimal] = set()
        self._loose: set[Decimal] = set()
        for each in self.quantities:
            figure, value = each.figure, each.value
            for number in each.numbers:
                self._by_number[number][value.sign, value.units, value.period] = each
            self._groups.update(figure.groups if len(figure.groups) > 1 else ())
            self._loose.update(each.numbers if len(figure.groups) == 1 else ())
            self._loose.update(() if figure.is_exact else figure.groups)

    def holds(self, other: Quantity) -> bool:
        """Returns whether this text has a figure of the other one, in digits."""
        alike = [x for n in other.numbers for x in self._by_number.get(n, {}).values()]
        if alike:
            return any(self._agree(x.value, other.value) for x in alike)
        groups = set(other.figure.groups)
        if len(other.figure.groups) < 2:
            return not self._groups.isdisjoint(other.numbers)
        if not other.figure.is_exact:
            return groups - {Decimal(0)} <= self._loose | self._groups
        return groups <= self._loose

    def names(self, other: Quantity) -> bool:
        """Returns whether this text has a figure of the other one in words, or as a month."""
        numbers, (figure, value, *_) = [int(n) for n in other.numbers if n == int(n)], other
        if not other.numbers.isdisjoint(self._by_number):  # It is there, with another unit or sign.
            return False
        if value.kind == "month" or len(value.figures) > 2 or not figure.is_exact:
            if any(self.has_month(n) for n in numbers):
                return True
            if len(figure.groups) > 1:  # A date such as 4.5.2021.
                return all(n in self._loose or self.has_month(n) for n in figure.groups)
        if value.kind == "name" and any(f"{n}" in self._folded for n in numbers):  # As in CO₂.
            return True
        return 1 in numbers or any(map(self._spells, numbers))  # "A year" is 1년.

    def has_month(self, month: int | Decimal) -> bool:
        """Returns whether this text names a month, however that is inflected."""
        names = (name for name, number in self.locale.months.items() if number == month)
        stems = (name[:-1] if len(name) > 2 and not name.isascii() else name for name in names)
        ending = r"\p{Ll}{0,2}(?!\p{Ll})"
        patterns = (rf"(?<![\p{{Ll}}\d]){regex.escape(x.casefold())}{ending}" for x in stems)
        return any(regex.search(pattern, self._folded) for pattern in patterns)

    def has_date_in(self, month: int) -> bool:
        """Returns whether this text has a month, by its name or its number."""
        if named := {x.value.month for x in self.quantities} - {0}:
            return month in named or self.has_month(month)
        return month in self._loose or month in self._groups or self.has_month(month)

    @functools.cached_property
    def _folded(self) -> str:
        return unicodedata.normalize("NFKC", self.text).casefold()

    def _spells(self, number: int) -> bool:
        text = self._folded
        for larger in (number + 10, number * 10) if 1 < number < 10 else ():  # Six is no sixteen.
            for spelling in (x for x in self.locale.spellings(larger) if len(x) > 3):
                text = text.replace(spelling, " ")
        spellings = self.locale.spellings(number)
        if number in (100, 1000):  # People leave out the "one".
            spellings |= {
                x.removeprefix(y).strip() for x in spellings for y in self.locale.spellings(1)
            }
        if any(_begins_word(spelling, text) for spelling in spellings):
            return True
        scales = (self.locale.scales.at(text, word.start()) for word in re.finditer(r"\w\w+", text))
        return any(scale and scale[1] == number for scale in scales)  # As in "a thousand".

    def _agree(self, value: Value, other: Value) -> bool:
        if {value.period, other.period} == {"am", "pm"}:
            return False
        if value.sign != other.sign:  # The sign may be a word, which RBNF has only for minus.
            return {value.sign, other.sign} == {"", "-"} and (value.sign == "-" or self._has_minus)
        if not value.units.isdisjoint(other.units):
            return True
        kinds = [_dimensions(x.units) for x in (value, other)]
        # Many ordinary words are in a currency's name, or are units of time, and a speed may be
        # written round its number, as 시속 5마일 is.
        if kinds[0] & kinds[1] or all(x - {"currency", "duration", "speed"} for x in kinds):
            return False
        is_money = other.start < other.numeral[0] and "currency" in kinds[1]
        is_share = PERCENT in other.units and self.locale.spells_percent
        return not (is_money or is_share) or not self._units.isdisjoint(other.units)

    @property
    def _has_minus(self) -> bool:
        return any(x.split()[0] in self._folded for x in self.locale.spellings(-1) if " " in x)

    @functools.cached_property
    def _units(self) -> set[str]:
        """The ids of all the units and currencies that the text names, beside a number or not."""
        found: set[str] = set()
        for token in _TOKEN.finditer(self.text):
            name = self.locale.units.at(self.text, token.start())
            found.update(currency_symbols().get(token[0], ()), name[1] if name else ())
        return found


class Comparison:
    """`missing` are the source's figures that the translation lacks, and `extra` the reverse."""

    def __init__(self, source: str, translation: str, languages: tuple[str, str]) -> None:
        texts, self._languages = (source, translation), languages
        is_late = [_is_late(*each) for each in zip(texts, languages, strict=True)]
        self._sides = first, second = tuple(map(Side, texts, languages, is_late[::-1]))
        missing = [x for x in first.quantities if not second.holds(x)]
        extra = [x for x in second.quantities if not first.holds(x)]
        if len(missing) + len(extra) <= MAX_UNMATCHED:
            pairs = [*product(missing, second.quantities[:MAX_UNMATCHED])]
            pairs += product(first.quantities[:MAX_UNMATCHED], extra)
            converted = {each for pair in pairs if _converts(*pair) for each in pair}
            missing = [x for x in missing if x not in converted and not second.names(x)]
            extra = [x for x in extra if x not in converted and not first.names(x)]
        self.missing, self.extra = missing, extra

    @property
    def differs(self) -> bool:
        """Whether a value is missing, added or changed."""
        first, second = self._sides
        months = {x.value.month for x in first.quantities} - {0}
        return bool(self.missing or self.extra) or not all(map(second.has_date_in, months))

    def repairs(self) -> list[tuple[int, int, str]]:
        """Returns where the translation has what is surely a garbled copy, and the right text.

        That is a number with the source's separators, or an hour that has lost its "p.m.".
        """
        (source, target), found = self._sides, {}
        locale = target.locale
        fixes_hours = locale.is_known and locale.has_24_hours and not locale.period_comes_first
        for wanted, copy in product(self.missing[:MAX_UNMATCHED], self.extra[:MAX_UNMATCHED]):
            figure, (start, end, *_) = wanted.figure, copy.figure
            written = source.text[figure.start : figure.end]
            is_bare = not (copy.value.period or copy.value.units)
            is_copy = written == target.text[start:end]
            if wanted.value.period == "pm" and fixes_hours and is_bare:
                if figure.groups == copy.figure.groups[:1]:
                    found[start] = start + len(written), str(max(wanted.numbers))
            elif is_copy and _is_misread(source.text, wanted, copy.figure):
                found[start] = end, write_figure(written, figure, self._languages)
        return [(start, *rest) for start, rest in sorted(found.items())]


def _is_misread(text: str, wanted: Quantity, copy: Figure) -> bool:
    """Whether the same digits and separators mean another number in the other language."""
    figure, value, *_ = wanted
    return is_quantity(text, value, figure) and copy.is_exact and figure.number != copy.number


def _quantities(text: str, language: str, other_is_late: bool) -> Iterator[Quantity]:
    figures = [(figure, x) for x in find_values(text, language) for figure in x.figures]
    for (figure, value), following in zip_longest(figures, figures[1:]):
        is_minutes = figure is not value.figures[0] and text[figure.start - 1] in ":.h"
        if is_minutes and text[figure.start : figure.end] == "00":
            continue  # 8:00 is 8.
        numbers, units = set() if figure.number is None else {figure.number}, value.units
        if figure.scale > 1:  # One that is in doubt may be no scale at all.
            numbers |= set(figure.groups)
        if value.period and not is_minutes:
            hour = figure.groups[0] % 12 + 12 * (value.period == "pm")
            # The 11 of "11-1 p.m." is in the morning.
            is_open = value.period == "am" or "-" in text[figure.end : value.numeral[1]]
            numbers = {hour} | (numbers if is_open or other_is_late else set())
        elif following and following[0].start - figure.end <= RANGE_GAP:
            numbers |= {number * following[0].scale for number in numbers if figure.scale == 1}
            units = units or following[1].units
        yield Quantity(figure, value, frozenset(numbers), units)


def _is_late(text: str, language: str) -> bool:
    """Whether a text has a word for the hours after noon."""
    text = text.casefold()
    words = conventions_of(language).late_words
    return any(x in text and (len(x) > 3 or _begins_word(x, text)) for x in words)


def _begins_word(name: str, text: str) -> bool:
    """A name as short as "ten" or 세 begins too many other words, so it must stand alone."""
    if name not in text:
        return False
    after = r"(?!\p{Ll})" * (len(name) <= 3) + r"(?!\p{Hangul})" * (len(name) == 1)
    return bool(regex.search(rf"(?<![\p{{Ll}}\p{{Hangul}}]){regex.escape(name)}{after}", text))


def _dimensions(units: Iterable[str]) -> set[str]:
    """What the units measure, such as `length`."""
    return {unit.partition("-")[0] for unit in units}


def _converts(first: Quantity, second: Quantity) -> bool:
    """Whether two figures are about the same amount in different units."""
    if not (first.figure.number and second.figure.number and first.units.isdisjoint(second.units)):
        return False
    given, found = (
        float(x.figure.number or 0) * (-1) ** (x.value.sign == "-") for x in (first, second)
    )
    for units in product(first.units, second.units):
        if len(_dimensions(units)) == 1 and not units[0].startswith(CURRENCY):
            from pint.errors import PintError

            old, new = (unit.partition("-")[2].replace("-", " ") for unit in units)
            with contextlib.suppress(PintError):  # It lacks some of CLDR's units.
                expected = _registry().Quantity(given, old).to(new).magnitude
                if abs(expected - found) <= CONVERSION_ERROR * abs(expected):
                    return True
    return False


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
