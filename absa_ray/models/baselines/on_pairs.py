"""Shared parts of the baselines that encode sentence-aspect pairs. Shapes: A aspects, N words, D features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from absa_ray.models.encoders.word_encoder import EncoderConfig, TokenBatch, Tokens, WordEncoder


class PairConfig(EncoderConfig):
    dropout: float = Field(0.1, ge=0, lt=1)


@dataclass(frozen=True)
class Pairs:
    tokens: TokenBatch  # one row for each aspect
    openings: Tensor  # [A], where each pair's first token is


def collate_pairs(encoder: WordEncoder, windows: Sequence[list[Tokens]]) -> Pairs:
    pairs = [pair for window in windows for pair in window]
    return Pairs(encoder.collate(pairs), torch.from_numpy(np.cumsum([0, *(len(pair.ids) for pair in pairs[:-1])])))


def encode_pairs(encoder: WordEncoder, pairs: Pairs) -> tuple[Tensor, Tensor]:
    """Return the states of each pair's first token [A, D], and of the sentence's words [A, N, D]."""
    states = encoder.token_states(pairs.tokens)
    return states.index_select(0, pairs.openings).float(), encoder.word_states(states, pairs.tokens)
