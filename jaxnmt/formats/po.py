"""gettext's PO and POT files. Only the lines of an entry that is filled are written anew.

No library does that: they all write each entry again in their own way.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.formats.documents import (
    SYSTEM,
    Document,
    DocumentRequest,
    Translated,
    consistent_translations,
    lines_in,
    read_bytes,
)
from jaxnmt.formats.pairs import KeyedFile, Texts, report_skipped
from jaxnmt.formats.plurals import Plurals
from jaxnmt.rules.messages import Message, unnumbered_arguments, without_numbers
from jaxnmt.rules.spans import find_spans
from jaxnmt.storage.files import display_name, normalize, read_raw_lines
from jaxnmt.tokenize.languages import is_same_language, standard_code

CREDITS = ("translator-credits", "translator_credits")  # These ask for a name, not a translation.
_LINE = re.compile(
    r'(msgctxt|msgid(?:_plural)?|msgstr(?:\[\d{1,2}\])?)?\s*((?:"(?:[^"\\]|\\.)*+"\s*)*+)'
)
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_ESCAPE = re.compile(rb"\\(?:([0-3]?[0-7]{1,2})|x([0-9A-Fa-f]{1,2})|(.))")
_LETTERS = dict(zip('\a\b\t\n\v\f\r\\"', 'abtnvfr\\"', strict=True))
_CHARACTERS = {letter.encode(): character.encode() for character, letter in _LETTERS.items()}


@dataclasses.dataclass
class Entry:
    """Its comments begin on line `start`, counted from 0. `lines` are those of each keyword."""

    start: int
    strings: dict[str, str] = dataclasses.field(default_factory=dict)
    lines: dict[str, range] = dataclasses.field(default_factory=dict)
    flags: list[str] = dataclasses.field(default_factory=list)

    @property
    def source(self) -> tuple[str | None, str, str | None]:
        """Its context, its singular and its plural."""
        return self.strings.get("msgctxt"), self.strings["msgid"], self.strings.get("msgid_plural")

    @property
    def forms(self) -> list[str]:
        """Its translation, or those of its plural forms."""
        return [text for key, text in self.strings.items() if key.startswith("msgstr")]

    @property
    def is_header(self) -> bool:
        """Whether its translation holds the catalogue's fields."""
        return self.source == (None, "", None)

    @property
    def is_finished(self) -> bool:
        """Whether a person has translated or approved all of it."""
        return all(self.forms) and "fuzzy" not in self.flags

    def sources(self, plurals: Plurals) -> list[Message]:
        """Returns the text that each of the language's forms translates."""
        _, singular, plural = self.source
        return [Message(singular)] if plural is None else plurals.sources(singular, plural)

    def pairs(self, plurals: Plurals) -> list[tuple[str, str]]:
        """Returns each of its forms, after the text that it translates."""
        (_, singular, plural), forms = self.source, self.forms
        return [(singular, forms[0])] if plural is None else plurals.pairs(singular, plural, forms)


class Header:
    """A catalogue's fields. `entry` is None if it has none."""

    def __init__(self, entry: Entry | None) -> None:
        self.entry = entry
        self.lines = [line for line in entry.forms[0].split("\n") if line] if entry else []
        self.language = self["Language"].partition("@")[0]

    def __getitem__(self, name: str) -> str:
        fields = (line.partition(":") for line in self.lines)
        return next((x.strip() for key, _, x in fields if key.lower() == name.lower()), "")

    def forget_language(self) -> None:
        """Drops the language and its plural forms, which a template lacks."""
        self.lines = [x for x in self.lines if not re.match("(?i)(language|plural-forms):", x)]
        self.language = ""

    def plurals(self, language: str) -> Plurals:
        """Returns the plural forms that the header gives, or else those of the language."""
        return Plurals.parse(self["Plural-Forms"]) or Plurals.of(self.language or language)

    def completed(self, language: str, has_plurals: bool) -> list[str]:
        """Returns the lines, with all that gettext needs for a translation in UTF-8."""
        new = {}
        if not is_same_language(self.language, language):
            new["Language"] = standard_code(language).replace("-", "_")
        if not re.search(r"(?i)charset=utf-8", self["Content-Type"]):
            new["Content-Type"] = "text/plain; charset=UTF-8"
        if (has_plurals or self["Plural-Forms"]) and not Plurals.parse(self["Plural-Forms"]):
            new["Plural-Forms"] = str(self.plurals(language))
        fields = {name.lower(): f"{name}: {value}" for name, value in new.items()}
        kept = [fields.pop(line.partition(":")[0].lower(), line) for line in self.lines]
        return [*kept, *fields.values()]


