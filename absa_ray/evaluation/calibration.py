"""Calibration: make a model's probabilities match how often it is right. It changes no label and no span."""

from collections.abc import Iterable, Sequence
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np

Scale = tuple[float, float]  # the slope and intercept of Platt's scaling
UNSCALED = (1.0, 0.0)


class Calibration(NamedTuple):
    temperature: float  # of the labels' logits
    confidence: Scale | None = None  # of extracted aspects' probabilities
    opinion_confidence: Scale | None = None  # of unnamed opinions' probabilities


def _mean_scale(scales: Iterable[Scale | None]) -> Scale | None:
    known = list(filter(None, scales))
    return (fmean(slope for slope, _ in known), fmean(shift for _, shift in known)) if known else None


def mean_calibration(calibrations: Sequence[Calibration]) -> Calibration:
    temperatures, *scales = zip(*calibrations)
    return Calibration(geometric_mean(temperatures), *map(_mean_scale, scales))


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def fit_temperature(logits: np.ndarray, gold: np.ndarray) -> float:
    """Return the temperature with the least log loss, within bounds: a dev set with no error would drive it to 0."""
    candidates = np.geomspace(0.5, 16, 101)
    rows = np.arange(len(gold))
    losses = [-np.log(softmax(logits / value)[rows, gold] + 1e-12).mean() for value in candidates]
    return float(candidates[np.argmin(losses)])


def scaled(probabilities: np.ndarray | float, scale: Scale | None) -> np.ndarray:
    slope, shift = scale or UNSCALED
    bounded = np.clip(probabilities, 1e-6, 1 - 1e-6)
    return np.asarray(1 / (1 + np.exp(-slope * np.log(bounded / (1 - bounded)) - shift)))


def fit_scale(probabilities: np.ndarray, right: np.ndarray) -> Scale:
    """Fit Platt's scaling by log loss. A penalty pulls it towards no change, which matters if spans are few."""
    from scipy.optimize import minimize

    def loss(scale: Scale) -> float:
        fitted = scaled(probabilities, (scale[0], scale[1]))
        return float(-np.log(np.where(right, fitted, 1 - fitted) + 1e-12).sum() + np.log(scale[0]) ** 2 + scale[1] ** 2)

    slope, shift = minimize(loss, UNSCALED, bounds=[(0.125, 4), (-3, 3)]).x.round(3).tolist()
    return slope, shift
