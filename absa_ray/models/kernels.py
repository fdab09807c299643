"""Linear and dropout layers with faster CPU kernels. On other devices they are torch's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from absa_ray.models.private_ops import mkl_is_faster, onednn_layout, onednn_linear, use_onednn


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(values, weight)
        return onednn_linear(values, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        values, weight = context.saved_tensors
        for_values, for_weight, for_bias = context.needs_input_grad
        return (
            onednn_linear(gradient, weight.T) if for_values else None,
            onednn_linear(gradient.T, values.T) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, bias: bool = True, *, loaded: bool = False) -> None:
        """With `loaded`, skip the random initial weights, which take a second on BERT: the caller loads its own."""
        self.loaded = loaded
        super().__init__(inputs, outputs, bias)

    def reset_parameters(self) -> None:
        if not self.loaded:
            super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        plain_float = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if input.is_cpu and input.dim() == 2 and plain_float and use_onednn() and not mkl_is_faster():
            return _OneDNNLinear.apply(input, self.weight, self.bias)
        return super().forward(input)


class _Prepacked(nn.Module):
    def __init__(self, layer: Linear) -> None:
        super().__init__()
        self.weight = onednn_layout(layer.weight.detach())
        self.bias = None if layer.bias is None else layer.bias.detach()

    def forward(self, input: Tensor) -> Tensor:
        return onednn_linear(input, self.weight, self.bias)


def quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows as int8, and each row's scale. No scale is shared, so the texts of a batch stay independent."""
    step = rows.abs().amax(1, keepdim=True).clamp_(min=1e-12) / 127
    return (rows / step).round_().to(torch.int8), step


def replace_layers(module: nn.Module, kind: type[nn.Module], replacement: Callable[[Any], nn.Module]) -> None:
    for parent in list(module.modules()):
        for name, layer in list(parent.named_children()):
            if isinstance(layer, kind):
                setattr(parent, name, replacement(layer))


def prepack(module: nn.Module) -> None:
    """Put the weights in oneDNN's memory layout once, not in every call. This is for float32 prediction only."""
    if next(module.parameters()).is_cpu and use_onednn():
        replace_layers(module, Linear, _Prepacked)


def trains_in_cpu_bfloat16(module: nn.Module, values: Tensor) -> bool:
    """Whether this is a training step in bfloat16 on a CPU."""
    return module.training and values.is_cpu and torch.is_autocast_enabled("cpu")


class Dropout(nn.Dropout):
    """Dropout that draws 16 random bits for each element on a CPU, where torch's own draws 64."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return functional.dropout(input, self.p, self.training)
        draws = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        quarters = draws.view(torch.int16)[: input.numel()].view(input.shape)
        kept = torch.ge(quarters, int(self.p * 2**16) - 2**15, out=input.new_empty(input.shape))  # bool is slower
        return input * kept * (1 / (1 - self.p))
