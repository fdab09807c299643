"""Tell a file that `predict` wrote from any other, by its content. One whose labels a person has changed is theirs."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from absa_ray.data.checking import CHECKED

_HEADER = re.compile(r"(id\t)?text\tterm\tstart\tend\tlabel\t(score_[^\t]+\t){2,}([^\t]+\t)*warning\terror(\t|$)")


def is_predictions(path: Path, *, may_be_checked: bool) -> bool:
    """`may_be_checked`: whether a column of checkers' marks may be the input's own, which `predict` passes on."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".jsonl", ".ndjson"):
            with path.open("rb") as file:
                records = (json.loads(line) for line in file if line.strip())
                return all("error" in one or all(map(_is_answer, one["aspects"])) for one in records)
        return all(_holds_answers(rows, may_be_checked) for rows in _tables(path, suffix))
    except Exception:  # each format has errors of its own, and `predict` writes no file that cannot be read
        return False


def _is_answer(aspect: Mapping[str, Any]) -> bool:
    """Whether it has an error, or the label with the highest score."""
    return "error" in aspect or aspect["scores"][aspect["label"]] == max(aspect["scores"].values())


def _holds_answers(rows: Iterator[Sequence[Any]], may_be_checked: bool) -> bool:
    header = list(map(str, next(rows)))
    if not _HEADER.match("\t".join(header)) or (CHECKED in map(str.lower, header) and not may_be_checked):
        return False
    for cells in rows:
        row = dict(zip(header, cells))
        if row.get("term") and not row.get("error"):
            scores = {name[6:]: float(row[name]) for name in header[: header.index("error")] if name[:6] == "score_"}
            label = row["label"] if row["label"] in scores else row["label"].removeprefix("'")  # as in '+
            if not _is_answer({"label": label, "scores": scores}):
                return False
    return True


def _tables(path: Path, suffix: str) -> Iterator[Iterator[Sequence[Any]]]:
    """The rows of each sheet, the header first. Nobody edits Parquet by hand, so it gives only its header."""
    if suffix == ".parquet":
        import pyarrow.parquet

        yield iter([pyarrow.parquet.read_schema(path).names])
    elif suffix == ".xlsx":
        import openpyxl

        with closing(openpyxl.load_workbook(path, read_only=True)) as book:
            yield from (sheet.values for sheet in book.worksheets)
    else:
        csv.field_size_limit(2**31 - 1)
        with path.open(encoding="utf-8", newline="") as file:
            yield csv.reader(file)
