"""Sentence pairs from tables: finding the header and the columns, and reading TSV and CSV."""

import abc
import csv
import functools
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.formats.pairs import NoColumns, PairFile, Row, report_skipped
from jaxnmt.storage.files import display_name, normalize, plain_suffix, read_raw_lines
from jaxnmt.tokenize.languages import matching_labels

log = logging.getLogger(__name__)

HEAD_ROWS = 100  # A header whose columns are named is looked for in this many rows.
_MOST_TITLE_ROWS = 20  # Above a header that nobody named.
TABLE_SUFFIXES = (".tsv", ".csv", ".tab")
# Quotes in a TSV are text, but for a spreadsheet's doubled ones inside a quoted cell.
_SPREADSHEET_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)+"')
_ALL_QUOTED = re.compile(r'("([^"]|"")*")?(\t("([^"]|"")*")?)*\s*')
_QUOTED_FOR_CAUSE = re.compile(r'"[^",]*(,|"")([^"]|"")*"')
_QUOTED_TAB = re.compile(r'(^|\t)"[^"\t]*\t[^"]*"(\t|$)')
_TRIPLE_BAR = " ||| "  # As word aligners and some of WMT's corpora have it.
_SPACED_BARS = re.compile(r"[ \xa0]\|\|\|[ \xa0]")
_EXCEL_SEPARATOR_LINES = ("sep=", "sep=,", "sep=;")

Cells = tuple[int, list[str]]  # The line on which a row starts, and its normalised cells.


class Layout(NamedTuple):
    """The first line of data, the two columns' indices, and the table's width."""

    start: int
    indices: list[int]
    width: int

    def pair(self, cells: list[str]) -> tuple[str, str]:
        """Returns a row's two sides. A cell that the row lacks is blank."""
        first, second = (cells[i] if i < len(cells) else "" for i in self.indices)
        return first, second


