"""Address nested JSON keys by a dotted path such as `author.name`."""

import re
from collections.abc import Mapping
from typing import Any


def flattened(cells: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, cell in cells.items():
        inner = flattened(cell) if isinstance(cell, dict) else {}
        flat |= {f"{key}.{name}": value for name, value in inner.items()} or {key: cell}
    return flat


def short_path(path: str) -> str:
    """Drop a last key that only wraps the value, as in Apple's `content.label` and Google's `text.text`."""
    return re.sub(r"\.(label|value|text)$", "", path)
