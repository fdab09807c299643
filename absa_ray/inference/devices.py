"""Devices, precisions and memory settings. A device or precision that is not available raises an error."""

import ctypes
import os
import platform
import re
import warnings
from contextlib import suppress

import torch

from absa_ray.errors import UserError
from absa_ray.models.private_ops import cpu_has


def check_cuda_starts(remedy: str) -> None:
    """Raise if torch counts a GPU but cannot use it. The count comes from the driver's tools, even if it is too old."""
    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.device_count() or torch.cuda.is_available():
            return
    try:
        torch.cuda.init()
    except RuntimeError as error:
        cause = " ".join(str(error).split()).partition(" Please ")[0]
        raise UserError(
            f"This machine has a GPU, but torch {torch.__version__} cannot use it: {cause} {remedy}"
        ) from None


def open_device(name: str) -> torch.device:
    if not re.fullmatch(r"cpu|cuda(:[0-9]{1,2})?", name):
        raise UserError(f"{name!r} is not a device. Use cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        check_cuda_starts("Update the driver, install a torch for its version of CUDA, or use the device cpu.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"The device {name} is not available to torch here. Use cpu.")
    return device


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with suppress(OSError), open("/proc/cpuinfo") as file:
        for line in file:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 in hardware. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return cpu_has("avx512_bf16")


def choose_precision(setting: str, device: torch.device) -> str:
    if setting == "bfloat16" and not has_bfloat16(device):
        raise UserError(f"This {device.type} has no bfloat16. Use the precision auto or float32.")
    return "bfloat16" if setting != "float32" and has_bfloat16(device) else "float32"


def keep_freed_memory() -> None:
    """Stop glibc from returning freed memory to the system, in a process that only trains.

    Otherwise each step's gradients are returned, and the next step takes page faults to get the memory back.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, value in ((trim_threshold, 2**31 - 1), (top_pad, 256 << 20), (mmap_threshold, 32 << 20)):
            ctypes.CDLL(None).mallopt(option, value)


def return_freed_memory() -> None:
    """Return to the system the memory that `keep_freed_memory` has held back."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_few_kernels(*, training: bool = False) -> None:
    """Limit oneDNN's cache of kernels, whose default of 1,024 shapes pins a gigabyte of heap.

    oneDNN and torch read the limits at the process's first operation. A training step needs about fifty kernels, and
    the next step has other shapes. Prediction gets more, because the shapes of single sentences recur.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64" if training else "192")


def autocast(precision: str, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")
