"""RAM: Recurrent Attention Network on Memory for Aspect Sentiment Analysis."""

import torch
from torch import nn

from absa_ray.models.base import Explanation, Output
from absa_ray.models.baselines.on_vectors import VectorBatch, VectorModel
from absa_ray.models.layers import BiLSTM, masked_mean, masked_softmax, weighted_sum

_HOPS = 3


class RAM(VectorModel):
    """A GRU combines several attention hops over a memory: BiLSTM states, weighted by position, with their offsets."""

    def build(self, size: int, hidden: int, classes: int) -> None:
        self.lstm = BiLSTM(size, hidden)
        self.key = nn.Linear(2 * hidden + 1, hidden, bias=False)
        self.question = nn.Linear(hidden + size, hidden)
        self.score = nn.Linear(hidden, 1, bias=False)
        self.gather_read = nn.GRUCell(2 * hidden + 1, hidden)
        self.classifier = nn.Linear(hidden, classes)

    def forward(self, batch: VectorBatch, explain: bool = False) -> Output:
        words = self.dropout(batch.words)
        states, nearness = self.lstm(words, batch.word_mask).index_select(0, batch.window), batch.nearness
        side = (torch.arange(words.shape[1], device=words.device) - batch.targets[:, :1]).sign()
        memory = torch.cat([states * nearness[..., None], (side * (1 - nearness))[..., None]], -1)
        aspect, keys = masked_mean(words[batch.window], batch.distance == 0), self.key(memory)
        episode, explanation = memory.new_zeros(len(memory), self.config.hidden), Explanation()
        for hop in range(1, _HOPS + 1):
            # Without the tanh the query would cancel in the softmax.
            scores = self.score((keys + self.question(torch.cat([episode, aspect], -1))[:, None]).tanh())
            alpha = explanation.by_word[f"hop_{hop}"] = masked_softmax(scores.squeeze(-1), batch.real)
            episode = self.gather_read(weighted_sum(alpha, memory), episode)
        return Output(self.classifier(episode), explanation)
