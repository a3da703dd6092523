"""The steps of a layer that have a kernel, each with its plain form."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model import kernels
from ernie_kit.model.dropout import dropout


def linear_with_residual(states: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """A linear layer's output, and the states for the residual connection around it."""
    if kernels.can_run(states):
        from ernie_kit.model.kernels.fork import Fork

        return tuple(Fork.apply(states, weight, bias))
    return functional.linear(states, weight, bias), states


def intermediate_with_residual(
    states: Tensor, weight: Tensor, bias: Tensor, activation: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """`linear_with_residual`, with an activation on the output."""
    if kernels.can_run(states) and activation is functional.gelu:
        from ernie_kit.model.kernels.gelu import BiasedGelu

        wide, states = linear_with_residual(states, weight, None)
        hidden: Tensor = BiasedGelu.apply(wide, bias)
        return hidden, states
    wide, states = linear_with_residual(states, weight, bias)
    return activation(wide), states


def add_and_norm(
    norm: nn.LayerNorm, states: Tensor, linear: nn.Linear, inputs: Tensor, rate: float
) -> Tensor:
    """`norm(states + dropout(linear(inputs)))`."""
    if kernels.can_run(states):
        from ernie_kit.model.kernels.norm import AddAndNorm

        bare = functional.linear(inputs, linear.weight)
        normed: Tensor = AddAndNorm.apply(states, bare, linear.bias, norm.weight, norm.bias, norm.eps, rate)
        return normed
    change: Tensor = linear(inputs)
    precise: Tensor = norm(states + dropout(change, rate))
    # Autocast's LayerNorm gives float32 on CUDA. Casting back halves the residual stream's traffic.
    return precise.to(change.dtype)


def summed_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Over a vocabulary. Nothing else may use the `logits`."""
    if kernels.can_run(logits):
        from ernie_kit.model.kernels.entropy import SummedCrossEntropy

        loss: Tensor = SummedCrossEntropy.apply(logits, labels)
        return loss
    return functional.cross_entropy(logits.float(), labels, reduction="sum")
