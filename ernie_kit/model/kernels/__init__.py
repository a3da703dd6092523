"""Triton kernels for bf16 on a recent NVIDIA GPU. Each stands in for a few lines of torch in `model/`.

They take streams of any length, so nothing is compiled again during a run. This module imports no Triton.
"""

import importlib.util
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

Choice = bool | Literal["all"]
"""`all` adds the experimental kernels, which have been tested only in Triton's interpreter."""

_enabled: Choice = False


def supports(device: torch.device) -> bool:
    """Whether the device is an NVIDIA GPU of the Ampere generation or later."""
    is_nvidia = device.type == "cuda" and torch.version.hip is None
    return is_nvidia and torch.cuda.get_device_capability(device) >= (8, 0)


def missing_software() -> str | None:
    """What to install, if the kernels cannot be built. Triton compiles their launchers with a C compiler."""
    if importlib.util.find_spec("triton") is None:
        return "Triton (pip install triton)"
    if not any(map(shutil.which, ("gcc", "clang"))):
        return "a C compiler (gcc or clang)"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's headers (the package python3-dev on Debian and Ubuntu)"
    return None


@contextmanager
def enabled(on: Choice = True) -> Iterator[None]:
    global _enabled
    before = _enabled
    _enabled = on
    try:
        yield
    finally:
        _enabled = before


def can_run(states: Tensor, experimental: bool = False) -> bool:
    return (_enabled == "all" if experimental else bool(_enabled)) and len(states) > 0
