"""`GELU(inputs + bias)`, whose backward pass also sums the bias's gradient."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS = 4
COLUMNS = 1024
BANDS = 352
"""A program's tile is `ROWS` by `COLUMNS`. In the backward pass, `BANDS` bands of rows keep partial sums."""


@triton.jit
def normal(x):
    """The normal distribution and density at x. Abramowitz and Stegun's 26.2.16 is within 1e-5, and has the
    density's exponential in it, so the two cost little more than one."""
    density = 0.3989422804014327 * tl.exp2(-0.7213475204444817 * x * x)
    t = tl.fdiv(1.0, 1 + 0.33267 * tl.abs(x))
    tail = density * t * (0.4361836 + t * (-0.1201676 + t * 0.9372980))
    return tl.where(x < 0, tail, 1 - tail), density


@triton.jit(do_not_specialize=["tokens"])
def _forward(inputs, bias, out, tokens, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    ACROSS: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    rows = tl.program_id(0) // ACROSS * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(0) % ACROSS * COLUMNS + tl.arange(0, COLUMNS)
    at = rows[:, None].to(tl.int64) * WIDTH + columns[None, :]
    inside = (rows < tokens)[:, None] & (columns < WIDTH)[None, :]
    x = tl.load(inputs + at, inside).to(tl.float32) + tl.load(bias + columns, columns < WIDTH)[None, :]
    cdf, _ = normal(x)
    tl.store(out + at, x * cdf, inside)


@triton.jit(do_not_specialize=["tokens"])
def _backward(
    d_out,
    inputs,
    bias,
    d_inputs,
    sums,
    tokens,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    biases = tl.load(bias + columns, columns < WIDTH, 0.0)
    d_bias = tl.zeros([ROWS, COLUMNS], tl.float32)
    for first in range(tl.program_id(1) * ROWS, tokens, tl.num_programs(1) * ROWS):
        rows = first + tl.arange(0, ROWS)
        at = rows[:, None].to(tl.int64) * WIDTH + columns[None, :]
        inside = (rows < tokens)[:, None] & (columns < WIDTH)[None, :]
        x = tl.load(inputs + at, inside, 0.0).to(tl.float32) + biases[None, :]
        cdf, density = normal(x)
        d_x = tl.load(d_out + at, inside, 0.0).to(tl.float32) * (cdf + x * density)
        tl.store(d_inputs + at, d_x, inside)
        d_bias += d_x
    tl.store(sums + tl.program_id(1) * WIDTH + columns, tl.sum(d_bias, 0), columns < WIDTH)


class BiasedGelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, bias: Tensor) -> Tensor:
        (tokens, width) = inputs.shape
        out = torch.empty_like(inputs)
        _forward[(-(-tokens // ROWS) * -(-width // COLUMNS),)](
            inputs, bias, out, tokens, width, ROWS, COLUMNS
        )
        ctx.save_for_backward(inputs, bias)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        (inputs, bias) = ctx.saved_tensors
        (tokens, width) = d_out.shape
        d_inputs = torch.empty_like(inputs)
        sums = bias.new_empty(min(BANDS, -(-tokens // ROWS)), width)
        _backward[(-(-width // COLUMNS), len(sums))](
            d_out.contiguous(), inputs, bias, d_inputs, sums, tokens, width, ROWS, COLUMNS
        )
        return d_inputs, sums.sum(0)
