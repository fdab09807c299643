"""A small table that holds no records, such as a list of topics."""

from collections.abc import Collection
from pathlib import Path

from absa_ray.data.readers import workbooks
from absa_ray.data.readers.delimited import DELIMITERS, NO_DELIMITER, csv_cells
from absa_ray.data.readers.tables import as_names, top_rows
from absa_ray.data.schema import MAX_TEXT
from absa_ray.errors import UserError


def read_cells(path: Path, known: Collection[str]) -> list[tuple[int, list[str]]]:
    """Each row with its line, from a workbook's first sheet or from text.

    The delimiter is the one that sets one of the `known` names apart in the first row. Without one, a line is a cell.
    """

    def sets_apart(delimiter: str) -> bool:
        header, *_ = top_rows(csv_cells(path, delimiter, quoted=True)) or [[]]
        return len(header) > 1 and any(name.casefold() in known for name in header)

    if path.suffix.lower() in workbooks.SUFFIXES:
        with path.open("rb") as file:
            sheet = workbooks.open_workbook(file).worksheets[0]
            rows = list(workbooks.sheet_cells(sheet, workbooks.last_row(sheet)))
    else:
        rows = list(csv_cells(path, next(filter(sets_apart, DELIMITERS), NO_DELIMITER), quoted=True))
    for line, cells in rows:
        if isinstance(cells, str):
            raise UserError(f"line {line}: {cells}")
        if any(len(name) > MAX_TEXT for name in as_names(cells)):
            raise UserError(f"line {line}: a cell is longer than the limit of {MAX_TEXT:,} characters")
    return [(line, as_names(cells)) for line, cells in rows]
