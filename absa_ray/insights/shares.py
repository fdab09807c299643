"""Count the labels of a topic's mentions, and give their shares intervals. docs/analysis.md gives the method."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import stats

RESAMPLES = 2000
_USUAL = 0.25  # of a word's uses
_Z = stats.norm.ppf(0.975)

Pattern = tuple[int, ...]  # how many mentions of each label one review has


@dataclass(frozen=True)
class Tally:
    """The mentions of one topic: all of them, or those of one group or month."""

    reviews: int
    counts: dict[str, int]  # mentions, by label
    reviews_with: dict[str, int]  # by label: the reviews that have such a mention
    intervals: dict[str, tuple[float, float]]  # by label: the 95% interval of its share of the mentions
    words: dict[str, list[tuple[str, int]]]  # the commonest opinions under each label

    @property
    def mentions(self) -> int:
        return sum(self.counts.values())

    def share(self, label: str) -> float:
        return self.counts.get(label, 0) / self.mentions


def tallies(mentions: pd.DataFrame, keys: Sequence[str], labels: Sequence[str]) -> dict[tuple[str, ...], Tally]:
    """Return a tally for each combination of values in the columns `keys`."""
    mentions = mentions.dropna(subset=list(keys))
    reviews = defaultdict[tuple[str, ...], defaultdict[int, list[int]]](lambda: defaultdict(lambda: [0] * len(labels)))
    words = defaultdict[tuple[tuple[str, ...], str], Counter[str]](Counter)
    usual = _usual_words(mentions)
    columns = (mentions[name].tolist() for name in ("review", "label", "words"))
    for key, review, label, own in zip(zip(*(mentions[key].tolist() for key in keys)), *columns):
        reviews[key][review][labels.index(label)] += 1
        words[key, label].update(word for word in own if (word, label) in usual)
    by_key = {}
    for key, by_review in reviews.items():
        rows = np.array(list(by_review.values()))
        by_key[key] = Tally(
            reviews=len(rows),
            counts=dict(zip(labels, rows.sum(0).tolist())),
            reviews_with=dict(zip(labels, (rows > 0).sum(0).tolist())),
            intervals=dict(zip(labels, intervals(tuple(sorted(Counter(map(tuple, by_review.values())).items()))))),
            words={label: words[key, label].most_common(6) for label in labels},
        )
    return by_key


def _usual_words(mentions: pd.DataFrame) -> set[tuple[str, str]]:
    """Return each opinion's words with the labels that they often have. A rare one, as for "great", is a mistake."""
    uses = Counter((word, label) for own, label in zip(mentions["words"], mentions["label"]) for word in own)
    totals = Counter(word for own in mentions["words"] for word in own)
    return {(word, label) for (word, label), count in uses.items() if count >= _USUAL * totals[word]}


@lru_cache(maxsize=2**14)
def intervals(patterns: tuple[tuple[Pattern, int], ...]) -> list[tuple[float, float]]:
    """Return the 95% bootstrap interval of each label's share. `patterns` has each pattern with its number of reviews.

    Drawing the patterns' numbers from a multinomial equals resampling the reviews. Unlike `stats.bootstrap`, it takes
    no longer for more reviews. Five reviews that agree would get an interval of no width, so each is widened to
    Wilson's for as many reviews.
    """
    rows, weights = (np.array(part) for part in zip(*patterns))
    n = weights.sum()
    drawn = np.random.default_rng(0).multinomial(n, weights / n, RESAMPLES) @ rows
    low, high = np.quantile(drawn / drawn.sum(1, keepdims=True), [0.025, 0.975], axis=0)
    least = wilson(weights @ rows / (weights @ rows).sum(), n)
    return list(zip(np.minimum(low, least[0]).tolist(), np.maximum(high, least[1]).tolist()))


def wilson(share: np.ndarray, n: float) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's 95% interval. Unlike `stats.binomtest`, it needs no whole number of trials or of successes."""
    centre, margin = n * share + _Z**2 / 2, _Z * np.sqrt(n * share * (1 - share) + _Z**2 / 4)
    return ((centre - margin) / (n + _Z**2)).clip(0), ((centre + margin) / (n + _Z**2)).clip(max=1)
