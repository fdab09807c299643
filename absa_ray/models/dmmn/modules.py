"""DMMN-SDCM's three modules. Shapes: S windows, A aspects, M aspects of a window, N nodes, H the hidden size."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

import torch
from torch import Tensor, nn

from absa_ray.data.records import USUAL_LABELS, LabelSet
from absa_ray.errors import UserError
from absa_ray.models.layers import AttentionPool, BiLSTM, masked_softmax, weighted_sum


class Hop(nn.Module):
    """Attention over the visible nodes of the memory, then a highway gate. The first hop has no previous state."""

    def __init__(self, hidden: int, *, first: bool) -> None:
        super().__init__()
        # W [m; v; v_t] + b in two parts, so that a window's memory is projected once for all its aspects.
        self.memory = nn.Linear(2 * hidden, hidden, bias=False)
        self.question = nn.Linear((2 if first else 3) * hidden, hidden)
        self.score = nn.Linear(hidden, 1, bias=False)
        self.output = nn.Linear(2 * hidden, hidden)
        self.gate = None if first else nn.Linear(hidden, hidden, bias=False)
        self.gate_bias = nn.Parameter(torch.zeros(hidden))

    def forward(
        self, memory: Tensor, window: Tensor, visible: Tensor, target: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """memory: [S, N, 2H]. window: [A]. visible: [A, N]. target: [A, 2H]. state: [A, H]."""
        question = self.question(target if self.gate is None else torch.cat([state, target], -1))
        # Without the tanh the query would cancel in the softmax.
        scores = self.score(torch.tanh(self.memory(memory).index_select(0, window) + question[:, None]))
        alpha = masked_softmax(scores.squeeze(-1), visible)
        gate = torch.sigmoid(self.gate_bias if self.gate is None else self.gate(state) + self.gate_bias)
        read = self.output(weighted_sum(alpha, memory.index_select(0, window)))
        return gate * read + (1 - gate) * state, alpha


class InterAspect(nn.Module):
    """Combines u_i = λ_i [v_i; v_t] over the window's aspects, the target included, by attention or by a BiLSTM."""

    def __init__(self, hidden: int, kind: Literal["attention", "bilstm"]) -> None:
        super().__init__()
        self.score = nn.Linear(2 * hidden, 1, bias=False) if kind == "attention" else None
        if kind == "bilstm":
            self.lstm = BiLSTM(2 * hidden, hidden)

    def forward(self, pairs: Tensor, mask: Tensor, own: Tensor) -> tuple[Tensor, Tensor | None]:
        """pairs: [A, M, 2H]. mask: [A, M]. own: [A], the target's index among the M."""
        if self.score is None:
            return self.lstm(pairs, mask)[torch.arange(len(own), device=own.device), own], None
        weights = masked_softmax(self.score(pairs).squeeze(-1), mask)
        return weighted_sum(weights, pairs), weights


class Moment(nn.Module):
    """Estimates one moment, such as the mean, of the polarities of a window's aspects."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.pool = AttentionPool(2 * hidden, hidden)
        self.represent = nn.Linear(2 * hidden, hidden)
        self.estimate = nn.Linear(2 * hidden, 1)

    def forward(self, memory: Tensor, mask: Tensor, mean_state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the moment's representation z [S, H] and the logit of the moment's estimate [S]."""
        z = torch.tanh(self.represent(self.pool(memory, mask)))
        return z, self.estimate(torch.cat([z, mean_state], -1)).squeeze(-1)


def gold_moments(labels: Sequence[str], label_set: LabelSet = USUAL_LABELS) -> dict[str, float]:
    """Return the moments of the labels' polarities, which run from -1 to 1. Each moment is rescaled to [0, 1]."""
    if not (polarities := label_set.polarities):
        raise UserError(
            "DMMN's moments need labels on a scale. Add --ordered, or set model.moments.mean and .variance to 0."
        )
    values = [polarities[label] for label in labels]
    mean = fmean(values)
    return {
        "mean": (mean + 1) / 2,
        "variance": fmean((value - mean) ** 2 for value in values),
        "skewness": (fmean((value - mean) ** 3 for value in values) + 1) / 2,
    }
