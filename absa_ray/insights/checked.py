"""Correct the topics' shares with reviews that a person has checked: prediction-powered inference."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from absa_ray.data.records import LABELS
from absa_ray.data.topic_sheets import TopicLabels
from absa_ray.insights.shares import wilson

NEGATIVE, _, POSITIVE = range(len(LABELS))
_CAUTION = 4  # with this many checked cases of the rarer outcome, half of the model's apparent help is believed


class Share(NamedTuple):
    share: float
    low: float
    high: float


class Accuracy(NamedTuple):
    """Counts among the checked reviews."""

    right: int
    heard: int
    checked: int  # that the person marked


class CheckedTopic(NamedTuple):
    complaining: Share  # of all reviews
    praising: Share
    negative: Share | None  # of the reviews about the topic, if any of those is checked


class Sample(NamedTuple):
    """A random sample of an export's reviews, with a person's labels."""

    population: pd.Index  # the reviews that it was drawn from
    reviews: list[int]
    labels: list[TopicLabels]
    topics: Sequence[str]
    learnt: bool = False  # whether the model trained on it, so that its answers there are too good


@dataclass(frozen=True)
class Checked:
    sample: Sample
    topics: dict[str, CheckedTopic]  # by their names in lower case
    complaints: Accuracy  # of pairs of a review and a topic
    opinions: Accuracy  # of a review, a topic and a label other than neutral

    def of(self, topic: str) -> CheckedTopic | None:
        return self.topics.get(topic.casefold())


def corrected_share(true: np.ndarray, heard: np.ndarray, checked: Sequence[int] | np.ndarray) -> Share:
    """Estimate which share of the reviews in scope have some property, as PPI++ does.

    `true` is [checked, 2] and `heard` [reviews, 2]: whether a review has the property, and whether it is in scope.
    The checked reviews' own share moves by as much as the model says that they are unlike the rest, times a weight that
    is 0 for a useless model. The interval is Wilson's, for as many checked reviews as would give the same variance.
    """
    some, of = true.sum(0)
    own = some / of
    error, proxy = true @ [1, -own], heard @ [1, -own]
    weight = np.clip(np.mean(error * proxy[checked]) / proxy.var(), 0, 1) if proxy.var() > 0 else 0
    share = float(np.clip(own + weight * (proxy.mean() - proxy[checked].mean()) / true[:, 1].mean(), 0, 1))
    if len(true) == len(heard):
        return Share(share, share, share)
    rarer = min(some, of - some)
    left = min((error - weight * proxy[checked]).var() / error.var(), 1) if rarer else 1
    left = (rarer * left + _CAUTION) / (rarer + _CAUTION) * (1 - len(true) / len(heard))
    low, high = wilson(np.array(share), of / left)
    return Share(share, float(low), float(high))


def as_array(labels: Sequence[TopicLabels], topics: Sequence[str]) -> np.ndarray:
    """Return [reviews, topics, labels]: whether each review has that label for that topic."""
    has, columns = np.zeros((len(labels), len(topics), len(LABELS)), bool), _columns(topics)
    for row, own in enumerate(labels):
        for topic, label in own:
            has[row, columns[topic.casefold()], LABELS.index(label)] = True
    return has


def _columns(topics: Collection[str]) -> dict[str, int]:
    return {topic.casefold(): at for at, topic in enumerate(topics)}


def _accuracy(heard: np.ndarray, true: np.ndarray) -> Accuracy:
    return Accuracy(int((heard & true).sum()), int(heard.sum()), int(true.sum()))


def check(sample: Sample, mentions: pd.DataFrame) -> Checked:
    heard = np.zeros((len(sample.population), len(sample.topics), len(LABELS)), bool)
    places = pd.DataFrame(
        {
            "review": sample.population.get_indexer(mentions["review"]),
            "topic": mentions["topic"].map(str.casefold).map(_columns(sample.topics)),
            "label": mentions["label"].map({label: at for at, label in enumerate(LABELS)}),
        }
    ).dropna()
    heard[*places[places["review"] >= 0].to_numpy(int).T] = not sample.learnt
    true, rows = as_array(sample.labels, sample.topics), sample.population.get_indexer(sample.reviews)

    def share(topic: int, label: int, *, of_all: bool) -> Share:
        pairs = (
            np.stack([has[:, topic, label], has[:, topic].any(1) | of_all], 1).astype(float) for has in (true, heard)
        )
        return corrected_share(next(pairs), next(pairs), rows)

    topics = {
        name.casefold(): CheckedTopic(
            share(at, NEGATIVE, of_all=True),
            share(at, POSITIVE, of_all=True),
            share(at, NEGATIVE, of_all=False) if true[:, at].any() else None,
        )
        for at, name in enumerate(sample.topics)
    }
    totals = (_accuracy(heard[rows][..., own], true[..., own]) for own in ([NEGATIVE], [NEGATIVE, POSITIVE]))
    return Checked(sample, topics, *totals)
