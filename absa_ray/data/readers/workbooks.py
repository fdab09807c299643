"""Read xlsx workbooks, choosing the sheet that holds the records."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from absa_ray.data.readers.headers import Evidence, Header, find_header
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.tables import NumberedCells, no_header, read_table, top_rows
from absa_ray.errors import UserError

GUIDE_SHEET = "How to check"  # the sheet of instructions in a workbook from `suggest`
SUFFIXES = (".xlsx", ".xlsm")
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")
_ROW = re.compile(rb'<(?:\w{1,9}:)?row r="(\d{1,9})"')


def open_workbook(file: BinaryIO) -> Any:
    import openpyxl

    try:
        return openpyxl.load_workbook(file, read_only=True, data_only=True)
    except Exception as error:  # zip, XML and openpyxl's own errors share no base class
        raise UserError(f"this is not an xlsx workbook that can be opened ({error}).") from None


def last_row(sheet: Any) -> int | None:
    """Return the last row with a value, if empty rows follow it.

    A styled column adds a million empty rows, which take openpyxl a minute to read.
    """
    last, before = None, b""
    with sheet._get_source() as xml:
        while part := xml.read(1 << 20):
            part, before = before + part, part[-32:]
            value = max(part.rfind(b"v>"), part.rfind(b"is>"))  # the XML tags of a value and of an inline string
            if value >= 0 or last is None:
                after = _ROW.search(part, max(value, 0))
                last = max(int(after[1]) - 1, 1) if after else None
    return last


def sheet_cells(sheet: Any, last: int | None) -> Iterator[NumberedCells]:
    sheet.reset_dimensions()  # some programs record too small a size
    return enumerate((list(map(_unescaped, row)) for row in sheet.iter_rows(max_row=last, values_only=True)), 1)


def _unescaped(cell: Any) -> Any:
    """Decode the control characters that Excel stores as _x000D_ and openpyxl leaves encoded."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell) if isinstance(cell, str) else cell


def _precedence(header: Header) -> tuple[bool, bool]:
    return header.evidence != Evidence.TEXT_AND_ASPECTS, not header.evidence.names_the_text


def read_workbook(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    with path.open("rb") as file:
        sheets = [sheet for sheet in open_workbook(file).worksheets if sheet.title != GUIDE_SHEET]
        tops = [top_rows(sheet_cells(sheet, None)) for sheet in sheets]
        found = [(sheet, header) for sheet, rows in zip(sheets, tops) if (header := find_header(rows, columns))]
        if not found:
            raise no_header(max(tops, key=len, default=[]), columns)
        best = min(_precedence(header) for _, header in found)
        if len(found := [one for one in found if _precedence(one[1]) == best]) > 1:
            names = ", ".join(repr(sheet.title) for sheet, _ in found)
            raise UserError(f"the sheets {names} all hold records. Put each in a file of its own.")
        [(table, header)] = found
        for sheet in sheets:
            if sheet is not table:
                yield Remark(1, "passed_over", f"the sheet {sheet.title!r}; the records are read from {table.title!r}")
        last = last_row(table)
        yield from read_table(lambda: sheet_cells(table, last), header, columns)
