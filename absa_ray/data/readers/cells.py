"""Build a `Row` from the cells of a table's row or the keys of a JSON object."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from absa_ray.data.placeholders import is_placeholder
from absa_ray.data.readers import argilla, exports
from absa_ray.data.readers.lists import listed_aspects, parse_cell
from absa_ray.data.readers.nested import flattened
from absa_ray.data.readers.rows import ASPECT_COLUMNS, ASPECT_FIELDS, Cells, Columns, Row, plain_name
from absa_ray.data.schema import NO_TARGET
from absa_ray.errors import UserError


def blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _text(value: Any) -> Any:
    """Return a number as a string: spreadsheets and JSON store a term such as 1080 as a number."""
    return str(value) if type(value) in (int, float) else value


def _number(value: Any) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"\s*(\d{1,12})(?:[.,]0{1,2})?\s*", value)):
        return int(found[1])
    if isinstance(value, str) and re.fullmatch(r"\s*\d(\.\d+)?[eE]\+?0?\d\s*", value):  # as NumPy writes numbers
        return float(value)
    return value


def aspect_from_cells(cells: Cells, roles: Mapping[str, str]) -> dict[str, Any]:
    values = {role: cells.get(roles[role]) for role in ASPECT_FIELDS if role in roles}
    if values.get("term") in NO_TARGET:  # such a term may have the offsets -1
        values = {role: value for role, value in values.items() if str(value).strip() != "-1"}
    return {
        role: _text(value) if role in ("term", "label") else _number(value)
        for role, value in values.items()
        if not blank(value)
    }


def row_from_cells(line: int, cells: Cells, columns: Columns, roles: Mapping[str, str] | None = None) -> Row:
    """Read one aspect of a text or, if the cells have a list of `aspects`, a whole record."""
    try:
        if task := argilla.as_task(cells):
            cells, roles = task, None
        cells, parts = _with_joined_text(cells, columns)
        untouched = exports.is_untouched(cells, columns)
        if not (roles and ASPECT_COLUMNS & roles.keys()) and (export := exports.as_record(cells, columns)):
            unmarked = columns.raw and export[0].get("aspects") == []  # a task that nobody has labelled
            (cells, columns), roles = export, None
            if unmarked:
                cells, columns = {**cells, "aspects": None}, replace(columns, raw=True)
        row = _row(line, cells, columns, dict(roles or columns.assign(cells)))
        return replace(row, untouched=untouched, text_columns=parts or row.text_columns) if untouched or parts else row
    except UserError as error:
        return Row(line, extra=dict(cells), error=str(error))


def _with_joined_text(cells: Cells, columns: Columns) -> tuple[Cells, tuple[str, ...]]:
    """If `text=` names several columns or a nested key, add a cell with that text. Return the cells and its parts."""
    name = columns.given.get("text")
    if not name or any(plain_name(key) == plain_name(name) and not isinstance(cells[key], dict) for key in cells):
        return cells, ()
    flat = flattened(cells)
    parts = columns.text_parts(flat, all_of_them=False)
    texts = [str(flat[part]) for part in parts if not blank(flat[part])]
    text = "\n\n".join(one for one in texts if len(parts) == 1 or not is_placeholder(one))
    others = {key: cell for key, cell in cells.items() if plain_name(key) != plain_name(name)}
    return (cells, ()) if exports.is_task(cells) else (others | {name: text}, tuple(parts))


def _row(line: int, cells: Cells, columns: Columns, roles: dict[str, str]) -> Row:
    if "text" not in roles:
        raise columns.missing("text", cells)
    text = cells.get(roles["text"])
    if columns.raw and "aspects" in roles and not roles.keys() & {"term", "start"} and cells[roles["aspects"]] is None:
        cells = {name: cell for name, cell in cells.items() if name != roles["aspects"]}  # null counts as absent
        del roles["aspects"]
    role = "aspects" if "aspects" in roles or "start" in roles else "term"
    inner = columns.within(roles.get(role))
    items = listed_aspects(cells.get(roles[role]), text, inner) if role in roles else None
    if items is not None:
        roles["aspects"] = roles.pop(role)
    elif "aspects" in roles:
        roles.setdefault("term", roles.pop("aspects"))
    record: dict[str, Any] = {"text": "" if blank(text) and not isinstance(text, str) else _text(text)}
    for role in ("id", "tree", "variant_of"):
        if role in roles and not blank(value := cells.get(roles[role])):
            value = int(value) if isinstance(value, float) and value.is_integer() else value
            record[role] = value if isinstance(value, str | int | dict) else str(value)

    extras = []
    if items is not None:
        labels: Any = parse_cell(cells.get(roles["label"])) if "label" in roles else None
        # Whether a list of terms has a list of their labels in the label column.
        paired = isinstance(labels, list) and len(labels) == len(items) and all(isinstance(x, str) for x in items)
        roles = {
            role: name for role, name in roles.items() if role not in ASPECT_FIELDS or (role == "label" and paired)
        }
        items = [{"term": term, "label": label} for term, label in zip(items, labels)] if paired else items
        record["aspects"] = []
        for item in items:
            nested = inner.assign(item) if isinstance(item, dict) else {}
            used = {column for role, column in nested.items() if role in ASPECT_FIELDS}
            record["aspects"].append(aspect_from_cells(item, nested) if nested else _text(item))
            extras.append({key: item[key] for key in item if key not in used} if nested else {})
    elif roles.keys() & {"term", "start"}:
        aspect = aspect_from_cells(cells, roles)
        record["aspects"] = [aspect] if aspect else []
    elif columns.raw:
        roles = {role: name for role, name in roles.items() if role not in ASPECT_FIELDS}
    else:
        raise columns.missing("term", cells)
    extra = {name: value for name, value in cells.items() if name not in roles.values()}
    partial = "aspects" in record and "aspects" not in roles
    texts, terms = (roles["text"],), roles.get("term")
    return Row(line, record, extra, tuple(extras), partial=partial, text_columns=texts, term_column=terms)
