"""Tell a file that `predict` wrote, and that nobody has edited, from any other.

The cache keeps the checksums of what was written to each path. A file from elsewhere is known by its content alone.
"""

import csv
import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from absa_ray.config import digest
from absa_ray.data.review_status import CHECKED
from absa_ray.io.storage import cache_folder, file_checksum

log = logging.getLogger(__name__)

_HEADER = re.compile(r"(id\t)?text\tterm\tstart\tend\tlabel\t(score_[^\t]+\t){2,}([^\t]+\t)*warning\terror(\t|$)")


def _receipt(path: Path) -> Path:
    return cache_folder() / "predictions" / digest(str(path.resolve()))


def note_written(path: Path, draft: Path) -> None:
    """Record the draft's checksum. Call it before `draft` becomes `path`: a kill in between then leaves both known."""
    with suppress(OSError):  # `predict` needs no cache, and a server's may be read-only
        _receipt(path).parent.mkdir(parents=True, exist_ok=True)
        with _receipt(path).open("a") as receipt:
            print(file_checksum(draft), file=receipt)


def keep_if_unknown(path: Path, draft: Path) -> None:
    """Rename a file that `draft` is to replace, if it has no receipt: its content cannot show every edit."""
    if _receipt(path).exists() or not path.exists() or not path.stat().st_size:
        return
    if file_checksum(path) != file_checksum(draft):
        names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        log.info("The previous %s is saved as %s, in case you have edited it.", path.name, kept.name)


def is_predictions(path: Path, *, input_has_checked: bool) -> bool:
    """`input_has_checked`: whether the input has a column `checked`, which `predict` then passes on."""
    with suppress(OSError):
        return file_checksum(path) in _receipt(path).read_text().split()
    suffix = path.suffix.lower()
    try:
        if suffix in (".jsonl", ".ndjson"):
            with path.open("rb") as file:
                records = (json.loads(line) for line in file if line.strip())
                return all("error" in one or all(map(_is_predicted, one["aspects"])) for one in records)
        return all(_holds_predictions(rows, input_has_checked) for rows in _tables(path, suffix))
    except Exception:  # each format has errors of its own, and `predict` writes no file that cannot be read
        return False


def _is_predicted(aspect: Mapping[str, Any]) -> bool:
    """Whether an aspect has an error, or else has the label with the highest score."""
    return "error" in aspect or aspect["scores"][aspect["label"]] == max(aspect["scores"].values())


def _holds_predictions(rows: Iterator[Sequence[Any]], input_has_checked: bool) -> bool:
    header = list(map(str, next(rows)))
    if not _HEADER.match("\t".join(header)) or (CHECKED in map(str.lower, header) and not input_has_checked):
        return False
    for cells in rows:
        row = dict(zip(header, cells))
        if row.get("term") and not row.get("error"):
            scores = {name[6:]: float(row[name]) for name in header[: header.index("error")] if name[:6] == "score_"}
            label = row["label"] if row["label"] in scores else row["label"].removeprefix("'")  # as in '+
            if not _is_predicted({"label": label, "scores": scores}):
                return False
    return True


def _tables(path: Path, suffix: str) -> Iterator[Iterator[Sequence[Any]]]:
    """Yield each sheet's rows, the header first. Nobody edits Parquet by hand, so only its header is read."""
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
