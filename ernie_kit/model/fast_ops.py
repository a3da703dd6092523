"""The operations that have a Triton kernel. Each falls back to plain torch when the kernels are off."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model import kernels
from ernie_kit.model.dropout import dropout
from ernie_kit.model.linear import linear


def linear_with_residual(states: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """A linear layer's output, and the states for the residual connection around it."""
    if kernels.can_run(states):
        from ernie_kit.model.kernels.fork import Fork

        return tuple(Fork.apply(states, weight, bias))
    return linear(states, weight, bias), states


def intermediate_with_residual(
    states: Tensor, weight: Tensor, bias: Tensor, activation: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """`linear_with_residual`, with an activation on the output."""
    if kernels.can_run(states) and activation is functional.gelu:
        from ernie_kit.model.kernels.gelu import BiasedGelu

        pre_activation, states = linear_with_residual(states, weight, None)
        hidden: Tensor = BiasedGelu.apply(pre_activation, bias)
        return hidden, states
    pre_activation, states = linear_with_residual(states, weight, bias)
    return activation(pre_activation), states


def add_and_norm(
    norm: nn.LayerNorm, states: Tensor, projection: nn.Linear, inputs: Tensor, rate: float
) -> Tensor:
    """`norm(states + dropout(projection(inputs)))`."""
    if kernels.can_run(states):
        from ernie_kit.model.kernels.norm import AddAndNorm

        without_bias = functional.linear(inputs, projection.weight)
        normed: Tensor = AddAndNorm.apply(
            states, without_bias, projection.bias, norm.weight, norm.bias, norm.eps, rate
        )
        return normed
    projected: Tensor = projection(inputs)
    output: Tensor = norm(states + dropout(projected, rate))
    # Autocast's LayerNorm gives float32 on CUDA. Casting back halves the residual stream's memory traffic.
    return output.to(projected.dtype)


def pre_norm(norm: nn.LayerNorm, states: Tensor, change: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """`norm(states + change)`, and the sum for the residual connection. The norm has no bias."""
    if kernels.can_run(states, experimental=True):
        from ernie_kit.model.kernels.pre_norm import PreNorm

        dtype = torch.bfloat16 if torch.is_autocast_enabled(states.device.type) else states.dtype
        return tuple(PreNorm.apply(states, change, norm.weight, norm.eps, dtype))
    summed = states if change is None else states + change
    return norm(summed), summed


def gated(inputs: Tensor, activation: Callable[[Tensor], Tensor]) -> Tensor:
    """`activation(gates) * values`, where each row of `inputs` holds its gates and then its values."""
    if kernels.can_run(inputs, experimental=True) and activation is functional.gelu:
        from ernie_kit.model.kernels.gated_gelu import GatedGelu

        hidden: Tensor = GatedGelu.apply(inputs)
        return hidden
    gates, values = inputs.chunk(2, dim=-1)
    return activation(gates) * values


def summed_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The summed cross-entropy over a vocabulary. The kernel overwrites `logits`, so do not reuse them."""
    if kernels.can_run(logits):
        from ernie_kit.model.kernels.entropy import SummedCrossEntropy

        loss: Tensor = SummedCrossEntropy.apply(logits, labels)
        return loss
    return functional.cross_entropy(logits.float(), labels, reduction="sum")
