"""Linear and dropout layers that are faster on a CPU, and torch's own everywhere else."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Torch sends float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it on any.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def product(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """values @ weight.T + bias, by oneDNN, with no gradient."""
    return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(values, weight)
        return product(values, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        values, weight = context.saved_tensors
        for_values, for_weight, for_bias = context.needs_input_grad
        return (
            product(gradient, weight.T) if for_values else None,
            product(gradient.T, values.T) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, bias: bool = True, *, loaded: bool = False) -> None:
        """`loaded`: weights will be loaded over it, so drawing initial ones would waste a second on BERT."""
        self.loaded = loaded
        super().__init__(inputs, outputs, bias)

    def reset_parameters(self) -> None:
        if not self.loaded:
            super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        plain_float = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if _ONEDNN and input.is_cpu and input.dim() == 2 and plain_float:
            return _OneDNNLinear.apply(input, self.weight, self.bias)
        return super().forward(input)


class _Prepacked(nn.Module):
    def __init__(self, layer: Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), None)
        self.bias = None if layer.bias is None else layer.bias.detach()

    def forward(self, input: Tensor) -> Tensor:
        return product(input, self.weight, self.bias)


def prepack(module: nn.Module) -> None:
    """For float32 prediction only. oneDNN otherwise lays each weight out anew in every call."""
    for name, layer in list(module.named_modules()):
        if _ONEDNN and isinstance(layer, Linear) and layer.weight.is_cpu:
            module.set_submodule(name, _Prepacked(layer))


class Dropout(nn.Dropout):
    """Torch's CPU dropout draws a double for each element. This cuts each 64-bit draw into four."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return functional.dropout(input, self.p, self.training)
        draws = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: input.numel()].view(input.shape) >= int(self.p * 2**16) - 2**15
        return input * kept.to(input.dtype) * (1 / (1 - self.p))
