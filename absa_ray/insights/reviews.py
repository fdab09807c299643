"""Read an export: each row's text, group, month and rating, and whether it is left out."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from absa_ray.data.cleaning import clean
from absa_ray.data.readers import read_rows
from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.rows import Columns, Remark, Row, only_texts, plain_name
from absa_ray.errors import UserError
from absa_ray.insights.dates import ORDERS, months

log = logging.getLogger(__name__)

READ, BLANK, REPEATED, FAILED, NO_ASPECT = "read", "blank", "repeated", "failed", "no aspect"
NO_GROUP = "(blank)"
_STAR_NAMES = ("stars", "star", "rating", "starrating", "reviewrating", "overall")
_RATING = re.compile(r"(?:rated )?(\d{1,3}(?:[.,]\d+)?)(?: ?(?:/|out of|of) ?(\d+))?(?: ?(?:stars?|★))?|([★⭐]+)☆*")
_CHANCE_CHARACTERS = 50  # two customers may well write the same text, if it is no longer


@dataclass(frozen=True)
class Breakdown:
    """The columns to break the findings down by, as the user named them."""

    by: str | None = None
    date: str | None = None
    date_order: str | None = None
    stars: str | None = None


@dataclass(frozen=True)
class Export:
    """`rows` has row, id, text, status and detail; and group, month and stars where `columns` names their column."""

    name: str
    rows: pd.DataFrame
    columns: dict[str, str]

    @property
    def texts(self) -> list[str]:
        """What the model is asked, each once. No breakdown changes them."""
        return list(dict.fromkeys(self.rows["text"][self.rows["status"].isin([READ, REPEATED])]))


def read_export(path: Path, columns: str | None, breakdown: Breakdown) -> Export:
    if breakdown.date_order and (breakdown.date_order not in ORDERS or not breakdown.date):
        raise UserError(f"--date-order is {' or '.join(ORDERS)}, and goes with --date.")
    asked = {"group": breakdown.by, "month": breakdown.date, "stars": breakdown.stars}
    kept = {*_STAR_NAMES, *(plain_name(name) for name in asked.values() if name)}
    records, cells, names = [], [], dict[str, None]()
    for record, extra in _records(path, only_texts(columns)):
        records.append(record)
        cells.append({name: _shown(cell) for name, cell in extra.items() if plain_name(name) in kept})
        names |= dict.fromkeys(extra)
    rows, extras = pd.DataFrame(records, dtype=object), pd.DataFrame(cells, index=range(len(cells))).fillna("")
    if not (rows["status"] == READ).any():
        raise UserError(f"{path} has no review to read. Row {rows['row'][0]} is {_why(records[0])}.")

    flags = {"group": "--by", "month": "--date", "stars": "--stars"}
    found = {role: _column(flags[role], name, list(names)) for role, name in asked.items() if name}
    if breakdown.stars is None and (usual := _star_column(extras)):
        found["stars"] = usual
    if "group" in found:
        rows["group"] = _groups(extras[found["group"]])
    _mark_repeats(rows)
    if "month" in found:
        try:
            rows["month"] = months(extras[found["month"]].tolist(), breakdown.date_order)
        except UserError as error:
            raise UserError(f"--date {found['month']}: {error}") from None
        _check_read(rows["month"], extras[found["month"]], "a date with a year and a month")
    if "stars" in found:
        log.info("Ratings are from the column %s.", found["stars"])
        rows["stars"] = _ratings(extras[found["stars"]])
        _check_read(rows["stars"], extras[found["stars"]], "a rating")
    return Export(path.name, rows, found)


def _records(path: Path, columns: Columns) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each with the row's other cells."""
    number = 0
    for row in read_rows(path, columns):
        if isinstance(row, Remark):
            log.info("%s:%d: passed over %s", path, row.line, row.message)
            continue
        number = max(row.sheet_row or row.line, number + 1)  # a JSON document may be one line
        text = row.record.get("text")
        status, detail = _status(row)
        text = text if isinstance(text, str) else ""
        own = {key: row.record[key] for key in ("id",) if key in row.record}
        yield {"row": number, "id": own.get("id"), "text": text, "status": status, "detail": detail}, own | row.extra


def _status(row: Row) -> tuple[str, str]:
    text = row.record.get("text")
    if row.error or not isinstance(text, str):
        return FAILED, row.error or "its text cell holds no text"
    return READ if clean(text).text else BLANK, ""


def _mark_repeats(rows: pd.DataFrame) -> None:
    """Within a group, or the first group in the file would keep all that the groups share."""
    first_rows, repeats = dict[tuple[str, str, str], int](), {}
    for one in rows[rows["status"] == READ].itertuples():
        text = clean(one.text).text.casefold()
        writer = "" if len(text) > _CHANCE_CHARACTERS else f"row {one.row}" if one.id is None else f"id {one.id}"
        if (first := first_rows.setdefault((text, writer, getattr(one, "group", "")), one.row)) != one.row:
            repeats[one.Index] = f"the same text as row {first}"
    rows.loc[list(repeats), "status"] = REPEATED
    rows.loc[list(repeats), "detail"] = list(repeats.values())


def _why(record: dict[str, Any]) -> str:
    return ": ".join(filter(None, (record["status"], record["detail"])))


def _shown(cell: Any) -> str:
    """A spreadsheet's 5.0 and a CSV's 5 are the same."""
    whole = isinstance(cell, float) and cell.is_integer()
    return "" if blank(cell) else clean(str(int(cell) if whole else cell).encode(errors="replace").decode()).text


def _column(flag: str, name: str, names: list[str]) -> str:
    found = [one for one in names if plain_name(one) == plain_name(name)]
    if not found:
        raise UserError(f"{flag} {name}: beside its text, the file has {', '.join(names) or 'no column'}.")
    if len(found) > 1:
        raise UserError(f"{flag} {name}: the file has {' and '.join(map(repr, found))}. Rename one.")
    return found[0]


def _groups(cells: pd.Series) -> pd.Series:
    """Values that differ only in case are one group, under their commonest spelling."""
    spellings = {cell.casefold(): cell for cell, _ in reversed(Counter(cells).most_common())}
    return cells.map(lambda cell: spellings[cell.casefold()] or NO_GROUP)


def _ratings(cells: pd.Series) -> pd.Series:
    found = [_RATING.fullmatch(cell.casefold().replace("\ufe0f", "")) for cell in cells]
    if len(scales := {one[2]: one[0] for one in found if one and one[2]}) > 1:
        raise UserError(f"The column {cells.name} mixes scales: {' and '.join(scales.values())}. Write them alike.")
    values = [one and (float(one[1].replace(",", ".")) if one[1] else len(one[3])) for one in found]
    return pd.Series(values, cells.index, float)


def _star_column(extras: pd.DataFrame) -> str | None:
    for name in (name for usual in _STAR_NAMES for name in extras if plain_name(name) == usual):
        if _ratings(extras[name]).notna().any():
            return str(name)
        log.info("The column %s holds no ratings that can be read.", name)
    return None


def _check_read(values: pd.Series, cells: pd.Series, what: str) -> None:
    unread = cells[values.isna() & (cells != "")]
    example = f", such as {unread.iloc[0][:60]!r}" if len(unread) else ""
    if values.isna().all():
        raise UserError(f"No cell of the column {cells.name} is {what}{example}.")
    if len(unread):
        log.warning("%d cells of the column %s are not %s%s.", len(unread), cells.name, what, example)
