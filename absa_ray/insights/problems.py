"""Group complaints into problems. docs/analysis.md gives the method.

A sample of the complaints is clustered, and a few examples then stand for each cluster. Every complaint joins the
problem whose examples it is most like, so time is linear in the complaints, and grouping.csv can carry a problem over.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from absa_ray.data.vectors import unit
from absa_ray.inference.topics import OTHER
from absa_ray.insights.complaints import ComplaintEmbedder, complaint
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


def group_complaints(negative: pd.DataFrame, embed: ComplaintEmbedder, known: Sequence[Problem] = ()) -> Grouped:
    """Give each negative mention a problem: one of `known`, a discovered one, OVERALL for a verdict, or OTHER."""
    cut = pd.DataFrame(list(map(complaint, negative["quote"])), negative.index, ["clause", "core"], object)
    complaints = cut.assign(review=negative["review"], sure=negative["confidence"] * negative["score"])
    asks = negative["quote"].map(lambda text: text.endswith("?")).astype(bool) & (complaints["core"] == "")
    # An imagined complaint mostly stands alone, so the doubt is whether the review has any.
    doubt = (1 - complaints["sure"]).astype(float).groupby(complaints["review"]).transform("prod")
    complaints["needs"] = np.where(asks, np.inf, JOINS + _DOUBT * (doubt - (1 - _SURE)).clip(lower=0))
    if complaints.empty:
        return Grouped(complaints.assign(problem=OTHER, typical=0.0)[["problem", "typical"]], list(known))
    distinct = complaints.sort_values("needs", kind="stable").drop_duplicates(["review", "clause"])
    sample = distinct.sample(min(SAMPLE, len(distinct)), random_state=0)
    plain, gists = embed(sample["clause"].tolist())
    mean = gists.mean(0) * min(1, _LONGEST_MEAN / max(float(np.linalg.norm(gists.mean(0))), 1e-9))

    def centred(texts: Sequence[str]) -> np.ndarray:
        return unit(embed(texts).gists - mean)

    def centres_of(problems: Sequence[Problem]) -> np.ndarray:
        return np.array([unit(centred(one.examples).mean(0)) for one in problems]).reshape(-1, len(mean))

    vectors, verdicts = unit(gists - mean), embed.are_verdicts(plain)
    problems, of_known, causes = (
        list(known),
        centres_of(known),
        np.flatnonzero(~verdicts & np.isfinite(sample["needs"])),
    )
    for members in _clusters(vectors[causes], sample.iloc[causes]):
        members = causes[members]
        chosen = members[_representative(vectors[members])]
        if (of_known @ (centre := unit(vectors[chosen].mean(0))) >= SAME).any():
            continue
        typical_first = sample.iloc[members[np.argsort(-vectors[members] @ centre, kind="stable")]]
        taken = {OVERALL, OTHER, *(one.name.casefold() for one in problems)}
        is_verdict = embed.are_verdicts(unit(plain[members].mean(0, keepdims=True))).item()
        name = OVERALL if is_verdict else name_of(typical_first, centre, centred, embed.names, taken)
        if not is_verdict and (ADVICE.search(name) or embed.are_verdicts(embed([name]).plain).item()):
            name = OTHER  # "do not recommend this bank" sums up complaints that share only a noun
        problems.append(Problem(name, tuple(sample["clause"].iloc[chosen])))

    names, centres = np.array([*(one.name for one in problems), OTHER], object), centres_of(problems)

    def compared(texts: Sequence[str], plain: np.ndarray, gists: np.ndarray) -> pd.DataFrame:
        nearest, cosine = _nearest(unit(gists - mean), centres)
        columns = {"problem": names[nearest], "typical": cosine, "verdict": embed.are_verdicts(plain)}
        return pd.DataFrame(columns, pd.Index(texts, object))

    sampled = set(sample["clause"])
    rest = [text for text in dict.fromkeys(distinct["clause"]) if text not in sampled]
    blocks = (rest[start : start + _BLOCK] for start in range(0, len(rest), _BLOCK))
    table = pd.concat(
        [compared(sample["clause"].tolist(), plain, gists), *(compared(one, *embed(one)) for one in blocks)]
    )
    table = table[~table.index.duplicated()].loc[complaints["clause"]].set_axis(complaints.index)
    problem = table["problem"].where(table["typical"] >= complaints["needs"], OTHER).mask(table["verdict"], OVERALL)
    return Grouped(table[["typical"]].assign(problem=problem), problems)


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
