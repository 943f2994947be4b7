"""How a language writes numbers, times, months, units and money, from the Unicode CLDR."""

import contextlib
import datetime
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Generic, TypeVar

import babel
import regex
from babel.dates import format_date
from babel.numbers import format_compact_decimal, format_decimal, get_currency_name

from jaxnmt.tokenize.languages import base_language

T = TypeVar("T")

CURRENCY = "currency-"  # A unit's id is its quantity and its name, as `length-inch` is.
PERCENT = "concentr-percent"
_QUANTITIES = ("area", "digital", "duration", "length", "mass", "speed", "temperature", "volume")
_LATE_PERIODS = ("pm", "afternoon", "evening", "night")
_LONGEST_ENDING = 3  # That inflects a name, as in "Zentimetern".
_CASED = regex.compile(r"[\p{Lu}\p{Ll}]*")


class Names(Generic[T]):
    """Words and what they mean. They are looked up in any case, and may be inflected."""

    def __init__(self, meanings: Mapping[str, T]) -> None:
        self._meanings = {" ".join(name.casefold().split()): x for name, x in meanings.items()}
        self._lengths = sorted({len(name) for name in self._meanings if name}, reverse=True)

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._meanings

    def at(self, text: str, start: int) -> tuple[int, T] | None:
        """Returns the end and the meaning of the longest name that begins at an offset."""
        for length in self._lengths:
            end = start + length
            if end <= len(text) and (name := text[start:end].casefold()) in self._meanings:
                # Without case there is no telling a word's end, as in 5미터를.
                ending = len(_CASED.match(text, end)[0]) if name[-1].islower() else 0
                if ending <= _LONGEST_ENDING * (length > 3):
                    return end + ending, self._meanings[name]
        return None


class Conventions:
    """How a language writes values. Of one that CLDR lacks, only the digits are understood."""

    def __init__(self, code: str) -> None:
        self._locale = locale = _locale(code) or _locale("root")
        self.is_known = locale.language != "root"
        symbols = locale.number_symbols["latn"]
        self.decimal, self.group = symbols["decimal"], re.sub(r"\s", " ", symbols["group"])
        self.period_comes_first = locale.datetime_skeletons["hm"].pattern[0] in "aB"
        self.currency_comes_first = "¤" in locale.currency_formats["standard"].prefix[0]
        self.percent_comes_first = "%" in locale.percent_formats[None].prefix[0]
        self.has_24_hours = "H" in locale.time_formats["short"].pattern
        self.dots_ordinals = "d. " in locale.date_formats["long"].pattern  # As in "3. Mai".
        # English text is as often British, with "bn" and "per cent".
        self._varieties = [locale, *[_locale("en_GB")] * (locale.language == "en")]

    @functools.cached_property
    def scales(self) -> Names[int]:
        """Words such as "million", "Mio." and 만, and what they multiply by."""
        scales = {name: x for each in self._varieties for name, x in _compact_names(each)}
        if self.counts_in_myriads:  # These also write 3백 and 5十万.
            for size in (10, 100, 1000):
                endings = {name[-1] for name in self.spellings(2 * size)}
                scales |= dict.fromkeys(self.spellings(size) & endings, size)
        return Names(scales | {name.rstrip("."): x for name, x in scales.items()})

    @functools.cached_property
    def counts_in_myriads(self) -> bool:
        """Whether ten thousand has a word of its own, as in Korean, Japanese and Chinese."""
        return 10_000 in dict(_compact_names(self._locale)).values()

    @functools.cached_property
    def units(self) -> Names[frozenset[str]]:
        """Names and symbols of units and currencies, and the ids that each may stand for."""
        ids = defaultdict(set)
        names = (found for each in self._varieties for found in _unit_names(each))
        for name, unit in (*names, *_currency_names(self._locale), ("%", PERCENT)):
            ids[name.casefold()].add(unit)
        ids.pop("in", None)  # It is far more often a word than an inch.
        return Names({name: frozenset(each) for name, each in ids.items()})

    @functools.cached_property
    def spells_percent(self) -> bool:
        """Whether CLDR has the language's word for %. It lacks Korean's."""
        return any(x.isalpha() for x, unit in _unit_names(self._locale) if unit == PERCENT)

    @functools.cached_property
    def months(self) -> dict[str, int]:
        """Each month's number by its names, in their usual case and without a full stop."""
        return {
            name.rstrip("."): number
            for context in self._locale.months.values()
            for width in ("wide", "abbreviated")
            for number, name in context[width].items()
        }

    @functools.cached_property
    def periods(self) -> dict[str, str]:
        """`am` or `pm` by the words for them, in lower case and without dots or spaces."""
        return {
            re.sub(r"[.\s]", "", name.casefold()): period
            for period, name in self._periods()
            if period in ("am", "pm")
        }

    @functools.cached_property
    def late_words(self) -> frozenset[str]:
        """The words that put an hour after noon, such as "evening", in lower case."""
        late = (name for period, name in self._periods() if period.startswith(_LATE_PERIODS))
        return frozenset(name.casefold().rstrip(".") for name in late)

    @property
    def sample_date(self) -> str:
        """A day written out, with its weekday and its month."""
        return format_date(datetime.date(2024, 5, 6), "full", self._locale)

    def _periods(self) -> Iterator[tuple[str, str]]:
        for context in self._locale.day_periods.values():
            yield from (*context["wide"].items(), *context["abbreviated"].items())

    def spellings(self, number: int) -> frozenset[str]:
        """Returns a number in words, as a cardinal and an ordinal and in each inflection."""
        return _spellings(self._locale.language, number)

    def write(self, number: Decimal, *, grouped: bool) -> str:
        """Returns a number in digits, with all its decimals."""
        whole, _, fraction = f"{number:f}".partition(".")
        whole = format_decimal(int(whole), locale=self._locale) if grouped else whole
        return " ".join(whole.split()) + self.decimal * bool(fraction) + fraction

    def write_compactly(self, number: Decimal) -> str:
        """Returns a large number with its scale, as 500만 or "2.5 million". It may be rounded."""
        if number < 10**6 and not self.counts_in_myriads:
            return self.write(number.normalize(), grouped=True)
        digits = 0 if self.counts_in_myriads else 2
        compact = format_compact_decimal(
            number, format_type="long", locale=self._locale, fraction_digits=digits
        )
        return " ".join(compact.split())


