"""Several aspects in one cell, as JSON or as pandas prints a Python list or dict."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

from absa_ray.data.labels import is_label
from absa_ray.data.readers.rows import Columns
from absa_ray.data.schema import nesting_exceeded


def parsed(cell: Any) -> Any:
    """The list or dict that a cell spells, or else the cell."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about a stray backslash
                if not nesting_exceeded(value := json.loads(json.dumps(parse(cell.strip())))):  # tuples become lists
                    return value
    return cell


def _aspect(item: Any) -> Any:
    match item:
        case [int(start), int(end), label]:
            return {"start": start, "end": end, "label": label}
        case [str(term), label] if is_label(label) or type(label) is int:
            return {"term": term, "label": label}
    return item


def listed_aspects(cell: Any, text: Any, columns: Columns) -> list[Any] | None:
    """None for a single term, which may look like a list where the text holds it: "[1]"."""
    value = parsed(cell)
    if value is not cell and value and cell.strip() in str(text):
        return None
    if isinstance(value, dict):
        fields = columns.within(value).candidates(value).keys()
        by_term = not fields & {"term", "start"} or ("label" not in fields and all(map(is_label, value.values())))
        return [{"term": term, "label": label} for term, label in value.items()] if by_term else [value]
    return list(map(_aspect, value)) if isinstance(value, list) else None
