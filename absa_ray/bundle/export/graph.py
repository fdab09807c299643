"""Export an extractor's encoder and heads to ONNX.

Shapes: B texts, P tokens and N words of the longest text, D features, K labels.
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
_OUTPUTS = {"tags": {0: "texts", 1: "words"}, "sentiment": {0: "texts", 1: "words"}}


class _NoPacking(Packing):
    """Leaves a batch padded, so that no shape in the graph depends on an input's values."""

    def pack(self, values: Tensor) -> Tensor:
        return values

    unpack = pack


class ExtractorGraph(nn.Module):
    """Classifies each word. The classifier is linear, so an aspect's logits are the mean of its words' logits."""

    def __init__(self, encoder: PackedBert, tagger: nn.Linear, classifier: nn.Linear, temperature: float) -> None:
        super().__init__()
        self.encoder, self.tagger, self.classifier, self.temperature = encoder, tagger, classifier, temperature

    def forward(self, input_ids: Tensor, attention_mask: Tensor, pooling: Tensor) -> tuple[Tensor, Tensor]:
        """input_ids, attention_mask: [B, P]. pooling: [B, N, P]."""
        positions = torch.arange(input_ids.shape[1])
        packing = _NoPacking(attention_mask.bool(), positions, positions)
        words = pooling @ self.encoder(input_ids, torch.zeros_like(input_ids), packing)  # [B, N, D]
        return self.tagger(words).softmax(-1), self.classifier(words) / self.temperature  # [B, N, 3], [B, N, K]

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
                output_names=list(_OUTPUTS),
                dynamic_axes=_INPUTS | _OUTPUTS,
                opset_version=_OPSET,
                dynamo=False,  # the other exporter needs onnxscript, and a newer torch than 2.4
            )
            graph = onnx.load(traced)
        onnx.save(graph, path, save_as_external_data=True, location=f"{path.name}.data")
