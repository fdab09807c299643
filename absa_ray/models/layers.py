"""Layers that several models use. Shapes: B rows, N positions, D features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def pad(rows: Sequence[np.ndarray], value: float = 0) -> Tensor:
    """Stack arrays that differ in length along their first axis."""
    padded = np.full((len(rows), max(map(len, rows)), *rows[0].shape[1:]), value, rows[0].dtype)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    return torch.from_numpy(padded)


def length_mask(lengths: Sequence[int]) -> Tensor:
    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]  # [B, N]


def owners(counts: Sequence[int]) -> Tensor:
    """Return each item's group, for groups of these sizes laid end to end: [2, 1] gives [0, 0, 1]."""
    return torch.from_numpy(np.repeat(np.arange(len(counts)), counts))


def span_distance(spans: Tensor, size: int) -> Tensor:
    """Return the distance [B, size] of each position from each span [B, 2], which is 0 inside the span."""
    positions = torch.arange(size)
    return torch.maximum(spans[:, :1] - positions, positions - spans[:, 1:] + 1).clamp(min=0)


def dot_each(values: Tensor, vector: Tensor) -> Tensor:
    return torch.bmm(values, vector.unsqueeze(-1).to(values.dtype)).squeeze(-1)  # [B, N, D], [B, D] -> [B, N]


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.float().masked_fill(~mask, -torch.inf).softmax(-1)


def weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    return torch.bmm(weights.unsqueeze(1).to(values.dtype), values).squeeze(1)  # [B, N], [B, N, D] -> [B, D]


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return weighted_sum(mask / mask.sum(-1, keepdim=True), values)


def sum_groups(values: Tensor, groups: Tensor, size: int) -> Tensor:
    return values.new_zeros(size, *values.shape[1:]).index_add(0, groups, values)


class LSTM(nn.LSTM):
    """On a GPU it computes in float32. Autocast would choose float16, whose gradients underflow without a scaler."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs, hidden, batch_first=True)

    def forward(self, values: Tensor) -> Any:  # type: ignore[override]
        if not torch.is_autocast_enabled("cuda"):
            return super().forward(values)
        with torch.autocast("cuda", enabled=False):
            return super().forward(values.float())


class BiLSTM(nn.Module):
    """Two one-way LSTMs over padded rows. They equal a packed bidirectional LSTM, and have a fast CPU kernel."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.ahead = LSTM(inputs, hidden)
        self.back = LSTM(inputs, hidden)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        rows = torch.arange(len(mask), device=mask.device)[:, None]
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
        back = self.back(values[rows, mirrored])[0][rows, mirrored]
        return torch.cat([self.ahead(values)[0], back], -1)  # [B, N, 2 * hidden]


class AttentionPool(nn.Module):
    """Pools a sequence as Σ softmax_i(w·tanh(W x_i + b)) x_i."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(size, hidden), nn.Tanh(), nn.Linear(hidden, 1, bias=False))

    def weights(self, values: Tensor, mask: Tensor) -> Tensor:
        return masked_softmax(self.score(values).squeeze(-1), mask)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        return weighted_sum(self.weights(values, mask), values)
