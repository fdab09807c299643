"""Choose the words of a text in which an aspect is classified: its context."""

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise

from absa_ray.data.records import ROOT, Span

WINDOW_WORDS = 100  # a text of up to this many words is one window, as every benchmark sentence is


def sentence_breaks(heads: tuple[int, ...]) -> list[int]:
    """Return the word positions that no dependency arc crosses, including 0 and the number of words."""
    change = [0] * (len(heads) + 1)
    for word, head in enumerate(heads):
        if head != ROOT:
            change[min(word, head) + 1] += 1
            change[max(word, head) + 1] -= 1
    return [position for position, crossing in enumerate(accumulate(change)) if not crossing]


class Contexts:
    """The context of each sentence of a text: a run of whole sentences that includes its neighbours if they fit.

    Contexts may overlap. They depend on the text alone, not on the aspects that are asked about. With `per_sentence`,
    each sentence is its own context.
    """

    def __init__(self, heads: tuple[int, ...], per_sentence: bool = False) -> None:
        self._breaks = sentence_breaks(heads) if per_sentence or len(heads) > WINDOW_WORDS else [0, len(heads)]
        self._of_sentence: list[Span] = list(pairwise(self._breaks)) if per_sentence else []
        count = len(self._breaks) - 1
        while (own := len(self._of_sentence)) < count:
            low, high = self._around(own)
            # Later sentences share this context, except its last, whose next sentence lies outside it.
            served = count if high == count else max(high - 1, own + 1)
            self._of_sentence += [(self._breaks[low], self._breaks[high])] * (served - own)

    def _around(self, own: int) -> Span:
        """Return a range of sentences: `own`, the next, the previous, then as many later and earlier ones as fit."""
        breaks, low, high = self._breaks, own, own + 1
        for most in (1, WINDOW_WORDS):
            high = max(high, min(high + most, bisect_right(breaks, breaks[low] + WINDOW_WORDS) - 1))
            low = min(low, max(low - most, bisect_left(breaks, breaks[high] - WINDOW_WORDS)))
        return low, high

    def of(self, target: Span) -> Span:
        """Return the target's context in words. If that is too long or cuts the target, use a stretch around it."""
        first, last = target
        low, high = self._of_sentence[bisect_right(self._breaks, first) - 1]
        if last <= high and high - low <= WINDOW_WORDS:
            return low, high
        # Stretches start and end at fixed steps, so that neighbouring aspects share one and the work stays linear.
        step = WINDOW_WORDS // 2
        start = max(0, first - first % step - step // 2)
        return start, min(self._breaks[-1], start + step * max(2, math.ceil((last + step // 4 - start) / step)))
