"""JSON and JSON Lines: our records, flat rows, ARTS, and sentences that come with their trees."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from absa_ray.data.readers import exports
from absa_ray.data.readers.cells import row_from_cells
from absa_ray.data.readers.lists import unique_keys
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.schema import MAX_NESTING, nesting_exceeded
from absa_ray.errors import UserError

_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
_BETWEEN = re.compile(r"[\s,:]*")

_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)


def _decode(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise UserError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if "\n" in text else ""
        raise UserError(f"not valid JSON at {where}column {error.colno}: {error.msg}") from None
    except (ValueError, UserError) as error:
        raise UserError(f"not valid JSON: {error}") from None
    if nesting_exceeded(value):
        raise UserError(_TOO_DEEP)
    return value


def read_json(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    with path.open(encoding="utf-8-sig") as file:
        lines = (text.strip() for text in file if text.strip())
        first, second = next(lines, ""), next(lines, "")
    one_a_line = first.startswith("{") and first.endswith("}")
    named_lines = path.suffix.lower() in (".jsonl", ".ndjson") and first != "{" and not first.startswith("[")
    if (one_a_line and second) or named_lines:
        return _lines(path, columns)
    return _document(path.read_text(encoding="utf-8-sig"), columns)


def _lines(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    with path.open(encoding="utf-8-sig") as file:
        for line, text in enumerate(file, 1):
            if text := text.strip().lstrip("\ufeff"):  # joined files keep their byte-order marks
                try:
                    yield _row(line, _decode(text), columns)
                except UserError as error:
                    yield Row(line, error=str(error))


def _members(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Line and offset of each value in the valid array or object that opens at `start`; keys count too."""
    line, previous, position = text.count("\n", 0, start) + 1, start, start + 1
    while (gap := _BETWEEN.match(text, position)) and text[gap.end()] not in "]}":
        line += text.count("\n", previous, gap.end())
        previous = gap.end()
        yield line, previous
        position = _DECODER.raw_decode(text, previous)[1]


def _is_record(value: dict[str, Any], columns: Columns) -> bool:
    return bool({"text", "aspects"} & columns.candidates(value).keys()) or exports.is_task(value)


def _document(text: str, columns: Columns) -> Iterator[Row | Remark]:
    value, start = _decode(text), len(text) - len(text.lstrip())
    if isinstance(value, dict) and not _is_record(value, columns):
        places = dict(zip(value, list(_members(text, start))[1::2]))
        lists = [key for key, item in value.items() if isinstance(item, list)]
        if value and all(isinstance(item, dict) and "text" in columns.candidates(item) for item in value.values()):
            keyed = _arts_row if any("_adv" in key for key in value) else _keyed_row
            yield from (keyed(places[key][0], key, item, columns) for key, item in value.items())
            return
        if len(lists) == 1:  # a wrapper such as {"inputs": [...]}
            for key in value.keys() - lists:
                yield Remark(places[key][0], "passed_over", f"the key {key!r} beside the list of records")
            value, start = value[lists[0]], places[lists[0]][1]
    if isinstance(value, list):
        yield from (_row(line, item, columns) for (line, _), item in zip(_members(text, start), value))
    else:
        yield _row(1, value, columns)


def _row(line: int, value: Any, columns: Columns) -> Row | Remark:
    if columns.raw and isinstance(value, str):
        return Row(line, {"text": value})
    if not isinstance(value, dict):
        return Row(line, error="a record must be a JSON object with text and aspects")
    if verdict := exports.not_accepted(value):
        return Remark(line, "not_accepted", f"a row that was {verdict}")
    if value.keys() >= {"token", "head", "deprel"}:
        try:
            return _parsed_row(line, value)
        except (TypeError, KeyError, IndexError, AttributeError):
            return Row(line, error="a parsed record needs lists token, head, deprel and aspects (term, from, to)")
    return row_from_cells(line, value, columns)


def _keyed_row(line: int, key: str, value: dict[str, Any], columns: Columns) -> Row:
    row = row_from_cells(line, value, columns)
    return replace(row, record={"id": key} | row.record)


def _arts_row(line: int, key: str, value: dict[str, Any], columns: Columns) -> Row:
    row = row_from_cells(line, value, columns)
    record = row.record | {"id": key, "variant_of": key.split("_adv")[0]}
    return replace(row, record=record, partial=False, complete=frozenset())


def _parsed_row(line: int, value: dict[str, Any]) -> Row:
    """Words with heads counted from 1, and aspects that count words. The text is the words, space-joined."""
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