@functools.cache
def conventions_of(code: str) -> Conventions:
    """Returns the conventions of a language, or of its variety if the code names one."""
    return Conventions(code)


@functools.cache
def currency_symbols() -> dict[str, frozenset[str]]:
    """Returns the ids of the currencies that each symbol or code may mean: `$` is any dollar."""
    english = _locale("en")
    family = {code: name.split()[-1].lower() for code, name in english.currencies.items()}
    meant = {code: {code} for code in family}
    for code, symbol in english.currency_symbols.items():
        meant[symbol] = {code}
        if len(symbol) == 1:
            meant[symbol] |= {x for x in family if family[x] == family[code]}
            meant[symbol] |= {x for x, y in english.currency_symbols.items() if y.endswith(symbol)}
    return {name: frozenset(CURRENCY + x for x in codes) for name, codes in meant.items()}


def _locale(code: str) -> Any:
    base = base_language(code)
    for name in (re.sub("^[^-_]+", base, code).replace("-", "_"), base):
        with contextlib.suppress(babel.UnknownLocaleError, ValueError):
            return babel.Locale.parse(name)
    return None


def _compact_names(locale: Any) -> Iterator[tuple[str, int]]:
    for width in ("long", "short"):
        for patterns in locale.compact_decimal_formats[width].values():
            for magnitude, form in patterns.items():
                zeros, name = form.pattern.count("0"), re.sub("[0']", "", form.pattern).strip()
                if zeros and name:
                    yield name, int(magnitude) // 10 ** (zeros - 1)


def _unit_names(locale: Any) -> Iterator[tuple[str, str]]:
    # Babel formats with these patterns, and has no public way to list them.
    for unit, widths in locale._data["unit_patterns"].items():
        if unit.startswith((*_QUANTITIES, PERCENT)):
            for width in ("long", "short"):
                for plural, pattern in widths.get(width, {}).items():
                    if plural != "per" and isinstance(pattern, str) and pattern.startswith("{0}"):
                        yield pattern.removeprefix("{0}").strip().rstrip("."), unit


def _currency_names(locale: Any) -> Iterator[tuple[str, str]]:
    """People say "dollars" for "US dollars", so a name's first and last word each count."""
    for code in locale.currencies:
        for name in {get_currency_name(code, count, locale) for count in (None, 1, 2, 5)}:
            if "(" not in name:  # A currency that is out of use has its years in brackets.
                words = re.split(r"[\s-]", name)
                yield from ((word, CURRENCY + code) for word in (name, words[0], words[-1]))
    for code, symbol in locale.currency_symbols.items():
        if symbol != code:
            yield from ((symbol, x) for x in currency_symbols().get(symbol, [CURRENCY + code]))


@functools.cache
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    is_known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if is_known else None


@functools.lru_cache(4096)
def _spellings(language: str, number: int) -> frozenset[str]:
    from unicode_rbnf.engine import RbnfError

    if speller := _speller(language):
        rules = [name for name in speller.rulesets if re.match("spellout-(card|ord|numb)", name)]
        with contextlib.suppress(RbnfError, ValueError, RecursionError):
            spelled = speller.format_number(number, ruleset_names=rules).text_by_ruleset.values()
            return frozenset(filter(None, map(str.casefold, spelled)))
    return frozenset()
