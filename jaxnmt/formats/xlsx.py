"""Sentence pairs from an Excel workbook, through openpyxl."""

import contextlib
import logging
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from lzma import LZMAError
from typing import Any

from jaxnmt.errors import UserError
from jaxnmt.formats.pairs import NoColumns, Row
from jaxnmt.formats.tables import HEAD_ROWS, Cells, Grid, Layout
from jaxnmt.storage.files import normalize

log = logging.getLogger(__name__)

MAX_UNPACKED_BYTES = 10**9  # A workbook's strings are all held in memory.
# zipfile raises RuntimeError for a part that is encrypted, or compressed in a way that it lacks.
_FAULTS = (zipfile.BadZipFile, RuntimeError, zlib.error, LZMAError, EOFError, OSError, SyntaxError)
_FAULTS_OF_CONTENT = (LookupError, TypeError, ValueError, AttributeError)


class Workbook(Grid):
    """Every visible sheet is read. If any has a header, those without one are left out."""

    def __iter__(self) -> Iterator[Row]:
        with self._sheets() as sheets:
            for sheet, layout in self._layouts(sheets):
                for number, cells in _rows(sheet):
                    if number >= layout.start:
                        yield number, *layout.pair(cells)

    def head(self) -> list[Cells]:
        """Returns the first rows of the sheet that has the most of them."""
        with self._sheets() as sheets:
            return max(map(_head, sheets), key=len, default=[])

    def _layouts(self, sheets: list[Any]) -> list[tuple[Any, Layout]]:
        filled = [(sheet, head) for sheet in sheets if (head := _head(sheet))]
        found, has_header, faults = [], [], []
        for sheet, head in filled or [(None, [])]:
            try:
                found.append((sheet, self.layout(head)))
                has_header.append(found[-1][1].start > head[0][0])
            except NoColumns as fault:
                faults.append(fault)
        if not found:
            raise faults[0]
        read = [each for each, has in zip(found, has_header, strict=True) if has] or found
        for sheet, _ in filled:
            if not any(sheet is each for each, _ in read):
                log.warning(
                    "The sheet %r of %s lacks the columns, and is left out.", sheet.title, self.path
                )
        return read

    @contextlib.contextmanager
    def _sheets(self) -> Iterator[list[Any]]:
        """openpyxl parses through defusedxml, which refuses entities."""
        import openpyxl

        try:
            with self.path.open("rb") as stream:
                size = sum(x.file_size for x in zipfile.ZipFile(stream).infolist())
                if size > MAX_UNPACKED_BYTES:
                    raise UserError(
                        f"{self.path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV."
                    )
                with warnings.catch_warnings(action="ignore"):  # Of styles that it cannot keep.
                    book = openpyxl.load_workbook(
                        stream, read_only=True, data_only=True, keep_links=False
                    )
                yield [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        except (*_FAULTS, *_FAULTS_OF_CONTENT) as error:
            raise UserError(
                f"{self.path} cannot be read as an Excel workbook: {error.__cause__ or error}. "
                "Save it again as .xlsx, uncompressed and with no password, or as CSV."
            ) from None


def _head(sheet: Any) -> list[Cells]:
    return list(islice(_rows(sheet), HEAD_ROWS))


def _rows(sheet: Any) -> Iterator[Cells]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state them wrongly, which would hide rows.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else normalize(unescape(str(value))) for value in values]
        if any(cells):
            yield number, cells
