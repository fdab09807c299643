"""ASGCN: Aspect-based Sentiment Classification with Aspect-specific Graph Convolutional Networks."""

import torch
from torch import nn

from absa_ray.models.base import Explanation, Output
from absa_ray.models.baselines.on_vectors import VectorBatch, VectorModel
from absa_ray.models.layers import BiLSTM, dot_each, masked_softmax, weighted_sum


class ASGCN(VectorModel):
    """Two graph convolutions over the undirected tree give the query that attends to a BiLSTM's states."""

    def build(self, size: int, hidden: int, classes: int) -> None:
        self.lstm = BiLSTM(size, hidden)
        self.convolutions = nn.ModuleList(nn.Linear(2 * hidden, 2 * hidden) for _ in range(2))
        self.classifier = nn.Linear(2 * hidden, classes)

    def forward(self, batch: VectorBatch, explain: bool = False) -> Output:
        states = self.lstm(self.dropout(batch.words), batch.word_mask).index_select(0, batch.window)
        places = torch.arange(states.shape[1], device=states.device)
        arcs = batch.heads[..., None] == places
        arcs = (arcs | arcs.transpose(1, 2) | (places[:, None] == places))[batch.window].float()
        inside, nodes = batch.distance == 0, states
        spread = arcs / (arcs.sum(-1, keepdim=True) + 1) * (batch.nearness * ~inside)[:, None]
        for convolution in self.convolutions:
            nodes = convolution(spread @ nodes).relu()
        alpha = masked_softmax(dot_each(states, weighted_sum(inside, nodes)), batch.real)
        return Output(self.classifier(weighted_sum(alpha, states)), Explanation({"attention": alpha}))
