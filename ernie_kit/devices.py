"""Where to compute."""

import os

import torch

from kg.errors import InputError

_AMD_WITH_BF16 = ("gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12")
"""The starts of the architecture names of CDNA, and of RDNA 3 and later."""


def has_native_bf16(device: torch.device) -> bool:
    if device.type != "cuda":
        return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    if torch.version.hip:  # ROCm also gives a capability, but its numbers are not NVIDIA's.
        return bool(torch.cuda.get_device_properties(device).gcnArchName.startswith(_AMD_WITH_BF16))
    return torch.cuda.get_device_capability(device) >= (8, 0)


def limit_cpu_caches() -> None:
    """oneDNN keeps a plan for each of 1,024 shapes. Our steps differ in length, so that only fills memory.

    It reads these variables at its first use.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")


def choose_device(name: str | None) -> torch.device:
    """The named device, or else a CUDA GPU if there is one."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device '{name}': {str(error).splitlines()[0]}") from error
