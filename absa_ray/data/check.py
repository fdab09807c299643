"""The summary behind `absa-ray data check`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from absa_ray.data.pool import Data
from absa_ray.data.records import LABELS, Sentence, gold_labels


def _spread(values: Sequence[int]) -> dict[str, float]:
    values = values or [0]
    return {"min": min(values), "median": median(values), "max": max(values)}


def _counts(sentences: Sequence[Sentence]) -> dict[str, Any]:
    labels = Counter(gold_labels(sentences))
    return {
        "sentences": len(sentences),
        "aspects": labels.total(),
        "labels": {label: labels[label] for label in LABELS if labels[label]},
        "words": _spread([len(sentence.text.split()) for sentence in sentences]),
        "aspects_per_sentence": _spread([len(sentence.aspects) for sentence in sentences]),
    }


def summarise(dataset: Data) -> dict[str, Any]:
    problems = dataset.problems
    return {
        "data": dataset.name,
        "fingerprint": dataset.fingerprint,
        **_counts(dataset.sentences),
        "splits": {split: {"file": str(file.path), **_counts(file.sentences)} for split, file in dataset.files.items()},
        "errors": sum(problem.severity == "error" for problem in problems),
        "kinds": dict(Counter(problem.kind for problem in problems)),
        "problems": [asdict(problem) for problem in problems],
    }
