"""A Hugging Face encoder that gives one vector for each word."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from absa_ray.models.base import Assets, ModelConfig
from absa_ray.models.encoders import packed_bert
from absa_ray.models.encoders.hub import locate
from absa_ray.models.encoders.packed_bert import PackedBert, Packing
from absa_ray.models.encoders.plain import plain_encoder
from absa_ray.models.encoders.pretrained import drop_pooler, read_tokenizer
from absa_ray.models.layers import length_mask, sum_groups
from absa_ray.text.windows import Window


class EncoderConfig(ModelConfig):
    encoder: str = "google-bert/bert-base-uncased"
    piece_pooling: Literal["mean", "first"] = "mean"
    train_embeddings: bool = True  # the token embeddings: a fifth of BERT-base's weights, half of MiniLM's

    asset_fields = ("encoder",)

    def check_sources(self) -> None:
        locate(self.encoder)


@dataclass(frozen=True)
class Tokens:
    """A window's tokens, with a link from each token to each word that it overlaps.

    A word can have several tokens, and a token several words: a parser splits "cannot" in two.
    """

    ids: np.ndarray  # the rows, end to end
    types: np.ndarray
    lengths: list[int]  # of the rows; a window has several only if it exceeds the encoder's limit
    link_tokens: np.ndarray
    link_words: np.ndarray
    link_weights: np.ndarray
    words: int


@dataclass(frozen=True)
class TokenBatch:
    ids: Tensor  # [tokens]
    types: Tensor  # [tokens]
    packing: Packing
    link_tokens: Tensor  # [links]
    link_words: Tensor  # [links], into the flattened [windows, words]
    link_weights: Tensor  # [links]
    word_mask: Tensor  # [windows, words]


def padded_transformer(config: Mapping[str, Any]) -> Any:
    """Build Hugging Face's own implementation of an encoder, with random weights."""
    from transformers import AutoConfig, AutoModel

    transformer = AutoModel.from_config(AutoConfig.for_model(**config), trust_remote_code=False).float()
    drop_pooler(transformer)
    return transformer


class WordEncoder(nn.Module):
    """Pools a transformer's token states into words. `gather` assumes that a model holds it as `self.encoder`."""

    def __init__(self, config: EncoderConfig, assets: Assets) -> None:
        super().__init__()
        document = assets.documents["encoder"]
        settings = document["config"]
        self.transformer = PackedBert(settings) if packed_bert.supports(settings) else padded_transformer(settings)
        table: Any = self.transformer.get_input_embeddings()
        table.requires_grad_(config.train_embeddings)
        self.size: int = document["size"]
        self.limit: int = document["pieces"]
        self.has_types = settings.get("type_vocab_size", 1) > 1
        self.pooling = config.piece_pooling
        self.tokenizer = read_tokenizer(assets.documents["tokenizer"])

    @staticmethod
    def gather(config: EncoderConfig, **documents: Any) -> Assets:
        plain = plain_encoder(config.encoder)
        pretrained = {f"encoder.transformer.{name}": value for name, value in plain.weights.items()}
        return Assets(plain.documents | documents, pretrained=pretrained)

    def featurize(self, window: Window, second: str | None = None) -> Tokens:
        """Tokenize a window. If `second` is given, it follows the window as the second text of a pair."""
        text, spans = window.text_and_spans()
        encoding = self.tokenizer.encode(text, second)
        ids, offsets = encoding.ids, encoding.offsets
        real = [index for index, sequence in enumerate(encoding.sequence_ids) if sequence == 0]
        first, last = (real[0], real[-1] + 1) if real else (1, 1)
        opening, closing = list(range(first)), list(range(last, len(ids)))
        if len(closing) > self.limit // 2:  # the window holds these words too, so nothing is lost
            closing = closing[: self.limit // 2] + closing[-1:]
        room = self.limit - len(opening) - len(closing)
        rows = [
            [*opening, *range(start, min(start + room, last)), *closing]
            for start in range(first, max(last, first + 1), room)
        ]
        order = np.concatenate(rows)

        ends = [end for _, end in spans]
        links: list[tuple[int, int]] = []
        for token in range(first, last):
            start, end = offsets[token]
            position = token + (token - first) // room * (self.limit - room)
            word = bisect_right(ends, start)
            while word < len(spans) and spans[word][0] < end:
                if self.pooling == "mean" or not links or links[-1][1] < word:
                    links.append((position, word))
                word += 1
        tokens, words = np.array(links, np.int64).reshape(-1, 2).T
        weights = (1 / np.bincount(words)[words]).astype(np.float32)
        types = np.array(encoding.type_ids)[order] * self.has_types
        return Tokens(np.array(ids)[order], types, list(map(len, rows)), tokens, words, weights, len(spans))

    def featurize_pairs(self, window: Window) -> list[Tokens]:
        """Tokenize the pair (window, aspect) for each of the window's aspects."""
        text, spans = window.text_and_spans()
        return [self.featurize(window, text[spans[first][0] : spans[last - 1][1]]) for first, last in window.targets]

    def collate(self, features: Sequence[Tokens]) -> TokenBatch:
        def joined(arrays: list[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays))

        mask = length_mask([length for item in features for length in item.lengths])
        word_mask = length_mask([item.words for item in features])
        starts = np.cumsum([0, *(len(item.ids) for item in features)])
        return TokenBatch(
            joined([item.ids for item in features]),
            joined([item.types for item in features]),
            Packing(mask, mask.flatten().nonzero().squeeze(1), mask.flatten().cumsum(0) - 1),
            joined([item.link_tokens + start for item, start in zip(features, starts)]),
            joined([item.link_words + index * word_mask.shape[1] for index, item in enumerate(features)]),
            joined([item.link_weights for item in features]),
            word_mask,
        )

    def token_states(self, batch: TokenBatch) -> Tensor:
        packing = batch.packing
        if isinstance(self.transformer, PackedBert):
            return self.transformer(batch.ids, batch.types, packing)
        types = {"token_type_ids": packing.unpack(batch.types)} if self.has_types else {}
        output = self.transformer(input_ids=packing.unpack(batch.ids), attention_mask=packing.mask, **types)
        return packing.pack(output.last_hidden_state)  # [tokens, size]

    def forward(self, batch: TokenBatch) -> Tensor:
        return self.word_states(self.token_states(batch), batch)

    @staticmethod
    def word_states(states: Tensor, batch: TokenBatch) -> Tensor:
        linked = states.index_select(0, batch.link_tokens).float() * batch.link_weights[:, None]
        words = sum_groups(linked, batch.link_words, batch.word_mask.numel())
        return words.unflatten(0, batch.word_mask.shape)  # [windows, words, size], zero at padding
