"""Found aspects against gold ones, by exact match. docs/statistics.md defines the measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from absa_ray.data.annotations import category_key
from absa_ray.data.records import ASPECTS, CATEGORIES, OPINIONS, WITH_OPINION, Sentence

MEASURES = ("span", "labelled", "triplet", "category")


def marks_spans(sentence: Sentence) -> bool:
    return bool(sentence.complete & {ASPECTS, WITH_OPINION})


def categories_by_source(sentences: Sequence[Sentence]) -> dict[str | None, set[str]]:
    used: dict[str | None, set[str]] = {}
    for sentence in sentences:
        used.setdefault(sentence.source, set()).update(map(category_key, sentence.category_names))
    return used


def _items(sentence: Sentence) -> dict[str, set[Any]]:
    aspects = sentence.aspects
    scored = [one for one in aspects if sentence.label_set.is_scored(one.label)]
    return {
        "span": {(one.span,) for one in aspects},
        "labelled": {(one.span, one.label) for one in scored},
        "triplet": {(one.span, own.span, one.label) for one in scored for own in one.opinions},
        "category": set(map(category_key, sentence.category_names)),
    }


def tally(gold: Sentence, found: Sentence, foreign: set[str]) -> list[tuple[int, int, int]]:
    """Right, found and gold items, for each measure. One counts only where the text is marked completely for it."""
    wanted, given, both = _items(gold), _items(found), gold.complete & found.complete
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
    """Of right, found and gold along the last axis."""
    return 2 * counts[..., 0] / np.maximum(counts[..., 1] + counts[..., 2], 1)


def confidences(gold: Sequence[Sentence], found: Sequence[Sentence]) -> tuple[np.ndarray, np.ndarray]:
    """Each found span's confidence, and whether it is right."""
    rows = []
    for wanted, given in zip(gold, found):
        spans = {one.span for one in wanted.aspects}
        rows += [(one.confidence, one.span in spans) for one in given.aspects if marks_spans(wanted)]
    confidence, right = np.array(rows, float).reshape(-1, 2).T
    return confidence, right > 0


@dataclass(frozen=True)
class SpanMatches:
    """A row a sentence."""

    found: Sequence[Sentence]  # as the model labels it
    counts: np.ndarray  # [sentences, measures, 3]

    @classmethod
    def of(cls, gold: Sequence[Sentence], found: Sequence[Sentence]) -> Self:
        """In a pool, a text is not marked for the categories that only other sources use."""
        used = categories_by_source(gold)
        foreign = {source: set().union(*used.values()) - own for source, own in used.items()}
        return cls(
            found, np.array([tally(one, own, foreign[one.source]) for one, own in zip(gold, found, strict=True)])
        )

    def of_source(self, source: str) -> "SpanMatches":
        own = [at for at, sentence in enumerate(self.found) if sentence.source == source]
        return SpanMatches([self.found[at] for at in own], self.counts[own])

    def scores(self) -> dict[str, float]:
        """Of the measures that have gold items."""
        result: dict[str, float] = {}
        for name, counts in zip(MEASURES, self.counts.sum(0)):
            right, found, gold = counts.tolist()
            if gold:
                shares = {"f1": float(f1(counts)), "precision": right / max(found, 1), "recall": right / gold}
                result |= {f"{name}_{kind}": share for kind, share in shares.items()}
        return result

    def to_record(self) -> dict[str, Any]:
        return {"found": [sentence.to_record() for sentence in self.found], "counts": self.counts.tolist()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(list(map(Sentence.from_record, record["found"])), np.array(record["counts"]))
