"""Group complaints into problems. docs/analysis.md gives the method.

A sample of the complaints is clustered, and a few examples then stand for each cluster. Every complaint joins the
problem whose examples it is most like, so time is linear in the complaints, and grouping.csv can carry a problem over.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from absa_ray.data.vectors import unit
from absa_ray.inference.topics import OTHER
from absa_ray.insights.complaints import Complaint, ComplaintEmbedder, complaint
from absa_ray.insights.grouping import OVERALL, Problem
from absa_ray.insights.problem_names import name_of
from absa_ray.insights.verdicts import ADVICE

SAMPLE, MOST_PROBLEMS, LEAST_REVIEWS = 4000, 60, 3
LINKED = 0.25  # the least mean cosine between the complaints of two clusters that are joined
JOINS = 0.36  # the least cosine between a complaint and its problem, if the model is sure that the review complains
_SURE, _DOUBT = 0.8, 0.8  # below the confidence _SURE, that cosine rises by _DOUBT times the shortfall
SAME = 0.55  # two problems with this cosine are one
_ROUNDS, _EXAMPLES, _BLOCK = 3, 12, 8192
_LONGEST_MEAN = 0.35  # of varied complaints. A longer mean is one problem's, which centring must not erase


class Grouped(NamedTuple):
    mentions: pd.DataFrame  # for each negative mention, its `problem`, and the cosine with it, `typical`
    problems: list[Problem]  # the user's, then the discovered ones


class _Space:
    """Complaints as vectors, less the mean of a sample of them: what all complaints share tells none apart."""

    def __init__(self, embed: ComplaintEmbedder, sample: Sequence[str]) -> None:
        self.embed, mean = embed, embed(sample).gists.mean(0)
        self._mean = mean * min(1, _LONGEST_MEAN / max(float(np.linalg.norm(mean)), 1e-9))

    def with_plain(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        plain, gists = self.embed(texts)
        return unit(gists - self._mean), plain

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return self.with_plain(texts)[0]

    def centres(self, problems: Sequence[Problem]) -> np.ndarray:
        return np.array([unit(self(one.examples).mean(0)) for one in problems]).reshape(-1, len(self._mean))


def group_complaints(negative: pd.DataFrame, embed: ComplaintEmbedder, known: Sequence[Problem] = ()) -> Grouped:
    """Give each negative mention a problem: one of `known`, a discovered one, OVERALL for a verdict, or OTHER."""
    if negative.empty:
        return Grouped(negative.assign(problem=OTHER, typical=0.0)[["problem", "typical"]], list(known))
    complaints = _complaints(negative)
    distinct = complaints.sort_values("needs", kind="stable").drop_duplicates(["review", "clause"])
    sample = distinct.sample(min(SAMPLE, len(distinct)), random_state=0)
    space = _Space(embed, sample["clause"].tolist())
    problems = [*known, *_discovered(sample, space, known)]
    table = _compared(list(dict.fromkeys(distinct["clause"])), space, problems)
    table = table.loc[complaints["clause"]].set_axis(complaints.index)
    problem = table["problem"].where(table["typical"] >= complaints["needs"], OTHER).mask(table["verdict"], OVERALL)
    return Grouped(table[["typical"]].assign(problem=problem), problems)


def _complaints(negative: pd.DataFrame) -> pd.DataFrame:
    """Return each mention's `Complaint`, its review, how `sure` the model is, and the cosine that it `needs`."""
    cut = pd.DataFrame(list(map(complaint, negative["quote"])), negative.index, Complaint._fields, object)
    sure = (negative["confidence"] * negative["score"]).astype(float)
    # An imagined complaint mostly stands alone, so what counts is the chance that its review has any.
    of_review = 1 - (1 - sure).groupby(negative["review"]).transform("prod")
    needs = np.where(cut["asks"], np.inf, JOINS + _DOUBT * (_SURE - of_review).clip(lower=0))
    return cut.assign(review=negative["review"], sure=sure, needs=needs)


