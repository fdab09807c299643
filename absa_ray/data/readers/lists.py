"""Several aspects in one cell, as JSON or as pandas prints a Python list or dict."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from absa_ray.data.labels import is_label, spelling
from absa_ray.data.readers.rows import Columns
from absa_ray.data.schema import MAX_TEXT, nesting_exceeded
from absa_ray.errors import UserError

_NO_LITERAL = ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError
# NumPy prints an array without commas. Strings are matched whole, so that nothing changes inside one.
_ITEM_ENDS = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s++(?=['"{]))?""", re.DOTALL)


def unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    values: dict[Any, Any] = {}
    for key, value in pairs:
        if key in values:
            raise UserError(f"the key {key!r} occurs twice")
        values[key] = value
    return values


def _python(text: str) -> Any:
    if len(text) > 5 * MAX_TEXT:  # its syntax tree would fill the memory
        raise ValueError("too long")
    tree = ast.parse(_ITEM_ENDS.sub(lambda found: found[1] + ("," if found[2] else ""), text), mode="eval")
    value = ast.literal_eval(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            unique_keys((ast.literal_eval(key), None) for key in node.keys if key)
    return json.loads(json.dumps(value))  # tuples become lists, and what JSON lacks is refused


def parsed(cell: Any) -> Any:
    """The list or dict that a cell spells, or else the cell."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (partial(json.loads, object_pairs_hook=unique_keys), _python):
            with suppress(*_NO_LITERAL), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about a stray backslash
                if not nesting_exceeded(value := parse(cell.strip())):
                    return value
    return list(cell) if isinstance(cell, tuple) else cell


def _aspect(item: Any, own_labels: set[str]) -> Any:
    match item:
        case [int(start), int(end), label]:
            return {"start": start, "end": end, "label": label}
        case [str(term), label] if is_label(label) or type(label) is int or spelling(label) in own_labels:
            return {"term": term, "label": label}
    return item


def listed_aspects(cell: Any, text: Any, columns: Columns) -> list[Any] | None:
    """None for a single term, which may look like a list where the text holds it: "[1]"."""
    value = parsed(cell)
    if isinstance(cell, str) and value and cell.strip() in str(text):
        return None
    if isinstance(value, dict):
        fields = columns.candidates(value).keys()
        by_term = not fields & {"term", "start"} or ("label" not in fields and all(map(is_label, value.values())))
        return [{"term": term, "label": label} for term, label in value.items()] if by_term else [value]
    if not isinstance(value, list):
        return None
    own_labels = set(map(spelling, columns.label_set.names))
    return [_aspect(item, own_labels) for item in value]
