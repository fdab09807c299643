"""Select the rows that a person has checked in a sheet from `suggest`. The model's unchecked rows are not labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from absa_ray.data.labels import label_key
from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.rows import Columns, Remark, Row, plain_name
from absa_ray.data.records import OPINIONS, UNNAMED
from absa_ray.errors import UserError

CHECKED, SUGGESTED_BY = "checked", "suggested_by"
_NO = {"no", "n", "false", "0", "-", "?", "☐", "todo"}
_YES = {"x", "y", "yes", "true", "1", "ok", "done", "checked", "✓", "✔", "☑", "✅"}


def _is_suggested(row: Row) -> bool:
    """Tell whether `suggest` wrote the row. Any file may have a column `checked`, so `suggested_by` decides."""
    return plain_name(SUGGESTED_BY) in map(plain_name, row.extra)


def unmarked_in_sheet(row: Row, columns: Columns) -> set[str]:
    """Return the kinds of annotation that a sheet from `suggest` does not ask for in full.

    It never asks for the opinions about aspects. It asks for all unnamed ones if it has a column for their words.
    """
    if not _is_suggested(row):
        return set()
    return {OPINIONS} if columns.annotation_keys("opinion", row.extra) else {OPINIONS, UNNAMED}


def _mark(cell: object) -> str:
    return "no" if blank(cell) else label_key(cell).replace("\ufe0f", "")


def _unknown_mark(mark: str) -> str:
    return f"{CHECKED} is {mark[:40]!r}; write x, or leave the cell empty"


def is_checked(cell: object) -> bool:
    if (mark := _mark(cell)) not in _YES | _NO:
        raise UserError(_unknown_mark(mark))
    return mark in _YES


def _check_mark(row: Row, columns: Columns) -> str | None:
    """Return the row's `checked` cell, "no" if it is empty, or None if the row needs no check."""
    if not columns.given.get(CHECKED, _is_suggested(row)):
        return None
    return _mark(next((row.extra[key] for key in columns.annotation_keys(CHECKED, row.extra)), None))


def only_checked(
    path: Path, rows: Sequence[Row | Remark], columns: Columns, *, need_labels: bool
) -> tuple[list[Row | Remark], set[str]]:
    """Replace each unchecked row with a remark. Return the rows, and the clean texts of the unchecked ones."""
    if not need_labels and all(row.untouched for row in rows if isinstance(row, Row)):
        return list(rows), set()
    kept, unchecked_texts = list[Row | Remark](), set[str]()
    for row in rows:
        mark = _check_mark(row, columns) if isinstance(row, Row) else None
        if isinstance(row, Row) and (row.untouched or mark in _NO):
            unchecked_texts.add(row.clean_text())
            row = Remark(row.line, "unchecked", "a row that nobody has checked")
        elif isinstance(row, Row) and mark and mark not in _YES:
            row = replace(row, error=_unknown_mark(mark))
        elif isinstance(row, Row) and mark and _is_suggested(row) and row.partial and not row.error:
            # A deleted term leaves stale offsets behind. If its label remains, that is an opinion without a term.
            aspects = [one for one in row.record["aspects"] if one.keys() & {"term", "label"}]
            aspects = [one if "term" in one else {"label": one["label"]} for one in aspects]
            stale = () if aspects else columns.annotation_keys("opinion", row.extra)  # its label has been cleared
            row = replace(row, record=row.record | {"aspects": aspects}, extra=row.extra | dict.fromkeys(stale))
        kept.append(row)
    if unchecked_texts and not any(isinstance(row, Row) for row in kept):
        raise UserError(
            f"{path}: no row is checked. Put an x under `{columns.given.get(CHECKED, CHECKED)}` in each row "
            "that you have read, or submit its task in Label Studio."
        )
    return kept, unchecked_texts


def has_ignored_checks(rows: Sequence[Row | Remark], columns: Columns) -> bool:
    """Tell whether a `checked` column has empty cells, although it is not used to select rows."""
    return any(
        _check_mark(row, columns) is None
        and any(blank(row.extra[key]) for key in columns.annotation_keys(CHECKED, row.extra))
        for row in rows
        if isinstance(row, Row)
    )
