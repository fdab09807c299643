"""A model's predictions on a split, and the scores computed from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
from pydantic import GetPydanticSchema

from absa_ray.data.records import LABELS, Sentence
from absa_ray.evaluation.calibration import softmax
from absa_ray.evaluation.slices import Slices, by_length
from absa_ray.evaluation.span_matching import MEASURES, SpanMatches, confidences, f1, opinion_confidences

_CALIBRATION_BINS = 10
NO_ANSWER = "nothing"


class MajorityScores(TypedDict):
    """The scores of always predicting `label`, the commonest gold label. No other constant does better."""

    label: str
    accuracy: float | None
    macro_f1: float | None


class SliceScores(TypedDict):
    """The scores on `n` gold aspects. They are None if `n` is 0, as in data that labels only categories."""

    accuracy: float | None
    macro_f1: float | None
    n: int
    majority: MajorityScores


class SplitScores(SliceScores):
    """All of a model's scores on one split, from 0 to 1. docs/statistics.md defines them."""

    per_class: dict[str, dict[str, float]]  # by label: precision, recall, f1 and n
    confusion: dict[str, dict[str, int]]  # by gold label, then by predicted label
    calibration_error: float | None  # None for a file of answers without probabilities
    slices: dict[str, SliceScores]
    by_column: NotRequired[dict[str, dict[str, SliceScores]]]  # with `evaluate --by`: by column, then by value
    grade_error: NotRequired[float]  # if the labels are ordered: how many grades a prediction is off, on average
    extraction: NotRequired[dict[str, float]]  # of an extractor: span_f1, span_precision and so on
    by_data: NotRequired[dict[str, "SplitScores"]]  # of a pool: each data set's scores
    robustness: NotRequired[float]  # if the data has variants of its sentences


#: For a field of a pydantic model. It is validated as a plain dict, so the scores of any release are read whole.
StoredScores = Annotated[SplitScores, GetPydanticSchema(lambda _, schema_of: schema_of(dict[str, Any]))]


