"""Write an xlsx file row by row, within Excel's limits. Text stays text: no cell becomes a formula."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

_SHEET_ROWS = 2**20 - 1  # below the header
_CELL_CHARACTERS = 2**15 - 1
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _storable(value: Any) -> Any:
    """What Excel would round, shift or refuse becomes text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    plain_time = isinstance(value, date | time) and getattr(value, "tzinfo", None) is None
    if value is None or plain_time or (isinstance(value, int) and abs(value) < 10**15):
        return value
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))  # the format's own escape


def _fitting(text: str) -> str:
    """Excel counts UTF-16 units."""
    return text.encode("utf-16-le")[: 2 * _CELL_CHARACTERS].decode("utf-16-le", "ignore")


@contextmanager
def workbook(path: Path, header: Sequence[str]) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Rows past a sheet's last go on in the next. A cell that is too long is cut, and its row's `warning` says so."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book, rows, cut = Workbook(write_only=True), 0, 0

    def put(values: Sequence[Any]) -> None:
        cells = [WriteOnlyCell(book.worksheets[-1], value) for value in values]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"
        book.worksheets[-1].append(cells)

    def start_sheet() -> None:
        book.create_sheet().freeze_panes = "A2"
        put(list(map(_storable, header)))

    def append(row: Mapping[str, Any]) -> None:
        nonlocal rows, cut
        if rows and rows % _SHEET_ROWS == 0:
            start_sheet()
        whole = {name: _storable(row[name]) for name in header}
        cells = {name: _fitting(value) if isinstance(value, str) else value for name, value in whole.items()}
        if long := [name for name in header if cells[name] != whole[name]]:
            cells["warning"] = "; ".join(filter(None, [f"{' and '.join(long)} cut to fit a cell", cells["warning"]]))
            cut += 1
        put(list(cells.values()))
        rows += 1

    start_sheet()
    try:
        yield append
    finally:
        book.save(path)  # which also removes openpyxl's temporary files
    if cut:
        log.warning("%d rows have a cell that is cut to Excel's limit. The other formats keep them whole.", cut)
    if len(book.worksheets) > 1:
        log.warning("The rows fill %d sheets.", len(book.worksheets))
