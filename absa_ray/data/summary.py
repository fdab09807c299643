"""The summary behind `absa-ray data check`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from absa_ray.data.pool import Data
from absa_ray.data.records import Sentence, gold_labels


def _spread(values: Sequence[int]) -> dict[str, float]:
    values = values or [0]
    return {"min": min(values), "median": median(values), "max": max(values)}


def _counts(every: Sequence[Sentence]) -> dict[str, Any]:
    """The first keys are about the texts that have an aspect to judge. `for_finding` counts the rest of the marks."""
    aspects = [aspect for sentence in every for aspect in sentence.aspects]
    further = {
        "texts_without_aspects": sum(not sentence.aspects for sentence in every),
        "conflict": sum(not one.label_set.is_scored(aspect.label) for one in every for aspect in one.aspects),
        "opinions": sum(len(item.opinions) for item in aspects) + sum(len(item.opinions) for item in every),
        "categories": dict(Counter(name for sentence in every for name in sentence.category_names).most_common()),
        "marks_all": dict(Counter(kind for sentence in every for kind in sorted(sentence.complete))),
    }
    sentences = [sentence for sentence in map(Sentence.for_classification, every) if sentence.aspects]
    labels = Counter(gold_labels(sentences))
    return {
        "sentences": len(sentences),
        "aspects": labels.total(),
        "labels": {label: labels[label] for one in every[:1] for label in one.label_set.names if labels[label]},
        "words": _spread([len(sentence.text.split()) for sentence in sentences]),
        "aspects_per_sentence": _spread([len(sentence.aspects) for sentence in sentences]),
        "for_finding": further,
    }


def summarise(dataset: Data) -> dict[str, Any]:
    problems = dataset.problems
    return {
        "data": dataset.name,
        "fingerprint": dataset.for_classification().fingerprint,
        **_counts(dataset.sentences),
        "splits": {split: {"file": str(file.path), **_counts(file.sentences)} for split, file in dataset.files.items()},
        "errors": sum(problem.severity == "error" for problem in problems),
        "kinds": dict(Counter(problem.kind for problem in problems)),
        "problems": [asdict(problem) for problem in problems],
    }
