"""The packed encoder's layers in int8 on a CPU without VNNI, where OpenVINO would compute in float32.

AVX2 adds pairs of products in 16 bits, which could overflow, so a weight has 7 bits. Each token's values get 8 bits
over their own range, so the texts of a batch share no scale. A few of BERT's features are far larger than the rest,
and would coarsen that range: they stay in float32. Shapes: B rows, N the longest row, D features, H heads.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from absa_ray.models.encoders.packed_bert import Packing
from absa_ray.models.encoders.word_encoder import WordEncoder
from absa_ray.models.private_ops import uint8_layout, uint8_product

_LARGEST_WEIGHT = 64  # 2 × 255 × 64 fits in an int16
_OUTLIERS = 8  # features of each linear layer's input
# The same features are large in every text, so one is enough to find them.
_PROBE = "It arrived on time, but the battery isn't good. I love the screen! Would I buy it again? Maybe not."


class _Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, outliers: Tensor) -> None:
        super().__init__()
        usual = weight.index_fill(1, outliers, 0)
        self.outliers, self.step = outliers, usual.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        self.rounded = (usual / self.step[:, None]).round().to(torch.int8)
        self.packed = uint8_layout(self.rounded)
        self.exact = torch.stack([*weight[:, outliers].T, self.rounded.sum(1) * self.step, bias])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"packed": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, packed=uint8_layout(state["rounded"]))

    def forward(self, values: Tensor) -> Tensor:
        """Quantise `values`, overwriting them, as low + step * whole. Outliers, `low` and the bias stay in float32."""
        large = values.index_select(1, self.outliers)
        values.index_fill_(1, self.outliers, 0)
        low, high = values.amin(1, keepdim=True), values.amax(1, keepdim=True)
        step = (high - low).clamp_(min=1e-6) / 255
        whole = values.mul_(1 / step).add_(0.5 - low / step).to(torch.uint8)
        product = uint8_product(whole, self.packed, self.step).mul_(step)
        return product.addmm_(torch.cat([large, low, torch.ones_like(low)], 1), self.exact)


class _Layer(nn.Module):
    def __init__(self, layer: Any, outliers: Mapping[nn.Module, Tensor]) -> None:
        super().__init__()
        parts = list(layer.attention["self"].values())
        weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        self.project = _Linear(weight, bias, outliers[parts[0]])
        self.mix, self.widen, self.narrow = (
            _Linear(one.weight, one.bias, outliers[one])
            for one in (layer.attention["output"].dense, layer.intermediate["dense"], layer.output.dense)
        )
        self.first_norm, self.last_norm = layer.attention["output"].LayerNorm, layer.output.LayerNorm
        self.heads: int = layer.heads

    @torch.no_grad()
    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        projected = packing.unpack(self.project(states.clone())).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # [B, H, N, D / H]
        attended = functional.scaled_dot_product_attention(query, key, value, packing.mask[:, None, None])
        states = self.first_norm(self.mix(packing.pack(attended.transpose(1, 2).flatten(2))).add_(states))
        return self.last_norm(self.narrow(torch.ops.aten.gelu_(self.widen(states.clone()))).add_(states))


@torch.no_grad()
def avx2_layers(encoder: WordEncoder) -> list[nn.Module]:
    """Return replacements for the layers of an encoder's `PackedBert`, which must be in evaluation mode."""
    bert: Any = encoder.transformer
    outliers: dict[nn.Module, Tensor] = {}

    def note(linear: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        outliers[linear] = inputs[0].abs().amax(0).topk(_OUTLIERS).indices

    hooks = [one.register_forward_pre_hook(note) for one in bert.modules() if isinstance(one, nn.Linear)]
    ids = torch.tensor(encoder.tokenizer.encode(_PROBE).ids[: encoder.limit])
    places = torch.arange(len(ids))
    bert(ids, torch.zeros_like(ids), Packing(torch.ones(1, len(ids), dtype=torch.bool), places, places))
    for hook in hooks:
        hook.remove()
    return [_Layer(layer, outliers) for layer in bert.encoder["layer"]]
