"""The packed encoder's layers in int8, run by OpenVINO.

The graph is built by hand because it is built each time a model is loaded: `openvino.convert_model` predicts no
faster, and takes several times as long to produce it.

Each row of a weight has its own scale, and so has each token, so the texts of a batch share no scale.
Shapes: P tokens of all rows, B rows, N the longest row, D features, H heads, d a head's width.
"""

import io
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from absa_ray.models.encoders.packed_bert import Packing
from absa_ray.models.kernels import quantized

# A token's features are scaled in groups, so that BERT's few very large ones coarsen only their own group.
_FEATURES_PER_SCALE = 128
_MASKED = -1e9  # added to the attention scores of padding


def _openvino() -> Any:
    """Import OpenVINO with its telemetry package hidden. Otherwise the import sends a report to Intel."""
    before = sys.modules.get("openvino_telemetry")
    sys.modules["openvino_telemetry"] = before  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if before is None:
            del sys.modules["openvino_telemetry"]
    return openvino


openvino = _openvino()
ops = openvino.opset13


def _constant(values: Tensor) -> Any:
    return ops.constant(values.detach().numpy())


def _linear(values: Any, weight: Tensor, bias: Tensor) -> Any:
    """Build a linear layer in the pattern for which OpenVINO keeps int8 weights and quantizes `values` at run time."""
    rounded, step = map(_constant, quantized(weight))
    product = ops.matmul(values, ops.multiply(ops.convert(rounded, "f32"), step), False, True)
    return ops.add(product, _constant(bias))


def _residual(values: Any, before: Any, part: Any) -> Any:
    summed, norm = ops.add(_linear(values, part.dense.weight, part.dense.bias), before), part.LayerNorm
    normal = ops.mvn(summed, [1], True, norm.eps, "inside_sqrt")
    return ops.add(ops.multiply(normal, _constant(norm.weight)), _constant(norm.bias))


def _graph(layers: Sequence[Any]) -> Any:
    heads, size = layers[0].heads, layers[0].output.dense.out_features
    width = size // heads
    states = first = ops.parameter([-1, size], np.float32)  # [P, D]
    picks = [ops.parameter([-1, heads, -1], np.int32) for _ in range(3)]  # [B, H, N]
    padding = ops.parameter([-1, 1, 1, -1], np.float32)  # [B, 1, 1, N]
    back = ops.parameter([-1, heads], np.int32)  # [P, H]
    for layer in layers:
        parts = list(layer.attention["self"].values())
        weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        projected = ops.reshape(_linear(states, weight, bias), [-1, width], False)  # [P * 3 * H, d]
        query, key, value = (ops.gather(projected, pick, 0) for pick in picks)  # [B, H, N, d]
        attended = ops.scaled_dot_product_attention(query, key, value, padding, ops.constant(np.float32(width**-0.5)))
        attended = ops.gather(ops.reshape(attended, [-1, width], False), back, 0)  # [P, H, d]
        states = _residual(ops.reshape(attended, [-1, size], False), states, layer.attention["output"])
        inner = layer.intermediate["dense"]
        states = _residual(ops.gelu(_linear(states, inner.weight, inner.bias), "erf"), states, layer.output)
    return openvino.Model([states], [first, *picks, padding, back])


def _settings() -> dict[str, Any]:
    return {
        "INFERENCE_PRECISION_HINT": "f32",  # between the products; by default it depends on the CPU
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": _FEATURES_PER_SCALE,
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,  # or every process on the machine takes the same cores
        "CPU_RUNTIME_CACHE_CAPACITY": "192",  # kernels; each shape of a batch adds some, and they pin memory
    }


class Int8Layers(nn.Module):
    """One module that replaces the whole stack of the encoder's layers."""

    @torch.no_grad()
    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__()
        self.compiled = openvino.Core().compile_model(_graph(layers), "CPU", _settings())
        self.heads: int = layers[0].heads

    def __getstate__(self) -> dict[str, Any]:
        self.compiled.export_model(stream := io.BytesIO())
        return self.__dict__ | {"compiled": stream}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, compiled=openvino.Core().import_model(state["compiled"], "CPU", _settings()))

    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        """The indices `picks` pad the rows and split the heads in one gather, and `back` undoes both."""
        mask, places, heads = packing.mask.numpy(), packing.places.numpy()[:, None], np.arange(self.heads)
        longest = mask.shape[1]
        queries = packing.sources.numpy().reshape(-1, 1, longest) * 3 * self.heads + heads[:, None]
        picks = [(queries + part * self.heads).astype(np.int32) for part in range(3)]
        padding = np.where(mask, 0, _MASKED).astype(np.float32)[:, None, None]
        back = ((places // longest * self.heads + heads) * longest + places % longest).astype(np.int32)
        inputs = [states.detach().numpy(), *picks, padding, back]
        return torch.from_numpy(self.compiled.create_infer_request().infer(inputs, share_inputs=True)[0])
