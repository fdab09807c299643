"""The number format of a loaded model's encoder. A model on word vectors has nothing to gain here."""

import torch
from torch import Tensor, nn

from absa_ray.errors import UserError
from absa_ray.inference.devices import choose_precision
from absa_ray.models.encoder import WordEncoder
from absa_ray.models.kernels import prepack, replace_layers
from absa_ray.models.private_ops import cpu_has, int8_product

PRECISIONS = ("float32", "bfloat16", "int8")


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row has a scale of its own, so an answer does not depend on what else is in its batch."""
    step = rows.abs().amax(1, keepdim=True).clamp_(min=1e-12) / 127
    return (rows / step).round_().to(torch.int8), step


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.step = _quantized(layer.weight.detach())
        self.bias = torch.zeros(()) if layer.bias is None else layer.bias.detach()

    def forward(self, values: Tensor) -> Tensor:
        rows, step = _quantized(values.flatten(0, -2))
        product = int8_product(rows, self.weight.T).mul_(step)
        return torch.addcmul(self.bias, product, self.step.T, out=product).unflatten(0, values.shape[:-1])


def check_precision(precision: str, device: torch.device) -> None:
    if precision not in PRECISIONS:
        raise UserError(f"{precision!r} is not a precision. Use {', '.join(PRECISIONS)}.")
    if precision == "int8" and not (device.type == "cpu" and cpu_has("avx512_vnni")):
        raise UserError("int8 needs a CPU with AVX-512 VNNI. Use float32 or bfloat16.")
    if precision == "bfloat16":
        choose_precision(precision, device)


def set_precision(model: nn.Module, precision: str) -> None:
    for encoder in [module for module in model.modules() if isinstance(module, WordEncoder)]:
        if precision == "float32":
            prepack(encoder.transformer)
        elif precision == "bfloat16":
            encoder.transformer.to(torch.bfloat16)
        else:
            replace_layers(encoder.transformer, nn.Linear, Int8Linear)
