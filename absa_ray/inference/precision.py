"""Set the precision of a loaded model's encoder. Models on word vectors have no encoder, and stay in float32."""

import torch
from torch import Tensor, nn

from absa_ray.errors import UserError
from absa_ray.inference.avx2_layers import avx2_layers
from absa_ray.inference.devices import choose_precision
from absa_ray.models.encoders.packed_bert import PackedBert
from absa_ray.models.encoders.word_encoder import WordEncoder
from absa_ray.models.kernels import prepack, quantized, replace_layers
from absa_ray.models.private_ops import cpu_has, int8_product, needs_avx2_int8

PRECISIONS = ("float32", "bfloat16", "int8")


class Int8Linear(nn.Module):
    """An int8 layer for encoders other than `PackedBert`. OpenVINO on single layers is slower than float32."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.step = quantized(layer.weight.detach())
        self.bias = torch.zeros(()) if layer.bias is None else layer.bias.detach()

    def forward(self, values: Tensor) -> Tensor:
        rows, step = quantized(values.flatten(0, -2))
        product = int8_product(rows, self.weight.T).mul_(step)
        return torch.addcmul(self.bias, product, self.step.T, out=product).unflatten(0, values.shape[:-1])


def check_precision(precision: str, device: torch.device) -> None:
    if precision not in PRECISIONS:
        raise UserError(f"{precision!r} is not a precision. Use {', '.join(PRECISIONS)}.")
    if precision == "int8" and device.type != "cpu":
        raise UserError("int8 runs on a CPU. On a GPU use float32 or bfloat16.")
    if precision == "bfloat16":
        choose_precision(precision, device)


def set_precision(model: nn.Module, precision: str) -> None:
    for encoder in [module for module in model.modules() if isinstance(module, WordEncoder)]:
        if precision == "float32":
            prepack(encoder.transformer)
        elif precision == "bfloat16":
            encoder.transformer.to(torch.bfloat16)
        elif isinstance(encoder.transformer, PackedBert) and needs_avx2_int8():
            stack = encoder.transformer.encoder
            stack["layer"] = nn.ModuleList(avx2_layers(encoder))
        elif isinstance(encoder.transformer, PackedBert):
            from absa_ray.inference.openvino_layers import Int8Layers

            stack = encoder.transformer.encoder
            stack["layer"] = nn.ModuleList([Int8Layers(stack["layer"])])
        elif cpu_has("avx512_vnni"):
            replace_layers(encoder.transformer, nn.Linear, Int8Linear)
        else:
            raise UserError(
                "int8 needs a CPU with AVX-512 VNNI, unless the encoder's architecture is BERT, RoBERTa or XLM-R. "
                "Use float32 or bfloat16."
            )
