"""Write users' cells as valid JSON."""

import json
import math
from typing import Any


def finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, by None."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any) -> str:
    """Return one line of JSON. A value of any other type, such as a date, becomes text."""
    return json.dumps(finite(value), ensure_ascii=False, default=str)
