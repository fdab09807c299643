"""A finder as an ONNX graph of standard operators.

Shapes: B texts, P pieces and N words of the longest, D features, H heads, K labels.
"""

from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from absa_ray.models.encoders.packed_bert import PackedBert
from absa_ray.models.extractor.model import Extractor

_OPSET = 17  # the first with LayerNormalization
_HIDDEN = -1e9  # added to the attention scores of padding


class _Graph:
    """Each method adds nodes, and gives the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Tensor | Sequence[int] | float) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(torch.as_tensor(value).detach().numpy(), name))
        return name

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """An input that is no name is a constant."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        self.nodes.append(helper.make_node(operator, names, [output or f"{operator}_{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def linear(self, values: str, layer: nn.Linear) -> str:
        return self.add("Add", self.add("MatMul", values, layer.weight.T), layer.bias)

    def norm(self, values: str, layer: nn.LayerNorm) -> str:
        return self.add("LayerNormalization", values, layer.weight, layer.bias, epsilon=layer.eps)

    def gelu(self, values: str) -> str:
        twice_the_share = self.add("Add", self.add("Erf", self.add("Div", values, 2**0.5)), 1.0)
        return self.add("Mul", self.add("Mul", values, twice_the_share), 0.5)


def _attention(graph: _Graph, states: str, padding: str, layer: Any) -> str:
    def by_head(name: str, order: list[int]) -> str:
        projected = graph.linear(states, layer.attention["self"][name])
        return graph.add("Transpose", graph.add("Reshape", projected, [0, 0, layer.heads, -1]), perm=order)

    width = layer.attention["self"]["query"].out_features // layer.heads
    scores = graph.add("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))  # [B, H, P, P]
    weights = graph.add("Softmax", graph.add("Add", graph.add("Mul", scores, width**-0.5), padding))
    attended = graph.add("MatMul", weights, by_head("value", [0, 2, 1, 3]))
    return graph.add("Reshape", graph.add("Transpose", attended, perm=[0, 2, 1, 3]), [0, 0, -1])  # [B, P, D]


def _encoder(graph: _Graph, bert: PackedBert) -> str:
    def residual(values: str, before: str, part: Any) -> str:
        return graph.norm(graph.add("Add", graph.linear(values, part.dense), before), part.LayerNorm)

    tables = bert.embeddings
    of_places = tables["position_embeddings"].weight[bert.first_position :] + tables["token_type_embeddings"].weight[0]
    places = graph.add("Slice", of_places, [0], graph.add("Shape", "input_ids", start=1))
    pieces = graph.add("Gather", tables["word_embeddings"].weight, "input_ids")
    states = graph.norm(graph.add("Add", pieces, places), tables["LayerNorm"])
    real = graph.add("Cast", graph.add("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL)
    padding = graph.add("Where", real, 0.0, _HIDDEN)  # [B, 1, 1, P]
    for layer in bert.encoder["layer"]:
        states = residual(_attention(graph, states, padding, layer), states, layer.attention["output"])
        states = residual(graph.gelu(graph.linear(states, layer.intermediate["dense"])), states, layer.output)
    return states  # [B, P, D]


def finder_graph(model: Extractor, temperature: float) -> onnx.ModelProto:
    """Sentiment is linear in an aspect's mean vector, so its logits are the mean of its words'."""
    graph = _Graph()
    words = graph.add("MatMul", "pooling", _encoder(graph, model.encoder.transformer))  # [B, N, D]
    graph.add("Softmax", graph.linear(words, model.aspect_tagger.linear), output="tags")
    graph.add("Div", graph.linear(words, model.classifier), float(temperature), output="sentiment")
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "pieces"]),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["texts", "pieces"]),
        helper.make_tensor_value_info("pooling", TensorProto.FLOAT, ["texts", "words", "pieces"]),
    ]
    outputs = [
        helper.make_tensor_value_info("tags", TensorProto.FLOAT, ["texts", "words", 3]),
        helper.make_tensor_value_info("sentiment", TensorProto.FLOAT, ["texts", "words", len(model.labels)]),
    ]
    return helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "finder", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="absa-ray",
    )
