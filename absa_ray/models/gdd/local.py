"""GDD's local branch (eq. 1-6). Shapes: S windows, A aspects, T words of aspects, N words, D features."""

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from absa_ray.models.layers import dot_each, masked_mean, masked_softmax, sum_groups, weighted_sum


def gaussian_mask(distance: Tensor, sigma: Tensor, interval: float) -> Tensor:
    """The density of N(0, σ²) at `distance * interval` (eq. 2-3). distance: [A, N]. sigma: [A, 1]."""
    return (-0.5 * (distance * interval / sigma) ** 2).exp() / (sigma * math.sqrt(2 * math.pi))


class Sigma(nn.Module):
    """Predicts the mask's width σ (eq. 1). It has a floor, as the density at 0 grows without bound when σ shrinks."""

    def __init__(self, size: int, hidden: int, floor: float) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(size, hidden), nn.ReLU(), nn.Linear(hidden, 1))
        self.floor = floor

    @torch.no_grad()
    def start_at(self, sigma: float) -> None:
        last: Any = self.network[-1]
        last.bias.fill_(math.log(math.expm1(max(sigma - self.floor, 0.05))))

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        return functional.softplus(self.network(masked_mean(words, mask)).float()) + self.floor  # [S, 1]


class SelfAttention(nn.Module):
    """Self-attention (eq. 5-6), averaged over the aspect's positions.

    Only those positions' queries are needed. Centring the keys shifts a row of scores by a constant, so it is
    left out. Wk moves to the query's side and Wv past the sum, so no matrix is applied to every word.
    """

    def __init__(self, size: int, kind: Literal["covariance", "original"]) -> None:
        super().__init__()
        self.query = nn.Linear(size, size, bias=False)
        self.key = nn.Linear(size, size, bias=False)
        self.value = nn.Linear(size, size, bias=False)
        self.centred = kind == "covariance"

    @torch.no_grad()
    def start_on_the_aspect(self) -> None:
        """Use identity matrices: a word then attends most to itself, so the result is near the aspect's vector."""
        for layer in (self.query, self.key, self.value):
            nn.init.eye_(layer.weight)
        self.query.weight.mul_(2)

    def matrix(self, masked: Tensor) -> Tensor:
        """Return every word's attention to every word, [N, N], for one aspect's H_G without padding, [N, D]."""
        asking = masked - masked.mean(0) if self.centred else masked
        return (self.query(asking) @ self.key(masked).T / math.sqrt(masked.shape[-1])).softmax(-1)

    def forward(self, masked: Tensor, real: Tensor, aspect: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
        """masked: H_G, [A, N, D]. real: [A, N]. aspect, position: [T]. Returns [A, D] and the weights [A, N]."""
        asking = masked[aspect, position]  # [T, D]
        if self.centred:
            asking = asking - masked_mean(masked, real).index_select(0, aspect)
        probes = self.query(asking) @ self.key.weight / math.sqrt(masked.shape[-1])
        scores = dot_each(masked.index_select(0, aspect), probes)  # [T, N]
        weights = sum_groups(masked_softmax(scores, real[aspect]), aspect, len(masked))
        weights = weights / sum_groups(torch.ones_like(aspect), aspect, len(masked))[:, None]
        return self.value(weighted_sum(weights, masked)), weights
