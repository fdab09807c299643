"""GDD. Shapes: S windows, A aspects, T words of aspects, N words, D the encoder's size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from absa_ray.models.base import Assets, Explanation, Model, Output
from absa_ray.models.encoders.word_encoder import EncoderConfig, TokenBatch, WordEncoder
from absa_ray.models.gdd.awig import Star, StarBatch, Tags
from absa_ray.models.gdd.dgat import GraphLayer
from absa_ray.models.gdd.local import SelfAttention, Sigma, gaussian_mask
from absa_ray.models.graphs import Backend, choose_backend
from absa_ray.models.layers import sum_groups
from absa_ray.models.sentiment import AspectBatch, AspectFeatures, SentimentHead, SpanHead
from absa_ray.text.windows import Window

_FOCUSED_SIGMA = 0.4  # the density's peak is then 1, so the mask leaves the aspect's own words as they are


class GDDConfig(EncoderConfig):
    name: str = "gdd"
    branches: Literal["both", "local", "global", "neither"] = "both"
    dropout: float = Field(0.3, ge=0, lt=1)
    encode: Literal["sentence", "aspect"] = "sentence"  # once for all its aspects, or paired with each
    init: Literal["random", "focused"] = "random"  # focused: both branches start by attending near the aspect

    mask: Literal["gaussian", "none", "window"] = "gaussian"
    sample_interval: PositiveFloat = 0.2
    sigma_floor: PositiveFloat = 0.1
    sigma_hidden: PositiveInt = 128
    window_radius: int = Field(5, ge=0)
    self_attention: Literal["covariance", "original"] = "covariance"

    graph_layer: Literal["dgat", "rgat"] = "dgat"
    layers: PositiveInt = 1
    heads: PositiveInt = 6  # of each kind
    head_width: PositiveInt = 128
    path_relations: PositiveInt = 5
    longest_path: PositiveInt = 10
    tag_width: PositiveInt = 128
    backend: Backend = "auto"


@dataclass(frozen=True, kw_only=True)
class GDDParts:
    """The parts that a variant of GDD may replace. Give a function like `gaussian_mask`, or a subclass."""

    mask: Callable[[Tensor, Tensor, float], Tensor] = gaussian_mask
    sigma: type[Sigma] = Sigma
    self_attention: type[SelfAttention] = SelfAttention
    graph_layer: type[GraphLayer] = GraphLayer


_AS_IN_THE_PAPER = GDDParts()


@dataclass(frozen=True)
class _Trees:
    stars: StarBatch
    real_words: Tensor  # into the flattened [S, N]


class GDDHead(SentimentHead):
    """The local and the global branch, and the classifier that reads their outputs."""

    def __init__(self, config: GDDConfig, parts: GDDParts, *, size: int, labels: int, relations: Sequence[str]) -> None:
        super().__init__()
        self.config, self.mask = config, parts.mask
        self.has_local = config.branches in ("both", "local")
        self.has_global = config.branches in ("both", "global")
        graph_size = 2 * config.heads * config.head_width

        if self.has_local:
            if config.mask == "gaussian":
                self.sigma = parts.sigma(size, config.sigma_hidden, config.sigma_floor)
            self.attention = parts.self_attention(size, config.self_attention)
        if self.has_global:
            self.tags = Tags(
                relations,
                relations=config.path_relations,
                longest=config.longest_path,
                width=config.tag_width,
            )
            edge = self.tags.size
            self.layers = nn.ModuleList(
                parts.graph_layer(
                    centre=graph_size if layer else size,
                    word=size,
                    edge=edge,
                    heads=config.heads,
                    width=config.head_width,
                    kind=config.graph_layer,
                )
                for layer in range(config.layers)
            )
            self.retag = nn.ModuleList(nn.Linear(edge, edge, bias=False) for _ in range(config.layers - 1))  # Wr
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(self.has_local * size + self.has_global * graph_size, labels)
        if config.init == "focused":
            self._focus()

    def _focus(self) -> None:
        """Start by attending near the aspect. Random weights give all of a sentence's aspects nearly one vector."""
        if self.has_local:
            self.attention.start_on_the_aspect()
            if self.config.mask == "gaussian":
                self.sigma.start_at(_FOCUSED_SIGMA)
        if self.has_global:
            first: Any = self.layers[0]
            first.start_on_short_paths(self.tags.count_lengths(), self.config.longest_path)

    def describe(self) -> dict[str, str]:
        device = self.classifier.weight.device
        return {"backend": choose_backend(self.config.backend, device)[0]} if self.has_global else {}

    def graphs(self, window: Window) -> list[Star]:
        return self.tags.stars(window) if self.has_global else []

    def collate(self, features: Sequence[AspectFeatures], tokens: TokenBatch) -> AspectBatch:
        batch = super().collate(features, tokens)
        if not self.has_global:
            return batch
        first_words = np.cumsum([0, *(item.tokens.words for item in features)])[batch.window.numpy()]
        stars = Tags.collate([star for item in features for star in item.graphs], first_words)
        return replace(batch, graphs=_Trees(stars, tokens.word_mask.flatten().nonzero().squeeze(1)))

    def forward(self, words: Tensor, batch: AspectBatch, explain: bool) -> Output:
        """words: H, [S, N, D]."""
        explanation = Explanation()
        parts = []
        if self.has_local:
            parts.append(self._local(words, batch, explanation))
        if self.has_global:
            parts.append(self._global(words, batch, explanation if explain else None))
        return Output(self.classifier(self.dropout(torch.cat(parts, -1))), explanation)  # eq. 24

    def _local(self, words: Tensor, batch: AspectBatch, explanation: Explanation) -> Tensor:
        real = batch.tokens.word_mask[batch.window]  # [A, N]
        if self.config.mask == "gaussian":
            sigma = self.sigma(words, batch.tokens.word_mask).index_select(0, batch.window)
            mask = self.mask(batch.distance, sigma, self.config.sample_interval)
            explanation.values["sigma"] = sigma.squeeze(1)
        elif self.config.mask == "window":
            mask = (batch.distance <= self.config.window_radius).float()
        else:
            mask = real.float()
        masked = words.index_select(0, batch.window) * mask[..., None]  # eq. 4
        local, weights = self.attention(masked, real, batch.aspect, batch.position)
        explanation.by_word.update(mask=mask, self_attention=weights)
        explanation.matrices["self_attention"] = lambda row: self.attention.matrix(masked[row, real[row]])
        return local

    def _global(self, words: Tensor, batch: AspectBatch, explanation: Explanation | None) -> Tensor:
        stars = batch.graphs.stars
        graphs = choose_backend(self.config.backend, words.device)[1](stars.edges.aspect, stars.sizes)
        own_words = words[batch.window[batch.aspect], batch.position]
        centres = sum_groups(own_words, batch.aspect, len(batch.window))
        leaves, tags = words.flatten(0, 1).index_select(0, batch.graphs.real_words), self.tags(stars.tags)
        for index, layer in enumerate(self.layers):
            if index:
                tags = self.retag[index - 1](tags)  # eq. 20
            centres, attention = layer(centres, leaves, tags, stars.edges, graphs)
        if explanation:
            for name, weights in attention.items():
                by_word = weights.new_zeros(batch.distance.shape)
                by_word[stars.edges.aspect, stars.position] = weights.mean(1)
                explanation.by_word[name] = by_word * stars.has_leaves[:, None]
        return centres * stars.has_leaves[:, None]


