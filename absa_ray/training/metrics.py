"""Scores from per-aspect predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from absa_ray.data.records import LABELS, Sentence
from absa_ray.inference.calibration import softmax

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """A row an aspect. Labels are indices into LABELS, whichever of them the model knows."""

    sentence: np.ndarray  # which sentence the aspect is in
    gold: np.ndarray
    probabilities: np.ndarray  # [aspects, 3]
    source: np.ndarray | None = None  # in a pool, the name of the aspect's data set

    @classmethod
    def of(cls, sentences: Sequence[Sentence], logits: np.ndarray, labels: Sequence[str]) -> "Predictions":
        rows = [(at, LABELS.index(a.label or "")) for at, item in enumerate(sentences) for a in item.aspects]
        probabilities = np.zeros((len(rows), len(LABELS)))
        probabilities[:, [LABELS.index(label) for label in labels]] = softmax(logits)
        sentence, gold = np.array(rows).T
        sources = np.array([item.source for item in sentences])[sentence] if sentences[0].source else None
        return cls(sentence, gold, probabilities, sources)

    def by_source(self) -> dict[str, "Predictions"]:
        """Empty unless the data is a pool. Each part numbers its sentences from 0."""
        parts = {}
        for name in () if self.source is None else dict.fromkeys(self.source.tolist()):
            own = self.source == name
            sentence = np.unique(self.sentence[own], return_inverse=True)[1]
            parts[name] = Predictions(sentence, self.gold[own], self.probabilities[own])
        return parts

    @property
    def predicted(self) -> np.ndarray:
        return np.asarray(self.probabilities.argmax(1))

    def confusion(self, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Rows are gold labels, columns predicted ones."""
        size = len(LABELS)
        return np.bincount((self.gold * size + self.predicted)[where], minlength=size**2).reshape(size, size)


def accuracy(confusion: np.ndarray) -> Any:
    """Of one confusion matrix, or of a stack of them."""
    return np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum((-2, -1))


def macro_f1(confusion: np.ndarray) -> Any:
    """Over the labels that are gold or predicted at least once, as in scikit-learn."""
    involved = confusion.sum(-1) + confusion.sum(-2)
    f1 = 2 * np.diagonal(confusion, axis1=-2, axis2=-1) / np.maximum(involved, 1)
    return f1.sum(-1) / (involved > 0).sum(-1)


def headline(confusion: np.ndarray) -> dict[str, Any]:
    return {
        "accuracy": float(accuracy(confusion)),
        "macro_f1": float(macro_f1(confusion)),
        "n": int(confusion.sum()),
    }


def majority(gold_counts: Sequence[int] | np.ndarray) -> dict[str, Any]:
    """The scores of always answering the commonest gold label. No constant answer does better."""
    confusion = np.zeros((len(LABELS), len(LABELS)))
    confusion[:, commonest := int(np.argmax(gold_counts))] = gold_counts
    return {"label": LABELS[commonest], "accuracy": float(accuracy(confusion)), "macro_f1": float(macro_f1(confusion))}


def majority_of(result: dict[str, Any]) -> dict[str, Any]:
    """From the counts by class, which scores of every stored format have."""
    return majority([sum(result["confusion"].get(label, {}).values()) for label in LABELS])


def _beside_majority(confusion: np.ndarray) -> dict[str, Any]:
    return headline(confusion) | {"majority": majority(confusion.sum(1))}


def calibration_error(predictions: Predictions) -> float:
    """The expected gap between confidence and accuracy, over equal bins of confidence."""
    confidence = predictions.probabilities.max(1)
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, confidence - (predictions.predicted == predictions.gold))
    return float(np.abs(gaps).sum() / len(confidence))


def scores(predictions: Predictions) -> dict[str, Any]:
    confusion = predictions.confusion()
    right, gold, predicted = np.diagonal(confusion), confusion.sum(1), confusion.sum(0)
    shown = np.flatnonzero(gold + predicted)

    counts = np.zeros((predictions.sentence.max() + 1, len(LABELS)), int)
    np.add.at(counts, (predictions.sentence, predictions.gold), 1)
    beside = counts[predictions.sentence]
    slices = {
        "one_aspect": beside.sum(1) == 1,
        "several_aspects": beside.sum(1) > 1,
        "mixed_polarity": (beside > 0).sum(1) > 1,
    }
    return _beside_majority(confusion) | {
        "per_class": {
            LABELS[at]: {
                "precision": float(right[at] / max(predicted[at], 1)),
                "recall": float(right[at] / max(gold[at], 1)),
                "f1": float(2 * right[at] / (gold[at] + predicted[at])),
                "n": int(gold[at]),
            }
            for at in shown
        },
        "confusion": {LABELS[row]: {LABELS[at]: int(confusion[row, at]) for at in shown} for row in shown},
        "calibration_error": calibration_error(predictions),
        "slices": {name: _beside_majority(predictions.confusion(at)) for name, at in slices.items() if at.any()},
    }


def robustness(sentences: Sequence[Sentence], predictions: Predictions) -> float:
    """ARTS's score: the share of source cases that are right together with all their variants."""
    cases = [sentence.variant_of or at for at, sentence in enumerate(sentences)]
    failed = {cases[at] for at in predictions.sentence[predictions.predicted != predictions.gold]}
    return 1 - len(failed) / len(set(cases))


def split_scores(sentences: Sequence[Sentence], predictions: Predictions) -> dict[str, Any]:
    """`scores`, with robustness where there are variants, and for a pool with each data set's under `by_data`."""
    result = scores(predictions)
    if parts := predictions.by_source():
        result["by_data"] = {
            name: split_scores([item for item in sentences if item.source == name], part)
            for name, part in parts.items()
        }
    elif any(sentence.variant_of for sentence in sentences):
        result["robustness"] = robustness(sentences, predictions)
    return result
