"""Write an xlsx file row by row, within Excel's limits. Text stays text: no cell becomes a formula."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from absa_ray.io.tables import Table

log = logging.getLogger(__name__)

_SHEET_ROWS = 2**20 - 1  # below the header
_CELL_CHARACTERS = 2**15 - 1
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _storable(value: Any) -> Any:
    """Turn into text any value that Excel would round, move to another time zone or refuse."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    plain_time = isinstance(value, date | time) and getattr(value, "tzinfo", None) is None
    if value is None or plain_time or (isinstance(value, int) and abs(value) < 10**15):
        return value
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))  # xlsx's own escape


def fits_a_cell(text: str) -> bool:
    return _cut_to_cell(stored := _storable(text)) == stored


def _cut_to_cell(text: str) -> str:
    """Cut the text to the length of a cell, which Excel counts in UTF-16 units."""
    return text.encode("utf-16-le")[: 2 * _CELL_CHARACTERS].decode("utf-16-le", "ignore")


class _Book:
    """A workbook that is written row by row. When a sheet is full, the rows continue on a new one."""

    def __init__(self, *, wrapped: bool = False) -> None:
        from openpyxl import Workbook
        from openpyxl.styles import Alignment

        self._alignment = Alignment(wrap_text=True, vertical="top") if wrapped else None
        self._book, self._cut, self._overflowed = Workbook(write_only=True), 0, False

    def start(
        self, header: Sequence[str], title: str | None = None, widths: Sequence[int] = (), frozen: int = 0
    ) -> None:
        from openpyxl.utils import get_column_letter

        self._header, self._title, self._widths, self._rows = header, title, widths, 0
        self._sheet = self._book.create_sheet(title)
        self._sheet.freeze_panes = f"{get_column_letter(frozen + 1)}2"
        for at, width in enumerate(widths, 1):
            self._sheet.column_dimensions[get_column_letter(at)].width = width
        self._put(list(map(_storable, header)))

    def fill(self, table: Table, frozen: int = 0) -> None:
        """Write the table as a sheet, with columns about as wide as their first cells."""
        widths = [
            min(max(len(str(cell)) for cell in column) + 2, 60 if frozen else 90)
            for column in zip(table.header, *table.rows[:50])
        ]
        self.start(table.header, table.title, widths, frozen)
        for row in table.rows:
            self.append(row)

    def add_choices(self, column: int, choices: str) -> None:
        """Add a drop-down list to a column of the current sheet. `choices` is a range of cells."""
        from openpyxl.utils import get_column_letter
        from openpyxl.worksheet.datavalidation import DataValidation

        letter = get_column_letter(column + 1)
        drop_down = DataValidation("list", choices, allow_blank=True, sqref=f"{letter}2:{letter}{_SHEET_ROWS}")
        self._sheet.data_validations.append(drop_down)

    def append(self, values: Sequence[Any]) -> None:
        """Add a row. A cell that is too long is cut, and the column `warning` says so if the sheet has one."""
        if self._rows == _SHEET_ROWS:
            self._overflowed = True
            self.start(self._header, self._title, self._widths)
        whole = list(map(_storable, values))
        cells = [_cut_to_cell(value) if isinstance(value, str) else value for value in whole]
        if long := [name for name, cell, value in zip(self._header, cells, whole) if cell != value]:
            self._cut += 1
            if "warning" in self._header:
                at = self._header.index("warning")
                cells[at] = "; ".join(filter(None, [f"{' and '.join(long)} cut to fit a cell", cells[at]]))
        self._put(cells)
        self._rows += 1

    def _put(self, values: Sequence[Any]) -> None:
        from openpyxl.cell import WriteOnlyCell

        cells = [WriteOnlyCell(self._sheet, value) for value in values]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"
                if self._alignment:
                    cell.alignment = self._alignment
        self._sheet.append(cells)

    def content(self) -> bytes:
        self.save(buffer := BytesIO())
        return buffer.getvalue()

    def save(self, target: Path | BytesIO) -> None:
        """Write the workbook, which also removes openpyxl's temporary files."""
        from openpyxl.writer.excel import ExcelWriter

        # On a full disk, `Workbook.save` leaves the sheets and the archive open, and each prints a traceback at exit.
        for sheet in self._book.worksheets:
            sheet.close()
        with ZipFile(target, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(self._book, archive).write_data()
        if self._cut:
            rows = f"{self._cut:,} row{'s' * (self._cut > 1)}"
            log.warning("Cells too long for Excel were cut in %s. The other file formats keep them whole.", rows)
        if self._overflowed:
            log.warning("The rows do not fit on one sheet, so the workbook has %d sheets.", len(self._book.worksheets))


@contextmanager
def workbook(path: Path, header: Sequence[str]) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    book = _Book()
    book.start(header)
    try:
        yield lambda row: book.append([row[name] for name in header])
    finally:
        book.save(path)


def workbook_of(tables: Sequence[Table]) -> bytes:
    book = _Book()
    for table in tables:
        book.fill(table)
    return book.content()


def form_of(table: Table, guide: Table, columns: Sequence[str], frozen: int = 0) -> bytes:
    """Return a workbook to fill in. `guide` is its second sheet, whose first column has the choices for `columns`.

    The first `frozen` columns stay in view.
    """
    book, choices = _Book(wrapped=True), sum(row[0] is not None for row in guide.rows)
    book.fill(table, frozen)
    for column in columns:
        book.add_choices(table.header.index(column), f"'{guide.title}'!$A$2:$A${choices + 1}")
    book.fill(guide)
    return book.content()
