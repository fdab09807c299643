"""Write predictions as they come. JSON Lines has a line for each; CSV, xlsx and Parquet have a row for each aspect."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any, TextIO

from absa_ray.data.review_status import CHECKED
from absa_ray.errors import UserError
from absa_ray.inference.prediction import Prediction, Record
from absa_ray.inference.receipts import is_predictions, keep_if_unknown, note_written
from absa_ray.io.json_text import as_json
from absa_ray.io.tables import spreadsheet_cell
from absa_ray.io.workbook import workbook
from absa_ray.io.writing import whole_file
from absa_ray.text.passages import in_groups

Write = Callable[[Sequence[Prediction]], None]
Types = Mapping[str, set[type]]

_GROUP_CHARACTERS = 10**7  # the text in the Parquet rows that are held in memory: each aspect's row repeats its text


def check_target(path: Path, source: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"--out {path}: the name must end in {', '.join(_WRITERS)}.")
    if path.exists() and source.exists() and path.samefile(source):
        raise UserError("--out is the input file. Choose another name.")
    if path.is_dir():
        raise UserError(f"--out {path} is a folder. Name a file.")


def _check_replaceable(path: Path, types: Types) -> None:
    input_has_checked = CHECKED in map(str.lower, types)
    if path.exists() and path.stat().st_size and not is_predictions(path, input_has_checked=input_has_checked):
        raise UserError(
            f"{path} is not as `predict` writes it, and may hold somebody's work. Move it, or choose another --out."
        )


def output_types(passed_on: Types, own: Mapping[str, type]) -> Types:
    """Order a table's columns: the input's `id`, then the prediction's `own`, then the input's others."""
    leading = {"id": passed_on["id"]} if "id" in passed_on else {}
    return leading | {name: {kind} for name, kind in own.items()} | dict(passed_on)


@contextmanager
def writer(path: Path, types: Types) -> Iterator[Write]:
    """Write a file that takes its name once it is whole. It replaces only earlier predictions, or an empty file."""

    def before_replacing() -> None:
        _check_replaceable(path, types)
        keep_if_unknown(path, draft)
        note_written(path, draft)

    _check_replaceable(path, types)
    with whole_file(path, before_replacing) as draft, _WRITERS[path.suffix.lower()](draft, types) as write:
        yield write


def lines_to(file: TextIO) -> Write:
    return lambda predictions: print(*(as_json(one.to_dict()) for one in predictions), sep="\n", file=file, flush=True)


def _rows(predictions: Sequence[Prediction]) -> Iterator[Record]:
    return (row for prediction in predictions for row in prediction.to_rows())


def as_frame(predictions: Sequence[Prediction], types: Types) -> Any:
    """Return a DataFrame with the rows and columns that a CSV file would have. Nested values stay as they are."""
    import pandas as pd

    return pd.DataFrame(list(_rows(predictions)), columns=list(types))


@contextmanager
def _json_lines(path: Path, types: Types) -> Iterator[Write]:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        yield lines_to(file)


@contextmanager
def _csv(path: Path, types: Types) -> Iterator[Write]:
    def cell(value: Any) -> Any:
        return spreadsheet_cell(as_json(value) if isinstance(value, dict | list) else value)

    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(map(cell, types))
        yield lambda predictions: table.writerows([cell(row.get(name)) for name in types] for row in _rows(predictions))


@contextmanager
def _parquet(path: Path, types: Types) -> Iterator[Write]:
    """A column of one plain type keeps it. Any other becomes text, with JSON for nested values."""
    import pyarrow
    import pyarrow.parquet

    plain = {int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_(), bytes: pyarrow.binary()}
    plain |= {datetime: pyarrow.timestamp("us"), date: pyarrow.date32()}
    kinds = {
        name: float if found == {int, float} else next(iter(found)) if len(found) == 1 else str
        for name, found in types.items()
    }
    schema = pyarrow.schema([(name, plain.get(kind, pyarrow.string())) for name, kind in kinds.items()])

    def cell(value: Any, kind: type) -> Any:
        if kind is int:  # the offsets of a faulty row may be anything; its error says what
            return value if isinstance(value, int) and abs(value) < 2**63 else None
        if value is None or kind in plain:
            return value
        text = as_json(value) if isinstance(value, dict | list) else str(value)
        return text.encode(errors="backslashreplace").decode()

    def write(predictions: Sequence[Prediction]) -> None:
        rows = ({name: cell(row.get(name), kind) for name, kind in kinds.items()} for row in _rows(predictions))
        for group in in_groups(rows, lambda row: len(row["text"] or ""), _GROUP_CHARACTERS):
            file.write_table(pyarrow.Table.from_pylist(group, schema))

    with pyarrow.parquet.ParquetWriter(path, schema) as file:
        yield write


@contextmanager
def _xlsx(path: Path, types: Types) -> Iterator[Write]:
    def write(predictions: Sequence[Prediction]) -> None:
        for row in _rows(predictions):
            append({name: as_json(cell) if isinstance(cell := row.get(name), dict | list) else cell for name in types})

    with workbook(path, list(types)) as append:
        yield write


_WRITERS = {".jsonl": _json_lines, ".ndjson": _json_lines, ".csv": _csv, ".xlsx": _xlsx, ".parquet": _parquet}
