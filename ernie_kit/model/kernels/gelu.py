"""`GELU(wide + bias)`, whose backward pass also sums the bias's gradient."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS = 4
COLUMNS = 1024
BANDS = 352
"""A program's tile. In the backward pass, so many bands of rows each keep their own sums."""


@triton.jit
def _normal(x):
    """The normal distribution and density at x. Abramowitz and Stegun's 26.2.16 is within 1e-5, and has the
    density's exponential in it, so the two cost little more than one."""
    density = 0.3989422804014327 * tl.exp2(-0.7213475204444817 * x * x)
    t = tl.fdiv(1.0, 1 + 0.33267 * tl.abs(x))
    tail = density * t * (0.4361836 + t * (-0.1201676 + t * 0.9372980))
    return tl.where(x < 0, tail, 1 - tail), density


@triton.jit(do_not_specialize=["tokens"])
def _forward(wide, bias, out, tokens, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    ACROSS: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    rows = tl.program_id(0) // ACROSS * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(0) % ACROSS * COLUMNS + tl.arange(0, COLUMNS)
    at = rows[:, None].to(tl.int64) * WIDTH + columns[None, :]
    inside = (rows < tokens)[:, None] & (columns < WIDTH)[None, :]
    x = tl.load(wide + at, inside).to(tl.float32) + tl.load(bias + columns, columns < WIDTH)[None, :]
    below, _ = _normal(x)
    tl.store(out + at, x * below, inside)


@triton.jit(do_not_specialize=["tokens"])
def _backward(
    d_out, wide, bias, d_wide, sums, tokens, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    biases = tl.load(bias + columns, columns < WIDTH, 0.0)
    d_bias = tl.zeros([ROWS, COLUMNS], tl.float32)
    for first in range(tl.program_id(1) * ROWS, tokens, tl.num_programs(1) * ROWS):
        rows = first + tl.arange(0, ROWS)
        at = rows[:, None].to(tl.int64) * WIDTH + columns[None, :]
        inside = (rows < tokens)[:, None] & (columns < WIDTH)[None, :]
        x = tl.load(wide + at, inside, 0.0).to(tl.float32) + biases[None, :]
        below, density = _normal(x)
        d_x = tl.load(d_out + at, inside, 0.0).to(tl.float32) * (below + x * density)
        tl.store(d_wide + at, d_x, inside)
        d_bias += d_x
    tl.store(sums + tl.program_id(1) * WIDTH + columns, tl.sum(d_bias, 0), columns < WIDTH)


class BiasedGelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, wide: Tensor, bias: Tensor) -> Tensor:
        (tokens, width) = wide.shape
        out = torch.empty_like(wide)
        _forward[(-(-tokens // ROWS) * -(-width // COLUMNS),)](wide, bias, out, tokens, width, ROWS, COLUMNS)
        ctx.save_for_backward(wide, bias)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        (wide, bias) = ctx.saved_tensors
        (tokens, width) = d_out.shape
        d_wide = torch.empty_like(wide)
        sums = bias.new_empty(min(BANDS, -(-tokens // ROWS)), width)
        _backward[(-(-width // COLUMNS), len(sums))](
            d_out.contiguous(), wide, bias, d_wide, sums, tokens, width, ROWS, COLUMNS
        )
        return d_wide, sums.sum(0)
