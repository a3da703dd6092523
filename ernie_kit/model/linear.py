"""Linear layers. In float32 on a CPU, their matrix products go to oneDNN.

torch gives those products to Intel's MKL, which does not use AVX-512 on AMD's processors. oneDNN does, and
is twice as fast there.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

FEWEST_ROWS = 32
"""With fewer rows, oneDNN's planning for a new shape takes longer than the product."""


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias`."""
    if not _suits_onednn(inputs):
        return functional.linear(inputs, weight, bias)
    output: Tensor = _OnednnLinear.apply(inputs, weight, bias)
    return output


def _suits_onednn(inputs: Tensor) -> bool:
    if torch.compiler.is_compiling() or not inputs.is_cpu or torch.is_autocast_enabled("cpu"):
        return False
    return inputs.dtype == torch.float32 and inputs.ndim == 2 and len(inputs) >= FEWEST_ROWS and _has_avx512()


@cache
def _has_avx512() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


class _OnednnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        needs_inputs, needs_weight, needs_bias = ctx.needs_input_grad
        d_out = d_out.contiguous()
        return (
            _product(d_out, weight.T) if needs_inputs else None,
            _weight_gradient(inputs.contiguous(), d_out) if needs_weight else None,
            d_out.sum(0) if needs_bias else None,
        )


def _weight_gradient(inputs: Tensor, d_out: Tensor) -> Tensor:
    """`d_out.T @ inputs`. The first operand is copied to transpose it, so the narrower one goes first."""
    if d_out.shape[1] <= inputs.shape[1]:
        return _product(d_out.T, inputs.T)
    return _product(inputs.T, d_out.T).T
