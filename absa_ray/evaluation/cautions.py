"""When a score means less than it seems to."""

import math
from typing import Any

FEWEST_ASPECTS = 100  # with fewer, an accuracy's 95% interval can be wider than ±10 points


def too_few(subject: str, aspects: int) -> list[str]:
    if not 0 < aspects < FEWEST_ASPECTS:
        return []
    margin = 98 / math.sqrt(aspects + 4)  # Agresti and Coull's interval, at its widest
    return [f"{subject} has only {aspects} aspect(s): a score on it may be off by {margin:.0f} points or more."]


def one_label(subject: str, result: dict[str, Any]) -> list[str]:
    if result.get("extraction", {}).get("span_f1") == 0:
        return [f"{subject}: the model finds none of the aspects. It may need more epochs or more data."]
    called = {label for row in result["confusion"].values() for label, count in row.items() if count}
    if len(called) > 1 or result["n"] < 2:
        return []
    gold = [label for label, row in result["confusion"].items() if any(row.values())]
    if set(gold) == called:
        return [f"{subject}: every aspect is {gold[0]} and is called so. A constant answer would do as well."]
    return [f"{subject}: the model has collapsed to one class, and calls every aspect {called.pop()}."]


def by_subject(subject: str, result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A pool's parts are judged one by one."""
    return {f"{subject} of {name}": part for name, part in result.get("by_data", {}).items()} or {subject: result}


def cautions(subject: str, result: dict[str, Any]) -> list[str]:
    parts = by_subject(subject, result).items()
    return [text for name, part in parts for text in too_few(name, part["n"]) + one_label(name, part)]
