"""Decode an extractor's tensors into spans, opinions and categories.

A span is a range of word indices in its window. A window tags only its "own words"; the rest are context.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from absa_ray.data.records import SoftTag
from absa_ray.models.extractor.base import ExtractionModel, ExtractionOutput, Tagging
from absa_ray.models.extractor.spans import OUTSIDE, Candidate, candidates, non_overlapping, span_probabilities
from absa_ray.tasks.outputs import Annotations
from absa_ray.text.windows import Window

AnyExtractor = ExtractionModel[Any, Any, Any]

_SURELY_OUTSIDE = 0.998  # a word gets no soft tag if its probability of being outside every aspect reaches this


class CategoryCandidate(NamedTuple):
    probability: float
    name: str
    label: str


def _likely_spans(model: AnyExtractor, tags: Tensor, windows: Sequence[Window]) -> list[list[Candidate]]:
    probabilities = tags.exp().cpu().numpy()
    starts, tied = np.ones(probabilities.shape[:2], bool), np.zeros(probabilities.shape[:2], bool)
    for row, window in enumerate(windows):
        starts[row, : len(window.words)] = window.sentence_starts()
        tied[row, model.tied_words(window)] = True
        probabilities[row, len(window.words) :] = np.arange(3) == OUTSIDE
    return candidates(span_probabilities(probabilities, starts, tied & ~starts), model.threshold)


def decode_aspects(model: AnyExtractor, tagging: Tagging, windows: Sequence[Window]) -> list[list[Candidate]]:
    """Return the aspects that start in each window's own words. Punctuation alone is never an aspect."""
    result = []
    for window, spans in zip(windows, _likely_spans(model, tagging.aspect_tags, windows)):
        spans = [span for span in spans if any(map(str.isalnum, "".join(window.words[span.first : span.last])))]
        own = range(*window.own_words)
        result.append([span for span in non_overlapping(spans, model.threshold) if span.first in own])
    return result


def decode_soft_tags(model: AnyExtractor, tagging: Tagging, windows: Sequence[Window]) -> list[list[SoftTag]]:
    """Return the tag probabilities of each window's own words."""
    result = []
    for window, tags in zip(windows, tagging.aspect_tags.exp().tolist()):
        for word in model.tied_words(window):
            tags[word] = [outside := tags[word - 1][OUTSIDE], 0.0, 1 - outside]
        words = (word for word in range(*window.own_words) if tags[word][OUTSIDE] < _SURELY_OUTSIDE)
        result.append([SoftTag(*window.spans[word], *(round(share, 4) for share in tags[word][1:])) for word in words])
    return result


def decode_annotations(model: AnyExtractor, output: ExtractionOutput, windows: Sequence[Window]) -> list[Annotations]:
    """Return each target's opinions and category. An opinion scores its probability times its words' mean link."""
    owners = [row for row, window in enumerate(windows) for _ in window.targets]
    result = [Annotations()] * len(owners)
    if output.category is not None:
        result = [Annotations(category=model.categories[column]) for column in output.category.argmax(1).tolist()]
    if output.links is not None and output.tagging.opinion_tags is not None:
        spans = _likely_spans(model, output.tagging.opinion_tags, windows)
        for at, (row, links) in enumerate(zip(owners, output.links.sigmoid().tolist())):
            own = [Candidate(first, last, p * sum(links[first:last]) / (last - first)) for first, last, p in spans[row]]
            offsets, chosen = windows[row].spans, non_overlapping(own, model.threshold)
            opinions = tuple((offsets[first][0], offsets[last - 1][1]) for first, last, _ in chosen)
            result[at] = result[at]._replace(opinions=opinions)
    return result


def decode_categories(model: AnyExtractor, tagging: Tagging) -> list[list[CategoryCandidate]]:
    """Return the categories that each window is likely to be about."""
    if tagging.presence is None or tagging.category_labels is None:
        return [[] for _ in range(len(tagging.aspect_tags))]
    rows = zip(tagging.presence.sigmoid().tolist(), tagging.category_labels.argmax(-1).tolist())
    return [
        [
            CategoryCandidate(probability, name, model.labels[label])
            for probability, name, label in zip(probabilities, model.categories, labels)
            if probability > model.threshold
        ]
        for probabilities, labels in rows
    ]
