"""Estimate how much each problem lowers the mean rating, from one regression of the rating on all problems."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

LEAST_RATINGS = 3  # of a problem's reviews, and of the reviews without any complaint
_BLOCK = 20_000  # reviews at a time


class Cost(NamedTuple):
    """The stars by which the mean of all ratings is lower, with its 95% confidence interval."""

    stars: float
    low: float
    high: float


def costs(stars: pd.Series, complaints: pd.DataFrame) -> dict[str, Cost]:
    """Return each problem's cost: its coefficient times its share of the rated reviews.

    `stars` is indexed by review, and `complaints` has a row for each review and problem. The costs add up to the gap
    between the mean rating and the regression's rating for a review without complaints, so there must be some.
    """
    stars = stars.dropna()
    rated = complaints[complaints["review"].isin(stars.index)]
    if stars.nunique() < 2 or rated.empty or len(stars) - rated["review"].nunique() < LEAST_RATINGS:
        return {}
    columns, names = pd.factorize(rated["problem"])
    count, ratings = len(stars), stars.to_numpy(float)
    has = sparse.csr_array(
        (np.ones(len(rated)), (stars.index.get_indexer(rated["review"]), columns)), (count, len(names))
    )
    design = sparse.hstack([has, np.ones((count, 1))], format="csr")
    inverse = np.linalg.pinv((design.T @ design).toarray(), hermitian=True)
    coefficients, sizes = inverse @ (design.T @ ratings), np.bincount(columns)
    shares, variance = sizes / count, np.zeros(len(names))
    # Sum the squares of each review's influence on the cost, through the coefficient (HC3) and through the share.
    for start in range(0, count, _BLOCK):
        rows = design[start : start + _BLOCK].toarray()
        weights = rows @ inverse
        leverage = (weights * rows).sum(1).clip(max=0.9)
        residuals = (ratings[start : start + _BLOCK] - rows @ coefficients) / (1 - leverage)
        influence = shares * weights[:, :-1] * residuals[:, None] + coefficients[:-1] * (rows[:, :-1] - shares) / count
        variance += (influence**2).sum(0)
    lost, margins = -coefficients[:-1] * shares, stats.t.ppf(0.975, np.maximum(sizes - 1, 1)) * np.sqrt(variance)
    return {
        name: Cost(float(cost), float(cost - margin), float(cost + margin))
        for name, cost, margin, size in zip(names, lost, margins, sizes)
        if size >= LEAST_RATINGS
    }
