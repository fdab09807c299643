"""Count each problem's reviews, choose its quotes, and rank the problems by what they cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from absa_ray.inference.topics import OTHER
from absa_ray.insights.costs import Cost, costs
from absa_ray.insights.grouping import OVERALL, Problem

_QUOTES = 5
_TYPICAL_ENOUGH = 0.75  # a cosine; beyond it, a quote mostly repeats the problem's name


@dataclass(frozen=True)
class RankedProblem:
    name: str
    mentions: pd.DataFrame  # one for each of its reviews, the best quote first
    topic: str
    cost: Cost | None
    is_new: bool  # whether the user's file has problems, but not this one

    @property
    def reviews(self) -> int:
        return len(self.mentions)

    @property
    def quotes(self) -> pd.DataFrame:
        return self.mentions.head(_QUOTES)


@dataclass(frozen=True)
class Ranking:
    problems: list[RankedProblem]  # the most costly first or, without costs, the largest
    rest: dict[str, RankedProblem]  # OTHER, and OVERALL, whose cost is of the reviews that have only a verdict
    discovered: bool  # whether any problem is not from the user's file

    @property
    def with_rest(self) -> list[RankedProblem]:
        return [*self.problems, *self.rest.values()]

    @property
    def by_cost(self) -> bool:
        return any(one.cost for one in self.problems)


def rank(complaints: pd.DataFrame, stars: pd.Series | None, known: Sequence[Problem]) -> Ranking:
    """`complaints` are the negative mentions, each with its problem. A `known` problem is listed even without any."""
    merit = complaints["typical"].clip(0.01, _TYPICAL_ENOUGH) * (complaints["confidence"] * complaints["score"]) ** 0.5
    merit *= complaints["quote"].map(lambda text: 1 if 30 <= len(text) <= 160 else 0.7).astype(float)
    best = complaints.loc[merit.sort_values(ascending=False, kind="stable").index].drop_duplicates(
        ["problem", "review"]
    )
    repeated = best.assign(quote=best["quote"].map(str.casefold)).duplicated(["problem", "quote"])
    best = best.loc[repeated.sort_values(kind="stable").index]
    # A verdict follows from the review's other complaints, and would take over their cost.
    explained = (best["problem"] == OVERALL) & best.duplicated("review", keep=False)
    lost = {} if stars is None else costs(stars, best[~explained])
    names, found = {one.name for one in known}, {}
    for name, own in ({one.name: best[:0] for one in known} | dict(iter(best.groupby("problem")))).items():
        topics = own["topic"].value_counts()
        parts = topics.drop([OVERALL, OTHER], errors="ignore")
        topic = parts.idxmax() if len(parts) and parts.max() >= len(own) / 4 else topics.idxmax() if len(own) else ""
        found[name] = RankedProblem(name, own, topic, lost.get(name), bool(known) and name not in names)
    rest = {name: one for name in (OTHER, OVERALL) if (one := found.pop(name, None)) and one.reviews}
    order = sorted(
        found.values(), key=lambda one: (not one.cost, -one.cost.stars if one.cost else 0, -one.reviews, one.name)
    )
    return Ranking(order, rest, not names >= found.keys())
