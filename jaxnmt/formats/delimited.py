"""Sentence pairs from a TSV, CSV or `|||` file, as Tatoeba and spreadsheets export them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from jaxnmt.formats.base import Format, Row
from jaxnmt.formats.grid import HEAD_ROWS, Cells, Grid, by_number
from jaxnmt.storage.files import normalize, plain_suffix, read_raw_lines

TABLE_SUFFIXES = (".tsv", ".csv", ".tab")
# Quotes in a TSV are text, but for a spreadsheet's doubled ones inside a quoted cell.
_SPREADSHEET_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)+"')
_ALL_QUOTED = re.compile(r'("([^"]|"")*")?(\t("([^"]|"")*")?)*\s*')
_QUOTED_FOR_CAUSE = re.compile(r'"[^",]*(,|"")([^"]|"")*"')
_QUOTED_TAB = re.compile(r'(^|\t)"[^"\t]*\t[^"]*"(\t|$)')
_TRIPLE_BAR = " ||| "  # As word aligners and some of WMT's corpora have it.
_SPACED_BARS = re.compile(r"[ \xa0]\|\|\|[ \xa0]")
_EXCEL_SEPARATOR_LINES = ("sep=", "sep=,", "sep=;")


class Dialect(NamedTuple):
    """A TSV has quoting only if its cells are quoted by a program's rule."""

    separator: str
    has_quoting: bool


class Table(Grid):
    """A table in plain text, whose separator is found from its first lines."""

    def __iter__(self) -> Iterator[Row]:
        dialect, head = self._head()
        layout = self.layout(head)
        for number, cells in self._rows(read_raw_lines(self.path, self.encoding), dialect):
            if number >= layout.start:
                self._check_row(number, cells, max(layout.indices) + 1, layout.width, dialect)
                yield number, *layout.pair(cells)

    def sample(self) -> list[dict[str, str]]:
        """Returns the first rows, by column number."""
        return by_number(self._head()[1])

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
            cure = "Name the columns"
            if dialect.has_quoting:
                cure = f"Put double quotes round text that holds {dialect.separator!r}"
            raise self.error(number, f"{len(cells)} cells in a table of {width} columns. {cure}.")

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
                cure = "Close its quotes, and double any inside a cell."
                raise self.error(number, f"this row is not CSV ({error}). {cure}") from None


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


FORMAT = Format("a table", TABLE_SUFFIXES, Table)
