"""Finding the header and the two languages' columns among a table's first rows."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.formats.base import NoColumns, PairFile, report_skipped
from jaxnmt.storage.files import display_name, normalize
from jaxnmt.tokenize.languages import matching_labels

log = logging.getLogger(__name__)

HEAD_ROWS = 100  # A header whose columns are named is looked for in this many rows.
_MOST_TITLE_ROWS = 20  # Above a header that nobody named.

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


def by_number(head: Sequence[Cells]) -> list[dict[str, str]]:
    """Returns each row's cells under their columns' numbers, from 1."""
    return [{str(index): cell for index, cell in enumerate(cells, 1)} for _, cells in head]


@dataclasses.dataclass(frozen=True)
class Grid(PairFile):
    """A file of rows and columns. Its `columns` are headers, or numbers from 1."""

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
        head = [(number, list(row.values())) for number, row in enumerate(self.sample(), 1)]
        return self._language_header(head) is not None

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
