"""Tables of one model's scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from absa_ray.data.records import LABELS, Sentence
from absa_ray.reporting.tables import Table
from absa_ray.training.metrics import Predictions

_WORST = 15


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.2f}"


def score_tables(result: dict[str, Any], subject: str, note: str = "") -> list[Table]:
    slices = [
        [name.replace("_", " "), row["n"], percent(row["accuracy"]), percent(row["macro_f1"])]
        for name, row in ({"all": result} | result["slices"]).items()
    ]
    facts = f"Calibration error {percent(result['calibration_error'])}%."
    if "robustness" in result:
        facts += f" Robustness score {percent(result['robustness'])}."
    classes = [
        [label, row["n"], *(percent(row[name]) for name in ("precision", "recall", "f1"))]
        + list(result["confusion"][label].values())
        for label, row in result["per_class"].items()
    ]
    header = [
        "gold",
        "aspects",
        "precision",
        "recall",
        "F1",
        *(f"called {label}" for label in result["confusion"]),
    ]
    return [
        Table(
            f"{subject}: scores",
            ["sentences", "aspects", "accuracy", "macro-F1"],
            slices,
            f"{facts} {note}".strip(),
        ),
        Table(f"{subject}: by class, with the confusion matrix", header, classes),
    ]


def worst_errors(subject: str, sentences: Sequence[Sentence], runs: Sequence[Predictions]) -> Table:
    """The most confident mistakes, by the mean probabilities over `runs`."""
    aspects = [(sentence, aspect) for sentence in sentences for aspect in sentence.aspects]
    probabilities, gold = np.mean([run.probabilities for run in runs], 0), runs[0].gold
    wrong = np.flatnonzero(probabilities.argmax(1) != gold)
    rows = []
    for at in sorted(wrong, key=lambda at: -probabilities[at].max())[:_WORST]:
        sentence, aspect = aspects[at]
        text = sentence.text[max(aspect.start - 200, 0) : aspect.end + 200]
        rows.append(
            [
                text,
                aspect.term,
                aspect.label,
                LABELS[probabilities[at].argmax()],
                percent(probabilities[at].max()),
            ]
        )
    return Table(f"{subject}: worst errors", ["text", "aspect", "gold", "predicted", "confidence"], rows)
