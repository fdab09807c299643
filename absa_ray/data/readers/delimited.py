"""Read CSV and TSV, detecting the delimiter and the quoting."""

import csv
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from absa_ray.data.readers.headers import Header, find_header
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.tables import NumberedCells, no_header, read_table, top_rows
from absa_ray.data.readers.text_files import format_suffix, open_text

DELIMITERS = ",\t;|"
NO_DELIMITER = "\uffff"  # for a file of one column, in which commas may be unquoted


def delimited_header(path: Path, columns: Columns, *, maybe_no_table: bool = False) -> tuple[Header, str] | None:
    """Return the file's likeliest header and the delimiter that produces it, or None."""
    found = []
    for order, delimiter in enumerate(DELIMITERS + NO_DELIMITER * columns.raw):
        rows = top_rows(csv_cells(path, delimiter, quoted=True))
        header = find_header(rows, columns, maybe_no_table=maybe_no_table)
        if header and (len(rows[header.at]) > 1 or delimiter == NO_DELIMITER):
            found.append((header.evidence, header.at, -len(rows[header.at]), order, header, delimiter))
    return min(found)[-2:] if found else None


def read_delimited(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    if not (found := delimited_header(path, columns)):
        readings = (top_rows(csv_cells(path, one, quoted=True)) for one in DELIMITERS)
        raise no_header(max(readings, key=lambda rows: sorted(map(len, rows))[len(rows) // 2 :][:1]), columns)
    header, delimiter = found
    quoted = _is_quoted(path, delimiter)
    return read_table(lambda: csv_cells(path, delimiter, quoted=quoted), header, columns)


def _is_quoted(path: Path, delimiter: str) -> bool:
    """Tell whether quotes delimit cells, since programs write TSV both with and without quoting.

    In an unquoted file, one review may start with a quote and a later one end with one. Read as quoted, that file is
    either invalid or has a cell of several lines that are each a whole row.
    """
    if delimiter not in "\t|" and (delimiter != NO_DELIMITER or format_suffix(path) == ".csv"):
        return True
    merged = []
    for _, cells in csv_cells(path, delimiter, quoted=True):
        if isinstance(cells, str) and delimiter != "|":
            return False
        if len(lines := delimiter.join(cells).split("\n")) > 1 and not isinstance(cells, str):
            widths = (line.count(delimiter) for line in lines if line.strip())
            merged.append(any(delimiter in cell for cell in cells) and all(a == b for a, b in pairwise(widths)))
    return not (merged and all(merged))


def csv_cells(path: Path, delimiter: str, *, quoted: bool) -> Iterator[NumberedCells]:
    """Yield each row's line and cells. An unclosed quote swallows the lines after it, so those are read again."""
    csv.field_size_limit(2**31 - 1)  # long texts are refused later, one row at a time
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    line, consumed, to_reread = 1, list[str](), list[str]()
    with open_text(path, newline="") as file:

        def next_line() -> str:
            consumed.append(to_reread.pop() if to_reread else file.readline())
            return consumed[-1]

        while True:
            try:
                for cells in csv.reader(iter(next_line, ""), delimiter=delimiter, quoting=quoting, strict=True):
                    yield line, cells
                    line += len(consumed)
                    consumed.clear()
                return
            except csv.Error:
                yield line, 'a quote that opens here is not closed or not doubled; write "" for a quote in a cell'
                line += 1
                to_reread += reversed(consumed[1:])
                consumed.clear()
