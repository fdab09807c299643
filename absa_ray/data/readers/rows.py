"""What a reader yields, and how the names that users give their columns map onto a record."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from absa_ray.data.cleaning import clean
from absa_ray.errors import UserError

NAMES = {
    "text": ("text", "sentence", "review", "reviewtext"),
    "term": ("aspect", "term", "target", "span", "aspectterm"),
    "label": ("label", "polarity", "sentiment"),
    "start": ("start", "from"),
    "end": ("end", "to"),
    "ordinal": ("ordinal",),
    "id": ("id",),
    "aspects": ("aspects",),
    "tree": ("tree",),
    "variant_of": ("variantof",),
}
ASPECT_FIELDS = ("term", "label", "start", "end", "ordinal")


@dataclass(frozen=True, slots=True)
class Row:
    """One record of a file, not yet validated."""

    line: int
    record: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)  # columns that we only pass on
    aspect_extras: tuple[dict[str, Any], ...] = ()
    error: str | None = None
    partial: bool = False  # other rows may hold more aspects of the same text
    signed_labels: bool = False  # the format defines -1/0/1


@dataclass(frozen=True, slots=True)
class Remark:
    """Something in the file that is no record and was passed over."""

    line: int
    kind: str
    message: str


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", clean(name).text.casefold())


@dataclass(frozen=True)
class Columns:
    """Which column holds each field: the one given with --columns, else the one with a usual name."""

    given: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, option: str | None) -> "Columns":
        given = {}
        for item in option.split(",") if option else ():
            name, equals, column = item.partition("=")
            role = next((role for role, names in NAMES.items() if _plain(name) in names), None)
            if not equals or role is None:
                raise UserError(
                    f"--columns: cannot read {item!r}. Write FIELD=COLUMN, as in text=Body,term=Topic; "
                    f"the fields are text, id, {', '.join(ASPECT_FIELDS)}."
                )
            given[role] = column
        return cls(given)

    def candidates(self, header: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in header:
            roles = [role for role, column in self.given.items() if _plain(column) == _plain(name)]
            usual = (role for role, names in NAMES.items() if role not in self.given and _plain(name) in names)
            for role in roles or usual:
                found.setdefault(role, []).append(name)
        return found

    def is_header(self, cells: Iterable[str]) -> bool:
        found = self.candidates(cells)
        return "text" in found and bool({"term", "aspects", "start"} & found.keys())

    def assign(self, header: Iterable[str]) -> dict[str, str]:
        """Field to column. A column given with an empty name, as in `label=`, leaves that field unread."""
        found = self.candidates(name for name in header if name)
        for role, names in found.items():
            if len(names) > 1:
                raise UserError(
                    f"{' and '.join(map(repr, names))} could each be the {role}. "
                    f"Rename one, or choose with --columns {role}={names[0]}"
                )
        return {role: names[0] for role, names in found.items()}


def _blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _text(value: Any) -> Any:
    """Spreadsheets and JSON store a term such as 1080 as a number."""
    return str(value) if type(value) in (int, float) else value


def _number(value: Any) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"\s*(\d{1,12})(?:[.,]0{1,2})?\s*", value)):
        return int(found[1])
    if isinstance(value, str) and re.fullmatch(r"\s*\d(\.\d+)?[eE]\+?0?\d\s*", value):  # as numpy writes it
        return float(value)
    return value


def aspect_from_cells(cells: Mapping[str, Any], roles: Mapping[str, str]) -> dict[str, Any]:
    values = {role: cells.get(roles[role]) for role in ASPECT_FIELDS if role in roles}
    return {
        role: _text(value) if role in ("term", "label") else _number(value)
        for role, value in values.items()
        if not _blank(value)
    }


def row_from_cells(
    line: int, cells: Mapping[str, Any], columns: Columns, roles: Mapping[str, str] | None = None
) -> Row:
    """A row an aspect, or a whole record if it has a list of `aspects`."""
    try:
        return _row(line, cells, columns, dict(roles or columns.assign(cells)))
    except UserError as error:
        return Row(line, extra=dict(cells), error=str(error))


def _row(line: int, cells: Mapping[str, Any], columns: Columns, roles: dict[str, str]) -> Row:
    if "text" not in roles:
        raise UserError(f"no text among the keys {', '.join(cells)}; name it with --columns text=KEY")
    listed = cells.get(roles["aspects"]) if "aspects" in roles else None
    if "aspects" in roles and not isinstance(listed, list | dict):
        column = roles.pop("aspects")
        roles.setdefault("term", column)
    text = cells.get(roles["text"])
    record: dict[str, Any] = {"text": "" if _blank(text) and not isinstance(text, str) else _text(text)}
    for role in ("id", "tree", "variant_of"):
        if role in roles and not _blank(value := cells.get(roles[role])):
            record[role] = value if isinstance(value, str | int | dict) else str(value)

    extras = []
    if "aspects" in roles:
        roles = {role: column for role, column in roles.items() if role not in ASPECT_FIELDS}
        record["aspects"] = []
        items: list[Any] = listed if isinstance(listed, list) else [listed]
        for item in items:
            nested = columns.assign(item) if isinstance(item, dict) else {}
            used = {column for role, column in nested.items() if role in ASPECT_FIELDS}
            record["aspects"].append(aspect_from_cells(item, nested) if nested else _text(item))
            extras.append({key: item[key] for key in item if key not in used} if nested else {})
    elif roles.keys() & {"term", "start"}:
        aspect = aspect_from_cells(cells, roles)
        record["aspects"] = [aspect] if aspect else []
    else:
        raise UserError(f"no aspects among the keys {', '.join(cells)}; name them with --columns term=KEY")
    extra = {name: value for name, value in cells.items() if name not in roles.values()}
    return Row(line, record, extra, tuple(extras), partial="aspects" not in roles)
