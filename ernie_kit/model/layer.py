"""A Transformer layer, as in BERT (Devlin et al. 2019)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model.attention import Attention
from ernie_kit.model.fast_ops import add_and_norm, intermediate_with_residual, linear_with_residual
from ernie_kit.model.linear import Linear
from ernie_kit.model.shape import Shape

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "swish": functional.silu,
}


class Dropouts(NamedTuple):
    hidden: float = 0.0
    attention: float = 0.0


class SelfAttention(nn.Module):
    """`LN(x + Wo·MHA(x))` in two steps: `attend` computes MHA(x), and `add_output` computes the rest."""

    def __init__(self, width: int, heads: int, eps: float) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = Linear(width, 3 * width)
        self.out = Linear(width, width)
        self.norm = nn.LayerNorm(width, eps)

    def attend(self, states: Tensor, attention: Attention, rate: float) -> tuple[Tensor, Tensor]:
        """The states for the residual connection, and the attention context. Both are [tokens, width]."""
        qkv, states = linear_with_residual(states, self.qkv.weight, self.qkv.bias)
        context = attention(qkv.unflatten(1, (3, self.heads, -1)), rate)
        return states, context.flatten(1)

    def add_output(self, states: Tensor, context: Tensor, rate: float) -> Tensor:
        return add_and_norm(self.norm, states, self.out, context, rate)


class Layer(nn.Module):
    """`a = LN(x + Attention(x))`, then `LN(a + FFN(a))`.

    `after_attention` is everything after the attention kernel. It works on each token separately, so the
    encoder can run it on only the tokens whose states are needed.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.activation = ACTIVATIONS[shape.hidden_act]
        self.attention = SelfAttention(width, shape.num_attention_heads, shape.layer_norm_eps)
        self.up = Linear(width, shape.intermediate_size)
        self.down = Linear(shape.intermediate_size, width)
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps)

    def after_attention(self, states: Tensor, context: Tensor, rate: float) -> Tensor:
        states = self.attention.add_output(states, context, rate)
        hidden, states = intermediate_with_residual(
            states, self.up.weight, self.intermediate_bias, self.activation
        )
        return self.feed_forward_output(states, hidden, rate)

    @property
    def intermediate_bias(self) -> Tensor:
        return self.up.bias

    def feed_forward_output(self, states: Tensor, hidden: Tensor, rate: float) -> Tensor:
        return add_and_norm(self.norm, states, self.down, hidden, rate)
