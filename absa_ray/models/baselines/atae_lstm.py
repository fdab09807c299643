"""ATAE-LSTM: Attention-based LSTM for Aspect-level Sentiment Classification."""

import torch
from torch import nn

from absa_ray.models.base import Explanation, Output
from absa_ray.models.baselines.on_vectors import VectorBatch, VectorModel
from absa_ray.models.layers import LSTM, AttentionPool, masked_mean, weighted_sum


class ATAELSTM(VectorModel):
    """An LSTM reads each word joined with the aspect's vector, and attention pools its states.

    The paper also adds the aspect to the attention's scores. That term cancels in the softmax, so it is left out.
    """

    def build(self, size: int, hidden: int, classes: int) -> None:
        self.lstm = LSTM(2 * size, hidden)
        self.attention = AttentionPool(hidden, hidden)
        self.join = nn.Linear(2 * hidden, hidden)
        self.classifier = nn.Linear(hidden, classes)

    def forward(self, batch: VectorBatch, explain: bool = False) -> Output:
        words = self.dropout(batch.words)[batch.window]
        aspect = masked_mean(words, batch.distance == 0)
        states = self.lstm(torch.cat([words, aspect[:, None].expand_as(words)], -1))[0]
        alpha = self.attention.weights(states, batch.real)
        final = states[torch.arange(len(states), device=states.device), batch.real.sum(1) - 1]
        joined = self.join(torch.cat([weighted_sum(alpha, states), final], -1)).tanh()
        return Output(self.classifier(joined), Explanation({"attention": alpha}))
