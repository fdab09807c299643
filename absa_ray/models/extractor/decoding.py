"""From the heads' tensors to spans and names, in the words of each window."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from absa_ray.data.records import SoftTag, Span
from absa_ray.data.spans.matcher import UNSPACED
from absa_ray.models.extractor.model import Extractor, ExtractOutput, Reading
from absa_ray.models.extractor.spans import OUTSIDE, Candidate, candidates, non_overlapping, span_probabilities
from absa_ray.text.windows import Window

_SURELY_OUTSIDE = 0.998
_UNSPACED = re.compile(UNSPACED)


class Details(NamedTuple):
    opinions: tuple[Span, ...] = ()  # in the user's offsets
    category: str | None = None


def _tied(model: Extractor, window: Window) -> list[int]:
    """Where a script has no spaces, one piece may hold several words. They have one vector, so one span takes all."""
    if not _UNSPACED.search("".join(window.words)):
        return []
    pieces = model.encoder.featurize(window)
    shared = pieces.link_words[1:][np.diff(pieces.link_pieces) == 0].tolist()
    return [at for at in shared if not window.spaced[at] and all(map(_UNSPACED.match, window.words[at - 1 : at + 1]))]


def _likely_spans(model: Extractor, tags: Tensor, windows: Sequence[Window]) -> list[list[Candidate]]:
    probabilities = tags.exp().cpu().numpy()
    starts, tied = np.ones(probabilities.shape[:2], bool), np.zeros(probabilities.shape[:2], bool)
    for row, window in enumerate(windows):
        starts[row, : len(window.words)] = window.sentence_starts()
        tied[row, _tied(model, window)] = True
        probabilities[row, len(window.words) :] = np.arange(3) == OUTSIDE
    return candidates(span_probabilities(probabilities, starts, tied & ~starts), model.config.threshold)


def found_aspects(model: Extractor, reading: Reading, windows: Sequence[Window]) -> list[list[Candidate]]:
    """Those that start in each window's own words. A sign alone is no aspect."""
    threshold, result = model.config.threshold, []
    for window, spans in zip(windows, _likely_spans(model, reading.aspect_tags, windows)):
        spans = [span for span in spans if any(map(str.isalnum, "".join(window.words[span.first : span.last])))]
        result.append([span for span in non_overlapping(spans, threshold) if span.first in range(*window.own_words)])
    return result


def soft_tags(model: Extractor, reading: Reading, windows: Sequence[Window]) -> list[list[SoftTag]]:
    """Of each window's own words."""
    result = []
    for window, tags in zip(windows, reading.aspect_tags.exp().tolist()):
        for word in _tied(model, window):
            tags[word] = [outside := tags[word - 1][OUTSIDE], 0.0, 1 - outside]
        words = (word for word in range(*window.own_words) if tags[word][OUTSIDE] < _SURELY_OUTSIDE)
        result.append([SoftTag(*window.spans[word], *(round(share, 4) for share in tags[word][1:])) for word in words])
    return result


def details(model: Extractor, output: ExtractOutput, windows: Sequence[Window]) -> list[Details]:
    """For each target. An opinion is about an aspect with the mean chance of its words."""
    owners = [row for row, window in enumerate(windows) for _ in window.targets]
    threshold, result = model.config.threshold, [Details()] * len(owners)
    if output.category is not None:
        result = [Details(category=model.categories[column]) for column in output.category.argmax(1).tolist()]
    if output.links is not None and output.reading.opinion_tags is not None:
        spans = _likely_spans(model, output.reading.opinion_tags, windows)
        for at, (row, links) in enumerate(zip(owners, output.links.sigmoid().tolist())):
            own = [Candidate(first, last, p * sum(links[first:last]) / (last - first)) for first, last, p in spans[row]]
            places = windows[row].spans
            opinions = tuple(
                (places[first][0], places[last - 1][1]) for first, last, _ in non_overlapping(own, threshold)
            )
            result[at] = result[at]._replace(opinions=opinions)
    return result


def found_categories(model: Extractor, reading: Reading) -> list[list[tuple[float, str, str]]]:
    """Each window's, as probability, name and label."""
    if reading.presence is None or reading.category_labels is None:
        return [[] for _ in reading.words]
    return [
        [
            (probability, name, model.labels[label])
            for probability, name, label in zip(probabilities, model.categories, labels)
            if probability > model.config.threshold
        ]
        for probabilities, labels in zip(
            reading.presence.sigmoid().tolist(), reading.category_labels.argmax(-1).tolist()
        )
    ]
