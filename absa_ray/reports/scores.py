"""Tables of a model's scores on one split, and the formatting of scores."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

from absa_ray.data.records import Sentence
from absa_ray.evaluation.metrics import (
    ACCURACY,
    EXTRACTION_METRICS,
    MACRO_F1,
    MajorityScores,
    Metric,
    SliceScores,
    SplitResults,
    SplitScores,
)
from absa_ray.evaluation.span_matching import MEASURES
from absa_ray.inference.scoring import Evaluation
from absa_ray.io.tables import Figures, Table, marked_text

WHOLE_POOL = "whole pool"
POOL_NOTE = "A pool is several data sets used together, each with its own splits."
_EXTRACTION_NOTE = (
    "Span F1 counts an extracted aspect as right if its offsets match exactly. Labelled F1 also needs the right "
    "label. Accuracy and macro-F1 are for classifying the gold aspects."
)
_MEASURE_NOTES = {
    "triplet": "A triplet is an opinion's words, its label, and its aspect if one is named.",
    "quad": "A quad adds the category, and may have neither words nor an aspect.",
    "complaint": "Complaint F1 is for telling which texts have any negative opinion.",
}
_MAJORITY_NOTE = "The majority label's scores are the accuracy / macro-F1 of always predicting the commonest label."
_WORST_ERRORS = 15
_CONTEXT = 200  # characters on either side of an aspect


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.2f}"


def spread(values: Sequence[float]) -> str:
    """Format scores as their mean ± standard deviation, in percent."""
    if len(values) < 2:
        return percent(values[0]) if values else ""
    mean, deviation = fmean(values), stdev(values)
    return Figures(f"{percent(mean)} ± {percent(deviation)}", {"": 100 * mean, "sd": 100 * deviation})


def slashed(scores: SplitScores | MajorityScores | None, metrics: Sequence[Metric] = (ACCURACY, MACRO_F1)) -> str:
    """Format several metrics for one cell, as in "77.59 / 73.61"."""
    values = {metric.title: metric.read(scores) for metric in metrics}
    return side_by_side({title: value and 100 * value for title, value in values.items()})


def side_by_side(percents: Mapping[str, float | None]) -> str:
    cells = ["-" if value is None else f"{value:.2f}" for value in percents.values()]
    return Figures(" / ".join(cells), percents) if set(cells) - {"-"} else ""


def note_of(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def legend(scores: SplitScores) -> str:
    """Explain the columns that a reader may not know."""
    return note_of(_EXTRACTION_NOTE if scores.get("extraction") else "", *_measure_notes(scores), _MAJORITY_NOTE)


def _measure_notes(scores: SplitScores) -> list[str]:
    return [note for name, note in _MEASURE_NOTES.items() if f"{name}_f1" in scores.get("extraction", {})]


def data_title(name: str, scores: Iterable[SplitScores]) -> str:
    """Return a short title for the data that `scores` are on. A pool's own name joins those of all its data sets."""
    members = {member for one in scores for member in one.get("by_data", ())}
    return f"pool of {len(members)} data sets" if len(members) > 1 else name


def headline_scores(scores: SplitScores, *, by_key: bool = False) -> dict[str, float]:
    """Return the main metrics that `scores` has, by title or by key."""
    metrics = (*EXTRACTION_METRICS, ACCURACY, MACRO_F1)
    values = {metric.key if by_key else metric.title: metric.read(scores) for metric in metrics}
    values["robustness"] = scores.get("robustness")
    return {name: value for name, value in values.items() if value is not None}


def pool_table(title: str, runs: Sequence[SplitScores], paper: Mapping[str, str], note: str) -> Table:
    """Tabulate the mean scores of `runs` with a row for each data set of their pool, and one for the whole.

    `paper` has the published scores, formatted, by data set.
    """
    by_data = {name: [run["by_data"][name] for run in runs] for name in runs[0]["by_data"]}
    rows = []
    for name, parts in (*by_data.items(), (WHOLE_POOL, runs)):
        values = list(map(headline_scores, parts))
        rows.append(
            {"data": name}
            | {
                metric: spread([run[metric] for run in values if metric in run])
                for metric in (*headline_scores(runs[0]), "robustness")
            }
            | {"paper": paper.get(name, ""), "majority label": slashed(parts[0]["majority"])}
        )
    means = "Each score is the mean ± standard deviation over seeds." if len(runs) > 1 else ""
    return Table.of(title, rows, note_of(POOL_NOTE, means, legend(runs[0]), note))


