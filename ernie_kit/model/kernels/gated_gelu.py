"""`GELU(gates) * values`, where each row of the input holds its gates and then its values."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ernie_kit.model.kernels.gelu import normal

BLOCK = 2048


@triton.jit
def _locate(tokens, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """Where this program's outputs lie, where their gates lie, and which of them exist."""
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    rows = at // WIDTH
    return at, rows * 2 * WIDTH + at % WIDTH, at < tl.cast(tokens, tl.int64) * WIDTH


@triton.jit(do_not_specialize=["tokens"])
def _forward(inputs, out, tokens, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    at, gates_at, inside = _locate(tokens, WIDTH, BLOCK)
    gates = tl.load(inputs + gates_at, inside).to(tl.float32)
    cdf, _ = normal(gates)
    tl.store(out + at, gates * cdf * tl.load(inputs + gates_at + WIDTH, inside), inside)


@triton.jit(do_not_specialize=["tokens"])
def _backward(d_out, inputs, d_inputs, tokens, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    at, gates_at, inside = _locate(tokens, WIDTH, BLOCK)
    gates = tl.load(inputs + gates_at, inside).to(tl.float32)
    values = tl.load(inputs + gates_at + WIDTH, inside)
    d_output = tl.load(d_out + at, inside).to(tl.float32)
    cdf, density = normal(gates)
    tl.store(d_inputs + gates_at, d_output * values * (cdf + gates * density), inside)
    tl.store(d_inputs + gates_at + WIDTH, d_output * gates * cdf, inside)


class GatedGelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor) -> Tensor:
        out = inputs.new_empty(len(inputs), inputs.shape[1] // 2)
        _forward[(triton.cdiv(out.numel(), BLOCK),)](inputs, out, *out.shape, BLOCK)
        ctx.save_for_backward(inputs)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Tensor:
        [inputs] = ctx.saved_tensors
        d_inputs = torch.empty_like(inputs)
        programs = triton.cdiv(d_out.numel(), BLOCK)
        _backward[(programs,)](d_out.contiguous(), inputs, d_inputs, *d_out.shape, BLOCK)
        return d_inputs
