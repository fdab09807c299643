"""Test whether two models' scores differ by more than chance. docs/statistics.md gives the method and its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from absa_ray.evaluation.metrics import Metric, SplitResults
from absa_ray.io.tables import Figures

ALPHA = 0.05
RESAMPLES = 2000
_BATCH = 100  # resamples in memory at once
_NOTHING, _LEAST_P = 1e-18, 1e-7

Verdict = Literal["better", "worse", "not distinguishable"]


@dataclass(frozen=True)
class Difference:
    estimate: float
    low: float
    high: float
    p_value: float

    @property
    def cell(self) -> Figures:
        estimate, low, high = (100 * value for value in (self.estimate, self.low, self.high))
        return Figures(f"{estimate:+.2f} [{low:+.2f}, {high:+.2f}]", {"": estimate, "low": low, "high": high})


def _resampled(runs: Sequence[SplitResults], metric: Metric, resamples: int) -> np.ndarray:
    """Score every run on the same resamples of sentences: [resamples, runs]."""
    counts = [metric.counts(run).astype(float) for run in runs]  # each [sentences, ...]
    draw, sentences, scores = np.random.default_rng(0), len(counts[0]), []
    for done in range(0, resamples, _BATCH):
        times = draw.multinomial(sentences, np.full(sentences, 1 / sentences), min(_BATCH, resamples - done))
        scores.append([metric.of_counts(np.tensordot(times.astype(float), run, 1)) for run in counts])
    return np.concatenate(scores, 1).T


def difference(
    arm: Sequence[SplitResults],
    reference: Sequence[SplitResults],
    metric: Metric,
    resamples: int = RESAMPLES,
    *,
    paired: bool = False,
) -> Difference:
    """Return the difference between two sides' mean scores over seeds, with its 95% interval and p-value.

    With `paired`, both sides have the same seeds in the same order.
    """
    from scipy import optimize, stats  # it takes a second, which a run that compares nothing is spared

    runs = [*arm, *reference]
    scores = np.vstack([list(map(metric, runs)), _resampled(runs, metric, resamples)])  # row 0 is the split itself
    own, other = scores[:, : len(arm)], scores[:, len(arm) :]
    gaps = own.mean(1) - other.mean(1)
    estimate, of_sentences = float(gaps[0]), gaps[1:].var(ddof=1)

    series = [
        one for one in ([own - other] if paired else [own, other]) if one.shape[1] > 1
    ]  # each [1 + resamples, seeds]
    parts = np.array([one[0].var(ddof=1) / one.shape[1] for one in series])
    of_seeds, freedom = parts.sum(), 1.0
    if of_seeds > _NOTHING:  # Welch's degrees of freedom, which for pairs are their number less one
        freedom = of_seeds**2 / sum(part**2 / (one.shape[1] - 1) for part, one in zip(parts, series))
    # One seed's chance errors on single sentences are in both variances.
    in_both = sum((one[1:] - one[1:].mean(0)).var(1, ddof=1).mean() / one.shape[1] for one in series)
    sentence_freedom = max(len(metric.counts(arm[0])) - 1, 1)

    def margin(alpha: float) -> float:
        """Each variance gets its own quantile (Banerjee's rule). One pooled quantile is too small with few seeds."""
        few, many = stats.t.isf(alpha / 2, [freedom, sentence_freedom]) ** 2
        return float(max(few * of_seeds + many * max(of_sentences - in_both, 0), many * of_sentences) ** 0.5)

    if of_seeds + of_sentences < _NOTHING:
        return Difference(estimate, estimate, estimate, float(abs(estimate) < 1e-9))
    p_value = 0.0
    if margin(_LEAST_P) > abs(estimate):
        p_value = (
            optimize.brentq(lambda alpha: margin(alpha) - abs(estimate), _LEAST_P, 1, xtol=1e-7)
            if abs(estimate) > 1e-9
            else 1
        )
    return Difference(estimate, estimate - margin(ALPHA), estimate + margin(ALPHA), float(p_value))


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
