"""Read a small table that holds something other than records, such as a list of topics."""

from collections.abc import Collection
from pathlib import Path

from absa_ray.data.readers import workbooks
from absa_ray.data.readers.delimited import DELIMITERS, NO_DELIMITER, csv_cells
from absa_ray.data.readers.tables import as_names, top_rows
from absa_ray.data.schema import MAX_TEXT
from absa_ray.errors import UserError


def read_cells(path: Path, known: Collection[str]) -> list[tuple[int, list[str]]]:
    """Return each row with its line, from a workbook's first sheet or from a text file.

    The header is the first row with a `known` name. If no delimiter splits it, each line is one cell.
    """

    def isolates_a_name(delimiter: str) -> bool:
        rows = top_rows(csv_cells(path, delimiter, quoted=True))
        header = next((row for row in rows if any(name.casefold() in known for name in row)), [])
        return len(header) > 1

    if path.suffix.lower() in workbooks.SUFFIXES:
        with path.open("rb") as file:
            sheet = workbooks.open_workbook(file).worksheets[0]
            rows = list(workbooks.sheet_cells(sheet, workbooks.last_row(sheet)))
    else:
        rows = list(csv_cells(path, next(filter(isolates_a_name, DELIMITERS), NO_DELIMITER), quoted=True))
    for line, cells in rows:
        if isinstance(cells, str):
            raise UserError(f"line {line}: {cells}")
        if any(len(name) > MAX_TEXT for name in as_names(cells)):
            raise UserError(f"line {line}: a cell is longer than the limit of {MAX_TEXT:,} characters")
    return [(line, as_names(cells)) for line, cells in rows]
