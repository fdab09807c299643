"""Rows that a model has filled in, as `suggest` writes them. Only those that a person has checked are labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from absa_ray.data.labels import spelling
from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.rows import Columns, Remark, Row, plain_name
from absa_ray.data.schema import MAX_TEXT
from absa_ray.data.spans.cleaning import clean
from absa_ray.errors import UserError

CHECKED, SUGGESTED_BY = "checked", "suggested_by"
UNCHECKED = "unchecked"  # the kind of their remarks
_NO = {"no", "n", "false", "0", "-", "?", "☐", "todo"}
_YES = {"x", "y", "yes", "true", "1", "ok", "done", "checked", "✓", "✔", "☑", "✅"}


def _ours(row: Row) -> bool:
    """Any file may have a column `checked`, so a sheet of ours is told by another."""
    return plain_name(SUGGESTED_BY) in map(plain_name, row.extra)


def _mark(row: Row, columns: Columns) -> str | None:
    """None if the row needs none."""
    if not columns.given.get(CHECKED, _ours(row)):
        return None
    cell = next((row.extra[key] for key in columns.further(CHECKED, row.extra)), None)
    return "no" if blank(cell) else spelling(cell).replace("\ufe0f", "")


def only_checked(
    path: Path, rows: Sequence[Row | Remark], columns: Columns, *, need_labels: bool
) -> tuple[list[Row | Remark], set[str]]:
    """With a remark in place of each other row, and the clean texts of those."""
    if not need_labels and all(row.untouched for row in rows if isinstance(row, Row)):
        return list(rows), set()
    kept, left = list[Row | Remark](), set[str]()
    for row in rows:
        mark = _mark(row, columns) if isinstance(row, Row) else None
        if isinstance(row, Row) and (row.untouched or mark in _NO):
            left.add(clean(str(row.record.get("text"))[:MAX_TEXT]).text)
            row = Remark(row.line, UNCHECKED, "a row that nobody has checked")
        elif isinstance(row, Row) and mark and mark not in _YES:
            row = replace(row, error=f"{CHECKED} is {mark[:40]!r}; write x, or leave the cell empty")
        elif isinstance(row, Row) and mark and _ours(row) and row.partial and not row.error:
            # Where a term is cleared, its offsets are stale. A label that stays is an opinion about nothing named.
            marks = [one for one in row.record["aspects"] if one.keys() & {"term", "label"}]
            marks = [one if "term" in one else {"label": one["label"]} for one in marks]
            row = replace(row, record=row.record | {"aspects": marks})
        kept.append(row)
    if left and not any(isinstance(row, Row) for row in kept):
        raise UserError(
            f"{path}: no row is checked. Put an x under `{columns.given.get(CHECKED, CHECKED)}` in each row "
            "that you have read, or submit its task in Label Studio."
        )
    return kept, left


def unread_marks(rows: Sequence[Row | Remark], columns: Columns) -> bool:
    """Whether a column of that name has gaps, though its rows all count."""
    return any(
        _mark(row, columns) is None and any(blank(row.extra[key]) for key in columns.further(CHECKED, row.extra))
        for row in rows
        if isinstance(row, Row)
    )
