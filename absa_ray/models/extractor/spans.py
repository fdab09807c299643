"""Convert between words' tags and spans. Shapes: S windows, N words, L the lengths of a span."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from absa_ray.data.records import Span

OUTSIDE, BEGIN, INSIDE = range(3)
LONGEST = 24  # words


class Candidate(NamedTuple):
    first: int
    last: int  # exclusive
    probability: float


def tags_of(spans: Iterable[Span], size: int) -> np.ndarray:
    """Return each word's tag. Where spans overlap, the longest is tagged."""
    tags = np.full(size, OUTSIDE)
    for first, last in sorted(spans, key=lambda span: span[0] - span[1]):
        if not tags[first:last].any():
            tags[first], tags[first + 1 : last] = BEGIN, INSIDE
    return tags


def span_probabilities(tags: np.ndarray, starts: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Return each span's probability [S, N, L], by its first word, if words draw their tags from `tags` [S, N, 3].

    INSIDE opens a span after OUTSIDE, and where `starts` [S, N] says that a sentence starts. Padding is OUTSIDE.
    A word that is `tied` [S, N] draws no tag: it is in a span if the word before it is.
    """
    size = tags.shape[1]
    outside = np.take_along_axis(tags[..., OUTSIDE], np.maximum.accumulate(np.arange(size) * ~tied, axis=1), 1)
    after_outside = np.where(starts, 1, np.pad(outside[:, :-1], ((0, 0), (1, 0))))
    goes_on = np.pad(np.where(tied, 1, np.where(starts, 0, tags[..., INSIDE])), ((0, 0), (0, LONGEST)))
    reaches = (tags[..., BEGIN] + tags[..., INSIDE] * after_outside) * ~tied
    result = np.empty((*reaches.shape, LONGEST), tags.dtype)
    for length in range(1, LONGEST + 1):
        further = goes_on[:, length : length + size]
        result[..., length - 1], reaches = reaches * (1 - further), reaches * further
    return result


def candidates(probabilities: np.ndarray, threshold: float) -> list[list[Candidate]]:
    """Return each window's spans that are more likely than the threshold."""
    result: list[list[Candidate]] = [[] for _ in probabilities]
    places = np.nonzero(probabilities > threshold)
    for window, first, extra, probability in zip(*(axis.tolist() for axis in places), probabilities[places].tolist()):
        result[window].append(Candidate(first, first + extra + 1, probability))
    return result


def non_overlapping(spans: Sequence[Candidate], threshold: float) -> list[Candidate]:
    """Choose non-overlapping spans with the greatest sum of probability above the threshold, in text order."""
    spans = sorted(spans, key=lambda span: span.last)
    ends, gains, before = [span.last for span in spans], [0.0], []
    for span in spans:
        before.append(bisect_right(ends, span.first))
        gains.append(max(gains[-1], gains[before[-1]] + span.probability - threshold))
    chosen, count = [], len(spans)
    while count:
        taken = gains[count] > gains[count - 1]
        chosen += [spans[count - 1]] * taken
        count = before[count - 1] if taken else count - 1
    return chosen[::-1]
