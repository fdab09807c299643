"""Export an extractor's encoder and heads to ONNX.

Shapes: B texts, P tokens and N words of the longest text, D features.
"""

import tempfile
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from absa_ray.models.encoders.packed_bert import PackedBert, Packing

_OPSET = 17  # the first with LayerNormalization
_INPUTS = {
    "input_ids": {0: "texts", 1: "pieces"},
    "attention_mask": {0: "texts", 1: "pieces"},
    "pooling": {0: "texts", 1: "words", 2: "pieces"},
}


class _NoPacking(Packing):
    """Leaves a batch padded, so that no shape in the graph depends on an input's values."""

    def pack(self, values: Tensor) -> Tensor:
        return values

    unpack = pack


class ExtractorGraph(nn.Module):
    """Applies each of `heads` to each word. They are linear, so a span's logits are the mean of its words' logits."""

    def __init__(self, encoder: PackedBert, heads: dict[str, nn.Linear], temperature: float) -> None:
        super().__init__()
        self.encoder, self.heads, self.temperature = encoder, nn.ModuleDict(heads), temperature

    def forward(self, input_ids: Tensor, attention_mask: Tensor, pooling: Tensor) -> tuple[Tensor, ...]:
        """input_ids, attention_mask: [B, P]. pooling: [B, N, P]. Each output is [B, N, ...]."""
        positions = torch.arange(input_ids.shape[1])
        packing = _NoPacking(attention_mask.bool(), positions, positions)
        words = pooling @ self.encoder(input_ids, torch.zeros_like(input_ids), packing)  # [B, N, D]
        return tuple(self._finished(name, head(words)) for name, head in self.heads.items())

    def _finished(self, name: str, logits: Tensor) -> Tensor:
        if name in ("tags", "opinion_tags"):
            return logits.softmax(-1)
        return logits / self.temperature if name == "sentiment" else logits

    def save(self, path: Path) -> None:
        """Write the graph to `path`, and its weights to `path`.data, since one ONNX file holds at most 2 GB."""
        ids = torch.ones(2, 4, dtype=torch.int64)
        # Past 2 GB, torch writes a file for each weight, so the export goes through a scratch folder.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.eval(),
                (ids, ids.clone(), torch.ones(2, 3, 4)),
                traced := str(Path(scratch, path.name)),
                input_names=list(_INPUTS),
                output_names=list(self.heads),
                dynamic_axes=_INPUTS | {name: {0: "texts", 1: "words"} for name in self.heads},
                opset_version=_OPSET,
                dynamo=False,  # the other exporter needs onnxscript, and a newer torch than 2.4
            )
            graph = onnx.load(traced)
        onnx.save(graph, path, save_as_external_data=True, location=f"{path.name}.data")
