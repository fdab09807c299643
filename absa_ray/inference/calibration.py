"""Temperature scaling: from a model's logits to probabilities that match its accuracy."""

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def fit_temperature(logits: np.ndarray, gold: np.ndarray) -> float:
    """Minimise the log loss. The range is bounded: a small dev set with no error would drive it to 0."""
    candidates = np.geomspace(0.5, 16, 101)
    rows = np.arange(len(gold))
    losses = [-np.log(softmax(logits / value)[rows, gold] + 1e-12).mean() for value in candidates]
    return float(candidates[np.argmin(losses)])