class Catalogue(KeyedFile):
    """Its keys are `msgid` and `msgstr`, and the languages that its header gives for them.

    `msgid` is English unless the header has `X-Source-Language`.
    """

    def records(self) -> Iterator[Texts]:
        """Yields the line and the texts of each form of the finished entries."""
        header, entries = _parse(read_raw_lines(self.path, self.encoding), self.path)
        source, plurals, skipped = header["X-Source-Language"] or "en", header.plurals("en"), 0
        for entry in entries:
            if not entry.is_finished:
                skipped += 1
                continue
            for msgid, msgstr in entry.pairs(plurals):
                named = {source: msgid, header.language: msgstr} if header.language else {}
                yield entry.start + 1, {"msgid": msgid, "msgstr": msgstr, **named}
        report_skipped(self.path, skipped, "entries that are empty or fuzzy")


def read_segments(
    path: Path, encoding: str, language: str | None, outputs: bool
) -> list[Iterator[str]]:
    """Returns the text of every form in one language. A fuzzy one counts only among `outputs`."""
    header, entries = _parse(read_raw_lines(path, encoding), path)
    is_source = not language or is_same_language(language, header["X-Source-Language"] or "en")
    is_source = is_source and not is_same_language(language or "", header.language)
    plurals = header.plurals(language or "en")

    def texts(entry: Entry) -> Sequence[str]:
        sources = entry.sources(plurals)
        forms = entry.forms if outputs or "fuzzy" not in entry.flags else []
        return sources if is_source else [*forms, *[""] * len(sources)][: len(sources)]

    return [(normalize(text) for entry in entries for text in texts(entry))]


def read_document(request: DocumentRequest) -> Document:
    """Returns each form that has no translation yet, not even a fuzzy one."""
    path, (source, language) = request.path, request.languages
    content = read_bytes(path)
    header, found = _parse(lines_in(path, request.encoding, content), path)
    entries = list(found)
    # Django's templates are catalogues of the source language, with nothing translated.
    if is_same_language(header.language, source) and not any(any(x.forms) for x in entries):
        header.forget_language()
    request.check_languages(header["X-Source-Language"], header.language)
    plurals = header.plurals(language)
    known = consistent_translations((x.source, tuple(x.forms)) for x in entries if x.is_finished)
    forms, gaps = {}, []
    for number, entry in enumerate(entries, 1):
        sources = entry.sources(plurals)
        if not all(entry.forms) and entry.source[1] not in CREDITS:
            given = entry.forms if any(entry.forms) else known.get(entry.source, ())
            forms[number] = [*given, *[""] * len(sources)][: max(len(sources), len(given))]
            gaps += [(number, n, x) for n, x in enumerate(sources) if not forms[number][n]]

    def write(translations: Sequence[Translated]) -> bytes:
        if not forms:
            return content
        reasons: dict[int, dict[str, None]] = {number: {} for number in forms}
        for (number, form, text), each in zip(gaps, translations, strict=True):
            # Python's % knows no numbers, so its arguments must keep their order.
            is_python = "python-format" in entries[number - 1].flags
            keeps_order = is_python and unnumbered_arguments(find_spans(text))
            forms[number][form] = without_numbers(each.text) if keeps_order else each.text
            reasons[number] |= dict.fromkeys(each.reasons)
        file = _Lines(content.decode(request.encoding))
        for number, texts in forms.items():
            file.fill(entries[number - 1], texts)
            if request.marks:
                file.mark(entries[number - 1], list(reasons[number]))
        file.set_header(header, header.completed(language, any(x.source[2] for x in entries)))
        return str(file).encode()

    return Document([gap[2] for gap in gaps], [gap[0] for gap in gaps], write)


