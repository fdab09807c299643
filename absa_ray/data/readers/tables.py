"""CSV, TSV, xlsx and Parquet: a header, then a row an aspect."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from absa_ray.data.readers.cells import row_from_cells
from absa_ray.data.readers.rows import ASPECT_COLUMNS, FURTHER, Columns, Remark, Row
from absa_ray.errors import UserError

GUIDE_SHEET = "How to check"  # in what `suggest` writes
_HEADER_WITHIN = 30  # rows; titles and notes may stand above it
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")
_DELIMITERS, _NO_DELIMITER = ",\t;|", "\uffff"

Cells = tuple[int, Sequence[Any] | str]  # a line number, with its cells or what is wrong with it


def _readings(columns: Columns) -> list[Columns]:
    """A header with an aspect column comes before one without, which a title such as "Review" would pass for."""
    return [replace(columns, raw=False), columns] if columns.raw else [columns]


def delimited_header(path: Path, columns: Columns, *, doubted: bool = False) -> tuple[str, Columns] | None:
    """The delimiter under which the file has its earliest header, and the reading that finds it.

    "I can call, text, and browse" has a cell `text` too. So a header without an aspect column must be as wide as most
    rows below it, unless it is the first row of a file that is not `doubted` to be a table.
    """
    csv.field_size_limit(2**31 - 1)  # long texts are refused later, one row at a time
    for reading in _readings(columns):
        found: list[tuple[int, str]] = []
        # With one column there is no delimiter, and programs need not quote a comma.
        for delimiter in _DELIMITERS + _NO_DELIMITER * reading.raw:
            rows = [
                names
                for _, cells in islice(_csv_cells(path, delimiter, quoted=True), _HEADER_WITHIN)
                if (names := _names(cells))
            ]
            for at, names in enumerate(rows[: 1 if doubted and reading.raw else None]):
                if len(names) > (delimiter in _DELIMITERS) and reading.is_header(names):
                    alike = 2 * sum(len(row) == len(names) for row in rows[at + 1 :]) > len(rows[at + 1 :])
                    found += [(at, delimiter)] * (alike or not reading.raw or not (at or doubted))
                    break
        if found:
            return min(found, key=lambda header: header[0])[1], reading
    return None


def read_delimited(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    if not (found := delimited_header(path, columns)):
        raise _no_header(_csv_cells(path, ",", quoted=False), columns)
    delimiter, reading = found
    # Programs write TSV with and without quoting. A file that is not valid as quoted is not quoted.
    plain = delimiter == "\t" or (delimiter == _NO_DELIMITER and path.suffix.lower() != ".csv")
    plain = plain and any(isinstance(cells, str) for _, cells in _csv_cells(path, delimiter, quoted=True))
    return _table(_csv_cells(path, delimiter, quoted=not plain), columns, reading)


def _csv_cells(path: Path, delimiter: str, *, quoted: bool) -> Iterator[Cells]:
    """A quote that is never closed swallows the lines after it, so those are read again."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    line, taken, again = 1, list[str](), list[str]()
    with path.open(encoding="utf-8-sig", newline="") as file:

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


