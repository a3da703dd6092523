"""Triton kernels for bf16 on a recent NVIDIA GPU. Each stands in for a few lines of torch in `model/`.

They take streams of any length, so nothing is compiled again during a run. This module imports no Triton.
"""

import importlib.util
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

_enabled = False


def are_available(device: torch.device) -> bool:
    """Triton builds its launchers with the system's C compiler and Python's headers."""
    return (
        device.type == "cuda"
        and torch.version.hip is None
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and importlib.util.find_spec("triton") is not None
        and any(map(shutil.which, ("gcc", "clang")))
        and Path(sysconfig.get_path("include"), "Python.h").exists()
    )


@contextmanager
def enabled(on: bool = True) -> Iterator[None]:
    global _enabled
    before, _enabled = _enabled, on
    try:
        yield
    finally:
        _enabled = before


def suit(states: Tensor) -> bool:
    return _enabled and len(states) > 0
