"""Learn topics from reviews that are labelled only as a whole. The encoder is not changed.

Each mention is under one topic or none, by a softmax of its cosines. A review is about a topic unless all of its
mentions are under others (a noisy-or). Shapes: M mentions, R reviews, T topics, E the embedder's size.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from absa_ray.inference.topics import FITS

_SCALE = 12.0  # of a cosine, to make a logit
_SHIFT_PENALTY, _OFFSET_PENALTY = 0.2, 0.1  # on the squares of the corrections, as logits
_NOISE, _UNHEARD = 0.02, 0.01  # the chances that a mention's topic is not marked, and that a topic has no mention


def fit_corrections(
    mentions: np.ndarray, cosines: np.ndarray, reviews: np.ndarray, about: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return what to add to each topic's embedding [T, E], and to the cosines with it [T].

    mentions: [M, E]. cosines: [M, T], uncorrected. reviews: [M], each mention's. about: [R, T], 1, 0 or NaN if unknown.
    """
    vectors, start, gold = (
        torch.tensor(one, dtype=torch.float64) for one in (mentions, _SCALE * (cosines - FITS), about)
    )
    owners, topics = torch.tensor(reviews, dtype=torch.long), about.shape[1]
    shifts, offsets = (start.new_zeros(shape, requires_grad=True) for shape in ((topics, vectors.shape[1]), (topics,)))
    optimizer = torch.optim.LBFGS([shifts, offsets], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        under = functional.pad(start + vectors @ shifts.T + offsets, (0, 1)).softmax(1)[:, :-1]  # [M, T]
        absent = torch.zeros_like(gold).index_add(0, owners, torch.log1p(-(1 - _NOISE) * under)) - _UNHEARD  # a log
        likelihood = torch.where(gold == 1, torch.log(-torch.expm1(absent)), absent)[~gold.isnan()].sum()
        total = _SHIFT_PENALTY * shifts.square().sum() + _OFFSET_PENALTY * offsets.square().sum() - likelihood
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    return shifts.detach().numpy() / _SCALE, offsets.detach().numpy() / _SCALE
