"""The findings of an analysis, from which its page, workbook and tables are written."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from absa_ray.bundle.manifest import Manifest
from absa_ray.inference.topics import OTHER, Embed
from absa_ray.insights import quotes
from absa_ray.insights.checked import Checked, Sample, check
from absa_ray.insights.complaints import ComplaintEmbedder, common_nouns
from absa_ray.insights.differences import ANY_COMPLAINT, Comparisons, Contrast, Subject, compare, strongest
from absa_ray.insights.grouping import OVERALL, Grouping, Problem
from absa_ray.insights.mentions import NEGATIVE, quoted, sides_of
from absa_ray.insights.problems import group_complaints
from absa_ray.insights.product_names import product_names
from absa_ray.insights.ranking import Ranking, rank
from absa_ray.insights.reviews import NO_ASPECT, READ, Export
from absa_ray.insights.shares import Tally, tallies
from absa_ray.insights.topics import place

_LEAST_RATINGS = 5


class Ratings(NamedTuple):
    """The mean rating of the reviews that complain about a topic, and of all the others."""

    complaining: float
    others: float


@dataclass(frozen=True)
class Findings:
    export: Export
    manifest: Manifest
    labels: tuple[str, ...]
    grouping: Grouping | None
    reviews: pd.DataFrame  # the export's rows that are not left out
    mentions: pd.DataFrame  # with their topic, problem, quote, row, group and month; the best quotes first
    problems: list[Problem]  # their definitions, for grouping.csv
    ranking: Ranking
    topics: list[str]  # the most mentioned first, then the user's that nobody mentions, then `overall` and `other`
    overall: dict[str, Tally]
    parts: dict[str, dict[tuple[str, ...], Tally]]  # for "group" and "month": by topic, and group or month
    comparisons: Comparisons
    ratings: dict[str, Ratings]
    checked: Checked | None

    @property
    def statuses(self) -> Counter[str]:
        return Counter(self.export.rows["status"])

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """The significant contrasts, without their echoes."""
        return strongest(self.comparisons.significant, {one.name: one.topic for one in self.ranking.problems})

    @cached_property
    def complaining(self) -> pd.Series:
        """Whether each review has a complaint."""
        complaints = self.mentions["review"][self.mentions["label"] == NEGATIVE]
        return pd.Series(self.reviews.index.isin(complaints), self.reviews.index)

    def complaining_about(self, topic: str) -> int:
        return self.overall[topic].reviews_with.get(NEGATIVE, 0) if topic in self.overall else 0


def analyse(
    export: Export,
    mentions: pd.DataFrame,
    manifest: Manifest,
    embed: Embed,
    grouping: Grouping | None = None,
    sample: Sample | None = None,
) -> Findings:
    reviews = export.rows[export.rows["status"].isin([READ, NO_ASPECT])]
    columns = [name for name in ("group", "month") if name in reviews]
    labels = tuple(dict.fromkeys(sides_of(manifest).values()))
    mentions = quoted(export, mentions, manifest).join(reviews[["row", "id", *columns]], on="review")
    products = product_names(mentions, reviews["text"], set(reviews.get("group", ())), embed)
    own_topics, learnt = (
        grouping if grouping and grouping.topics else None,
        bool(mentions["topic_vector"].notna().all()),
    )
    mentions = place(mentions, embed, own_topics, learnt=learnt, products=products, corrections=manifest.topics)

    known = grouping.problems if grouping else ()
    complaints = mentions[mentions["label"] == NEGATIVE]
    grouped = group_complaints(complaints, ComplaintEmbedder(embed, products, common_nouns(mentions)), known)
    mentions, complaints = quotes.ranked(mentions.join(grouped.mentions)), complaints.join(grouped.mentions)

    overall = {topic: tally for (topic,), tally in tallies(mentions, ["topic"], labels).items()}
    topics = sorted(overall, key=lambda topic: (-overall[topic].reviews, topic)) + (grouping.topics if grouping else [])
    return Findings(
        export=export,
        manifest=manifest,
        labels=labels,
        grouping=own_topics,
        reviews=reviews,
        mentions=mentions,
        problems=grouped.problems,
        ranking=rank(complaints, reviews.get("stars"), known),
        topics=sorted(dict.fromkeys(topics), key=lambda topic: (topic == OTHER, topic == OVERALL)),
        overall=overall,
        parts={name: tallies(mentions, ["topic", name], labels) for name in columns},
        comparisons=compare(reviews, subjects(complaints)),
        ratings=_ratings(reviews["stars"].dropna(), complaints) if "stars" in reviews else {},
        checked=check(sample, mentions) if sample else None,
    )


def subjects(complaints: pd.DataFrame) -> dict[Subject, pd.Index]:
    """Return the reviews with any complaint, with each problem, and with a complaint about each topic."""
    found = {ANY_COMPLAINT: pd.Index(complaints["review"].unique())}
    for kind in ("problem", "topic"):
        for name, reviews in complaints.groupby(kind)["review"]:
            if name not in (OVERALL, OTHER):
                found[Subject(kind, name)] = pd.Index(reviews.unique())
    return found


def _ratings(stars: pd.Series, complaints: pd.DataFrame) -> dict[str, Ratings]:
    rated = complaints[["review", "topic"]].drop_duplicates().join(stars, on="review", how="inner")
    total = stars.sum()
    return {
        topic: Ratings(own.mean(), (total - own.sum()) / (len(stars) - len(own)))
        for topic, own in rated.groupby("topic")["stars"]
        if _LEAST_RATINGS <= len(own) <= len(stars) - _LEAST_RATINGS
    }
