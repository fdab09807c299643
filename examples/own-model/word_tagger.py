"""An example of a plug-in extractor. It tags each word by itself, and classifies an aspect from the words near it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn.utils.rnn import pad_sequence

from absa_ray.plugin import Assets, ExtractionModel, ExtractionOutput, ModelConfig, Tagging, Window

RADIUS = 3  # words on each side of the aspect


@dataclass(frozen=True)
class Batch:
    ids: torch.Tensor  # [windows, words]
    rows: torch.Tensor  # [aspects]: the window of each
    near: torch.Tensor  # [aspects, words]


class WordTagger(ExtractionModel[ModelConfig, Window, Batch]):
    config_class = ModelConfig

    def __init__(self, config: ModelConfig, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        self.ids = {word: id for id, word in enumerate(assets.documents["words"], 1)}
        outside = torch.tensor([2.0, 0, 0])  # so that a word that training never saw is no aspect
        self.tags = torch.nn.Parameter(outside.repeat(len(self.ids) + 1, 1))
        self.votes = torch.nn.Parameter(torch.zeros(len(self.ids) + 1, len(labels)))

    @classmethod
    def gather(cls, config: ModelConfig, train: Sequence[Window]) -> Assets:
        return Assets({"words": sorted({word.lower() for window in train for word in window.words})})

    def featurize(self, window: Window) -> Window:
        return window

    def collate(self, features: Sequence[Window]) -> Batch:
        by_window = [torch.tensor([self.ids.get(word.lower(), 0) for word in one.words]) for one in features]
        ids = pad_sequence(by_window, batch_first=True)
        targets = [(row, *span, len(one.words)) for row, one in enumerate(features) for span in one.targets]
        rows, first, last, length = torch.tensor(targets, dtype=torch.long).reshape(-1, 4, 1).unbind(1)
        at = torch.arange(ids.shape[1])
        return Batch(ids, rows.squeeze(1), (first - RADIUS <= at) & (at < last + RADIUS) & (at < length))

    def forward(self, batch: Batch, explain: bool = False) -> ExtractionOutput:
        logits = (self.votes[batch.ids[batch.rows]] * batch.near[..., None]).sum(1)
        return ExtractionOutput(logits, tagging=Tagging(self.tags[batch.ids].log_softmax(-1)))
