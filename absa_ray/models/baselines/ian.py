"""IAN: Interactive Attention Networks for Aspect-Level Sentiment Classification."""

import torch
from torch import Tensor, nn

from absa_ray.models.base import Explanation, Output
from absa_ray.models.baselines.on_vectors import VectorBatch, VectorModel
from absa_ray.models.layers import LSTM, dot_each, masked_mean, masked_softmax, weighted_sum


class _Attention(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.bilinear = nn.Linear(hidden, hidden, bias=False)
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, states: Tensor, mask: Tensor, other: Tensor) -> Tensor:
        return masked_softmax((dot_each(states, self.bilinear(other)) + self.bias).tanh(), mask)


class IAN(VectorModel):
    """The sentence and the aspect each attend to the other's mean."""

    def build(self, size: int, hidden: int, classes: int) -> None:
        self.context = LSTM(size, hidden)
        self.term = LSTM(size, hidden)
        self.over_context, self.over_term = _Attention(hidden), _Attention(hidden)
        self.classifier = nn.Linear(2 * hidden, classes)

    def forward(self, batch: VectorBatch, explain: bool = False) -> Output:
        words = self.dropout(batch.words)
        context = self.context(words)[0].index_select(0, batch.window)
        term = self.term(words[batch.window[:, None], batch.term])[0]
        alpha = self.over_context(context, batch.real, masked_mean(term, batch.term_mask))
        beta = self.over_term(term, batch.term_mask, masked_mean(context, batch.real))
        joined = torch.cat([weighted_sum(alpha, context), weighted_sum(beta, term)], -1)
        return Output(self.classifier(joined), Explanation({"attention": alpha}))
