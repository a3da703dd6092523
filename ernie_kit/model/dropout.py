"""Dropout, with a fast mask on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def dropout(states: Tensor, rate: float) -> Tensor:
    if not rate:
        return states
    if states.device.type != "cpu" or torch.compiler.is_compiling():
        return functional.dropout(states, rate)
    return (states * keep_mask(states, rate).to(states.dtype)).div_(1 - rate)


class DroppedProduct(torch.autograd.Function):
    """`(weights * keep) @ values`, for attention's dropout on the CPU.

    Autograd would store the mask and the product as floats. This stores only the mask, at a byte a weight.
    """

    @staticmethod
    def forward(ctx: Any, weights: Tensor, keep: Tensor, values: Tensor) -> Tensor:
        ctx.save_for_backward(weights, keep, values)
        return keep.to(weights.dtype).mul_(weights).to(values.dtype) @ values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor]:
        weights, keep, values = ctx.saved_tensors
        keep = keep.to(weights.dtype)
        weights_gradient = (gradient @ values.mT).to(weights.dtype).mul_(keep)
        values_gradient = keep.mul_(weights).to(values.dtype).mT @ gradient
        return weights_gradient, None, values_gradient


def keep_mask(like: Tensor, rate: float) -> Tensor:
    """A CPU mask of bytes, each 0 with probability `rate` and otherwise 1. torch's seed determines it.

    torch draws a CPU mask one number at a time, which can take longer than the matrix products around it.
    Here one 64-bit draw serves four elements.
    """
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draw_count = (like.numel() + 3) // 4
    draws = generator.random_raw(draw_count).view(np.uint16)[: like.numel()]
    keep = draws >= round(rate * 2**16)
    return torch.from_numpy(keep.view(np.uint8)).view(like.shape)
