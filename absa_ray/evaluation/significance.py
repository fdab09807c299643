"""Test whether two models' scores differ by more than chance. docs/statistics.md gives the method and its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from absa_ray.evaluation.metrics import Metric, SplitResults

ALPHA = 0.05
RESAMPLES = 2000
_BATCH = 100  # resamples in memory at once

Verdict = Literal["better", "worse", "not distinguishable"]


@dataclass(frozen=True)
class Difference:
    estimate: float
    low: float
    high: float
    p_value: float

    def __str__(self) -> str:
        return f"{100 * self.estimate:+.2f} [{100 * self.low:+.2f}, {100 * self.high:+.2f}]"


def _sentence_variance(
    arm: Sequence[SplitResults], reference: Sequence[SplitResults], metric: Metric, resamples: int
) -> tuple[float, int]:
    """Return the variance of the difference over resamples of sentences, and its degrees of freedom.

    Every run is scored on the same resamples, which makes the bootstrap paired.
    """
    from scipy import stats

    sides = [[metric.counts(run).astype(float) for run in runs] for runs in (arm, reference)]
    sentences = len(sides[0][0])
    if sentences < 2:
        return 0.0, 1

    def gap(drawn: np.ndarray, axis: int) -> np.ndarray:
        times = np.apply_along_axis(np.bincount, axis, drawn, minlength=sentences).astype(float)  # [..., sentences]
        means = [np.mean([metric.of_counts(np.tensordot(times, run, 1)) for run in side], 0) for side in sides]
        return np.asarray(means[0] - means[1])

    bootstrap = stats.bootstrap(
        (np.arange(sentences),),
        gap,
        n_resamples=resamples,
        batch=_BATCH,
        method="percentile",  # only its standard error is used, and the default method would run a jackknife too
        random_state=np.random.default_rng(0),
    )
    return float(bootstrap.standard_error**2), sentences - 1


def difference(
    arm: Sequence[SplitResults], reference: Sequence[SplitResults], metric: Metric, resamples: int = RESAMPLES
) -> Difference:
    """Return the difference between two sides' mean scores over seeds, with its 95% interval and p-value.

    The variance is that of each side's seeds, if it has several, plus that of a paired bootstrap over sentences. The
    interval is Student's, with Welch-Satterthwaite degrees of freedom, since a few seeds give only a rough variance.
    SciPy's own Welch test cannot take that third variance.
    """
    from scipy import stats  # it takes a second, which a run that compares nothing is spared

    sides = [np.array([metric(run) for run in runs]) for runs in (arm, reference)]
    estimate = float(sides[0].mean() - sides[1].mean())
    parts = [(scores.var(ddof=1) / len(scores), len(scores) - 1) for scores in sides if len(scores) > 1]
    parts.append(_sentence_variance(arm, reference, metric, resamples))
    variance = sum(part for part, _ in parts)
    if variance < 1e-18:
        return Difference(estimate, estimate, estimate, float(abs(estimate) < 1e-9))
    freedom, error = variance**2 / sum(part**2 / count for part, count in parts), np.sqrt(variance)
    low, high = stats.t.interval(1 - ALPHA, freedom, estimate, error)
    return Difference(estimate, float(low), float(high), float(2 * stats.t.sf(abs(estimate) / error, freedom)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's step-down method. SciPy's only corrections control the false discovery rate."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(value) for value in np.minimum(adjusted, 1)]


def verdict(estimate: float, adjusted_p: float) -> Verdict:
    if adjusted_p >= ALPHA:
        return "not distinguishable"
    return "better" if estimate > 0 else "worse"
