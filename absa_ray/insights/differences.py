"""Test which group draws more complaints, and which complaints rise or fall. docs/analysis.md gives the method."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from absa_ray.evaluation.significance import ALPHA

LEAST_REVIEWS = 20  # on each side of a comparison
LEAST_COMPLAINTS = 10  # on both sides together
_PROMISING = 1.5  # standard deviations; a smaller difference cannot be significant, so its p-value is not computed

Kind = Literal["group", "month", "since"]


class Subject(NamedTuple):
    """What is counted: the reviews with a problem, with a complaint about a topic, or with any complaint."""

    kind: Literal["any", "problem", "topic"]
    name: str = ""


ANY_COMPLAINT = Subject("any")


@dataclass(frozen=True)
class Contrast:
    """A comparison of some reviews with the rest: those of a group, of a month, or of all months since one."""

    subject: Subject
    kind: Kind
    value: str
    inside: tuple[int, int]  # of the chosen reviews: how many complain, out of how many
    outside: tuple[int, int]  # the same for the rest
    expected: float  # how many of the chosen would complain at the rest's rate; for months, at each group's own
    p_value: float
    within: str | None = None  # the one group that is looked at, if any

    @property
    def shares(self) -> tuple[float, float]:
        return self.inside[0] / self.inside[1], self.outside[0] / self.outside[1]

    @property
    def excess(self) -> float:
        return self.inside[0] - self.expected


class Comparisons(NamedTuple):
    significant: list[Contrast]  # with corrected p-values, the most significant first
    of_groups: int  # the number of tests
    of_months: int


def compare(reviews: pd.DataFrame, subjects: Mapping[Subject, pd.Index]) -> Comparisons:
    """Test each subject, which is given with its reviews. `reviews` may have the columns group and month."""
    (group, groups), (month, months) = (
        pd.factorize(reviews.get(name, pd.Series("", reviews.index)), sort=True) for name in ("group", "month")
    )

    def counts(at: np.ndarray) -> np.ndarray:  # [groups, 1 + months]; the first column has the reviews without a date
        cells = np.bincount(group[at] * (len(months) + 1) + month[at] + 1, minlength=len(groups) * (len(months) + 1))
        return cells.reshape(len(groups), -1)

    everyone, found, tested = counts(np.arange(len(reviews))), list[Contrast](), {"groups": 0, "months": 0}
    for subject, members in subjects.items():
        complaining = counts(reviews.index.get_indexer(members))
        for family, tables in (
            ("groups", [_group_table(complaining.sum(1), everyone.sum(1), groups)]),
            ("months", _month_tables(complaining[:, 1:], everyone[:, 1:], groups, months)),
        ):
            for table in tables:
                tested[family] += int(table.testable().sum())
                found += table.contrasts(subject)
    total = sum(tested.values())
    significant = (replace(one, p_value=one.p_value * total) for one in found if one.p_value * total < ALPHA)
    return Comparisons(sorted(significant, key=lambda one: one.p_value), tested["groups"], tested["months"])


class _Tables(NamedTuple):
    """Two-by-two tables: for each of `values`, one for each stratum. The arrays are [strata, values]."""

    kind: Kind
    values: pd.Index
    some: np.ndarray  # the chosen reviews that complain
    of: np.ndarray  # the chosen reviews
    all_some: np.ndarray  # [strata, 1]
    all_of: np.ndarray
    within: str | None = None

    @property
    def has_both_sides(self) -> np.ndarray:
        return np.asarray((self.of > 0) & (self.of < self.all_of))

    def testable(self) -> np.ndarray:
        """Tell which values have enough reviews. Only margins decide this, so it does not bias the tests."""
        inside, outside, complaints = (
            (part * self.has_both_sides).sum(0) for part in (self.of, self.all_of - self.of, self.all_some)
        )
        return np.asarray((np.minimum(inside, outside) >= LEAST_REVIEWS) & (complaints >= LEAST_COMPLAINTS))

    def contrasts(self, subject: Subject) -> Iterator[Contrast]:
        """Yield what may be significant. Only "since" is tested both ways, so its p-value is twice the tail."""
        both, rate = self.has_both_sides, self.all_some / np.maximum(self.all_of, 1)
        seen, by_chance = (self.some * both).sum(0), (rate * self.of * both).sum(0)
        variance = (rate * (1 - rate) * self.of * (1 - self.of / np.maximum(self.all_of, 1))).sum(0)
        gap = abs(seen - by_chance) if self.kind == "since" else seen - by_chance
        rest_rate = (self.all_some - self.some) / np.maximum(self.all_of - self.of, 1)
        expected = np.where(both, self.of * rest_rate, self.some).sum(0)
        for at in np.flatnonzero(self.testable() & (gap >= np.maximum(_PROMISING * np.sqrt(variance), 1))):
            strata, more = both[:, at], seen[at] > by_chance[at]
            margins = self.all_of[strata, 0], self.all_some[strata, 0], self.of[strata, at]
            p_value = _tail(seen[at], by_chance[at], *margins) * (1 + (self.kind == "since"))
            inside = int(self.some[:, at].sum()), int(self.of[:, at].sum())
            outside = int(self.all_some.sum()) - inside[0], int(self.all_of.sum()) - inside[1]
            if (inside[0] > expected[at]) == more:
                yield Contrast(subject, self.kind, self.values[at], inside, outside, expected[at], p_value, self.within)


def _tail(seen: int, by_chance: float, reviews: np.ndarray, complaining: np.ndarray, chosen: np.ndarray) -> float:
    """Return the chance of a count as extreme as `seen` if reviews were chosen at random within each stratum.

    For one stratum that is Fisher's exact test. A sum of hypergeometric counts has no larger tails than a binomial
    count with the same mean and maximum (Hoeffding, 1956), so for several strata this is an upper bound.
    """
    most = np.minimum(complaining, chosen).sum()
    exact, bound = (stats.hypergeom, [reviews[0], complaining[0], chosen[0]]), (stats.binom, [most, by_chance / most])
    law, shape = exact if len(reviews) == 1 else bound
    return float(law.sf(seen - 1, *shape) if seen > by_chance else law.cdf(seen, *shape))


def _group_table(some: np.ndarray, of: np.ndarray, groups: pd.Index) -> _Tables:
    return _Tables("group", groups, some[None], of[None], some.sum(keepdims=True)[None], of.sum(keepdims=True)[None])


def _month_tables(some: np.ndarray, of: np.ndarray, groups: pd.Index, months: pd.Index) -> Iterator[_Tables]:
    """Yield the tables of all groups as strata, and then of each group alone. The arrays are [groups, months]."""
    all_some, all_of = some.sum(1, keepdims=True), of.sum(1, keepdims=True)
    since = [part[:, ::-1].cumsum(1)[:, ::-1] for part in (some, of)]
    large = np.flatnonzero((all_some[:, 0] >= LEAST_COMPLAINTS) & (all_of[:, 0] >= 2 * LEAST_REVIEWS))
    alone = [(groups[at], slice(at, at + 1)) for at in large if len(groups) > 1]
    for within, rows in [(None, slice(None)), *alone] if len(months) > 1 else ():
        totals = all_some[rows], all_of[rows]
        yield _Tables("since", months, since[0][rows], since[1][rows], *totals, within)
        # A spike in the first or the last month is a change since the second or the last.
        yield _Tables("month", months[1:-1], some[rows, 1:-1], of[rows, 1:-1], *totals, within)


def strongest(contrasts: Iterable[Contrast], topics: Mapping[str, str]) -> list[Contrast]:
    """Leave out the echoes of the most significant contrasts, and put the largest first. `topics` is by problem.

    A change in one month also shows in the months near it, a change in one group also in all groups together, and a
    problem's also in its topic.
    """
    best: dict[tuple[Subject, str | None, bool], Contrast] = {}
    for one in sorted(contrasts, key=lambda one: one.p_value):
        if one.kind == "group":
            best[one.subject, one.value, True] = one
        elif not any(subject == one.subject and None in (within, one.within) for subject, within, by in best if not by):
            best.setdefault((one.subject, one.within, False), one)
    echoes = {(Subject("topic", topics[key[0].name]), *key[1:]) for key in best if key[0].kind == "problem"}
    return sorted((one for key, one in best.items() if key not in echoes), key=lambda one: -abs(one.excess))