def _unescaped(cell: Any) -> Any:
    """Excel stores a control character as _x000D_, which openpyxl leaves as it is."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell) if isinstance(cell, str) else cell


def _open_workbook(file: BinaryIO) -> Any:
    import openpyxl

    try:
        return openpyxl.load_workbook(file, read_only=True, data_only=True)
    except Exception as error:  # zip, XML and openpyxl's own errors share no base class
        raise UserError(f"not an xlsx workbook that can be opened ({error})") from None


def _sheet_cells(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs record too small a size
    return enumerate((list(map(_unescaped, row)) for row in sheet.iter_rows(values_only=True)), 1)


def read_cells(path: Path, known: Collection[str]) -> list[tuple[int, list[str]]]:
    """A small table that holds no records: a workbook's first sheet, or text.

    The delimiter is the one that sets one of the `known` names apart in the first row. Without one, a line is a cell.
    """
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        with path.open("rb") as file:
            return [(line, _names(cells)) for line, cells in _sheet_cells(_open_workbook(file).worksheets[0])]

    def sets_apart(delimiter: str) -> bool:
        rows = (names for _, cells in _csv_cells(path, delimiter, quoted=True) if any(names := _names(cells)))
        header = next(rows, [])
        return len(header) > 1 and any(name.casefold() in known for name in header)

    rows = list(_csv_cells(path, next(filter(sets_apart, _DELIMITERS), _NO_DELIMITER), quoted=True))
    if faulty := [f"line {line}: {cells}" for line, cells in rows if isinstance(cells, str)]:
        raise UserError(faulty[0])
    return [(line, _names(cells)) for line, cells in rows]


def read_workbook(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    with path.open("rb") as file:
        book = _open_workbook(file)
        for reading in _readings(columns):
            if tables := [sheet for sheet in book.worksheets if _has_header(_sheet_cells(sheet), reading)]:
                break
        else:
            raise _no_header(_sheet_cells(book.worksheets[0]), columns)
        if len(tables) > 1:
            names = ", ".join(repr(sheet.title) for sheet in tables)
            raise UserError(f"the sheets {names} all hold records. Keep one sheet a file.")
        for sheet in book.worksheets:
            if sheet is not tables[0] and sheet.title != GUIDE_SHEET:
                yield Remark(1, "passed_over", f"sheet {sheet.title!r} has no text and aspect columns")
        yield from _table(_sheet_cells(tables[0]), columns, reading)


def read_parquet(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        header = file.schema_arrow.names
        if not columns.is_header(header):
            raise _no_header([(1, header)], columns)
        roles = _roles(header, columns)
        rows = (cells for batch in file.iter_batches(1024) for cells in batch.to_pylist())
        for number, cells in enumerate(rows, 1):
            yield row_from_cells(number, cells, columns, roles)
    except pyarrow.ArrowException as error:
        raise UserError(f"not a Parquet file that can be read ({error})") from None


def read_frame(frame: Any, raw: bool) -> Iterator[Row]:
    """A pandas DataFrame, whose rows count from 1."""
    header, columns = [str(name) for name in frame.columns], Columns(raw=raw)
    if not columns.is_header(header) or len(set(header)) < len(header):
        needed = "the column text" if raw else "the columns text and aspect"
        raise UserError(f"A DataFrame needs {needed}, and no name twice. It has {', '.join(header)}.")
    roles = columns.assign(header)
    for number, cells in enumerate(frame.astype(object).where(frame.notna(), None).to_numpy(), 1):
        plain = (cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells)  # NumPy's numbers and arrays
        yield row_from_cells(number, dict(zip(header, plain)), columns, roles)


def _names(cells: Sequence[Any] | str) -> list[str]:
    return [] if isinstance(cells, str) else ["" if cell is None else str(cell).strip() for cell in cells]


def _has_header(rows: Iterable[Cells], columns: Columns) -> bool:
    return any(columns.is_header(_names(cells)) for _, cells in islice(rows, _HEADER_WITHIN))


def _no_header(rows: Iterable[Cells], columns: Columns) -> UserError:
    first = next((names for _, cells in rows if any(names := _names(cells))), [])
    if columns.raw:
        return UserError(
            f"no header with a text column; the first row is {', '.join(first)[:200]!r}. "
            "Name it text or review, or pass --columns text=COLUMN. A .txt file, a review a line, needs no header"
        )
    return UserError(
        f"no header with a text column and an aspect column; the first row is {', '.join(first)[:200]!r}. "
        "Name them text and aspect, or pass --columns text=COLUMN,term=COLUMN,label=COLUMN"
    )


def _may_hold(role: str, header: Sequence[str], roles: Mapping[str, str], columns: Columns) -> bool:
    """Where a cell lists aspects, the key may be one of theirs."""
    return "aspects" in roles or bool(columns.further(role, header))


def _roles(header: Sequence[str], columns: Columns) -> dict[str, str]:
    roles = columns.assign(header)
    for role, column in columns.given.items():
        if column and role not in roles and not (role in FURTHER and _may_hold(role, header, roles, columns)):
            raise UserError(f"--columns names {column!r}, but the columns are {', '.join(header)}")
    return roles


def _table(rows: Iterable[Cells], columns: Columns, reading: Columns) -> Iterator[Row | Remark]:
    """`reading` tells the header. Under one with an aspect column, an empty cell asks for nothing."""
    header: list[str] = []
    keys: list[str] = []
    roles: dict[str, str] = {}
    for number, (line, cells) in enumerate(rows, 1):
        names = _names(cells)
        if not isinstance(cells, str) and not any(names):
            continue
        if not header:
            if reading.is_header(names):
                header, roles = names, _roles(names, columns)
                columns = replace(columns, raw=columns.raw and not ASPECT_COLUMNS & roles.keys())
                keys = [
                    name if name and name not in names[:position] else f"{name or 'column'}_{position + 1}"
                    for position, name in enumerate(names)
                ]
            else:
                yield Remark(line, "passed_over", "a row above the header")
        elif isinstance(cells, str):
            yield Row(line, error=cells, sheet_row=number)
        elif names == header:
            yield Remark(line, "passed_over", "the header again")
        else:
            padded = [*cells, *[None] * (len(keys) - len(cells))]
            named = {key: cell for key, name, cell in zip(keys, header, padded) if name or cell not in (None, "")}
            row = replace(row_from_cells(line, named, columns, roles), sheet_row=number)
            if any(names[len(header) :]):
                error = f"{len(cells)} cells under a header of {len(header)}; quote cells that hold the separator"
                row = replace(row, error=error)
            yield row
