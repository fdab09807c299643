"""Which settings of a search matter: the share of the scores' ranks that each explains, tested by shuffling."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from absa_ray.evaluation.significance import ALPHA, holm

_SHUFFLES = 5000


class Importance(NamedTuple):
    share: float  # of the variance of the scores' ranks
    noise: float  # the share that shuffled scores exceed one time in twenty
    p_value: float  # after Holm's correction across the settings

    @property
    def above_noise(self) -> bool:
        return self.p_value < ALPHA


def _fit(values: Sequence[Any]) -> np.ndarray:
    """Return the matrix that fits scores to a setting: a parabola in a number's rank, or a mean for each choice."""
    from scipy.stats import rankdata

    if all(type(value) in (int, float) for value in values):
        basis = np.vander(rankdata(values) / len(values), 3)
    else:
        basis = np.array(
            [[repr(value) == kind for kind in dict.fromkeys(map(repr, values))] for value in values], float
        )
    return basis @ np.linalg.pinv(basis)


def importances(samples: Sequence[Mapping[str, Any]], scores: Sequence[float]) -> dict[str, Importance]:
    """Rate each setting by itself. Ranks are used, so that one trial that fails to learn does not decide all."""
    from scipy.stats import rankdata

    if len(set(scores)) < 2:
        return {}
    ranks = rankdata(scores) - (len(scores) + 1) / 2
    orders = np.vstack([ranks, np.random.default_rng(0).permuted(np.tile(ranks, (_SHUFFLES, 1)), axis=1)])
    shares = {key: ((orders @ _fit([one[key] for one in samples])) ** 2).sum(1) / (ranks @ ranks) for key in samples[0]}
    adjusted = holm([np.mean(own >= own[0] - 1e-9) for own in shares.values()])
    return {
        key: Importance(float(own[0]), float(np.quantile(own[1:], 1 - ALPHA)), p)
        for (key, own), p in zip(shares.items(), adjusted)
    }
