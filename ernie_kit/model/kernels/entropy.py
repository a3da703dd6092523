"""Cross-entropy over a vocabulary, with no float32 copy of the logits."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK = 4096


@triton.jit
def _forward(logits, labels, sums, losses, CLASSES: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    logits += row * CLASSES
    peak = -1e30
    total = 0.0
    for first in range(0, CLASSES, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        x = tl.load(logits + columns, columns < CLASSES, -float("inf")).to(tl.float32)
        new_peak = tl.maximum(peak, tl.max(x))
        total = total * tl.exp(peak - new_peak) + tl.sum(tl.exp(x - new_peak))
        peak = new_peak
    tl.store(sums + row, peak + tl.log(total))
    tl.store(losses + row, peak + tl.log(total) - tl.load(logits + tl.load(labels + row)))


@triton.jit
def _backward(logits, labels, sums, d_loss, CLASSES: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    logits += row * CLASSES + columns
    probabilities = tl.exp(tl.load(logits, columns < CLASSES).to(tl.float32) - tl.load(sums + row))
    tl.store(
        logits, (probabilities - (columns == tl.load(labels + row))) * tl.load(d_loss), columns < CLASSES
    )


class SummedCrossEntropy(torch.autograd.Function):
    """The backward pass writes the gradient over the logits."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor) -> Tensor:
        sums, losses = (logits.new_empty(len(logits), dtype=torch.float32) for _ in range(2))
        _forward[(len(logits),)](logits, labels, sums, losses, logits.shape[1], BLOCK, num_warps=8)
        ctx.save_for_backward(logits, labels, sums)
        return losses.sum()

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor, None]:
        saved = ctx.saved_tensors
        rows, classes = saved[0].shape
        _backward[(rows, -(-classes // BLOCK))](*saved, d_loss, classes, BLOCK, num_warps=8)
        return saved[0].detach(), None
