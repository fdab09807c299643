"""The one exception that stands for a user's mistake."""

from collections.abc import Sequence
from typing import Any, Protocol


class Invalid(Protocol):
    def errors(self) -> Sequence[Any]: ...


class UserError(Exception):
    """Its message names the cause and the fix. The command prints it and exits with status 2."""


def describe(error: Invalid) -> str:
    """Pydantic's findings on one line, each led by the dotted name of its field."""
    findings = []
    for item in error.errors()[:5]:
        message = "unknown key" if item["type"] == "extra_forbidden" else item["msg"]
        where = ".".join(map(str, item["loc"]))
        findings.append((f"{where}: " if where else "") + message.removeprefix("Value error, "))
    return "; ".join(findings)
