"""Every private operation of torch's that is used here. Each is tried once; a public one stands in where it fails."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

log = logging.getLogger(__name__)

_CPU_CHECKS = {"avx512_bf16": "_is_avx512_bf16_supported", "avx512_vnni": "_is_vnni_supported"}


def _works(trial: Callable[[], bool]) -> bool:
    """A trial draws no random numbers: the first call may come in the middle of a seeded run."""
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return trial()
    except (AttributeError, RuntimeError, TypeError):
        return False


@cache
def cpu_has(flag: str) -> bool:
    """`flag` is Linux's name for the instructions."""
    if check := getattr(torch.cpu, _CPU_CHECKS[flag], None):
        return bool(check())
    with suppress(OSError):
        return flag in Path("/proc/cpuinfo").read_text().split()
    return False


def onednn_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """values @ weight.T + bias, with no gradient. Only where `use_onednn()`."""
    return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")


def onednn_layout(weight: Tensor) -> Tensor:
    """Only where `use_onednn()`."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, None)


@cache
def use_onednn() -> bool:
    """Torch sends float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it on any."""

    def trial() -> bool:
        values, weight = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(3, 4).T
        layouts = weight, onednn_layout(weight.contiguous())
        return all(torch.equal(onednn_linear(values, layout), values @ weight.T) for layout in layouts)

    return torch.backends.cpu.get_cpu_capability() == "AVX512" and _works(trial)


@cache
def mkl_is_faster() -> bool:
    """On Intel's processors it is, by a fifth, unless oneDNN has a weight laid out in advance."""
    with suppress(OSError):
        return "GenuineIntel" in Path("/proc/cpuinfo").read_text()
    return False


@cache
def _has_int_mm() -> bool:
    ones = torch.ones(32, 32, dtype=torch.int8)
    if not (found := _works(lambda: bool((torch._int_mm(ones, ones.T) == 32).all()))):
        log.warning("This torch has no int8 product on the CPU. The answers are int8's, but slower than float32's.")
    return found


def int8_product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right, summed exactly, as float32."""
    return (torch._int_mm(left, right) if _has_int_mm() else left.double() @ right.double()).float()


@cache
def _has_foreach_lerp() -> bool:
    def trial() -> bool:
        start = torch.zeros(1)
        torch._foreach_lerp_([start], [torch.ones(1)], 0.5)
        return float(start) == 0.5

    return _works(trial)


def lerp_each(starts: list[Tensor], ends: list[Tensor], weight: float) -> None:
    """In place. On a GPU the private operation is one kernel for all of them."""
    if _has_foreach_lerp():
        torch._foreach_lerp_(starts, ends, weight)
    else:
        for start, end in zip(starts, ends):
            start.lerp_(end, weight)