@dataclass(frozen=True)
class SplitResults:
    """A model's predictions on a split, with one row for each gold aspect.

    A label is an index into `labels`, which lists the data's labels and then any that only the model knows.
    """

    sentence: np.ndarray  # which sentence the aspect is in
    gold: np.ndarray
    probabilities: np.ndarray  # [aspects, labels]
    source: np.ndarray | None = None  # in a pool, the name of the aspect's data set
    span_matches: SpanMatches | None = None  # only of an extractor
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
        """Split a pool's results by data set, each numbering its sentences from 0. Other data gives {}."""
        if self.source is None:
            return {}
        parts, matches = {}, self.span_matches
        for name in dict.fromkeys([str(one.source) for one in matches.extracted] if matches else self.source.tolist()):
            own = self.source == name
            sentence = np.unique(self.sentence[own], return_inverse=True)[1]
            spans = matches.of_source(name) if matches else None
            parts[name] = SplitResults(sentence, self.gold[own], self.probabilities[own], None, spans, self.labels)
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
        """Each aspect's label or, where a file gives no answer and so no probability, the number of labels."""
        return np.where(self.probabilities.any(1), self.probabilities.argmax(1), len(self.labels))

    def confusion(self, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the confusion matrix of the aspects `where`. Rows are gold labels, and columns predicted ones.

        A last column counts the aspects without an answer.
        """
        size = len(self.labels)
        cells = (self.gold * (size + 1) + self.predicted)[where]
        return np.bincount(cells, minlength=size * (size + 1)).reshape(size, size + 1)


def accuracy(confusion: np.ndarray) -> Any:
    """Return the accuracy of a confusion matrix, or of each in a stack."""
    return np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum((-2, -1))


def macro_f1(confusion: np.ndarray) -> Any:
    """Average F1 over the labels that are gold or predicted at least once, as in scikit-learn."""
    involved = confusion.sum(-1) + confusion.sum(-2)[..., : confusion.shape[-2]]
    by_label = 2 * np.diagonal(confusion, axis1=-2, axis2=-1) / np.maximum(involved, 1)
    return by_label.sum(-1) / (involved > 0).sum(-1)


@dataclass(frozen=True)
class Metric:
    """A score of counts that add up over sentences, so that a bootstrap can resample them."""

    key: str
    title: str
    counts: Callable[[SplitResults], np.ndarray]  # [sentences, ...]
    of_counts: Callable[[np.ndarray], Any]  # scores the summed counts, or each in a stack of sums

    def __call__(self, predictions: SplitResults) -> float:
        return float(self.of_counts(self.counts(predictions).sum(0)))

    def read(self, scores: Mapping[str, Any] | None) -> float | None:
        """Look this metric up in a split's scores. Return None if the data has nothing to score it on."""
        return scores.get(self.key, scores.get("extraction", {}).get(self.key)) if scores else None


def _confusions(predictions: SplitResults) -> np.ndarray:
    counts = np.zeros((predictions.sentence.max() + 1, size := len(predictions.labels), size + 1))
    np.add.at(counts, (predictions.sentence, predictions.gold, predictions.predicted), 1)
    return counts


def _extraction_f1(measure: str) -> Metric:
    def counts(predictions: SplitResults) -> np.ndarray:
        assert predictions.span_matches
        return predictions.span_matches.counts[:, MEASURES.index(measure)]

    return Metric(f"{measure}_f1", f"{measure} F1", counts, f1)


ACCURACY = Metric("accuracy", "accuracy", _confusions, accuracy)
MACRO_F1 = Metric("macro_f1", "macro-F1", _confusions, macro_f1)
EXTRACTION_METRICS = tuple(map(_extraction_f1, MEASURES))
SPAN_F1, LABELLED_F1 = EXTRACTION_METRICS[:2]


def _accuracy_and_f1(confusion: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    return (float(accuracy(confusion)), float(macro_f1(confusion))) if confusion.any() else (None, None)


def majority(gold_counts: Sequence[int] | np.ndarray, labels: Sequence[str]) -> MajorityScores:
    confusion = np.zeros((len(labels), len(labels)))
    confusion[:, commonest := int(np.argmax(gold_counts))] = gold_counts
    share_right, mean_f1 = _accuracy_and_f1(confusion)
    return {"label": labels[commonest], "accuracy": share_right, "macro_f1": mean_f1}


def slice_scores(confusion: np.ndarray, labels: Sequence[str]) -> SliceScores:
    share_right, mean_f1 = _accuracy_and_f1(confusion)
    baseline = majority(confusion.sum(1), labels)
    return {"accuracy": share_right, "macro_f1": mean_f1, "n": int(confusion.sum()), "majority": baseline}


def _calibration_error(confidence: np.ndarray, right: np.ndarray) -> Any:
    """Return the expected gap between confidence and accuracy, over bins of confidence that are equally wide."""
    if np.isnan(confidence).any():  # a file of answers may give none
        return None
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / max(len(confidence), 1))


def classification_scores(predictions: SplitResults) -> SplitScores:
    """Score the labels that the model gives to the gold aspects."""
    confusion, labels = predictions.confusion(), predictions.labels
    right, gold, predicted = np.diagonal(confusion), confusion.sum(1), confusion.sum(0)[:-1]
    shown, is_right = np.flatnonzero(gold + predicted), predictions.predicted == predictions.gold
    answers = {at: labels[at] for at in shown} | ({len(labels): NO_ANSWER} if confusion[:, -1].any() else {})

    counts = np.zeros((predictions.sentence.max(initial=0) + 1, len(labels)), int)
    np.add.at(counts, (predictions.sentence, predictions.gold), 1)
    in_sentence = counts[predictions.sentence]  # [aspects, labels]: the gold labels in each aspect's sentence
    slices = {
        "one_aspect": in_sentence.sum(1) == 1,
        "several_aspects": in_sentence.sum(1) > 1,
        "mixed_polarity": (in_sentence > 0).sum(1) > 1,
    }
    return {
        **slice_scores(confusion, labels),
        "per_class": {
            labels[at]: {
                "precision": float(right[at] / max(predicted[at], 1)),
                "recall": float(right[at] / max(gold[at], 1)),
                "f1": float(2 * right[at] / (gold[at] + predicted[at])),
                "n": int(gold[at]),
            }
            for at in shown
        },
        "confusion": {labels[row]: {name: int(confusion[row, at]) for at, name in answers.items()} for row in shown},
        "calibration_error": _calibration_error(predictions.probabilities.max(1), is_right),
        "slices": sliced_scores(predictions, {name: members for name, members in slices.items() if members.any()}),
    }


def sliced_scores(predictions: SplitResults, slices: Slices) -> dict[str, SliceScores]:
    return {name: slice_scores(predictions.confusion(members), predictions.labels) for name, members in slices.items()}


def robustness(sentences: Sequence[Sentence], predictions: SplitResults) -> float:
    """Return ARTS's score: the share of original sentences that are classified correctly with all their variants."""
    cases = [sentence.variant_of or at for at, sentence in enumerate(sentences)]
    failed = {cases[at] for at in predictions.sentence[predictions.predicted != predictions.gold]}
    return 1 - len(failed) / len(set(cases))


def split_scores(sentences: Sequence[Sentence], predictions: SplitResults) -> SplitScores:
    """Compute every score that the model and the data allow."""
    scores, label_set = classification_scores(predictions), sentences[0].label_set
    if label_set.ordered and scores["n"] and predictions.labels == label_set.names:
        answered = predictions.predicted < len(predictions.labels)
        scores["grade_error"] = float(np.abs(predictions.predicted - predictions.gold)[answered].mean())
    scores["slices"] |= sliced_scores(predictions, by_length(sentences))
    if matches := predictions.span_matches:
        scores["extraction"] = extraction = matches.scores()
        if SPAN_F1.key in extraction:
            extraction["calibration_error"] = _calibration_error(*confidences(sentences, matches.extracted))
        if len((of_opinions := opinion_confidences(sentences, matches.extracted))[0]):
            extraction["opinion_calibration_error"] = _calibration_error(*of_opinions)
    if parts := predictions.by_source():
        scores["by_data"] = {
            name: split_scores([item for item in sentences if item.source == name], part)
            for name, part in parts.items()
        }
    elif any(sentence.variant_of for sentence in sentences):
        scores["robustness"] = robustness(sentences, predictions)
    return scores
