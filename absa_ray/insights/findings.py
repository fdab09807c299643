"""The findings of an analysis, from which its page, workbook and tables are written."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from absa_ray.bundle.manifest import Manifest
from absa_ray.data.records import LABELS
from absa_ray.errors import UserError
from absa_ray.inference.topics import OTHER, Embed
from absa_ray.insights import quotes
from absa_ray.insights.differences import Contrast, significant_contrasts
from absa_ray.insights.reviews import NO_ASPECT, READ, Export
from absa_ray.insights.shares import Tally, tallies
from absa_ray.insights.topics import Grouping, place

NEGATIVE, POSITIVE = "negative", "positive"
_LEAST_RATINGS = 5


class Ratings(NamedTuple):
    """The mean rating of the reviews that complain about a topic, and of all the others."""

    complaining: float
    reviews: int  # how many rated reviews complain
    others: float


@dataclass(frozen=True)
class Findings:
    export: Export
    manifest: Manifest
    labels: tuple[str, ...]
    grouping: Grouping | None
    reviews: pd.DataFrame  # the export's rows that are not left out
    mentions: pd.DataFrame  # with their topic, quote, row, group and month; the best quotes first
    topics: list[str]  # the most mentioned first, then the user's that nobody mentions, then `other`
    overall: dict[str, Tally]
    parts: dict[str, dict[tuple[str, ...], Tally]]  # for "group" and "month": by topic, and group or month
    contrasts: list[Contrast]  # the significant ones
    compared: int  # the number of contrasts tested
    ratings: dict[str, Ratings]

    @property
    def statuses(self) -> Counter[str]:
        return Counter(self.export.rows["status"])


def sides_of(manifest: Manifest) -> dict[str, str]:
    """Map the model's labels to those of the findings. Ordered grades become negative, neutral or positive."""
    if not (polarities := manifest.label_set.polarities):
        raise UserError(
            f"analyze cannot tell which of the labels {', '.join(manifest.labels)} mean criticism. "
            "Train with --ordered, or with labels called negative and positive."
        )
    if not manifest.ordered:
        return {label: label for label in manifest.labels}
    return {label: LABELS[1 + (polarities[label] > 0) - (polarities[label] < 0)] for label in manifest.labels}


def analyse(
    export: Export, mentions: pd.DataFrame, manifest: Manifest, embed: Embed, grouping: Grouping | None = None
) -> Findings:
    reviews = export.rows[export.rows["status"].isin([READ, NO_ASPECT])]
    columns = [name for name in ("group", "month") if name in reviews]
    mentions = mentions.join(reviews[["row", "id", *columns]], on="review")
    sides = sides_of(manifest)
    labels = tuple(dict.fromkeys(sides.values()))
    if manifest.ordered:
        mentions["grade"], mentions["label"] = mentions["label"], mentions["label"].map(sides).astype(object)
    texts, places = export.rows["text"].tolist(), zip(mentions["start"], mentions["end"])
    cut = map(
        quotes.quote,
        (texts[review] for review in mentions["review"]),
        places,
        mentions["opinions"],
        mentions["term"] != "",
    )
    mentions = mentions.assign(quote=pd.Series(list(cut), mentions.index, dtype=object))
    mentions = quotes.ranked(place(mentions, embed, grouping, learnt=bool(mentions["topic_vector"].notna().all())))

    overall = {topic: tally for (topic,), tally in tallies(mentions, ["topic"], labels).items()}
    topics = sorted(overall, key=lambda topic: (-overall[topic].reviews, topic)) + (grouping.topics if grouping else [])
    by_review = topics_by_review(mentions)
    contrasts, compared = significant_contrasts(reviews, by_review[by_review["topic"] != OTHER])
    return Findings(
        export=export,
        manifest=manifest,
        labels=labels,
        grouping=grouping,
        reviews=reviews,
        mentions=mentions,
        topics=sorted(dict.fromkeys(topics), key=lambda topic: topic == OTHER),
        overall=overall,
        parts={name: tallies(mentions, ["topic", name], labels) for name in columns},
        contrasts=contrasts,
        compared=compared,
        ratings=_ratings(reviews["stars"].dropna(), by_review) if "stars" in reviews else {},
    )


def topics_by_review(mentions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each review and topic, whose column `complains` says if any mention is negative."""
    complains = (mentions["label"] == NEGATIVE).groupby([mentions["review"], mentions["topic"]]).any()
    return complains.rename("complains").reset_index()


def _ratings(stars: pd.Series, by_review: pd.DataFrame) -> dict[str, Ratings]:
    rated = by_review[by_review["complains"]].join(stars, on="review", how="inner")
    total = stars.sum()
    return {
        topic: Ratings(own.mean(), len(own), (total - own.sum()) / (len(stars) - len(own)))
        for topic, own in rated.groupby("topic")["stars"]
        if _LEAST_RATINGS <= len(own) <= len(stars) - _LEAST_RATINGS
    }
