"""Sentiment heads: they classify aspects from the encoder's word vectors. The encoder belongs to the model.

Shapes: S windows, A aspects, T words of aspects, N words, D the encoder's size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from absa_ray.models.base import Output
from absa_ray.models.encoders.word_encoder import TokenBatch, Tokens
from absa_ray.models.layers import masked_mean, owners, span_distance
from absa_ray.text.windows import Window


@dataclass(frozen=True)
class AspectFeatures:
    """The input of one pass of the encoder, and the aspects that are classified from it."""

    tokens: Tokens
    targets: np.ndarray  # [aspects, 2], each aspect's range of words
    graphs: list[Any]  # one for each aspect, if the head reads the dependency tree


@dataclass(frozen=True)
class AspectBatch:
    tokens: TokenBatch
    window: Tensor  # [A], the row of each aspect's window
    distance: Tensor  # [A, N], in words from the aspect, 0 inside it
    aspect: Tensor  # [T], for each word of an aspect, the index of that aspect
    position: Tensor  # [T], the same word's position in its window
    graphs: Any = None


class SentimentHead(nn.Module):
    """Its `forward` takes the word vectors [S, N, D], an `AspectBatch` and `explain`, and returns an `Output`."""

    dropout: nn.Dropout
    classifier: nn.Linear

    def attach(self, model: nn.Module) -> None:
        """Set `model.sentiment`, but register the layers on `model` itself: saved weights name them with no prefix."""
        vars(model)["sentiment"] = self
        for name, layer in self.named_children():
            model.add_module(name, layer)

    def describe(self) -> dict[str, str]:
        return {}

    def graphs(self, window: Window) -> list[Any]:
        return []

    def collate(self, features: Sequence[AspectFeatures], tokens: TokenBatch) -> AspectBatch:
        targets = torch.from_numpy(np.concatenate([item.targets for item in features]))
        distance = span_distance(targets, tokens.word_mask.shape[1])
        aspect, position = (distance == 0).nonzero(as_tuple=True)
        return AspectBatch(tokens, owners([len(item.targets) for item in features]), distance, aspect, position)


class SpanHead(SentimentHead):
    """A linear layer on the mean vector of the aspect's words."""

    def __init__(self, *, size: int, labels: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.classifier = nn.Dropout(dropout), nn.Linear(size, labels)

    def forward(self, words: Tensor, batch: AspectBatch, explain: bool) -> Output:
        aspects = masked_mean(words.index_select(0, batch.window), batch.distance == 0)
        return Output(self.classifier(self.dropout(aspects)))
