"""Read JSON and JSON Lines: absa-ray's records, flat rows, ARTS, MEMD, and parsed sentences with their trees."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from absa_ray.data.readers import argilla, exports, quads
from absa_ray.data.readers.cells import row_from_cells
from absa_ray.data.readers.json_documents import Item, items_of
from absa_ray.data.readers.lists import unique_keys
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.text_column import SAMPLE_ROWS, sample_of, with_text_column
from absa_ray.data.readers.text_files import filled_lines, format_suffix, open_text
from absa_ray.data.schema import MAX_NESTING, nesting_exceeded
from absa_ray.errors import UserError

_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_NESTING} levels"
_PARSED_KEYS = {"token", "head", "deprel"}

_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)


def _decode(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise UserError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if "\n" in text else ""
        raise UserError(f"this is not valid JSON at {where}column {error.colno}: {error.msg}") from None
    except (ValueError, UserError) as error:
        raise UserError(f"this is not valid JSON: {error}") from None
    if nesting_exceeded(value):
        raise UserError(_TOO_DEEP)
    return value


def read_json(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    with open_text(path) as file:
        lines = (text.strip() for text in file if text.strip())
        first, second = next(lines, ""), next(lines, "")
    one_per_line = first.startswith("{") and first.endswith("}")
    named_lines = format_suffix(path) in (".jsonl", ".ndjson") and first != "{" and not first.startswith("[")
    if (one_per_line and second) or named_lines:
        return _rows(partial(_lines, path), columns)
    with open_text(path) as file:
        text = file.read()
    items = list(items_of(text, _decode(text), columns))
    return _rows(lambda: items, columns)


def _lines(path: Path) -> Iterator[Item | Row]:
    for line, text in filled_lines(path):
        try:
            yield Item(line, _decode(text))
        except UserError as error:
            yield Row(line, error=str(error))


def _rows(items: Callable[[], Iterable[Item | Row | Remark]], columns: Columns) -> Iterator[Row | Remark]:
    """Convert items to rows. `items` is called more than once: a sample is read first, to choose the text's key."""
    objects = (item.value for item in items() if isinstance(item, Item) and isinstance(item.value, dict))
    sample = sample_of(one for one in islice(objects, SAMPLE_ROWS) if not _has_own_form(one))
    columns = with_text_column(columns, sample)
    # Label Studio's JSON-MIN may leave this key out of a task that nobody has annotated.
    unannotated = {"annotation_id": None} if "annotation_id" in sample and not columns.raw else {}
    arts = None
    for item in items():
        if not isinstance(item, Item):
            yield item
        elif item.key is not None:
            arts = any(isinstance(one, Item) and "_adv" in str(one.key) for one in items()) if arts is None else arts
            yield _with_id(row_from_cells(item.line, item.value, columns), item.key, arts)
        else:
            yield _row(item.line, unannotated | item.value if isinstance(item.value, dict) else item.value, columns)


def _has_own_form(value: dict[str, Any]) -> bool:
    known_keys = value.keys() >= _PARSED_KEYS or value.keys() >= quads.MEMD_KEYS
    return known_keys or exports.is_task(value) or bool(argilla.as_task(value))


def _row(line: int, value: Any, columns: Columns) -> Row | Remark:
    if columns.raw and isinstance(value, str):
        return Row(line, {"text": value})
    if not isinstance(value, dict):
        return Row(line, error="a record must be a JSON object with text and aspects")
    if reason := exports.not_accepted(value):
        return Remark(line, "not_accepted", f"a row that was {reason}")
    if value.keys() >= quads.MEMD_KEYS:
        return quads.memd_row(line, value)
    if value.keys() >= _PARSED_KEYS:
        try:
            return _parsed_row(line, value)
        except (TypeError, KeyError, IndexError, AttributeError):
            return Row(line, error="a parsed record needs the lists token, head, deprel and aspects (term, from, to)")
    return row_from_cells(line, value, columns)


def _with_id(row: Row, key: str, arts: bool) -> Row:
    """Give a row the id that it is filed under. In ARTS, the id `X_adv1` marks a variant of the case `X`."""
    if not arts:
        return replace(row, record={"id": key} | row.record)
    record = row.record | {"id": key, "variant_of": key.split("_adv")[0]}
    return replace(row, record=record, partial=False, complete=frozenset())


def _parsed_row(line: int, value: dict[str, Any]) -> Row:
    """Read a parsed sentence, whose heads count from 1 and whose aspects count words. Spaces join the words."""
    words = value["token"]
    starts = [0, *accumulate(len(word) + 1 for word in words)]

    def offset(word: int) -> int:
        return starts[max(0, min(word, len(words)))]

    aspects = [
        {
            "term": item["term"] if isinstance(item["term"], str) else " ".join(item["term"]),
            "start": offset(item["from"]),
            "end": max(offset(item["to"]) - 1, 0),
            "label": item.get("polarity"),
        }
        for item in value["aspects"]
    ]
    tree = {
        "parser": value.get("parser", "stanza:en"),
        "spans": [(start, start + len(word)) for start, word in zip(starts, words)],
        "heads": [head - 1 for head in value["head"]],
        "relations": value["deprel"],
    }
    used = ("token", "head", "deprel", "aspects", "parser", "id")
    record = {"text": " ".join(words), "aspects": aspects, "tree": tree, "id": value.get("id")}
    return Row(line, record, {key: item for key, item in value.items() if key not in used})
