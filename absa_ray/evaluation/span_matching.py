"""Compare extracted aspects and opinions with gold ones, by exact match. docs/statistics.md defines the measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from absa_ray.data.annotations import category_key
from absa_ray.data.records import ASPECTS, CATEGORIES, OPINIONS, UNNAMED, WITH_OPINION, Aspect, Sentence, Span

MEASURES = ("span", "labelled", "triplet", "category", "quad", "complaint")
_IMPLICIT: list[Span | None] = [None]


def marks_spans(sentence: Sentence) -> bool:
    """Tell whether the text's aspects are marked completely, so that any other extracted span is a mistake."""
    return bool(sentence.complete & {ASPECTS, WITH_OPINION})


def _items(sentence: Sentence, unnamed: Sequence[Aspect]) -> dict[str, set[Any]]:
    """Return what each measure compares. In a triplet or a quad, None stands for what is implicit."""
    aspects, label_set = sentence.aspects, sentence.label_set
    scored = [one for one in aspects if label_set.is_scored(one.label)]
    pairs: list[tuple[Span | None, Span | None, Aspect]] = [
        (one.span, span, one) for one in scored for span in [own.span for own in one.opinions] or _IMPLICIT
    ]
    pairs += [(None, None if one.implicit else one.span, one) for one in unnamed if label_set.is_scored(one.label)]
    return {
        "span": {(one.span,) for one in aspects},
        "labelled": {(one.span, one.label) for one in scored},
        "triplet": {(aspect, opinion, one.label) for aspect, opinion, one in pairs if opinion},
        "category": set(map(category_key, sentence.category_names)),
        "quad": {(aspect, opinion, one.label, category_key(one.category or "")) for aspect, opinion, one in pairs},
        "complaint": {True for one in (*aspects, *unnamed) if label_set.is_complaint(one.label)},
    }


def _marks_complaints(sentence: Sentence) -> bool:
    """Tell whether every complaint of the text is marked, as an aspect, an unnamed opinion or a labelled category."""
    by_category = CATEGORIES in sentence.complete and all(one.label for one in sentence.categories)
    return UNNAMED in sentence.complete or (by_category and not any(one.category for one in sentence.aspects))


def _tally(gold: Sentence, extracted: Sentence) -> list[tuple[int, int, int]]:
    """Count the right, the extracted and the gold items of each measure for which the text is marked completely.

    The label given to a gold aspect whose own is not scored is ignored. So are unnamed opinions in the triplets of
    data that does not mark them.
    """
    has_unnamed = UNNAMED in gold.complete
    wanted, given = _items(gold, gold.unnamed_opinions), _items(extracted, extracted.opinions)
    wanted["complaint"] |= {True for one in gold.categories if gold.label_set.is_complaint(one.label)}
    undecided: set[Span | None] = {span for (span,) in wanted["span"]} - {span for span, _ in wanted["labelled"]}
    undecided |= set() if has_unnamed else {None}
    for items in (wanted, given):
        items |= {
            name: {one for one in items[name] if one[0] not in undecided} for name in ("labelled", "triplet", "quad")
        }
    spans, both = marks_spans(gold), gold.complete & extracted.complete
    triplets, categories = spans and OPINIONS in both, CATEGORIES in both
    quads = triplets and categories and has_unnamed and all(quad[-1] for quad in wanted["quad"])
    counted = dict(zip(MEASURES, (spans, spans, triplets, categories, quads, _marks_complaints(gold))))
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
    return _columns(rows)


def opinion_confidences(gold: Sequence[Sentence], extracted: Sequence[Sentence]) -> tuple[np.ndarray, np.ndarray]:
    """Return each unnamed opinion's confidence, and whether it overlaps a gold opinion or aspect with its label."""
    rows = []
    for wanted, given in zip(gold, extracted):
        if UNNAMED in wanted.complete:
            known = [(one, one.label) for one in wanted.unnamed_opinions]
            known += [(own, one.label) for one in wanted.aspects for own in (one, *one.opinions)]
            for one in given.opinions:
                right = any(label == one.label and own.start < one.end and one.start < own.end for own, label in known)
                rows.append((one.confidence, right))
    return _columns(rows)


def _columns(rows: Sequence[tuple[float | None, bool]]) -> tuple[np.ndarray, np.ndarray]:
    confidence, right = np.array(rows, float).reshape(-1, 2).T
    return confidence, right > 0


@dataclass(frozen=True)
class SpanMatches:
    """What an extractor gives for each sentence of a split, and how much of that is right."""

    extracted: Sequence[Sentence]  # each sentence, with the model's annotations in place of the gold ones
    counts: np.ndarray  # [sentences, measures, 3]: right, extracted and gold items

    @classmethod
    def of(cls, gold: Sequence[Sentence], extracted: Sequence[Sentence]) -> Self:
        return cls(extracted, np.array([_tally(*pair) for pair in zip(gold, extracted, strict=True)]))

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
