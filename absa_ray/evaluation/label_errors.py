"""Find likely label errors from cross-validated predictions, by the rule of "Confident Learning"."""

import numpy as np


def likely_errors(gold: np.ndarray, probabilities: np.ndarray) -> list[int]:
    """Return the aspects whose label is in doubt, the least likely label first. probabilities: [aspects, labels].

    An aspect counts if the model prefers another label, and gives that label at least the probability that it gives
    it on average where it is the gold one. So a label that the model predicts too readily needs more to count.
    """
    rows, predicted = np.arange(len(gold)), probabilities.argmax(1)
    of_gold, labels = probabilities[rows, gold], probabilities.shape[1]
    usual = np.bincount(gold, of_gold, labels) / np.maximum(np.bincount(gold, minlength=labels), 1)
    doubted = rows[(predicted != gold) & (probabilities[rows, predicted] >= usual[predicted])]
    return [int(at) for at in sorted(doubted, key=lambda at: of_gold[at])]
