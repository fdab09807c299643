"""Strict settings, and the one dotted-override mechanism behind --set, search samples and grid arms."""

import copy
import hashlib
import json
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from absa_ray.errors import UserError, describe

Overrides = dict[str, Any]  # values by dotted key, as in {"model.dropout": 0.3}


class Settings(BaseModel):
    """An immutable record that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, source: str) -> Self:
        """Validate `values`, or raise a UserError whose message starts with `source`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(f"{source}: {describe(error)}") from None


def override(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Copy `values` with each dotted key of `changes` set."""
    result = copy.deepcopy(dict(values))
    for key, value in changes.items():
        *parents, leaf = key.split(".")
        section = result
        for parent in parents:
            section = section.setdefault(parent, {})
            if not isinstance(section, dict):
                raise UserError(f"Cannot set {key}: {parent} is a value, not a section.")
        section[leaf] = copy.deepcopy(value)
    return result


def lookup(values: Mapping[str, Any], key: str) -> Any:
    """Return the value at a dotted key, or None."""
    found: Any = values
    for part in key.split("."):
        found = found.get(part) if isinstance(found, Mapping) else None
    return found


def digest(value: Any) -> str:
    """Return a short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
