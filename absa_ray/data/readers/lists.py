"""Read a list or dict from one cell, written as JSON or as Python and NumPy print it."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from absa_ray.data.labels import is_label, label_key
from absa_ray.data.readers.rows import Columns
from absa_ray.data.schema import MAX_TEXT, nesting_exceeded
from absa_ray.errors import UserError

_NOT_A_LITERAL = ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError
# NumPy prints an array without commas. Strings are matched whole, so that nothing changes inside one.
_ITEM_ENDS = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s++(?=['"{]))?""", re.DOTALL)


def unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Build a dict, and refuse a key that occurs twice."""
    values: dict[Any, Any] = {}
    for key, value in pairs:
        if key in values:
            raise UserError(f"the key {key!r} occurs twice")
        values[key] = value
    return values


def _python_literal(text: str) -> Any:
    if len(text) > 5 * MAX_TEXT:  # its syntax tree would fill the memory
        raise ValueError("too long")
    tree = ast.parse(_ITEM_ENDS.sub(lambda found: found[1] + ("," if found[2] else ""), text), mode="eval")
    value = ast.literal_eval(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            unique_keys((ast.literal_eval(key), None) for key in node.keys if key)
    return json.loads(json.dumps(value))  # tuples become lists, and types that JSON lacks are refused


def parse_cell(cell: Any) -> Any:
    """Return the list or dict that a cell spells out, or else the cell itself."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (partial(json.loads, object_pairs_hook=unique_keys), _python_literal):
            with suppress(*_NOT_A_LITERAL), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Python warns of a stray backslash
                if not nesting_exceeded(value := parse(cell.strip())):
                    return value
    return list(cell) if isinstance(cell, tuple) else cell


def parse_list(cell: Any) -> list[Any]:
    """Return the list that a cell holds or spells out, or else an empty one."""
    return value if isinstance(value := parse_cell(cell), list) else []


def _aspect(item: Any, own_labels: set[str]) -> Any:
    match item:
        case [int(start), int(end), label]:
            return {"start": start, "end": end, "label": label}
        case [str(term), label] if is_label(label) or type(label) is int or label_key(label) in own_labels:
            return {"term": term, "label": label}
    return item


def listed_aspects(cell: Any, text: Any, columns: Columns) -> list[Any] | None:
    """Return the aspects that a cell lists, or None for a single term. "[1]" is a term if the text contains it."""
    value = parse_cell(cell)
    if isinstance(cell, str) and value and cell.strip() in str(text):
        return None
    if isinstance(value, dict):
        fields = columns.candidates(value).keys()
        by_term = not fields & {"term", "start"} or ("label" not in fields and all(map(is_label, value.values())))
        return [{"term": term, "label": label} for term, label in value.items()] if by_term else [value]
    if not isinstance(value, list):
        return None
    own_labels = set(map(label_key, columns.label_set.names))
    return [_aspect(item, own_labels) for item in value]
