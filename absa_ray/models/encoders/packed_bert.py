"""BERT and RoBERTa on packed tokens: a batch's rows lie end to end, and are padded only for attention.

This module needs no import of transformers, but has its parameter names, so each loads the other's weights.
Shapes: P tokens of all rows, B rows, N the longest row, D features.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from absa_ray.models.kernels import Dropout, Linear, trains_in_cpu_bfloat16

_Linear = partial(Linear, loaded=True)
_BUCKET = 16  # tokens. oneDNN compiles a kernel for each number of rows, and is fastest on multiples of this


@dataclass(frozen=True)
class Packing:
    """Converts between packed values [P, ...] and padded ones [B, N, ...]."""

    mask: Tensor  # [B, N]
    places: Tensor  # [P], each token's index in the flattened [B, N]
    sources: Tensor  # [B * N], the token at each index; padding repeats a token, and is masked
    spare: int = 0  # how many tokens at the end only round P up to a multiple of _BUCKET

    @property
    def _has_padding(self) -> bool:
        return self.spare > 0 or len(self.places) < len(self.sources)

    def unpack(self, values: Tensor) -> Tensor:
        return (values.index_select(0, self.sources) if self._has_padding else values).unflatten(0, self.mask.shape)

    def pack(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.places) if self._has_padding else values.flatten(0, 1)


def supports(config: Mapping[str, Any]) -> bool:
    """Whether `PackedBert` implements the encoder that a Hugging Face config describes."""
    return (
        config["model_type"] in ("bert", "roberta", "xlm-roberta")
        and config["hidden_act"] == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def _named(**parts: nn.Module) -> Any:
    return nn.ModuleDict(parts)


class _Residual(nn.Module):
    def __init__(self, inputs: int, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.dense = _Linear(inputs, config["hidden_size"])
        self.dropout = Dropout(config["hidden_dropout_prob"])
        self.LayerNorm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])

    def forward(self, values: Tensor, residual: Tensor) -> Tensor:
        return self.LayerNorm(residual + self.dropout(self.dense(values)))


class _Layer(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        size, inner = config["hidden_size"], config["intermediate_size"]
        projections = _named(query=_Linear(size, size), key=_Linear(size, size), value=_Linear(size, size))
        self.attention = _named(output=_Residual(size, config))
        self.attention["self"] = projections
        self.intermediate = _named(dense=_Linear(size, inner))
        self.output = _Residual(inner, config)
        self.heads, self.dropout = config["num_attention_heads"], Dropout(config["attention_probs_dropout_prob"])

    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        in_bfloat16 = trains_in_cpu_bfloat16(self, states)
        given = states.bfloat16() if in_bfloat16 else states  # autocast would make and keep a copy for each projection
        query, key, value = (
            packing.unpack(project(given)).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in self.attention["self"].values()
        )
        mask = packing.mask[:, None, None]
        if in_bfloat16:  # torch's attention would convert to float32, and use its slower dropout
            scores = torch.add(torch.where(mask, 0, -torch.inf).bfloat16(), query @ key.mT, alpha=key.shape[-1] ** -0.5)
            attended = self.dropout(scores.softmax(-1)) @ value
        else:
            rate = self.dropout.p if self.training else 0.0
            attended = functional.scaled_dot_product_attention(query, key, value, mask, rate)
        states = self.attention["output"](packing.pack(attended.transpose(1, 2).flatten(2)), states)
        return self.output(functional.gelu(self.intermediate["dense"](states)), states)


class PackedBert(nn.Module):
    """The encoder. Its weights are not initialised, since pretrained or saved ones are always loaded."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        size = config["hidden_size"]
        self.first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1

        def table(rows: int) -> nn.Embedding:
            return nn.Embedding.from_pretrained(torch.zeros(rows, size), freeze=False)

        self.embeddings = _named(
            word_embeddings=table(config["vocab_size"]),
            position_embeddings=table(config["max_position_embeddings"]),
            token_type_embeddings=table(config["type_vocab_size"]),
            LayerNorm=nn.LayerNorm(size, config["layer_norm_eps"]),
        )
        self.dropout = Dropout(config["hidden_dropout_prob"])
        self.encoder = _named(layer=nn.ModuleList(_Layer(config) for _ in range(config["num_hidden_layers"])))

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings["word_embeddings"]

    def forward(self, ids: Tensor, types: Tensor, packing: Packing) -> Tensor:
        """ids, types: [P]. Returns [P, D]."""
        if trains_in_cpu_bfloat16(self, ids) and (spare := -len(ids) % _BUCKET):
            ids, types, places = (functional.pad(values, (0, spare)) for values in (ids, types, packing.places))
            return self(ids, types, replace(packing, places=places, spare=spare))[:-spare]
        tables = self.embeddings
        positions = packing.places % packing.mask.shape[1] + self.first_position
        states = tables["word_embeddings"](ids) + tables["token_type_embeddings"](types)
        states = self.dropout(tables["LayerNorm"](states + tables["position_embeddings"](positions)))
        for layer in self.encoder["layer"]:
            states = layer(states, packing)
        return states
