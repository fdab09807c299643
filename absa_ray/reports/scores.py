"""Tables of one model's scores."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

from absa_ray.data.records import Sentence
from absa_ray.evaluation.metrics import ACCURACY, EXTRACTION_METRICS, MACRO_F1, Metric, SplitResults, majority_of
from absa_ray.evaluation.span_matching import MEASURES
from absa_ray.io.tables import Table, marked_text

_WORST = 15
_AROUND = 200  # characters


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.2f}"


def spread(values: Sequence[float]) -> str:
    if len(values) < 2:
        return percent(values[0]) if values else ""
    return f"{percent(fmean(values))} ± {percent(stdev(values))}"


def headline_scores(result: dict[str, Any], *, by_key: bool = False) -> dict[str, float]:
    """Those that it has, by their titles."""
    scores = {one.key if by_key else one.title: one.read(result) for one in (*EXTRACTION_METRICS, ACCURACY, MACRO_F1)}
    scores["robustness"] = result.get("robustness")
    return {name: score for name, score in scores.items() if score is not None}


def flat_scores(result: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for a result of `evaluate`, and one for each part of its pool."""
    shared = {name: result[name] for name in ("trained_on", "arm", "version", "seed", "split") if name in result}
    parts = {result["data"]: result} | result.get("by_data", {})
    return [
        shared | {"data": name, "n": part["n"]} | headline_scores(part, by_key=True) for name, part in parts.items()
    ]


def evaluation_provenance(results: Sequence[dict[str, Any]]) -> str:
    """Of results of `evaluate`."""
    names = ("model", "encoder", "parser", "seed", "hardware", "precision")
    facts = (f"{name} {', '.join(dict.fromkeys(str(result[name]) for result in results))}" for name in names)
    return f"Of {'; '.join(facts)}."


def pair(scores: dict[str, Any] | None, metrics: Sequence[Metric] = (ACCURACY, MACRO_F1)) -> str:
    shown = [percent(metric.read(scores)) for metric in metrics]
    return " / ".join(score or "-" for score in shown) if any(shown) else ""


def score_tables(result: dict[str, Any], subject: str, note: str = "") -> list[Table]:
    found = [_found(result, subject, note)] if result.get("extraction") else []
    return found + (_judged(result, f"{subject}, gold aspects" if found else subject, note) if result["n"] else [])


def _found(result: dict[str, Any], subject: str, note: str) -> Table:
    rows = [
        {"data": name, "exact match of": measure}
        | {title: percent(part["extraction"][f"{measure}_{title.lower()}"]) for title in ("precision", "recall", "F1")}
        for name, part in [("all" * ("by_data" in result), result), *result.get("by_data", {}).items()]
        for measure in MEASURES
        if f"{measure}_f1" in part["extraction"]
    ]
    error = percent(result["extraction"].get("calibration_error"))
    facts = f"Calibration error of the spans' confidence {error}%." if error else ""
    return Table.of(f"{subject}: what is found", rows, f"{facts} {note}".strip())


def _judged(result: dict[str, Any], subject: str, note: str) -> list[Table]:
    parts = result.get("by_data", {})
    rows: list[tuple[str, Any]] = [("all", result | {"majority": majority_of(result)}), *parts.items()]
    rows += [(name.replace("_", " "), row) for name, row in result["slices"].items()]
    slices = [
        [name, row["n"], percent(row["accuracy"]), percent(row["macro_f1"]), pair(row.get("majority"))]
        for name, row in rows
    ]
    facts = f"Calibration error {percent(result['calibration_error'])}%."
    if "grade_error" in result:
        facts += f" An answer is {result['grade_error']:.2f} grades off on average."
    if "robustness" in result:
        facts += f" Robustness score {percent(result['robustness'])}."
    for name, part in parts.items():
        if "robustness" in part:
            facts += f" Robustness score on {name} {percent(part['robustness'])}."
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
            ["sentences", "aspects", "accuracy", "macro-F1", "majority label"],
            slices,
            f"{facts} {note}".strip(),
        ),
        Table(f"{subject}: by class, with the confusion matrix", header, classes),
    ]


def worst_errors(subject: str, sentences: Sequence[Sentence], predictions: SplitResults) -> Table:
    """The most confident mistakes."""
    aspects = [(sentence, aspect) for sentence in sentences for aspect in sentence.aspects]
    probabilities, gold = predictions.probabilities, predictions.gold
    wrong = np.flatnonzero(probabilities.argmax(1) != gold)
    rows = []
    for at in sorted(wrong, key=lambda at: -probabilities[at].max())[:_WORST]:
        sentence, aspect = aspects[at]
        text = marked_text(sentence.text, [("gold", aspect.span)], _AROUND)
        rows.append(
            [
                text,
                aspect.term,
                aspect.label,
                predictions.labels[probabilities[at].argmax()],
                percent(probabilities[at].max()),
            ]
        )
    return Table(f"{subject}: worst errors", ["text", "aspect", "gold", "predicted", "confidence"], rows)
