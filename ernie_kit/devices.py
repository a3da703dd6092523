"""Where to compute."""

import torch

from kg.errors import InputError


def choose_device(name: str | None) -> torch.device:
    """The named device, or else a CUDA GPU if there is one."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device '{name}': {str(error).splitlines()[0]}") from error
