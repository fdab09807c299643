"""The one exception that stands for a user's mistake."""

import re
from collections.abc import Sequence
from typing import Any, Protocol

# Pydantic puts the branch of a union that it tried among a field's names.
_BRANCH = re.compile(r"(constrained-)?(str|int|float|bool)|[\w-]*\[.*\]")
_SURROGATE = "holds half of a character (a lone surrogate)"
_IN_OUR_WORDS = dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "Input should be keys with values")
_IN_OUR_WORDS |= dict.fromkeys(("list_type", "tuple_type"), "Input should be a list")
_IN_OUR_WORDS |= {"extra_forbidden": "unknown key", "string_unicode": _SURROGATE}


class Invalid(Protocol):
    def errors(self) -> Sequence[Any]: ...


class UserError(Exception):
    """Its message names the cause and the fix. The command prints it and exits with status 2."""


def _message(item: Any) -> str:
    if item["type"] in _IN_OUR_WORDS:
        return _IN_OUR_WORDS[item["type"]]
    return re.sub(r"^(Value error|Assertion failed), | after validation", "", item["msg"])


def describe(error: Invalid) -> str:
    """Pydantic's findings on one line, each led by the dotted name of its field."""
    findings: dict[str, dict[str, None]] = {}
    for item in error.errors()[:20]:
        own = item["loc"][-1:] if item["type"] == "extra_forbidden" else ()  # whatever a user's key is called
        path = [part for part in item["loc"][: len(item["loc"]) - len(own)] if not _BRANCH.fullmatch(str(part))]
        findings.setdefault(".".join(map(str, [*path, *own])), {})[_message(item)] = None
    for where, messages in findings.items():
        findings[where] = {_SURROGATE: None} if _SURROGATE in messages else messages
    lines = [(f"{where}: " if where else "") + " or ".join(messages) for where, messages in findings.items()]
    return "; ".join(lines[:5]).replace(" or Input should be ", " or ")
