"""Read a table of any format: a header, then one row per review or per aspect."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from absa_ray.data.readers.cells import row_from_cells
from absa_ray.data.readers.headers import HEADER_WITHIN, Header, Names
from absa_ray.data.readers.rows import ANNOTATION_NAMES, ASPECT_COLUMNS, TOPIC_COLUMN, Cells, Columns, Remark, Row
from absa_ray.data.readers.text_column import SAMPLE_ROWS, Sample, sample_of, text_columns, with_text_column
from absa_ray.errors import UserError

NumberedCells = tuple[int, Sequence[Any] | str]  # a line number, with the row's cells or an error message
_LONGEST_NAME, _SEARCHED = 300, 2000  # characters


def as_names(cells: Sequence[Any] | str) -> list[str]:
    return [] if isinstance(cells, str) else ["" if cell is None else str(cell).strip() for cell in cells]


def top_rows(rows: Iterable[NumberedCells]) -> list[Names]:
    """Return the non-empty rows that could be the header. Long cells are cut, so that a huge one costs nothing."""
    top = (as_names(cells) for _, cells in islice(rows, HEADER_WITHIN))
    return [[name[:_SEARCHED] for name in names] for names in top if any(names)]


def no_header(rows: Sequence[Names], columns: Columns) -> UserError:
    """Return the error for a missing header. It lists the widest row's cells, for the user to choose from."""
    widest = max(rows, key=lambda names: sum(map(bool, names)), default=[])
    shown = ", ".join(repr(name if len(name) <= _LONGEST_NAME else f"{name[:60]}...") for name in widest if name)
    given = f" ({columns.option} names {columns.given['text']!r})" if "text" in columns.given else ""
    if columns.raw:
        return UserError(
            f"there is no header with a text column{given}. The columns seem to be {shown}. Name the text column "
            f"`text` or `review`, or pass {columns.option} text=COLUMN, or text=ONE+OTHER to join several. "
            "A .txt file with one review per line needs no header."
        )
    if any(map(TOPIC_COLUMN.match, widest)):
        return UserError(
            "this sheet labels topics, and no aspects. Give it to `analyze --checked`, or to `train --init MODEL`."
        )
    return UserError(
        f"there is no header with a text column and an aspect column{given}. The columns seem to be {shown}. "
        f"Name them `text` and `aspect`, or pass {columns.option} text=COLUMN,term=COLUMN,label=COLUMN"
    )


def _roles(header: Sequence[str], columns: Columns) -> dict[str, str]:
    roles = columns.assign(header)
    for role, column in columns.given.items():
        # Where a cell lists aspects, the name may be a key of those aspects rather than a column.
        elsewhere = role in ANNOTATION_NAMES and ("aspects" in roles or columns.annotation_keys(role, header))
        if column and role not in roles and not elsewhere:
            raise UserError(f"{columns.option} names {column!r}, but the columns are {', '.join(header)}")
    return roles


def read_table(rows: Callable[[], Iterable[NumberedCells]], header: Header, columns: Columns) -> Iterator[Row | Remark]:
    """Yield the rows below `header`. `rows` is called twice: a sample is read first, to choose the text column."""
    filled = (cells for _, cells in rows() if any(as_names(cells)))
    names = as_names(next(islice(filled, header.at, None)))
    keys = [
        name if name and name not in names[:at] else f"{name or 'column'}_{at + 1}" for at, name in enumerate(names)
    ]
    data_rows = islice(filled, header.sub_headers, None)
    sample = sample_of(dict(zip(keys, cells)) for cells in data_rows)
    columns = with_text_column(columns, {key: [] for key in keys} | dict(sample))
    roles = _roles([name or key for name, key in zip(names, keys)], columns)
    # In a table with an aspect column, an empty cell means no aspects; it does not ask for extraction.
    columns = replace(columns, raw=columns.raw and not ASPECT_COLUMNS & roles.keys())

    position = -1
    for number, (line, cells) in enumerate(rows(), 1):
        position += any(shown := as_names(cells))
        if not any(shown) and not isinstance(cells, str):
            continue
        if position < header.at:
            yield Remark(line, "passed_over", "a row above the header")
        elif isinstance(cells, str):
            yield Row(line, error=cells, sheet_row=number)
        elif shown == names:
            if position > header.at:
                yield Remark(line, "passed_over", "a repeat of the header")
        elif position <= header.at + header.sub_headers:
            yield Remark(line, "passed_over", "a row that describes the survey's questions")
        else:
            padded = [*cells, *[None] * (len(keys) - len(cells))]
            named = {key: cell for key, name, cell in zip(keys, names, padded) if name or cell not in (None, "")}
            row = replace(row_from_cells(line, named, columns, roles), sheet_row=number)
            if any(shown[len(names) :]):
                error = f"the row has {len(cells):,} cells, but the header has {len(names):,}"
                row = replace(row, error=f"{error}; put quotes around cells that hold the separator")
            yield row


def _has_needed_columns(header: Sequence[str], sample: Sample, columns: Columns) -> bool:
    return columns.is_header(header) or (columns.raw and bool(text_columns(sample, by_content=True)))


def read_parquet(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    import pyarrow
    import pyarrow.parquet

    def records() -> Iterator[Cells]:
        return (cells for batch in file.iter_batches(1024) for cells in batch.to_pylist())

    try:
        file = pyarrow.parquet.ParquetFile(path)
        header, sample = file.schema_arrow.names, sample_of(records())
        if not _has_needed_columns(header, sample, columns):
            raise no_header([header], columns)
        columns = with_text_column(columns, sample)
        roles = _roles(header, columns)
        for number, cells in enumerate(records(), 1):
            yield row_from_cells(number, cells, columns, roles)
    except pyarrow.ArrowException as error:
        raise UserError(f"this is not a Parquet file that can be read ({error}).") from None


def read_frame(frame: Any, raw: bool) -> Iterator[Row]:
    """Read a pandas DataFrame. Its rows are numbered from 1."""
    header, columns = [str(name) for name in frame.columns], Columns(raw=raw)

    def records(part: Any) -> Iterator[Cells]:
        for cells in part.astype(object).where(part.notna(), None).to_numpy():  # NumPy's values become Python's
            yield dict(zip(header, (cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells)))

    sample = sample_of(records(frame.head(SAMPLE_ROWS)))
    if not _has_needed_columns(header, sample, columns) or len(set(header)) < len(header):
        needed = "the column text" if raw else "the columns text and aspect"
        raise UserError(f"A DataFrame needs {needed}, and no column name twice. This one has {', '.join(header)}.")
    columns = with_text_column(columns, sample)
    roles = columns.assign(header)
    for number, cells in enumerate(records(frame), 1):
        yield row_from_cells(number, cells, columns, roles)
