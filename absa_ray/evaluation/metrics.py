"""Scores from per-aspect predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from absa_ray.data.records import LABELS, Sentence
from absa_ray.evaluation.calibration import softmax
from absa_ray.evaluation.span_matching import MEASURES, SpanMatches, confidences, f1

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class SplitResults:
    """A row an aspect. Labels are indices into `labels`: those of the data, then any that only the model knows."""

    sentence: np.ndarray  # which sentence the aspect is in
    gold: np.ndarray
    probabilities: np.ndarray  # [aspects, labels]
    source: np.ndarray | None = None  # in a pool, the name of the aspect's data set
    span_matches: SpanMatches | None = None  # of a model that finds aspects
    labels: tuple[str, ...] = LABELS

    @classmethod
    def of(cls, sentences: Sequence[Sentence], logits: np.ndarray, labels: Sequence[str]) -> "SplitResults":
        names = tuple(dict.fromkeys([*sentences[0].label_set.names, *labels]))
        rows = [(at, names.index(a.label or "")) for at, item in enumerate(sentences) for a in item.aspects]
        probabilities = np.zeros((len(rows), len(names)))
        probabilities[:, [names.index(label) for label in labels]] = softmax(logits)
        sentence, gold = np.array(rows, int).reshape(-1, 2).T
        sources = np.array([item.source for item in sentences])[sentence] if sentences[0].source else None
        return cls(sentence, gold, probabilities, sources, labels=names)

    def by_source(self) -> dict[str, "SplitResults"]:
        """Empty unless the data is a pool. Each part numbers its sentences from 0."""
        if self.source is None:
            return {}
        parts, findings = {}, self.span_matches
        for name in dict.fromkeys([str(one.source) for one in findings.found] if findings else self.source.tolist()):
            own = self.source == name
            sentence = np.unique(self.sentence[own], return_inverse=True)[1]
            found = findings.of_source(name) if findings else None
            parts[name] = SplitResults(sentence, self.gold[own], self.probabilities[own], None, found, self.labels)
        return parts

    def to_record(self) -> dict[str, Any]:
        arrays = {"sentence": self.sentence, "gold": self.gold, "probabilities": self.probabilities.round(6)}
        values = {
            name: array.tolist() for name, array in (arrays | {"source": self.source}).items() if array is not None
        }
        values["labels"] = list(self.labels)
        return values | ({"findings": self.span_matches.to_record()} if self.span_matches else {})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "SplitResults":
        sentence, labels = record["sentence"], tuple(record["labels"])
        return cls(
            np.array(sentence, int),
            np.array(record["gold"], int),
            np.array(record["probabilities"]).reshape(-1, len(labels)),
            np.array(record["source"], str) if "source" in record else None,
            SpanMatches.from_record(record["findings"]) if "findings" in record else None,
            labels,
        )

    @property
    def predicted(self) -> np.ndarray:
        return np.asarray(self.probabilities.argmax(1))

    def confusion(self, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Rows are gold labels, columns predicted ones."""
        size = len(self.labels)
        return np.bincount((self.gold * size + self.predicted)[where], minlength=size**2).reshape(size, size)


def accuracy(confusion: np.ndarray) -> Any:
    """Of one confusion matrix, or of a stack of them."""
    return np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum((-2, -1))


def macro_f1(confusion: np.ndarray) -> Any:
    """Over the labels that are gold or predicted at least once, as in scikit-learn."""
    involved = confusion.sum(-1) + confusion.sum(-2)
    by_label = 2 * np.diagonal(confusion, axis1=-2, axis2=-1) / np.maximum(involved, 1)
    return by_label.sum(-1) / (involved > 0).sum(-1)


@dataclass(frozen=True)
class Metric:
    """A score of counts that add up over sentences, so that a bootstrap can resample them."""

    key: str
    title: str
    counts: Callable[[SplitResults], np.ndarray]  # [sentences, ...]
    of_counts: Callable[[np.ndarray], Any]  # of their sum, or of a stack of sums

    def __call__(self, predictions: SplitResults) -> float:
        return float(self.of_counts(self.counts(predictions).sum(0)))

    def read(self, result: Mapping[str, Any] | None) -> float | None:
        """From stored scores. None where the data has nothing to score it on."""
        value: float | None = result.get(self.key, result.get("extraction", {}).get(self.key)) if result else None
        return value


def _confusions(predictions: SplitResults) -> np.ndarray:
    counts = np.zeros((predictions.sentence.max() + 1, *[len(predictions.labels)] * 2))
    np.add.at(counts, (predictions.sentence, predictions.gold, predictions.predicted), 1)
    return counts


