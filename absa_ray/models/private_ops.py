"""All the private torch operations that the package uses. Each is probed once, and has a public fallback."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

log = logging.getLogger(__name__)

_CPU_CHECKS = {"avx512_bf16": "_is_avx512_bf16_supported", "avx512_vnni": "_is_vnni_supported"}


def _works(probe: Callable[[], bool]) -> bool:
    """Run a probe. It must draw no random numbers, because the first call may come in the middle of a seeded run."""
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return probe()
    except (AttributeError, RuntimeError, TypeError):
        return False


@cache
def cpu_has(flag: str) -> bool:
    """Whether the CPU has an instruction set, named as in Linux's /proc/cpuinfo."""
    if check := getattr(torch.cpu, _CPU_CHECKS.get(flag, ""), None):
        return bool(check())
    with suppress(OSError):
        return flag in Path("/proc/cpuinfo").read_text().split()
    return False


def onednn_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return values @ weight.T + bias, without a gradient. Call it only if `use_onednn()`."""
    return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")


def onednn_layout(weight: Tensor) -> Tensor:
    """Return the weight in oneDNN's memory layout. Call it only if `use_onednn()`."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, None)


@cache
def use_onednn() -> bool:
    """Whether oneDNN can run float32 products in AVX-512. Torch's default, MKL, leaves AVX-512 unused on AMD CPUs."""

    def probe() -> bool:
        values, weight = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(3, 4).T
        layouts = weight, onednn_layout(weight.contiguous())
        return all(torch.equal(onednn_linear(values, layout), values @ weight.T) for layout in layouts)

    return torch.backends.cpu.get_cpu_capability() == "AVX512" and _works(probe)


@cache
def mkl_is_faster() -> bool:
    """Whether the CPU is Intel's. There MKL is a fifth faster than oneDNN, unless the weights are prepacked."""
    with suppress(OSError):
        return "GenuineIntel" in Path("/proc/cpuinfo").read_text()
    return False


@cache
def _has_int_mm() -> bool:
    ones = torch.ones(32, 32, dtype=torch.int8)
    if not (found := _works(lambda: bool((torch._int_mm(ones, ones.T) == 32).all()))):
        log.warning("This torch has no int8 matrix product on the CPU, so int8 is emulated and slower than float32.")
    return found


def int8_product(left: Tensor, right: Tensor) -> Tensor:
    """Return left @ right of two int8 matrices, summed exactly, as float32."""
    return (torch._int_mm(left, right) if _has_int_mm() else left.double() @ right.double()).float()


def uint8_layout(weight: Tensor) -> Tensor:
    """Return an int8 weight in oneDNN's memory layout. Call it only if `needs_avx2_int8()`."""
    return torch.ops.onednn.qlinear_prepack(weight, None)


def uint8_product(values: Tensor, weight: Tensor, step: Tensor) -> Tensor:
    """Return (values @ weight.T) * step as float32, for uint8 values and a weight from `uint8_layout`."""
    zeros = torch.zeros(len(step), dtype=torch.long)
    return torch.ops.onednn.qlinear_pointwise(
        values, 1.0, 0, weight, step, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )


@cache
def needs_avx2_int8() -> bool:
    """Whether the CPU has AVX2 and no VNNI, or is held to that by oneDNN's setting, and `uint8_product` works."""

    def probe() -> bool:
        values, weight = torch.full((2, 32), 255, dtype=torch.uint8), torch.full((16, 32), 64, dtype=torch.int8)
        return bool((uint8_product(values, uint8_layout(weight), torch.ones(16)) == 32 * 255 * 64).all())

    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in ("AVX2", "AVX512_CORE")
    has_vnni = cpu_has("avx512_vnni") or cpu_has("avx_vnni")
    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and (capped or not has_vnni) and _works(probe)


@cache
def _has_foreach_lerp() -> bool:
    def probe() -> bool:
        start = torch.zeros(1)
        torch._foreach_lerp_([start], [torch.ones(1)], 0.5)
        return float(start) == 0.5

    return _works(probe)


def lerp_each(starts: list[Tensor], ends: list[Tensor], weight: float) -> None:
    """Move each start towards its end by `weight`, in place. On a GPU this takes one kernel for all the tensors."""
    if _has_foreach_lerp():
        torch._foreach_lerp_(starts, ends, weight)
    else:
        for start, end in zip(starts, ends):
            start.lerp_(end, weight)