class Grid(PairFile):
    """A file of rows and columns. Its `columns` are headers, or numbers from 1."""

    @abc.abstractmethod
    def head(self) -> list[Cells]:
        """Returns the first rows that are not empty."""

    def sample(self) -> list[dict[str, str]]:
        """Returns the first rows' cells under their columns' numbers, from 1."""
        return [{str(n): cell for n, cell in enumerate(cells, 1)} for _, cells in self.head()]

    def layout(self, head: list[Cells]) -> Layout:
        """Returns where the pairs are, given the first rows that are not empty."""
        layout = self._layout(head)
        above = [cells for number, cells in head if number < layout.start][:-1]
        # A title does not fill the columns with words. So `English⇥한국어` below pairs is one too.
        is_named = self.columns and not all(map(str.isdecimal, self.columns))
        pairs = (x for x in head[: len(above)] if all(map(_has_letter, layout.pair(x[1]))))
        if first := None if is_named else next(pairs, None):
            _warn_of_late_header(self._place(layout.start - 1))
            above, layout = above[: head.index(first)], layout._replace(start=first[0])
        report_skipped(self.path, len(above), "rows above the header")
        return layout

    def _layout(self, head: list[Cells]) -> Layout:
        if not head:
            raise NoColumns(f"{display_name(self.path)} is empty.")
        if self.columns and all(column.isdecimal() for column in self.columns):
            return self._numbered(head, [int(column[:9]) - 1 for column in self.columns])
        if self.columns:
            if found := self._header(head, self.columns, _equal_labels):
                return found
            raise NoColumns(
                f"{self._place(head[0][0])}: no header near here has the columns "
                f"{' and '.join(self.columns)}.",
                "Name both as the header spells them, or both by number.",
            )
        return self._language_header(head) or self._two_columns(*head[0])

    def names_its_languages(self) -> bool:
        """Returns whether one of the first rows is a header that names both languages."""
        return self._language_header(self.head()) is not None

    def _language_header(self, head: list[Cells]) -> Layout | None:
        rows = head[: _MOST_TITLE_ROWS + 1]
        if not (found := self._header(rows, self.languages, matching_labels)):
            return None
        # The Tatoeba Challenge has the two codes on every row.
        names, *below = (found.pair(cells) for number, cells in head if number >= found.start - 1)
        return None if 2 * below.count(names) > len(below) else found

    def _two_columns(self, number: int, cells: list[str]) -> Layout:
        cause = ""
        if len(cells) < 2 or not all(cells[:2]) or any(cells[2:]):
            cause = "this is not a row of two sentences"
        else:
            named = [matching_labels(language, cells[:2]) for language in self.languages]
            if named in ([[cells[1]], []], [[], [cells[0]]]):
                cause = f"this header has {(named[0] or named[1])[0]} in the other's place"
        if cause:
            raise NoColumns(
                f"{self._place(number)}: {cause}.",
                f"Name the columns by header or number, as in {self.how_to_name()}, or let "
                "`jaxnmt init` find them.",
            )
        return Layout(number, [0, 1], 2)

    def _header(
        self,
        head: list[Cells],
        names: tuple[str, str],
        matching: Callable[[str, list[str]], list[str]],
    ) -> Layout | None:
        for number, cells in head:
            found = [matching(name, cells) for name in names]
            if all(found) and found[0] != found[1]:
                if twice := [each for each in found if len(each) > 1]:
                    raise self.error(
                        number,
                        f"two columns are named {' and '.join(dict.fromkeys(twice[0][:2]))}. "
                        f"Rename one, or name the columns as in {self.how_to_name()}.",
                    )
                width = max(i for i, cell in enumerate(cells) if cell) + 1
                return Layout(number + 1, [cells.index(each[0]) for each in found], width)
        return None

    def _numbered(self, head: list[Cells], indices: list[int]) -> Layout:
        """Data starts after a header that names the languages, or else on the first line."""
        filled = [row for row in head if all(0 <= i < len(row[1]) and row[1][i] for i in indices)]
        if not filled:
            raise NoColumns(
                f"{self._place(head[0][0])}: no row near here fills both columns.",
                "They count from 1.",
            )
        named = [(number, [cells[i] for i in indices]) for number, cells in filled]
        if not (header := self._language_header(named)):
            return Layout(1, indices, len(filled[0][1]))
        if header.indices != [0, 1]:
            raise self.error(
                header.start - 1,
                "this header has the columns the other way round. Swap their numbers.",
            )
        return Layout(header.start, indices, len(dict(filled)[header.start - 1]))

    def error(self, line: int, message: str) -> UserError:
        """Returns an error that names the file and the line."""
        return UserError(f"{self._place(line)}: {message}")

    def _place(self, line: int) -> str:
        return f"{display_name(self.path)}, line {line}"


def _has_letter(cell: str) -> bool:
    return any(map(str.isalpha, cell))


@functools.cache  # A corpus is read several times.
def _warn_of_late_header(place: str) -> None:
    log.warning(
        "%s looks like a header, but there are pairs above it. All are read as pairs, in its order "
        "of languages. If they are titles, delete them.",
        place,
    )


def _equal_labels(name: str, cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.casefold() == normalize(name).casefold()]


class Dialect(NamedTuple):
    """A TSV has quoting only if its cells are quoted by a program's rule."""

    separator: str
    has_quoting: bool