def _of_finding(measure: str) -> Metric:
    def counts(predictions: SplitResults) -> np.ndarray:
        assert predictions.span_matches
        return predictions.span_matches.counts[:, MEASURES.index(measure)]

    return Metric(f"{measure}_f1", f"{measure} F1", counts, f1)


ACCURACY = Metric("accuracy", "accuracy", _confusions, accuracy)
MACRO_F1 = Metric("macro_f1", "macro-F1", _confusions, macro_f1)
SPAN_F1, LABELLED_F1, TRIPLET_F1, CATEGORY_F1 = EXTRACTION_METRICS = tuple(map(_of_finding, MEASURES))


def headline(confusion: np.ndarray) -> dict[str, Any]:
    if not confusion.any():  # a set that labels only categories
        return {"accuracy": None, "macro_f1": None, "n": 0}
    return {
        "accuracy": float(accuracy(confusion)),
        "macro_f1": float(macro_f1(confusion)),
        "n": int(confusion.sum()),
    }


def majority(gold_counts: Sequence[int] | np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    """The scores of always answering the commonest gold label. No constant answer does better."""
    confusion = np.zeros((len(labels), len(labels)))
    confusion[:, commonest := int(np.argmax(gold_counts))] = gold_counts
    found = headline(confusion)
    return {"label": labels[commonest], "accuracy": found["accuracy"], "macro_f1": found["macro_f1"]}


def _beside_majority(confusion: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    return headline(confusion) | {"majority": majority(confusion.sum(1), labels)}


def calibration_error(predictions: SplitResults) -> float:
    return _confidence_gap(predictions.probabilities.max(1), predictions.predicted == predictions.gold)


def _confidence_gap(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected gap between confidence and accuracy, over equal bins of confidence."""
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / max(len(confidence), 1))


def scores(predictions: SplitResults) -> dict[str, Any]:
    confusion, labels = predictions.confusion(), predictions.labels
    right, gold, predicted = np.diagonal(confusion), confusion.sum(1), confusion.sum(0)
    shown = np.flatnonzero(gold + predicted)

    counts = np.zeros((predictions.sentence.max(initial=0) + 1, len(labels)), int)
    np.add.at(counts, (predictions.sentence, predictions.gold), 1)
    beside = counts[predictions.sentence]
    slices = {
        "one_aspect": beside.sum(1) == 1,
        "several_aspects": beside.sum(1) > 1,
        "mixed_polarity": (beside > 0).sum(1) > 1,
    }
    return _beside_majority(confusion, labels) | {
        "per_class": {
            labels[at]: {
                "precision": float(right[at] / max(predicted[at], 1)),
                "recall": float(right[at] / max(gold[at], 1)),
                "f1": float(2 * right[at] / (gold[at] + predicted[at])),
                "n": int(gold[at]),
            }
            for at in shown
        },
        "confusion": {labels[row]: {labels[at]: int(confusion[row, at]) for at in shown} for row in shown},
        "calibration_error": calibration_error(predictions),
        "slices": {
            name: _beside_majority(predictions.confusion(at), labels) for name, at in slices.items() if at.any()
        },
    }


def robustness(sentences: Sequence[Sentence], predictions: SplitResults) -> float:
    """ARTS's score: the share of source cases that are right together with all their variants."""
    cases = [sentence.variant_of or at for at, sentence in enumerate(sentences)]
    failed = {cases[at] for at in predictions.sentence[predictions.predicted != predictions.gold]}
    return 1 - len(failed) / len(set(cases))


def split_scores(sentences: Sequence[Sentence], predictions: SplitResults) -> dict[str, Any]:
    """`scores`, with robustness where there are variants, and for a pool with each data set's under `by_data`."""
    result, label_set = scores(predictions), sentences[0].label_set
    if label_set.ordered and result["n"] and predictions.labels == label_set.names:
        result["grade_error"] = float(np.abs(predictions.predicted - predictions.gold).mean())
    if findings := predictions.span_matches:
        result["extraction"] = found = findings.scores()
        if SPAN_F1.key in found:
            found["calibration_error"] = _confidence_gap(*confidences(sentences, findings.found))
    if parts := predictions.by_source():
        result["by_data"] = {
            name: split_scores([item for item in sentences if item.source == name], part)
            for name, part in parts.items()
        }
    elif any(sentence.variant_of for sentence in sentences):
        result["robustness"] = robustness(sentences, predictions)
    return result
