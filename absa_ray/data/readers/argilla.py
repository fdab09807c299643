"""Convert Argilla's records, flat or nested, to Label Studio tasks. Only submitted responses are kept."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from absa_ray.data.readers.lists import parse_list
from absa_ray.data.readers.rows import ARGILLA_COLUMN, Cells

Response = tuple[Any, Any, Any]  # value, user and status

_NESTED_KEYS = ("responses", "suggestions")


def _flat_responses(cells: Cells) -> Iterator[Response]:
    for key in (key for key in cells if key.endswith(".responses")):
        yield from zip_longest(*(parse_list(cells.get(key + part)) for part in ("", ".users", ".status")))


def _nested_responses(cells: Cells) -> Iterator[Response]:
    for answers in cells["responses"].values() if isinstance(cells.get("responses"), dict) else ():
        for one in (one for one in parse_list(answers) if isinstance(one, dict)):
            yield one.get("value"), one.get("user_id"), one.get("status")


def as_task(cells: Cells) -> Cells | None:
    """Return the record as a Label Studio task, or None if it is not from Argilla."""
    if isinstance(cells.get("fields"), dict) and any(isinstance(cells.get(key), dict) for key in _NESTED_KEYS):
        responses = _nested_responses(cells)
        data = (cells["metadata"] if isinstance(cells.get("metadata"), dict) else {}) | cells["fields"]
    elif any("." in key and re.search(ARGILLA_COLUMN, key) for key in cells):
        responses = _flat_responses(cells)
        data = {key: cell for key, cell in cells.items() if not re.search(ARGILLA_COLUMN, key)}
    else:
        return None
    # Some exports give no status per response. In a record that is still pending, a response may then be a draft.
    unstated = "draft" if cells.get("status") == "pending" else "submitted"
    results = defaultdict[str, list[Any]](list)
    for value, user, status in responses:
        if value is not None and (status or unstated) == "submitted":
            for item in value if isinstance(value, list) else [value]:
                results[str(user)].append({"value": item if isinstance(item, dict) else {"choices": [item]}})
            results.setdefault(str(user), [])  # an empty response says that the text has no aspects
    return {"id": cells.get("id"), "data": data, "annotations": [{"result": result} for result in results.values()]}
