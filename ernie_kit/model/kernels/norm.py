"""`LayerNorm(states + dropout(change + bias))` in one pass, and its gradients in another."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ernie_kit.model.kernels.keys import draw_keys, threshold

PROGRAMS = 2112
ROWS = 1
WARPS = 2
"""In the backward pass, each of `PROGRAMS` programs keeps partial sums over the tokens, `ROWS` at a time."""


@triton.jit
def standardise(x, inside, WIDTH: tl.constexpr, EPS: tl.constexpr):
    """One row with a mean of 0 and a variance of 1, and the factor that it was scaled by."""
    centred = tl.where(inside, x - tl.sum(x) / WIDTH, 0)
    scale = tl.rsqrt(tl.sum(centred * centred) / WIDTH + EPS)
    return centred * scale, scale


@triton.jit
def through_standardise(d_normed, normed, WIDTH: tl.constexpr):
    """The gradient of `standardise`'s input, but for the factor that it was scaled by."""
    along = tl.sum(d_normed, -1, keep_dims=True) + normed * tl.sum(d_normed * normed, -1, keep_dims=True)
    return d_normed - along / WIDTH


@triton.jit(do_not_specialize=["tokens"])
def _forward(
    states, change, bias, gain, shift, keys, out, scales, tokens,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr, EPS: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK)
    at = row * WIDTH + columns
    inside = columns < WIDTH
    added = tl.load(change + at, inside, 0.0).to(tl.float32) + tl.load(bias + columns, inside, 0.0)
    if KEPT < 1:
        products = tl.load(keys + WIDTH + row) * tl.load(keys + columns, inside)
        added = tl.where(products >= LEAST, added * (1 / KEPT), 0)
    summed = tl.load(states + at, inside, 0.0).to(tl.float32) + added
    normed, scale = standardise(summed, inside, WIDTH, EPS)
    tl.store(scales + row, scale)
    tl.store(change + at, normed, inside)
    tl.store(out + at, normed * tl.load(gain + columns, inside) + tl.load(shift + columns, inside), inside)


@triton.jit(do_not_specialize=["tokens"])
def _backward(
    d_out, normed, gain, keys, scales, d_states, d_change, sums, tokens,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    columns = tl.arange(0, BLOCK)
    gains = tl.load(gain + columns, columns < WIDTH, 0.0)
    if KEPT < 1:
        column_keys = tl.load(keys + columns, columns < WIDTH)
    d_bias = tl.zeros([ROWS, BLOCK], tl.float32)
    d_gain = tl.zeros([ROWS, BLOCK], tl.float32)
    d_shift = tl.zeros([ROWS, BLOCK], tl.float32)
    for first in range(tl.program_id(0) * ROWS, tokens, tl.num_programs(0) * ROWS):
        rows = first + tl.arange(0, ROWS)
        at = rows[:, None].to(tl.int64) * WIDTH + columns[None, :]
        inside = (rows < tokens)[:, None] & (columns < WIDTH)[None, :]
        d_output = tl.load(d_out + at, inside, 0.0).to(tl.float32)
        x_hat = tl.load(normed + at, inside, 0.0).to(tl.float32)
        d_summed = through_standardise(d_output * gains[None, :], x_hat, WIDTH)
        d_summed *= tl.load(scales + rows, rows < tokens, 0.0)[:, None]
        tl.store(d_states + at, d_summed, inside)
        if KEPT < 1:
            products = tl.load(keys + WIDTH + rows, rows < tokens)[:, None] * column_keys[None, :]
            d_summed = tl.where(products >= LEAST, d_summed * (1 / KEPT), 0)
        tl.store(d_change + at, d_summed, inside)
        d_bias = d_bias + d_summed
        d_gain = d_gain + d_output * x_hat
        d_shift = d_shift + d_output
    sums += tl.program_id(0) * 3 * WIDTH + columns
    tl.store(sums, tl.sum(d_bias, 0), columns < WIDTH)
    tl.store(sums + WIDTH, tl.sum(d_gain, 0), columns < WIDTH)
    tl.store(sums + 2 * WIDTH, tl.sum(d_shift, 0), columns < WIDTH)


class AddAndNorm(torch.autograd.Function):
    """The forward pass overwrites `change` with what the backward pass needs, so do not use it again."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        change: Tensor,
        bias: Tensor,
        gain: Tensor,
        shift: Tensor,
        eps: float,
        rate: float,
    ) -> Tensor:
        tokens, width = change.shape
        out = torch.empty_like(change)
        scales = change.new_empty(tokens, dtype=torch.float32)
        keys = draw_keys(width + tokens, change.device) if rate else scales
        ctx.constants = width, 1 << (width - 1).bit_length(), threshold(rate), 1.0 - rate
        _forward[(tokens,)](
            states.contiguous(),
            change,
            bias,
            gain,
            shift,
            keys,
            out,
            scales,
            tokens,
            *ctx.constants,
            eps,
            num_warps=1 + (width > 1024),
        )
        ctx.save_for_backward(change, gain, keys, scales)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        (tokens, width) = d_out.shape
        d_states = torch.empty_like(saved[0])
        d_change = torch.empty_like(saved[0])
        programs = min(PROGRAMS, -(-tokens // ROWS))
        sums = d_out.new_empty(programs, 3, width, dtype=torch.float32)
        _backward[(programs,)](
            d_out.contiguous(),
            *saved,
            d_states,
            d_change,
            sums,
            tokens,
            *ctx.constants,
            ROWS,
            num_warps=WARPS,
        )
        return d_states, d_change, *sums.sum(0), None, None
