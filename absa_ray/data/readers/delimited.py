"""CSV and TSV: the separator, the quoting, and the cells of each row."""

import csv
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from absa_ray.data.readers.headers import Header, find_header
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.tables import Cells, no_header, read_table, top_rows
from absa_ray.data.readers.text_files import format_suffix, open_text

DELIMITERS = ",\t;|"
NO_DELIMITER = "\uffff"  # with one column there is none, and programs need not quote a comma


def delimited_header(path: Path, columns: Columns, *, maybe_no_table: bool = False) -> tuple[Header, str] | None:
    """The file's likeliest header, and the delimiter that gives it."""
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
    """Programs write TSV with and without quoting. Without it, a review may open with a quote, and a later one end
    with one. Read as quoted, such a file is invalid, or has a cell of several lines that are each a whole row."""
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


def csv_cells(path: Path, delimiter: str, *, quoted: bool) -> Iterator[Cells]:
    """A quote that is never closed swallows the lines after it, so those are read again."""
    csv.field_size_limit(2**31 - 1)  # long texts are refused later, one row at a time
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    line, taken, again = 1, list[str](), list[str]()
    with open_text(path, newline="") as file:

        def next_line() -> str:
            taken.append(again.pop() if again else file.readline())
            return taken[-1]

        while True:
            try:
                for cells in csv.reader(iter(next_line, ""), delimiter=delimiter, quoting=quoting, strict=True):
                    yield line, cells
                    line += len(taken)
                    taken.clear()
                return
            except csv.Error:
                yield line, 'a quote that opens here is not closed or not doubled; write "" for a quote in a cell'
                line += 1
                again += reversed(taken[1:])
                taken.clear()