class _Lines:
    """A file's lines with their line ends. An edit changes their text, and moves none of them."""

    def __init__(self, text: str) -> None:
        self._lines = [f"{line}\n" for line in text.removeprefix("\ufeff").split("\n")]
        self._end = "\r\n" if self._lines[0].endswith("\r\n") else "\n"
        self._lines[-1] = self._lines[-1][:-1]

    def __str__(self) -> str:
        return "".join(self._lines)

    def fill(self, entry: Entry, texts: Sequence[str]) -> None:
        places = [lines for key, lines in entry.lines.items() if key.startswith("msgstr")]
        numbered = [f"msgstr[{n}]" for n in range(len(texts))]
        keys = ["msgstr"] if entry.source[2] is None else numbered
        for line in chain(*places):
            self._lines[line] = ""
        self._lines[places[0][0]] = "".join(map(self._keyword, keys, texts))

    def mark(self, entry: Entry, reasons: Sequence[str]) -> None:
        comments = range(entry.start, next(iter(entry.lines.values()))[0])
        flags, earlier = (
            [n for n in comments if self._lines[n].lstrip().startswith(x)] for x in ("#,", "#|")
        )
        if not flags:  # gettext's order is the flags, any earlier source, and then the keywords.
            place = min(earlier, default=comments.stop)
            self._lines[place] = f"#, fuzzy{self._end}{self._lines[place]}"
        elif "fuzzy" not in self._lines[flags[-1]]:  # msgfmt obeys only the last line of them.
            self._lines[flags[-1]] = self._lines[flags[-1]].replace("#,", "#, fuzzy,", 1)
        if reasons:
            comment = f"# {SYSTEM}: {', '.join(reasons)}{self._end}"
            self._lines[entry.start] = comment + self._lines[entry.start]

    def set_header(self, header: Header, fields: Sequence[str]) -> None:
        text = "".join(f"{field}\n" for field in fields)
        if not header.entry:
            entry = self._keyword("msgid", "") + self._keyword("msgstr", text)
            self._lines[0] = entry + self._end + self._lines[0]
        elif fields != header.lines:
            self.fill(header.entry, [text])

    def _keyword(self, keyword: str, text: str) -> str:
        parts = [f'"{_escaped(part)}"' for part in re.split(r"(?<=\n)(?=.)", text, flags=re.DOTALL)]
        lines = [f"{keyword} {parts[0]}"] if len(parts) == 1 else [f'{keyword} ""', *parts]
        return "".join(line + self._end for line in lines)


def _parse(lines: Iterable[str], path: Path) -> tuple[Header, Iterator[Entry]]:
    """The header, and the other entries as they are read. Obsolete ones are only comments."""
    entries = _entries(lines, path)
    if (first := next(entries, None)) is None or first.is_header:
        return Header(first), entries
    return Header(None), chain([first], entries)


def _entries(lines: Iterable[str], path: Path) -> Iterator[Entry]:
    entry, keyword, number = None, "", 0
    for number, line in enumerate(map(str.strip, lines)):
        if not line:
            continue
        if entry and entry.forms and line.startswith(("#", "msgctxt", "msgid")):
            yield _whole(entry, path)
            entry, keyword = None, ""
        entry = None if line.startswith("#~") else entry or Entry(number)
        if entry and line.startswith("#,"):
            entry.flags += map(str.strip, line[2:].split(","))
        elif entry and not line.startswith("#"):
            found = _LINE.fullmatch(line)
            if not found or not (found[1] or keyword) or found[1] in entry.strings:
                raise _not_po(path, number)
            keyword = found[1] or keyword
            first = entry.lines[keyword][0] if keyword in entry.lines else number
            entry.lines[keyword] = range(first, number + 1)
            text = _unescaped("".join(_STRING.findall(found[2])), path, number)
            entry.strings[keyword] = entry.strings.pop(keyword, "") + text
    if entry and entry.strings:
        yield _whole(entry, path)


def _whole(entry: Entry, path: Path) -> Entry:
    if "msgid" not in entry.strings or not entry.forms:
        raise _not_po(path, entry.start)
    return entry


def _not_po(path: Path, line: int) -> UserError:
    return UserError(
        f"{display_name(path)} is not a PO file: see line {line + 1}. Check it with msgfmt."
    )


def _unescaped(string: str, path: Path, line: int) -> str:
    def byte(found: re.Match[bytes]) -> bytes:
        if found[3]:
            return _CHARACTERS.get(found[3], found[3])
        return bytes([int(found[1], 8) if found[1] else int(found[2], 16)])

    try:
        return _ESCAPE.sub(byte, string.encode()).decode()
    except UnicodeDecodeError:
        raise UserError(
            f"{display_name(path)}, line {line + 1}: its escapes spell no UTF-8. Convert the file "
            "with msgconv --to-code=UTF-8."
        ) from None


def _escaped(text: str) -> str:
    return re.sub(r'[\0-\x1f\\"]', lambda x: "\\" + _LETTERS.get(x[0], f"{ord(x[0]):03o}"), text)
