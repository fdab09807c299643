"""The summary that `absa-ray data check --json` prints."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import TypedDict

from absa_ray.data.pool import Data
from absa_ray.data.problems import Problem
from absa_ray.data.records import Sentence, gold_labels


class Spread(TypedDict):
    min: int
    median: float
    max: int


class ExtractionCounts(TypedDict):
    """Counts of the annotations that only an extractor learns from."""

    texts_without_aspects: int
    conflict: int  # aspects with that label
    opinions: int
    unnamed_opinions: int  # with or without words
    categories: dict[str, int]  # how often each occurs
    marks_all: dict[str, int]  # for each kind of annotation, the texts that mark it completely


class TextCounts(TypedDict):
    """All keys but `for_finding` count only the texts that have an aspect to classify."""

    sentences: int
    aspects: int
    labels: dict[str, int]
    words: Spread
    aspects_per_sentence: Spread
    for_finding: ExtractionCounts


class SplitCounts(TextCounts):
    file: str


class DataSummary(TextCounts):
    data: str
    fingerprint: str
    splits: dict[str, SplitCounts]
    errors: int
    kinds: dict[str, int]
    problems: list[Problem]


def _spread(values: Sequence[int]) -> Spread:
    values = values or [0]
    return {"min": min(values), "median": median(values), "max": max(values)}


def _counts(texts: Sequence[Sentence]) -> TextCounts:
    classified = [text for text in map(Sentence.for_classification, texts) if text.aspects]
    labels = Counter(gold_labels(classified))
    return {
        "sentences": len(classified),
        "aspects": labels.total(),
        "labels": {label: labels[label] for text in texts[:1] for label in text.label_set.names if labels[label]},
        "words": _spread([len(text.text.split()) for text in classified]),
        "aspects_per_sentence": _spread([len(text.aspects) for text in classified]),
        "for_finding": {
            "texts_without_aspects": sum(not text.aspects for text in texts),
            "conflict": sum(not text.label_set.is_scored(aspect.label) for text in texts for aspect in text.aspects),
            "opinions": sum(len(text.opinions) + sum(len(one.opinions) for one in text.aspects) for text in texts),
            "unnamed_opinions": sum(len(text.unnamed_opinions) for text in texts),
            "categories": dict(Counter(name for text in texts for name in text.category_names).most_common()),
            "marks_all": dict(Counter(kind for text in texts for kind in sorted(text.complete))),
        },
    }


def summarise(dataset: Data) -> DataSummary:
    problems = dataset.problems
    return {
        "data": dataset.name,
        "fingerprint": dataset.for_classification().fingerprint,
        **_counts(dataset.sentences),
        "splits": {split: {"file": str(file.path), **_counts(file.sentences)} for split, file in dataset.files.items()},
        "errors": sum(problem.severity == "error" for problem in problems),
        "kinds": dict(Counter(problem.kind for problem in problems)),
        "problems": problems,
    }
