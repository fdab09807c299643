"""A Hugging Face encoder that gives one vector a word."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from absa_ray.models.base import Assets, ModelConfig
from absa_ray.models.layers import length_mask, pad, sum_groups
from absa_ray.models.pretrained import drop_pooler, load_pretrained, read_tokenizer
from absa_ray.syntax.windows import Window


class EncoderConfig(ModelConfig):
    encoder: str = "google-bert/bert-base-uncased"
    piece_pooling: Literal["mean", "first"] = "mean"

    asset_fields = ("encoder",)


@dataclass(frozen=True)
class Pieces:
    """A link joins a piece to a word that it overlaps. Neither side is unique: "cannot" is two words."""

    rows: list[np.ndarray]  # piece ids; more than one row only past the encoder's limit
    link_pieces: np.ndarray  # positions in the rows, laid end to end
    link_words: np.ndarray
    link_weights: np.ndarray
    words: int


@dataclass(frozen=True)
class PieceBatch:
    ids: Tensor  # [rows, pieces]
    mask: Tensor  # [rows, pieces]
    link_pieces: Tensor  # [links], into the flattened rows
    link_words: Tensor  # [links], into the flattened [windows, words]
    link_weights: Tensor  # [links]
    word_mask: Tensor  # [windows, words]


class WordEncoder(nn.Module):
    """A model keeps it as its attribute `encoder`, which is where `gather` addresses the weights."""

    def __init__(self, config: EncoderConfig, assets: Assets) -> None:
        from transformers import AutoConfig, AutoModel

        super().__init__()
        document = assets.documents["encoder"]
        self.transformer = AutoModel.from_config(AutoConfig.for_model(**document["config"])).float()
        drop_pooler(self.transformer)
        self.size: int = self.transformer.config.hidden_size
        self.pooling = config.piece_pooling
        self.limit: int = document["pieces"]
        self.tokenizer = read_tokenizer(assets.documents["tokenizer"])
        self.padding: int = self.transformer.config.pad_token_id or 0

    @staticmethod
    def gather(config: EncoderConfig, **documents: Any) -> Assets:
        encoder, tokenizer, limit = load_pretrained(config.encoder)
        settings = {key: value for key, value in encoder.config.to_dict().items() if not key.startswith("_")}
        return Assets(
            {"encoder": {"config": settings, "pieces": limit}, "tokenizer": tokenizer, **documents},
            pretrained={f"encoder.transformer.{name}": value for name, value in encoder.state_dict().items()},
        )

    def featurize(self, window: Window) -> Pieces:
        text, spans = window.text_and_spans()
        encoding = self.tokenizer.encode(text)
        ids, offsets = encoding.ids, encoding.offsets
        real = [index for index, sequence in enumerate(encoding.sequence_ids) if sequence == 0]
        first, last = (real[0], real[-1] + 1) if real else (len(ids), len(ids))
        opening, closing = ids[:first], ids[last:]
        room = self.limit - len(opening) - len(closing)
        rows = [
            np.array(opening + ids[start : min(start + room, last)] + closing, np.int64)
            for start in range(first, max(last, first + 1), room)
        ]

        ends = [end for _, end in spans]
        links: list[tuple[int, int]] = []
        for piece in range(first, last):
            start, end = offsets[piece]
            position = piece + (piece - first) // room * (self.limit - room)
            word = bisect_right(ends, start)
            while word < len(spans) and spans[word][0] < end:
                if self.pooling == "mean" or not links or links[-1][1] < word:
                    links.append((position, word))
                word += 1
        pieces, words = np.array(links, np.int64).reshape(-1, 2).T
        return Pieces(rows, pieces, words, (1 / np.bincount(words)[words]).astype(np.float32), len(spans))

    def collate(self, features: Sequence[Pieces]) -> PieceBatch:
        rows = [row for item in features for row in item.rows]
        mask, word_mask = length_mask([len(row) for row in rows]), length_mask([f.words for f in features])
        starts = np.cumsum([0, *(sum(map(len, item.rows)) for item in features)])
        pieces = np.concatenate([item.link_pieces + start for item, start in zip(features, starts)])
        words = [item.link_words + index * word_mask.shape[1] for index, item in enumerate(features)]
        return PieceBatch(
            pad(rows, self.padding),
            mask,
            torch.from_numpy(np.flatnonzero(mask.numpy())[pieces]),
            torch.from_numpy(np.concatenate(words)),
            torch.from_numpy(np.concatenate([item.link_weights for item in features])),
            word_mask,
        )

    def forward(self, batch: PieceBatch) -> Tensor:
        states = self.transformer(input_ids=batch.ids, attention_mask=batch.mask).last_hidden_state
        linked = states.flatten(0, 1).index_select(0, batch.link_pieces).float() * batch.link_weights[:, None]
        words = sum_groups(linked, batch.link_words, batch.word_mask.numel())
        return words.unflatten(0, batch.word_mask.shape)  # [windows, words, size], zero at padding