def evaluation_rows(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Flatten a result of `evaluate` into a row for its data, and one for each data set if that is a pool."""
    keys = "trained_on", "arm", "version", "seed", "split"
    shared = {key: evaluation.get(key) for key in keys if key in evaluation}
    parts = {evaluation["data"]: evaluation} | evaluation.get("by_data", {})
    return [
        shared | {"data": name, "n": part["n"]} | headline_scores(part, by_key=True) for name, part in parts.items()
    ]


def evaluation_provenance(evaluations: Sequence[Evaluation]) -> str:
    """Name the models and the hardware behind some results of `evaluate`."""
    names = ("model", "encoder", "parser", "seed", "hardware", "precision")
    given = (name for name in names if evaluations[0].get(name) is not None)  # a file of predictions has only a name
    parts = (f"{name} {', '.join(dict.fromkeys(str(one.get(name)) for one in evaluations))}" for name in given)
    return f"Measured with {'; '.join(parts)}."


def evaluation_tables(evaluation: Evaluation) -> list[Table]:
    """Return the tables that `evaluate` prints. A pool gets one."""
    title = f"{data_title(evaluation['data'], [evaluation])}, {evaluation['split']}"
    provenance = evaluation_provenance([evaluation])
    if "by_data" not in evaluation:
        return score_tables(evaluation, title, provenance)
    more = "For precision, recall and the confusion matrix, add --json or evaluate one data set alone."
    sliced = [_classification_table(evaluation, title, "")] * ("by_column" in evaluation)
    return [pool_table(title, [evaluation], {}, note_of(provenance, more)), *sliced]


def score_tables(scores: SplitScores, subject: str, note: str = "") -> list[Table]:
    """Tabulate one model's scores on one split in full."""
    tables = [_extraction_table(scores, subject, note)] if scores.get("extraction") else []
    if scores["n"]:
        subject = f"{subject}, gold aspects" if tables else subject
        tables += [_classification_table(scores, subject, note), _confusion_table(scores, subject)]
    return tables


def _extraction_table(scores: SplitScores, subject: str, note: str) -> Table:
    rows = [
        {"data": name, "measure": measure}
        | {title: percent(part["extraction"][f"{measure}_{title.lower()}"]) for title in ("precision", "recall", "F1")}
        for name, part in [(WHOLE_POOL * ("by_data" in scores), scores), *scores.get("by_data", {}).items()]
        for measure in MEASURES
        if f"{measure}_f1" in part["extraction"]
    ]
    measures = "A span is right if its offsets match exactly. A labelled span also needs the right label."
    calibration = [
        f"The calibration error of the {whose} confidence is {error}%."
        for key, whose in (("calibration_error", "spans'"), ("opinion_calibration_error", "unnamed opinions'"))
        if (error := percent(scores["extraction"].get(key)))
    ]
    return Table.of(f"{subject}: extraction", rows, note_of(measures, *_measure_notes(scores), *calibration, note))


def _classification_table(scores: SplitScores, subject: str, note: str) -> Table:
    parts = scores.get("by_data", {})
    slices: list[tuple[str, SliceScores]] = [("all", scores), *parts.items()]
    slices += [(name.replace("_", " "), part) for name, part in scores["slices"].items()]
    for column, by_value in scores.get("by_column", {}).items():
        slices += [(f"{column}: {value}", part) for value, part in by_value.items()]
    rows = [
        [name, part["n"], percent(part["accuracy"]), percent(part["macro_f1"]), slashed(part.get("majority"))]
        for name, part in slices
    ]
    error = percent(scores["calibration_error"])
    notes = [_MAJORITY_NOTE, error and f"The calibration error is {error}%."]
    if "grade_error" in scores:
        notes.append(f"A prediction is {scores['grade_error']:.2f} grades off on average.")
    for where, part in [("", scores), *((f" on {name}", part) for name, part in parts.items())]:
        if "robustness" in part:
            notes.append(f"The robustness score{where} is {percent(part['robustness'])}.")
    header = ["sentences", "aspects", "accuracy", "macro-F1", "majority label"]
    return Table(f"{subject}: scores", header, rows, note_of(*notes, note))


def _confusion_table(scores: SplitScores, subject: str) -> Table:
    answers = next(iter(scores["confusion"].values()))
    header = ["gold", "aspects", "precision", "recall", "F1", *(f"predicted {label}" for label in answers)]
    rows = [
        [label, row["n"], *(percent(row[name]) for name in ("precision", "recall", "f1"))]
        + list(scores["confusion"][label].values())
        for label, row in scores["per_class"].items()
    ]
    return Table(f"{subject}: by class, with the confusion matrix", header, rows)


def worst_errors(subject: str, sentences: Sequence[Sentence], predictions: SplitResults, note: str) -> Table:
    """Tabulate the misclassified aspects that the model was most confident about."""
    aspects = [(sentence, aspect) for sentence in sentences for aspect in sentence.aspects]
    predicted, confidence = predictions.predicted, predictions.probabilities.max(1)
    rows = []
    for at in sorted(np.flatnonzero(predicted != predictions.gold), key=lambda at: -confidence[at])[:_WORST_ERRORS]:
        sentence, aspect = aspects[at]
        text = marked_text(sentence.text, [("gold", aspect.span)], _CONTEXT)
        rows.append([text, aspect.term, aspect.label, predictions.labels[predicted[at]], percent(confidence[at])])
    return Table(f"{subject}: worst errors", ["text", "aspect", "gold", "predicted", "confidence"], rows, note)