class Table(Grid):
    """A TSV, CSV or `|||` file, whose separator is found from its first lines."""

    def __iter__(self) -> Iterator[Row]:
        dialect, head = self._head()
        layout = self.layout(head)
        for number, cells in self._rows(read_raw_lines(self.path, self.encoding), dialect):
            if number >= layout.start:
                self._check_row(number, cells, max(layout.indices) + 1, layout.width, dialect)
                yield number, *layout.pair(cells)

    def head(self) -> list[Cells]:
        """Returns the rows of the first lines."""
        return self._head()[1]

    def is_plainly_a_table(self) -> bool:
        """Returns whether tabs or `|||` cut most of its first lines, as they never do in prose."""
        dialect, head = self._head()
        is_cut = 2 * sum(len(cells) > 1 for _, cells in head) > len(head)
        return is_cut and dialect.separator in ("\t", _TRIPLE_BAR)

    def _head(self) -> tuple[Dialect, list[Cells]]:
        lines = list(islice(read_raw_lines(self.path, self.encoding), HEAD_ROWS))
        if len(lines) == 1 and "\r" in lines[0].strip():
            raise self.error(1, "its rows end with CR alone. Save it with LF or CRLF.")
        dialect = self._dialect(lines)
        return dialect, list(self._rows(lines, dialect, strict=False))

    def _check_row(
        self, number: int, cells: list[str], needed: int, width: int, dialect: Dialect
    ) -> None:
        is_wide = any(cells[width:])
        if not dialect.has_quoting and (
            (is_wide and _QUOTED_TAB.search("\t".join(cells)))
            or (len(cells) < needed and any(map(_is_half_quoted, cells)))
        ):
            cause = "a quoted cell seems to hold a tab or a line break, and a TSV's quotes are text"
            raise self.error(number, f"{cause}. Save the table as CSV.")
        # Beside its named columns a TSV may have notes; in a CSV, extra cells are cut text.
        if is_wide and (dialect.has_quoting or not self.columns):
            hint = "Name the columns"
            if dialect.has_quoting:
                hint = f"Put double quotes round text that holds {dialect.separator!r}"
            raise self.error(number, f"{len(cells)} cells in a table of {width} columns. {hint}.")

    def _dialect(self, head: list[str]) -> Dialect:
        """The separator is the one that cuts the most rows into the same number of cells."""
        tabbed = [line for line in head if "\t" in line.strip()]
        tabs = Dialect("\t", _quotes_every_cell(tabbed) or _quotes_every_comma(tabbed))
        if tabbed and plain_suffix(self.path) != ".csv":
            return tabs
        if 2 * sum(_TRIPLE_BAR in normalize(line) for line in head) > sum(map(bool, head)):
            return Dialect(_TRIPLE_BAR, False)

        def regularity(dialect: Dialect) -> int:
            widths = Counter(len(row) for _, row in self._rows(head, dialect, strict=False))
            return max((rows for width, rows in widths.items() if width > 1), default=0)

        return max([tabs, *(Dialect(each, True) for each in ";,|")], key=regularity)

    def _rows(self, lines: Iterable[str], dialect: Dialect, strict: bool = True) -> Iterator[Cells]:
        if dialect.has_quoting:
            rows: Iterable[Cells] = self._csv_rows(lines, dialect.separator, strict)
        else:
            if dialect.separator == _TRIPLE_BAR:
                lines = (_SPACED_BARS.sub("\t", line) for line in lines)
            rows = enumerate(map(_split_tabs, lines), 1)
        for number, raw in rows:
            cells = [normalize(cell) for cell in raw]
            if any(cells) and not (number == 1 and cells[0] in _EXCEL_SEPARATOR_LINES):
                yield number, cells

    def _csv_rows(self, lines: Iterable[str], separator: str, strict: bool) -> Iterator[Cells]:
        ended = (line.replace("\r", " ").rstrip() + "\n" for line in lines)
        reader = csv.reader(ended, delimiter=separator, strict=strict, skipinitialspace=True)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            if strict:
                hint = "Close its quotes, and double any inside a cell."
                raise self.error(number, f"this row is not CSV ({error}). {hint}") from None


def _quotes_every_cell(lines: list[str]) -> bool:
    return len(lines) > 1 and all(map(_ALL_QUOTED.fullmatch, lines))


def _quotes_every_comma(lines: list[str]) -> bool:
    """Excel quotes just the cells that hold a comma or a quote. One such row could be chance."""
    cells = (cell.strip() for line in lines for cell in line.split("\t"))
    return sum("," in line for line in lines) > 1 and all(
        _QUOTED_FOR_CAUSE.fullmatch(cell) for cell in cells if "," in cell or '"' in cell
    )


def _split_tabs(line: str) -> list[str]:
    return [
        cell[1:-1].replace('""', '"') if _SPREADSHEET_QUOTED.fullmatch(cell) else cell
        for cell in line.split("\t")
    ]


def _is_half_quoted(cell: str) -> bool:
    return cell.count('"') % 2 == 1 and '"' in (cell[0], cell[-1])
