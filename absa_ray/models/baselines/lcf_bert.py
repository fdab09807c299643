"""LCF-BERT (LCF: A Local Context Focus Mechanism for Aspect-Based Sentiment Classification) and, by tree distance,
LCFS (Modelling Context and Syntactical Features for Aspect-based Sentiment Analysis).

Shapes: A aspects, N words, D features.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn

from absa_ray.models.base import Assets, Explanation, Model, Output
from absa_ray.models.baselines.on_pairs import PairConfig, Pairs, collate_pairs, encode_pairs
from absa_ray.models.encoders.word_encoder import TokenBatch, Tokens, WordEncoder
from absa_ray.models.layers import dot_each, masked_softmax, owners, pad, span_distance, weighted_sum
from absa_ray.text.distances import neighbours, paths
from absa_ray.text.windows import Window


class LCFConfig(PairConfig):
    focus: Literal["cdw", "cdm"] = "cdw"  # words past the radius are down-weighted (cdw) or masked (cdm)
    distance: Literal["words", "tree"] = "words"
    radius: NonNegativeInt = 3


@dataclass(frozen=True)
class LCFFeatures:
    pairs: list[Tokens]
    sentence: Tokens
    focus: np.ndarray  # [aspects, words]


@dataclass(frozen=True)
class LCFBatch:
    pairs: Pairs
    sentences: TokenBatch
    window: Tensor  # [A]
    focus: Tensor  # [A, N]


class LCFBert(Model[LCFConfig, LCFFeatures, LCFBatch]):
    """One encoder reads the pair, for global features, and the sentence alone, for local ones."""

    config_class = LCFConfig
    allows_working_copies = True

    def __init__(self, config: LCFConfig, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        self.encoder = WordEncoder(config, assets)
        size = self.encoder.size
        self.dropout = nn.Dropout(config.dropout)
        self.join = nn.Linear(2 * size, size)
        self.query, self.value = nn.Linear(size, size, bias=False), nn.Linear(size, size)
        self.classifier = nn.Linear(size, len(labels))

    @classmethod
    def gather(cls, config: LCFConfig, train: Sequence[Window]) -> Assets:
        return WordEncoder.gather(config)

    def featurize(self, window: Window) -> LCFFeatures:
        size = len(window.words)
        if self.config.distance == "words":
            distance = span_distance(torch.tensor(window.targets), size).numpy()
        else:
            arcs = neighbours(window.heads, window.relations)
            found = [paths(arcs, range(*target)) for target in window.targets]
            distance = np.array([[len(row[at]) if at in row else np.inf for at in range(size)] for row in found])
        beyond = np.maximum(distance - self.config.radius, 0)
        focus = np.maximum(1 - beyond / size, 0) if self.config.focus == "cdw" else beyond == 0
        return LCFFeatures(
            self.encoder.featurize_pairs(window), self.encoder.featurize(window), focus.astype(np.float32)
        )

    def collate(self, features: Sequence[LCFFeatures]) -> LCFBatch:
        return LCFBatch(
            collate_pairs(self.encoder, [item.pairs for item in features]),
            self.encoder.collate([item.sentence for item in features]),
            owners([len(item.pairs) for item in features]),
            pad([row for item in features for row in item.focus]),
        )

    def forward(self, batch: LCFBatch, explain: bool = False) -> Output:
        opening, whole = encode_pairs(self.encoder, batch.pairs)
        local = self.encoder(batch.sentences).index_select(0, batch.window) * batch.focus[..., None]
        joined = self.join(self.dropout(torch.cat([local, whole], -1)))  # [A, N, D]
        # The paper pools the first position of a self-attention layer, so only that position's query is needed.
        scores = dot_each(joined, self.query(opening)) / math.sqrt(self.encoder.size)
        alpha = masked_softmax(scores, batch.pairs.tokens.word_mask)
        pooled = self.value(weighted_sum(alpha, joined)).tanh()
        return Output(self.classifier(pooled), Explanation({"focus": batch.focus, "attention": alpha}))
