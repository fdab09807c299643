"""TD-LSTM: Effective LSTMs for Target-Dependent Sentiment Classification."""

import torch
from torch import nn

from absa_ray.models.base import Output
from absa_ray.models.baselines.on_vectors import VectorBatch, VectorModel
from absa_ray.models.layers import BiLSTM


class TDLSTM(VectorModel):
    """One LSTM reads from the left through the aspect, another from the right."""

    def build(self, size: int, hidden: int, classes: int) -> None:
        self.lstm = BiLSTM(size, hidden)
        self.classifier = nn.Linear(2 * hidden, classes)

    def forward(self, batch: VectorBatch, explain: bool = False) -> Output:
        ahead, back = self.lstm(self.dropout(batch.words), batch.word_mask).chunk(2, -1)
        first, last = batch.targets.unbind(1)
        return Output(self.classifier(torch.cat([ahead[batch.window, last - 1], back[batch.window, first]], -1)))
