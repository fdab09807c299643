"""Compare extracted aspects with gold ones, by exact match. docs/statistics.md defines the measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from absa_ray.data.annotations import category_key
from absa_ray.data.records import ASPECTS, CATEGORIES, OPINIONS, WITH_OPINION, Sentence

MEASURES = ("span", "labelled", "triplet", "category")


def marks_spans(sentence: Sentence) -> bool:
    """Tell whether the text's aspects are marked completely, so that any other extracted span is a mistake."""
    return bool(sentence.complete & {ASPECTS, WITH_OPINION})


def categories_by_source(sentences: Sequence[Sentence]) -> dict[str | None, set[str]]:
    used: dict[str | None, set[str]] = {}
    for sentence in sentences:
        used.setdefault(sentence.source, set()).update(map(category_key, sentence.category_names))
    return used


def _items(sentence: Sentence) -> dict[str, set[Any]]:
    """Return what each measure compares."""
    aspects = sentence.aspects
    scored = [one for one in aspects if sentence.label_set.is_scored(one.label)]
    return {
        "span": {(one.span,) for one in aspects},
        "labelled": {(one.span, one.label) for one in scored},
        "triplet": {(one.span, own.span, one.label) for one in scored for own in one.opinions},
        "category": set(map(category_key, sentence.category_names)),
    }


def _tally(gold: Sentence, extracted: Sentence, foreign: set[str]) -> list[tuple[int, int, int]]:
    """Count the right, the extracted and the gold items of each measure for which the text is marked completely.

    Extracted categories in `foreign` are ignored, and so is the label given to a gold aspect whose own is not scored.
    """
    wanted, given, both = _items(gold), _items(extracted), gold.complete & extracted.complete
    undecided = {span for (span,) in wanted["span"]} - {span for span, _ in wanted["labelled"]}
    for measure in ("labelled", "triplet"):
        given[measure] = {item for item in given[measure] if item[0] not in undecided}
    given["category"] -= foreign
    spans = marks_spans(gold)
    counted = dict(zip(MEASURES, (spans, spans, spans and OPINIONS in both, CATEGORIES in both)))
    return [
        (len(wanted[name] & given[name]), len(given[name]), len(wanted[name])) if counted[name] else (0, 0, 0)
        for name in MEASURES
    ]


def f1(counts: np.ndarray) -> Any:
    """Compute F1 from the counts of right, extracted and gold items along the last axis."""
    return 2 * counts[..., 0] / np.maximum(counts[..., 1] + counts[..., 2], 1)


def confidences(gold: Sequence[Sentence], extracted: Sequence[Sentence]) -> tuple[np.ndarray, np.ndarray]:
    """Return each extracted span's confidence, and whether the span is right."""
    rows = []
    for wanted, given in zip(gold, extracted):
        spans = {one.span for one in wanted.aspects}
        rows += [(one.confidence, one.span in spans) for one in given.aspects if marks_spans(wanted)]
    confidence, right = np.array(rows, float).reshape(-1, 2).T
    return confidence, right > 0


@dataclass(frozen=True)
class SpanMatches:
    """What an extractor gives for each sentence of a split, and how much of that is right."""

    extracted: Sequence[Sentence]  # each sentence, with the model's annotations in place of the gold ones
    counts: np.ndarray  # [sentences, measures, 3]: right, extracted and gold items

    @classmethod
    def of(cls, gold: Sequence[Sentence], extracted: Sequence[Sentence]) -> Self:
        """Match the spans. In a pool, a category that only other data sets use is no mistake in a text."""
        used = categories_by_source(gold)
        foreign = {source: set().union(*used.values()) - own for source, own in used.items()}
        counts = [_tally(wanted, given, foreign[wanted.source]) for wanted, given in zip(gold, extracted, strict=True)]
        return cls(extracted, np.array(counts))

    def of_source(self, source: str) -> "SpanMatches":
        own = [at for at, sentence in enumerate(self.extracted) if sentence.source == source]
        return SpanMatches([self.extracted[at] for at in own], self.counts[own])

    def scores(self) -> dict[str, float]:
        """Return F1, precision and recall for each measure that has gold items."""
        result: dict[str, float] = {}
        for name, counts in zip(MEASURES, self.counts.sum(0)):
            right, extracted, gold = counts.tolist()
            if gold:
                shares = {"f1": float(f1(counts)), "precision": right / max(extracted, 1), "recall": right / gold}
                result |= {f"{name}_{kind}": share for kind, share in shares.items()}
        return result

    def to_record(self) -> dict[str, Any]:
        return {"found": [sentence.to_record() for sentence in self.extracted], "counts": self.counts.tolist()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(list(map(Sentence.from_record, record["found"])), np.array(record["counts"]))
