"""Test differences between groups and changes over months. docs/analysis.md gives the method."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from absa_ray.evaluation.significance import ALPHA, holm

LEAST_REVIEWS = 20  # a topic, group or month with fewer reviews is not compared

Kind = Literal["group", "month", "since"]


@dataclass(frozen=True)
class Contrast:
    """A comparison of some reviews with the rest: those of a group, of a month, or of all months since one."""

    topic: str
    kind: Kind
    value: str
    measure: Literal["mention", "complain"]  # the share of all reviews, or of those that mention the topic
    inside: tuple[int, int]  # of the chosen reviews: how many mention or complain, out of how many
    outside: tuple[int, int]  # the same for the rest
    p_value: float

    @property
    def shares(self) -> tuple[float, float]:
        return self.inside[0] / self.inside[1], self.outside[0] / self.outside[1]

    @property
    def excess(self) -> float:
        """The size of the difference in reviews: how far the count inside is from what equal shares would give."""
        (some, of), (others, of_others) = self.inside, self.outside
        return abs(some - of * (some + others) / (of + of_others))


def significant_contrasts(reviews: pd.DataFrame, topics: pd.DataFrame) -> tuple[list[Contrast], int]:
    """Return the contrasts that are significant after Holm's correction, and the number tested.

    The largest comes first, and each has its corrected p-value. `reviews` may have the columns group and month.
    `topics` has a row for each review and topic, with `complains`.
    """
    topics = topics[topics.groupby("topic")["review"].transform("size") >= LEAST_REVIEWS]
    kinds: list[tuple[Kind, str]] = [("group", "group"), ("month", "month"), ("since", "month")]
    tested = [one for kind, column in kinds if column in reviews for one in _contrasts(kind, reviews[column], topics)]
    corrected = zip(tested, holm([one.p_value for one in tested]) if tested else ())
    left = [replace(one, p_value=p_value) for one, p_value in corrected if p_value < ALPHA]
    return sorted(left, key=lambda one: -one.excess), len(tested)


def strongest(contrasts: Iterable[Contrast]) -> list[Contrast]:
    """Return the most significant difference and change for each topic and measure, complaints first.

    The others are mostly echoes. One odd group makes every other group differ from the rest, and a change in one
    month also shows as a change since each month near it.
    """
    best: dict[tuple[str, str, bool], Contrast] = {}
    for one in sorted(contrasts, key=lambda one: one.p_value):
        best.setdefault((one.topic, one.measure, one.kind == "group"), one)
    return sorted(best.values(), key=lambda one: (one.measure != "complain", -one.excess))


def _contrasts(kind: Kind, values: pd.Series, topics: pd.DataFrame) -> Iterator[Contrast]:
    codes, names = pd.factorize(values, sort=True)
    codes = pd.Series(codes, values.index)

    def counts(reviews: Sequence[int]) -> tuple[np.ndarray, int]:
        """Count the reviews with each value, and in all."""
        each = np.bincount(codes.loc[reviews].to_numpy() + 1, minlength=len(names) + 1)[1:]  # -1 is no value
        return each[::-1].cumsum()[::-1] if kind == "since" else each, int(each.sum())

    everyone = counts(values.index)
    compared = np.flatnonzero((everyone[0] >= LEAST_REVIEWS) & (everyone[1] - everyone[0] >= LEAST_REVIEWS))
    if len(names) == 2:  # A against B and B against A are one comparison
        compared = compared[1:] if kind == "group" else compared if kind == "since" else compared[:0]
    for topic, rows in topics.groupby("topic"):
        mention, complain = counts(rows["review"]), counts(rows["review"][rows["complains"]])
        measures: list[Literal["mention", "complain"]] = ["mention", "complain"]
        for measure, (some, all_some), (of, all_of) in zip(measures, (mention, complain), (everyone, mention)):
            at = compared[(of[compared] > 0) & (of[compared] < all_of)]
            p_values = _fisher(some[at], of[at], all_some, all_of)
            for name, k, n, p in zip(names[at], some[at].tolist(), of[at].tolist(), p_values):
                yield Contrast(topic, kind, name, measure, (k, n), (all_some - k, all_of - n), p)


def _fisher(some: np.ndarray, of: np.ndarray, all_some: int, all_of: int) -> list[float]:
    """Return Fisher's exact p-values, each as twice the smaller tail.

    `stats.fisher_exact` defines its two-sided p-value otherwise, and takes only one table at a time.
    """
    shuffled = all_of, all_some, of
    smaller = np.minimum(stats.hypergeom.cdf(some, *shuffled), stats.hypergeom.sf(some - 1, *shuffled))
    return list(np.minimum(2 * smaller, 1).tolist())
