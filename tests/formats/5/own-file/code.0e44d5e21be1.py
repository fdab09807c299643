"""An example of a plug-in model. It classifies an aspect from a bag of the words near it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch

from absa_ray.plugin import Assets, Model, ModelConfig, Output, Window

Bags = list[list[int]]  # for each aspect of a window, the ids of the words near it


class Config(ModelConfig):
    radius: int = 3  # words on each side of the aspect


@dataclass(frozen=True)
class Batch:
    ids: torch.Tensor
    offsets: torch.Tensor


class NearbyWords(Model[Config, Bags, Batch]):
    config_class = Config

    def __init__(self, config: Config, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        self.ids = {word: id for id, word in enumerate(assets.documents["words"], 1)}
        self.votes = torch.nn.EmbeddingBag(len(self.ids) + 1, len(labels), mode="sum")
        torch.nn.init.zeros_(self.votes.weight)

    @classmethod
    def gather(cls, config: Config, train: Sequence[Window]) -> Assets:
        return Assets({"words": sorted({word.lower() for window in train for word in window.words})})

    def featurize(self, window: Window) -> Bags:
        ids, radius = [self.ids.get(word.lower(), 0) for word in window.words], self.config.radius
        return [ids[max(first - radius, 0) : last + radius] for first, last in window.targets]

    def collate(self, features: Sequence[Bags]) -> Batch:
        bags = [bag for window in features for bag in window]
        offsets = accumulate(map(len, bags[:-1]), initial=0)
        return Batch(torch.tensor([id for bag in bags for id in bag]), torch.tensor(list(offsets)))

    def forward(self, batch: Batch, explain: bool = False) -> Output:
        return Output(self.votes(batch.ids, batch.offsets))
