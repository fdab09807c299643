"""Locate the records in a JSON document: in a list, under their ids, in an API's response, or in pandas' columns."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from absa_ray.data.readers import argilla, exports
from absa_ray.data.readers.rows import Columns, Remark
from absa_ray.data.readers.text_column import sample_of, text_columns
from absa_ray.errors import UserError

_BETWEEN = re.compile(r"[\s,:]*")


class Item(NamedTuple):
    line: int
    value: Any
    key: str | None = None  # the record's id, in a document that maps ids to records


def items_of(text: str, value: Any, columns: Columns) -> Iterator[Item | Remark]:
    """Yield the records in `value`, the decoded form of the valid JSON `text`, each with its line."""
    start = len(text) - len(text.lstrip())
    if isinstance(value, dict) and value:
        if (records := _from_columns(value, columns)) is not None:
            yield from (Item(number, record) for number, record in enumerate(records, 1))
            return
        if not _is_record(value, columns):
            if all(isinstance(item, dict) and _names_a_text(item, columns) for item in value.values()):
                yield from (Item(line, value[key], key) for key, (line, _) in _places(text, start, value).items())
                return
            for step in _path_to_records(value, columns):
                places = _places(text, start, value)
                for key in (key for key in value if key != step):
                    yield Remark(places[key][0], "passed_over", f"the key {key!r} beside the list of records")
                value, start = value[step], places[step][1]
    if isinstance(value, list):
        yield from (Item(line, item) for (line, _), item in zip(_members(text, start), value))
    else:
        yield Item(1, value)


def _members(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Yield the line and offset of each member, keys included, of the array or object that opens at `start`."""
    line, previous, position, decoder = text.count("\n", 0, start) + 1, start, start + 1, json.JSONDecoder()
    while (gap := _BETWEEN.match(text, position)) and text[gap.end()] not in "]}":
        line += text.count("\n", previous, gap.end())
        previous = gap.end()
        yield line, previous
        position = decoder.raw_decode(text, previous)[1]


def _places(text: str, start: int, value: dict[str, Any]) -> dict[str, tuple[int, int]]:
    """Return the line and offset of the value under each key."""
    return dict(zip(value, list(_members(text, start))[1::2]))


def _names_a_text(value: dict[str, Any], columns: Columns) -> bool:
    """Tell whether a key holds a text. A list under a name such as `comments` does not count."""
    sample = sample_of([{key: cell for key, cell in value.items() if not isinstance(cell, list)}])
    return bool(columns.text_parts(sample) if "text" in columns.given else text_columns(sample, by_content=False))


def _is_record(value: dict[str, Any], columns: Columns) -> bool:
    from_labelling_tool = exports.is_task(value) or argilla.as_task(value)
    return bool(from_labelling_tool) or "aspects" in columns.candidates(value) or _names_a_text(value, columns)


def _from_columns(value: dict[str, Any], columns: Columns) -> list[dict[str, Any]] | None:
    """Return the records of a table that pandas wrote, by default or with orient="split". None for other values."""
    match value:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row)) for row in rows]
    index = next(iter(value.values()))
    if not all(isinstance(column, dict) and column and column.keys() == index.keys() for column in value.values()):
        return None
    records = [{name: column[key] for name, column in value.items()} for key in index]
    by_column = _names_a_text(records[0], columns) and not _names_a_text(index, columns)
    return records if by_column or all(map(str.isdecimal, index)) else None


def _lists(value: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, item in value.items():
        if isinstance(item, list):
            yield (key,), item
        elif isinstance(item, dict):
            yield from (((key, *path), inner) for path, inner in _lists(item))


def _path_to_records(value: dict[str, Any], columns: Columns) -> tuple[str, ...]:
    """Return the keys that lead to the only list of objects with a text, or else to the only list. May be empty."""
    lists = dict(_lists(value))
    samples = {path: sample_of(one for one in items if isinstance(one, dict)) for path, items in lists.items()}
    if "text" in columns.given:
        with_text = [path for path, sample in samples.items() if columns.text_parts(sample)]
    else:
        with_text = [path for path, sample in samples.items() if text_columns(sample, by_content=False)]
        with_text = with_text or [path for path, sample in samples.items() if text_columns(sample, by_content=True)]
    if len(with_text) > 1:
        keys = " and ".join(".".join(path) for path in with_text)
        raise UserError(f"the keys {keys} each list records. Put each list in a file of its own.")
    outermost: list[tuple[str, ...]] = [path for path in lists if len(path) == 1] or list(lists)
    return with_text[0] if with_text else outermost[0] if len(outermost) == 1 else ()
