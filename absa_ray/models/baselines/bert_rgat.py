"""BERT-RGAT: Relational Graph Attention Network for Aspect-based Sentiment Analysis. Shapes: A aspects, N words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from absa_ray.models.base import Assets, Explanation, Model, Output
from absa_ray.models.baselines.on_pairs import PairConfig, Pairs, collate_pairs, encode_pairs
from absa_ray.models.encoders.word_encoder import Tokens, WordEncoder
from absa_ray.models.layers import masked_softmax, pad, weighted_sum
from absa_ray.text.distances import neighbours, paths
from absa_ray.text.windows import Window

_FARTHEST = 4  # arcs; words farther away, or in another tree, share one tag


class RGATConfig(PairConfig):
    heads: PositiveInt = 6
    tag_width: PositiveInt = 64


@dataclass(frozen=True)
class RGATFeatures:
    pairs: list[Tokens]
    tags: np.ndarray  # [aspects, words]


@dataclass(frozen=True)
class RGATBatch:
    pairs: Pairs
    tags: Tensor  # [A, N]


class BertRGAT(Model[RGATConfig, RGATFeatures, RGATBatch]):
    """The tree is rooted at the aspect: a neighbour keeps its relation, any other word is tagged by its distance."""

    config_class = RGATConfig
    allows_working_copies = True

    def __init__(self, config: RGATConfig, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        self.encoder = WordEncoder(config, assets)
        named = enumerate(assets.documents["relations"], _FARTHEST + 2)
        self.relations: dict[tuple[str, ...], int] = {(name,): id for id, name in named}
        size, width = self.encoder.size, config.tag_width
        self.score = nn.Sequential(
            nn.Embedding(len(self.relations) + _FARTHEST + 2, width),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, config.heads, bias=False),
        )
        self.classifier = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(2 * size, size), nn.ReLU(), nn.Linear(size, len(labels))
        )

    @classmethod
    def gather(cls, config: RGATConfig, train: Sequence[Window]) -> Assets:
        return WordEncoder.gather(config, relations=sorted({name for window in train for name in window.relations}))

    def featurize(self, window: Window) -> RGATFeatures:
        arcs = neighbours(window.heads, window.relations)
        tags = np.full((len(window.targets), len(window.words)), _FARTHEST + 1)
        for row, target in zip(tags, window.targets):
            for word, path in paths(arcs, range(*target)).items():
                row[word] = self.relations.get(path, min(len(path), _FARTHEST + 1))
        return RGATFeatures(self.encoder.featurize_pairs(window), tags)

    def collate(self, features: Sequence[RGATFeatures]) -> RGATBatch:
        tags = pad([row for item in features for row in item.tags])
        return RGATBatch(collate_pairs(self.encoder, [item.pairs for item in features]), tags)

    def forward(self, batch: RGATBatch, explain: bool = False) -> Output:
        opening, words = encode_pairs(self.encoder, batch.pairs)
        alpha = masked_softmax(self.score(batch.tags).transpose(1, 2), batch.pairs.tokens.word_mask[:, None]).mean(1)
        logits = self.classifier(torch.cat([weighted_sum(alpha, words), opening], -1))
        return Output(logits, Explanation({"relation_attention": alpha}))
