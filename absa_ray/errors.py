"""The one exception that stands for a user's mistake, and how validation errors are worded in it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, runtime_checkable

# In an error's location, pydantic lists the branch of a union that it tried as if it were a field.
_BRANCH = re.compile(r"(constrained-)?(str|int|float|bool)|[\w-]*\[.*\]")
_SURROGATE = "holds half of a character (a lone surrogate)"
_IN_OUR_WORDS = dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "Input should be keys with values")
_IN_OUR_WORDS |= dict.fromkeys(("list_type", "tuple_type"), "Input should be a list")
_IN_OUR_WORDS |= {"extra_forbidden": "unknown key", "string_unicode": _SURROGATE}


@runtime_checkable
class Invalid(Protocol):
    """A validation error of pydantic or FastAPI."""

    def errors(self) -> Sequence[Any]: ...


class UserError(Exception):
    """A user's mistake. The message names the cause and the fix; a command prints it and exits with status 2."""


def _message(item: Any) -> str:
    if item["type"] in _IN_OUR_WORDS:
        return _IN_OUR_WORDS[item["type"]]
    return re.sub(r"^(Value error|Assertion failed), | after validation", "", item["msg"])


def describe(error: Invalid) -> str:
    """Put the first few of pydantic's complaints on one line, each led by the dotted name of its field."""
    complaints: dict[str, dict[str, None]] = {}
    for item in error.errors()[:20]:
        own = item["loc"][-1:] if item["type"] == "extra_forbidden" else ()  # a user's key may be called `str`
        path = [part for part in item["loc"][: len(item["loc"]) - len(own)] if not _BRANCH.fullmatch(str(part))]
        complaints.setdefault(".".join(map(str, [*path, *own])), {})[_message(item)] = None
    lines = []
    for where, messages in complaints.items():
        complaint = _SURROGATE if _SURROGATE in messages else " or ".join(messages)
        lines.append(f"{where}: {complaint}" if where else complaint)
    return "; ".join(lines[:5]).replace(" or Input should be ", " or ")


@contextmanager
def reading_stored(file: str) -> Iterator[None]:
    """Turn an error in making sense of a stored file's content into a UserError that calls `file` damaged."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"{file} is damaged: it lacks the key {error}") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise UserError(f"{file} is damaged: {describe(error) if isinstance(error, Invalid) else error}") from None
