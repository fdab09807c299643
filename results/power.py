"""Simulate how often the test of two arms finds a difference, with and without one: python -m results.power"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from absa_ray.evaluation.metrics import MACRO_F1, SplitResults
from absa_ray.evaluation.significance import ALPHA, difference
from results import tables

_SENTENCES, _RESAMPLES = 400, 200
_GRIDS = {0.0: 2000, 0.17: 500}  # by the second arm's advantage in ease; 0.17 is 3.4 points of macro-F1


def simulated_arms(
    rng: np.random.Generator, gaps: Sequence[float], seeds: int, shared: float, luck: float = 0.08, taste: float = 0.3
) -> list[list[SplitResults]]:
    """Return each arm's runs. An aspect is classified correctly if its ease is positive.

    Ease is the sum of the sentence's own, the arm's `gaps` and `taste` for that sentence, the seed's `luck`, and the
    seed's noise on that aspect. `shared` is the correlation of the last two between the arms' runs of one seed.
    """
    sentence = np.repeat(np.arange(_SENTENCES), rng.integers(1, 3, _SENTENCES))
    gold, ease = rng.integers(3, size=len(sentence)), rng.normal(1.1, 1.2, _SENTENCES)

    def noise() -> np.ndarray:
        return rng.normal(0, luck, (seeds, 1)) + rng.normal(0, 0.7, (seeds, len(gold)))

    common, arms = noise(), []
    for gap in gaps:
        own = (ease + rng.normal(gap, taste, _SENTENCES))[sentence]
        right = own + shared**0.5 * common + (1 - shared) ** 0.5 * noise() > 0
        arms.append([SplitResults(sentence, gold, np.eye(3)[np.where(one, gold, (gold + 1) % 3)]) for one in right])
    return arms


def _welch_p(arms: Sequence[Sequence[SplitResults]], rng: np.random.Generator) -> float:
    """The plain alternative: each arm's variance over seeds, plus that of a bootstrap over sentences."""
    counts = np.array([[MACRO_F1.counts(run) for run in runs] for runs in arms])  # [arms, seeds, sentences, ...]
    scores = MACRO_F1.of_counts(counts.sum(2))
    draws = rng.multinomial(_SENTENCES, np.full(_SENTENCES, 1 / _SENTENCES), _RESAMPLES)
    resampled = MACRO_F1.of_counts(np.tensordot(draws, counts, (1, 2))).mean(2)
    seeds = scores.shape[1]
    parts = np.array([*scores.var(1, ddof=1) / seeds, np.diff(resampled).var(ddof=1)])
    freedom = parts.sum() ** 2 / (parts**2 / [seeds - 1, seeds - 1, _SENTENCES - 1]).sum()
    return float(2 * stats.t.sf(abs(np.diff(scores.mean(1))[0]) / parts.sum() ** 0.5, freedom))


def _rows() -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    for seeds, shared in product((3, 5), (0.9, 0.5, 0.0)):
        row: dict[str, object] = {"Seeds": seeds, "Correlation": shared}
        for gap, grids in _GRIDS.items():
            found = np.zeros(2)
            for _ in range(grids):
                arms = simulated_arms(rng, [0, gap], seeds, shared)
                paired = difference(arms[1], arms[0], MACRO_F1, _RESAMPLES, paired=True).p_value
                found += np.array([paired, _welch_p(arms, rng)]) < ALPHA
            subject = "Gap found" if gap else "False alarms"
            row |= {f"{subject}, {test}": f"{share:.1%}" for test, share in zip(("paired", "unpaired"), found / grids)}
        yield row


if __name__ == "__main__":
    tables.store("power", pd.DataFrame(_rows()))