def _discovered(sample: pd.DataFrame, space: _Space, known: Sequence[Problem]) -> Iterator[Problem]:
    """Yield each cluster that is none of the `known` problems. One that names no cause is OVERALL or OTHER."""
    embed, (vectors, plain) = space.embed, space.with_plain(sample["clause"].tolist())
    causes = np.flatnonzero(~embed.are_verdicts(plain) & np.isfinite(sample["needs"]))
    of_known, taken = space.centres(known), {OVERALL, OTHER, *(one.name.casefold() for one in known)}
    for members in (causes[own] for own in _clusters(vectors[causes], sample.iloc[causes])):
        chosen = members[_representative(vectors[members])]
        if (of_known @ (centre := unit(vectors[chosen].mean(0))) >= SAME).any():
            continue
        name = OVERALL
        if not embed.are_verdicts(unit(plain[members].mean(0, keepdims=True))).item():
            typical_first = sample.iloc[members[np.argsort(-vectors[members] @ centre, kind="stable")]]
            name = name_of(typical_first, centre, space, embed, taken)
            if ADVICE.search(name) or embed.are_verdicts(embed([name]).plain).item():
                name = OTHER  # "do not recommend this bank" sums up complaints that share only a noun
        taken.add(name.casefold())
        yield Problem(name, tuple(sample["clause"].iloc[chosen]))


def _compared(clauses: Sequence[str], space: _Space, problems: Sequence[Problem]) -> pd.DataFrame:
    """Return, by clause, the nearest `problem`, how `typical` of it the clause is, and whether it is a `verdict`."""
    names, centres, blocks = np.array([*(one.name for one in problems), OTHER], object), space.centres(problems), []
    for start in range(0, len(clauses), _BLOCK):
        vectors, plain = space.with_plain(texts := clauses[start : start + _BLOCK])
        nearest, cosine = _nearest(vectors, centres)
        columns = {"problem": names[nearest], "typical": cosine, "verdict": space.embed.are_verdicts(plain)}
        blocks.append(pd.DataFrame(columns, pd.Index(texts, object)))
    return pd.concat(blocks)


def _nearest(vectors: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each vector's nearest centre, or -1 if there is none, and the cosine with it."""
    if not len(centres):
        return np.full(len(vectors), -1), np.zeros(len(vectors))
    cosines = vectors @ centres.T
    return cosines.argmax(1), cosines.max(1)


def _linked(vectors: np.ndarray, least: float) -> list[np.ndarray]:
    """Cluster by average linkage, and return each cluster's indices."""
    if len(vectors) < 2:
        return [np.arange(len(vectors))] * len(vectors)
    tree = hierarchy.linkage(squareform((1 - vectors @ vectors.T).clip(0), checks=False), "average")
    labels = hierarchy.fcluster(tree, 1 - least, "distance")
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _clusters(vectors: np.ndarray, complaints: pd.DataFrame) -> list[np.ndarray]:
    """Return the largest clusters. Linkage misses members and splits some problems, so a few rounds mend both."""
    reviews, needs = complaints["review"].to_numpy(), complaints["needs"].to_numpy()

    def largest(clusters: list[np.ndarray], most: int) -> list[np.ndarray]:
        return sorted((one for one in clusters if len(set(reviews[one])) >= LEAST_REVIEWS), key=len, reverse=True)[
            :most
        ]

    def centres(clusters: list[np.ndarray]) -> np.ndarray:
        return np.array([unit(vectors[one].mean(0)) for one in clusters])

    clusters = _linked(vectors, LINKED)
    for _ in range(_ROUNDS):
        nearest, cosine = _nearest(vectors, centres(clusters := largest(clusters, 2 * MOST_PROBLEMS)))
        clusters = largest(
            [np.flatnonzero((nearest == at) & (cosine >= needs)) for at in range(len(clusters))], len(clusters)
        )
        clusters = [np.concatenate([clusters[at] for at in same]) for same in _linked(centres(clusters), SAME)]
    return largest(clusters, MOST_PROBLEMS)


def _representative(vectors: np.ndarray) -> list[int]:
    """Choose examples one by one, each to bring their mean closest to the mean of all (kernel herding)."""
    centre, total, chosen = unit(vectors.mean(0)), np.zeros_like(vectors[0]), list[int]()
    for _ in range(min(_EXAMPLES, len(vectors))):
        cosines = unit(total + vectors) @ centre
        cosines[chosen] = -np.inf
        chosen.append(int(cosines.argmax()))
        total += vectors[chosen[-1]]
    return chosen
