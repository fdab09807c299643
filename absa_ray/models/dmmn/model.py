"""DMMN-SDCM. Shapes: S windows, A aspects, M aspects of a window, N nodes, H the hidden size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from absa_ray.config import Settings
from absa_ray.models.base import Assets, Explanation, LossTerm, Model, Output, to_device
from absa_ray.models.dmmn.merged import UNREACHABLE, Merged, merge
from absa_ray.models.dmmn.modules import Hop, InterAspect, Moment, gold_moments
from absa_ray.models.encoders.vectors import VectorsConfig, WordVectors
from absa_ray.models.kernels import Dropout
from absa_ray.models.layers import AttentionPool, BiLSTM, length_mask, owners, pad, sum_groups
from absa_ray.text.windows import Window


class Moments(Settings):
    """Each moment's weight in the moment loss. At 0 the moment is left out of the model."""

    mean: NonNegativeFloat = 1.0
    variance: NonNegativeFloat = 1.0
    skewness: NonNegativeFloat = 0.0


class DMMNConfig(VectorsConfig):
    name: str = "dmmn"
    hidden: PositiveInt = 50
    dropout: float = Field(0.5, ge=0, lt=1)
    hops: int = Field(2, ge=1, le=100)
    inter_aspect: Literal["attention", "bilstm", "none"] = "attention"
    semantic_weighting: bool = True  # λ
    closeness_floor: float = Field(0.1, ge=0, le=1)
    moments: Moments = Moments()
    moment_loss: float = Field(1.5, gt=0)


@dataclass(frozen=True)
class DMMNFeatures:
    merged: Merged
    terms: list[tuple[str, ...]]


@dataclass(frozen=True)
class DMMNBatch:
    words: Tensor  # [S, N, vector size]
    word_mask: Tensor  # [S, N]
    node_of_word: Tensor  # [S, words]
    terms: Tensor  # [A, words of a term, vector size]
    term_mask: Tensor
    window: Tensor  # [A], the index of each aspect's window
    distance: Tensor  # [A, N]
    peers: Tensor  # [A, M], the aspects of the same window
    peer_mask: Tensor  # [A, M]
    closeness: Tensor  # [A, M]
    own: Tensor  # [A], each aspect's index among its peers


class DMMN(Model[DMMNConfig, DMMNFeatures, DMMNBatch]):
    config_class = DMMNConfig

    def __init__(self, config: DMMNConfig, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        hidden = config.hidden
        self.vectors = WordVectors(assets)
        self.placeholder = self.vectors.seeded("$T$")
        self.dropout = Dropout(config.dropout)
        self.memory = BiLSTM(self.vectors.size, hidden)
        self.term = BiLSTM(self.vectors.size, hidden)
        self.term_pool = AttentionPool(2 * hidden, hidden)
        self.hops = nn.ModuleList(Hop(hidden, first=hop == 0) for hop in range(config.hops))
        self.inter = None if config.inter_aspect == "none" else InterAspect(hidden, config.inter_aspect)
        self.moments = nn.ModuleDict({name: Moment(hidden) for name, weight in config.moments if weight})
        self.classifier = nn.Linear((1 + 2 * bool(self.inter) + len(self.moments)) * hidden, len(labels))

    @classmethod
    def gather(cls, config: DMMNConfig, train: Sequence[Window]) -> Assets:
        return WordVectors.gather(config, train)

    def featurize(self, window: Window) -> DMMNFeatures:
        terms = [window.words[first:last] for first, last in window.targets]
        return DMMNFeatures(merge(window, self.config.closeness_floor), terms)

    def _embed(self, rows: Sequence[Sequence[str | None]]) -> tuple[Tensor, Tensor]:
        vector = self.vectors.vector
        arrays = [np.array([self.placeholder if word is None else vector(word) for word in row]) for row in rows]
        return pad(arrays), length_mask([len(row) for row in rows])

    def collate(self, features: Sequence[DMMNFeatures]) -> DMMNBatch:
        counts = [len(item.terms) for item in features]
        window = owners(counts)
        first_peer = torch.tensor([0, *counts]).cumsum(0)[window]
        peer_mask = length_mask(counts)[window]
        return DMMNBatch(
            *self._embed([item.merged.words for item in features]),
            pad([item.merged.node_of_word for item in features]),
            *self._embed([term for item in features for term in item.terms]),
            window=window,
            distance=pad([row for item in features for row in item.merged.distance], UNREACHABLE),
            peers=(first_peer[:, None] + torch.arange(max(counts))) * peer_mask,
            peer_mask=peer_mask,
            closeness=pad([row for item in features for row in item.merged.closeness]),
            own=torch.arange(len(window)) - first_peer,
        )

    def forward(self, batch: DMMNBatch, explain: bool = False) -> Output:
        memory = self.memory(self.dropout(batch.words), batch.word_mask)  # [S, N, 2H]
        target = self.term_pool(self.term(self.dropout(batch.terms), batch.term_mask), batch.term_mask)  # v_t
        explanation = Explanation()

        state = target.new_zeros(len(target), self.config.hidden)
        for reach, hop in enumerate(self.hops, 1):
            state, alpha = hop(memory, batch.window, batch.distance <= reach, target, state)
            if explain:
                explanation.by_word[f"hop_{reach}"] = alpha.gather(1, batch.node_of_word[batch.window])
        parts = [state]  # v_sd

        if self.inter:
            others = state.index_select(0, batch.peers.flatten()).unflatten(0, batch.peers.shape)
            pairs = torch.cat([others, state[:, None].expand_as(others)], -1)
            if self.config.semantic_weighting:
                pairs = pairs * batch.closeness[..., None]
                explanation.by_aspect["closeness"] = batch.closeness
            related, weights = self.inter(pairs, batch.peer_mask, batch.own)
            parts.append(related)  # v_im
            if weights is not None:
                explanation.by_aspect["attention"] = weights

        estimates = []
        mean_state = sum_groups(state / batch.peer_mask.sum(1, keepdim=True), batch.window, len(memory))
        for name, moment in self.moments.items():
            z, estimate = moment(memory, batch.word_mask, mean_state)
            parts.append(z.index_select(0, batch.window))  # v_cm
            estimates.append(estimate)
            if explain:
                explanation.values[name] = estimate.sigmoid()[batch.window]
        logits = self.classifier(torch.cat(parts, -1))
        return Output(logits, explanation, torch.stack(estimates, 1) if estimates else None)

    def loss(self, output: Output, gold: Tensor, windows: Sequence[Window]) -> list[LossTerm]:
        terms = super().loss(output, gold, windows)
        if output.auxiliary is not None:
            moments = [gold_moments([one for one in window.labels if one], window.label_set) for window in windows]
            goals = torch.tensor([[values[name] for name in self.moments] for values in moments])
            weights = torch.tensor([getattr(self.config.moments, name) for name in self.moments])
            total = functional.binary_cross_entropy_with_logits(
                output.auxiliary.float(),
                to_device(goals, gold.device),
                to_device(weights, gold.device),
                reduction="sum",
            )
            terms.append(LossTerm(self.config.moment_loss * total, len(windows)))
        return terms
