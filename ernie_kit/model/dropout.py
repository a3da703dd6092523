"""Dropout, with a fast mask on the CPU."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def dropout(states: Tensor, rate: float) -> Tensor:
    if not rate:
        return states
    if states.device.type != "cpu" or torch.compiler.is_compiling():
        return functional.dropout(states, rate)
    return (states * keep_mask(states, rate)).div_(1 - rate)


def keep_mask(like: Tensor, rate: float) -> Tensor:
    """Zeros with chance `rate` and ones elsewhere, on the CPU, determined by torch's seed.

    torch draws a CPU mask one number at a time, which can take longer than the matrix products around it.
    Here one 64-bit draw serves four elements.
    """
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(-(-like.numel() // 4)).view(np.uint16)[: like.numel()]
    keep = draws >= round(rate * 2**16)
    return torch.from_numpy(keep.view(np.uint8)).view(like.shape).to(like.dtype)
