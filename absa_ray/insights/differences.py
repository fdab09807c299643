"""Which differences between groups, and changes over months, are more than chance? See docs/analysis.md."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from absa_ray.evaluation.significance import ALPHA, holm

LEAST_REVIEWS = 20  # that mention a topic, or are in a group, for it to be compared

Kind = Literal["group", "month", "since"]


@dataclass(frozen=True)
class Contrast:
    """Some reviews against the others: those of a group, of a month, or of all months since one."""

    topic: str
    kind: Kind
    value: str
    measure: Literal["mention", "complain"]  # the share of all reviews, or of those that mention the topic
    inside: tuple[int, int]  # how many do, out of how many
    outside: tuple[int, int]
    p_value: float

    @property
    def shares(self) -> tuple[float, float]:
        return self.inside[0] / self.inside[1], self.outside[0] / self.outside[1]

    @property
    def excess(self) -> float:
        """The reviews that the difference comes to."""
        return abs(
            self.inside[0] - self.inside[1] * (self.inside[0] + self.outside[0]) / (self.inside[1] + self.outside[1])
        )


def surviving(reviews: pd.DataFrame, topics: pd.DataFrame) -> tuple[list[Contrast], int]:
    """Those that Holm's correction leaves, the largest first and with their corrected p; and how many were tested.

    `reviews` may have a group and a month. `topics` has a row for each review and topic, with `complains`.
    """
    topics = topics[topics.groupby("topic")["review"].transform("size") >= LEAST_REVIEWS]
    kinds: list[tuple[Kind, str]] = [("group", "group"), ("month", "month"), ("since", "month")]
    tested = [one for kind, column in kinds if column in reviews for one in _contrasts(kind, reviews[column], topics)]
    corrected = zip(tested, holm([one.p_value for one in tested]) if tested else ())
    left = [replace(one, p_value=p_value) for one, p_value in corrected if p_value < ALPHA]
    return sorted(left, key=lambda one: -one.excess), len(tested)


def strongest(contrasts: Iterable[Contrast]) -> list[Contrast]:
    """The surest difference and change of each topic and measure, complaints first.

    One odd group makes every other differ from its rest, and a change shows since each month near it.
    """
    best: dict[tuple[str, str, bool], Contrast] = {}
    for one in sorted(contrasts, key=lambda one: one.p_value):
        best.setdefault((one.topic, one.measure, one.kind == "group"), one)
    return sorted(best.values(), key=lambda one: (one.measure != "complain", -one.excess))


def _contrasts(kind: Kind, values: pd.Series, topics: pd.DataFrame) -> Iterator[Contrast]:
    codes, names = pd.factorize(values, sort=True)
    codes = pd.Series(codes, values.index)

    def counts(reviews: Sequence[int]) -> tuple[np.ndarray, int]:
        """For each value, and in all."""
        each = np.bincount(codes.loc[reviews].to_numpy() + 1, minlength=len(names) + 1)[1:]  # -1 is no value
        return each[::-1].cumsum()[::-1] if kind == "since" else each, int(each.sum())

    everyone = counts(values.index)
    compared = np.flatnonzero((everyone[0] >= LEAST_REVIEWS) & (everyone[1] - everyone[0] >= LEAST_REVIEWS))
    if len(names) == 2:  # either against the other is one comparison
        compared = compared[1:] if kind == "group" else compared if kind == "since" else compared[:0]
    for topic, rows in topics.groupby("topic"):
        mention, complain = counts(rows["review"]), counts(rows["review"][rows["complains"]])
        measures: list[Literal["mention", "complain"]] = ["mention", "complain"]
        for measure, (some, all_some), (of, all_of) in zip(measures, (mention, complain), (everyone, mention)):
            at = compared[(of[compared] > 0) & (of[compared] < all_of)]
            for name, k, n, p in zip(
                names[at], some[at].tolist(), of[at].tolist(), _exact(some[at], of[at], all_some, all_of)
            ):
                yield Contrast(topic, kind, name, measure, (k, n), (all_some - k, all_of - n), p)


def _exact(some: np.ndarray, of: np.ndarray, all_some: int, all_of: int) -> list[float]:
    """Fisher's test: twice the smaller tail of the count under shuffled groups."""
    shuffled = all_of, all_some, of
    smaller = np.minimum(stats.hypergeom.cdf(some, *shuffled), stats.hypergeom.sf(some - 1, *shuffled))
    return list(np.minimum(2 * smaller, 1).tolist())
