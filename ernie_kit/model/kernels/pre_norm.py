"""A pre-norm block's first step: add a change to the float32 residual stream, and normalise the sum."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ernie_kit.model.kernels.norm import PROGRAMS, WARPS, standardise, through_standardise


@triton.jit
def _forward(states, change, gain, summed, out, WIDTH: tl.constexpr, BLOCK: tl.constexpr, EPS: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * WIDTH + columns
    inside = columns < WIDTH
    x = tl.load(states + at, inside, 0.0)
    if change is not None:
        x += tl.load(change + at, inside, 0.0)
        tl.store(summed + at, x, inside)
    normed, _ = standardise(x, inside, WIDTH, EPS)
    tl.store(out + at, normed * tl.load(gain + columns, inside), inside)


@triton.jit(do_not_specialize=["tokens"])
def _backward(
    d_out, d_summed, summed, gain, d_states, d_change, sums, tokens,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, EPS: tl.constexpr,
):  # fmt: skip
    columns = tl.arange(0, BLOCK)
    inside = columns < WIDTH
    gains = tl.load(gain + columns, inside, 0.0)
    d_gain = tl.zeros([BLOCK], tl.float32)
    for row in range(tl.program_id(0), tokens, tl.num_programs(0)):
        at = tl.cast(row, tl.int64) * WIDTH + columns
        normed, scale = standardise(tl.load(summed + at, inside, 0.0), inside, WIDTH, EPS)
        d_output = tl.load(d_out + at, inside, 0.0).to(tl.float32)
        d_x = through_standardise(d_output * gains, normed, WIDTH) * scale + tl.load(d_summed + at, inside)
        tl.store(d_states + at, d_x, inside)
        if d_change is not None:
            tl.store(d_change + at, d_x, inside)
        d_gain += d_output * normed
    tl.store(sums + tl.program_id(0) * WIDTH + columns, d_gain, inside)


class PreNorm(torch.autograd.Function):
    """Gives `LayerNorm(states + change)` in `dtype`, and `states + change`. The change may be None."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, change: Tensor | None, gain: Tensor, eps: float, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        tokens, width = states.shape
        states = states.contiguous()
        summed = states.view_as(states) if change is None else torch.empty_like(states)
        out = torch.empty_like(states, dtype=dtype)
        ctx.constants = width, 1 << (width - 1).bit_length(), eps
        _forward[(tokens,)](states, change, gain, summed, out, *ctx.constants, num_warps=WARPS)
        ctx.save_for_backward(summed, gain)
        return out, summed

    @staticmethod
    def backward(ctx: Any, d_out: Tensor, d_summed: Tensor) -> tuple[Tensor | None, ...]:
        summed, gain = ctx.saved_tensors
        d_out = d_out.contiguous()
        d_states = torch.empty_like(summed)
        d_change = torch.empty_like(d_out) if ctx.needs_input_grad[1] else None
        sums = gain.new_empty(min(PROGRAMS, len(summed)), len(gain))
        tensors = d_out, d_summed.contiguous(), summed, gain, d_states, d_change, sums
        _backward[(len(sums),)](*tensors, len(summed), *ctx.constants, num_warps=WARPS)
        return d_states, d_change, sums.sum(0), None, None
