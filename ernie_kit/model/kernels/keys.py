"""Dropout masks that cost one multiplication an element, and are computed again for the backward pass.

Each row and each column draws an odd 32-bit key, and an element is dropped if their product, modulo 2³², is
in the lowest `rate` of its range. That is multiply-shift hashing: any two elements are all but independent.
"""

import torch
from torch import Tensor


def draw_keys(count: int, device: torch.device) -> Tensor:
    return torch.randint(-(2**31), 2**31, (count,), dtype=torch.int32, device=device).bitwise_or_(1)


def threshold(rate: float) -> int:
    """The least product that is kept."""
    return round(rate * 2**32) - 2**31
