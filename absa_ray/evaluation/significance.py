"""Is an arm's difference from the full model real? docs/statistics.md gives the method and its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from absa_ray.evaluation.metrics import Metric, SplitResults

ALPHA = 0.05
RESAMPLES = 2000

Verdict = Literal["better", "worse", "not distinguishable"]


@dataclass(frozen=True)
class Difference:
    estimate: float
    low: float
    high: float
    p_value: float

    def __str__(self) -> str:
        return f"{100 * self.estimate:+.2f} [{100 * self.low:+.2f}, {100 * self.high:+.2f}]"


def _resampled(runs: Sequence[SplitResults], metric: Metric, resamples: int) -> np.ndarray:
    """[resamples, runs]. All runs, in every call, see the same draws of sentences: that is the pairing."""
    counts = [metric.counts(run).astype(float) for run in runs]  # their shapes differ where their labels do
    rng, size = np.random.default_rng(0), len(counts[0])
    flat = np.concatenate([own.reshape(size, -1) for own in counts], 1)
    totals = np.array([np.bincount(rng.integers(size, size=size), minlength=size) @ flat for _ in range(resamples)])
    parts = np.split(totals, np.cumsum([own[0].size for own in counts])[:-1], 1)
    return np.stack([metric.of_counts(part.reshape(-1, *own.shape[1:])) for part, own in zip(parts, counts)], 1)


def difference(
    arm: Sequence[SplitResults], full: Sequence[SplitResults], metric: Metric, resamples: int = RESAMPLES
) -> Difference:
    """Of the means over seeds; a side of one run counts as that very model, with no variance of seeds.

    Its variance is that of the seeds on each side plus that of a paired bootstrap over sentences. The interval
    is Student's, with Welch-Satterthwaite degrees of freedom, since a few seeds give only a rough variance.
    """
    sides = [np.array([metric(run) for run in runs]) for runs in (arm, full)]
    estimate = float(sides[0].mean() - sides[1].mean())
    resampled = _resampled([*arm, *full], metric, resamples)
    paired = resampled[:, : len(arm)].mean(1) - resampled[:, len(arm) :].mean(1)

    parts = [(scores.var(ddof=1) / len(scores), len(scores) - 1) for scores in sides if len(scores) > 1]
    parts.append((paired.var(ddof=1), max(len(metric.counts(arm[0])) - 1, 1)))
    variance = sum(part for part, _ in parts)
    if variance < 1e-18:
        return Difference(estimate, estimate, estimate, float(abs(estimate) < 1e-9))
    freedom = variance**2 / sum(part**2 / count for part, count in parts)
    error = np.sqrt(variance)
    margin = float(stats.t.ppf(1 - ALPHA / 2, freedom) * error)
    p_value = float(2 * stats.t.sf(abs(estimate) / error, freedom))
    return Difference(estimate, estimate - margin, estimate + margin, p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(value) for value in np.minimum(adjusted, 1)]


def verdict(estimate: float, adjusted_p: float) -> Verdict:
    if adjusted_p >= ALPHA:
        return "not distinguishable"
    return "better" if estimate > 0 else "worse"
