"""Warnings that a score means less than it seems to. Each starts with `subject`, the name of what was scored."""

import math

from absa_ray.data.problems import counted
from absa_ray.evaluation.metrics import SPAN_F1, SplitScores

FEWEST_ASPECTS = 100  # with fewer, an accuracy's 95% interval can be wider than ±10 points


def too_few(subject: str, aspects: int) -> list[str]:
    if not 0 < aspects < FEWEST_ASPECTS:
        return []
    margin = 98 / math.sqrt(aspects + 4)  # Agresti and Coull's interval, at its widest
    size = counted(aspects, "aspect")
    return [f"{subject} has only {size}: a score on it may be off by {margin:.0f} points or more."]


def constant_predictions(subject: str, scores: SplitScores) -> list[str]:
    """Warn if the model extracts no gold aspect, or predicts the same label for all."""
    if SPAN_F1.read(scores) == 0:
        return [f"{subject}: the model extracts none of the gold aspects. It may need more epochs or more data."]
    predicted = {label for row in scores["confusion"].values() for label, count in row.items() if count}
    if len(predicted) > 1 or scores["n"] < 2:
        return []
    gold = {label for label, row in scores["confusion"].items() if any(row.values())}
    if gold == predicted:
        return [f"{subject}: every gold label and every prediction is {gold.pop()}, so a constant would score as well."]
    return [f"{subject}: the model has collapsed to one class, and predicts {predicted.pop()} for every aspect."]


def by_subject(subject: str, scores: SplitScores) -> dict[str, SplitScores]:
    """Return the scores under the name that a warning gives them. A pool has an item for each of its data sets."""
    return {f"{subject} of {name}": part for name, part in scores.get("by_data", {}).items()} or {subject: scores}


def cautions(subject: str, scores: SplitScores) -> list[str]:
    parts = by_subject(subject, scores).items()
    return [text for name, part in parts for text in too_few(name, part["n"]) + constant_predictions(name, part)]