def gdd_head(
    config: GDDConfig, branches: str, *, size: int, labels: int, assets: Assets, parts: GDDParts = _AS_IN_THE_PAPER
) -> SentimentHead:
    """Build GDD's head. If `branches` is "neither", build one that classifies the aspect's mean vector instead."""
    if branches == "neither":
        return SpanHead(size=size, labels=labels, dropout=config.dropout)
    return GDDHead(config, parts, size=size, labels=labels, relations=assets.documents["relations"])


def relations_in(windows: Sequence[Window]) -> list[str]:
    return sorted({relation for window in windows for relation in window.relations})


class GDD(Model[GDDConfig, list[AspectFeatures], AspectBatch]):
    config_class = GDDConfig
    allows_working_copies = True
    parts: ClassVar[GDDParts] = _AS_IN_THE_PAPER
    sentiment: SentimentHead

    def __init__(self, config: GDDConfig, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        self.encoder = WordEncoder(config, assets)
        size = self.encoder.size
        gdd_head(config, config.branches, size=size, labels=len(labels), assets=assets, parts=self.parts).attach(self)

    @classmethod
    def gather(cls, config: GDDConfig, train: Sequence[Window]) -> Assets:
        return WordEncoder.gather(config, relations=relations_in(train))

    def describe(self) -> dict[str, str]:
        return self.sentiment.describe()

    def featurize(self, window: Window) -> list[AspectFeatures]:
        targets, graphs = np.array(window.targets), self.sentiment.graphs(window)
        if self.config.encode == "sentence":
            return [AspectFeatures(self.encoder.featurize(window), targets, graphs)]
        pairs = self.encoder.featurize_pairs(window)
        return [AspectFeatures(tokens, targets[at : at + 1], graphs[at : at + 1]) for at, tokens in enumerate(pairs)]

    def collate(self, features: Sequence[list[AspectFeatures]]) -> AspectBatch:
        passes = [item for of_window in features for item in of_window]
        return self.sentiment.collate(passes, self.encoder.collate([item.tokens for item in passes]))

    def forward(self, batch: AspectBatch, explain: bool = False) -> Output:
        return self.sentiment(self.encoder(batch.tokens), batch, explain)
