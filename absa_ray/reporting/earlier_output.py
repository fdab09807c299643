"""Tell a file that `predict` wrote from any other, by its content."""

import csv
import json
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

_HEADER = re.compile(r"(id\t)?text\tterm\tstart\tend\tlabel\t(score_[^\t]+\t){2,}([^\t]+\t)*warning\terror(\t|$)")


def is_predictions(path: Path) -> bool:
    """A table has the columns of predictions. In JSON Lines, every aspect has the model's scores or an error."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".jsonl", ".ndjson"):
            with path.open("rb") as file:
                return all(_is_answer(json.loads(line)) for line in file if line.strip())
        return all(_HEADER.match("\t".join(map(str, header))) for header in _headers(path, suffix))
    except Exception:  # each format has errors of its own, and `predict` writes no file that cannot be read
        return False


def _is_answer(record: dict[str, Any]) -> bool:
    aspects = record["aspects"]
    return "error" in record or all("error" in one or isinstance(one.get("scores"), dict) for one in aspects)


def _headers(path: Path, suffix: str) -> list[Sequence[Any]]:
    """A workbook has one for each sheet."""
    if suffix == ".parquet":
        import pyarrow.parquet

        return [pyarrow.parquet.read_schema(path).names]
    if suffix == ".xlsx":
        import openpyxl

        with closing(openpyxl.load_workbook(path, read_only=True)) as book:
            return [next(sheet.values, ()) for sheet in book.worksheets]
    with path.open(encoding="utf-8", newline="") as file:
        return [next(csv.reader(file))]
