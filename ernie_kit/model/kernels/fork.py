"""A linear layer beside a residual connection, whose two gradients are added inside the matrix product."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class Fork(torch.autograd.Function):
    """Gives the layer's output and the residual. The residual's gradient is overwritten."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        weight = weight.to(states.dtype)
        ctx.save_for_backward(states, weight)
        return functional.linear(
            states, weight, None if bias is None else bias.to(states.dtype)
        ), states.view_as(states)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor, d_states: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        states, weight = ctx.saved_tensors
        d_bias = d_out.sum(0, dtype=torch.float32) if ctx.needs_input_grad[2] else None
        return d_states.addmm_(d_out, weight), d_out.T @ states, d_bias
