"""ModernBERT's layer (Warner et al. 2024), and the adapter that fuses entities into it."""

import torch
from torch import Tensor, nn

from ernie_kit.model.attention import Attention
from ernie_kit.model.dropout import dropout
from ernie_kit.model.layer import ACTIVATIONS, Dropouts
from ernie_kit.model.shape import Shape

Rotation = tuple[Tensor, Tensor]
"""The cosines and the sines of each token's angles, each as [tokens, 1, 1, size / 2]."""


def rotation_at(positions: Tensor, head_size: int, base: float) -> Rotation:
    """Rotary positions (Su et al. 2021): the pair k of a head turns by `position / base^(2k / size)`."""
    exponents = torch.arange(0, head_size, 2, device=positions.device, dtype=torch.float32) / head_size
    angles = positions.float()[:, None, None, None] * (1.0 / base**exponents)
    return angles.cos(), angles.sin()


def rotate(qkv: Tensor, rotation: Rotation) -> Tensor:
    """Turn the queries and the keys of [tokens, 3, heads, size]. A head's two halves hold its pairs."""
    cosines, sines = rotation
    queries_and_keys, values = qkv.split([2, 1], dim=1)
    first, second = queries_and_keys.chunk(2, dim=-1)
    turned = torch.cat([first * cosines - second * sines, second * cosines + first * sines], dim=-1)
    return torch.cat([turned.to(qkv.dtype), values], dim=1)


class EntityAdapter(nn.Module):
    """What an entity e adds to the state x of its mention's first token: `W2 GELU(W1 LN(x) + U e + b)`.

    Tsinghua ERNIE's aggregator is built around BERT's feed-forward block, and does not fit a gated pre-norm
    one. W2 starts at zero, so a fused model starts equal to its base. The entity itself is not changed.
    """

    def __init__(self, shape: Shape, entity_width: int) -> None:
        super().__init__()
        width = shape.hidden_size
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.token_up = nn.Linear(width, width)
        self.entity_up = nn.Linear(entity_width, width, bias=False)
        self.down = nn.Linear(width, width, bias=False)

    def forward(self, tokens: Tensor, entities: Tensor) -> Tensor:
        hidden = nn.functional.gelu(self.token_up(self.norm(tokens)) + self.entity_up(entities))
        change: Tensor = self.down(hidden)
        return change.to(tokens.dtype)


class PreNormLayer(nn.Module):
    """`a = x + Attention(LN(x))`, then `a + W2 (GELU(g) ⊙ v)`, where `[g, v] = W1 LN(a)`. It has no biases.

    With a `window`, a token attends only to the tokens that are at most that far away.
    """

    def __init__(self, shape: Shape, index: int) -> None:
        super().__init__()
        width = shape.hidden_size
        eps = shape.layer_norm_eps
        self.heads = shape.num_attention_heads
        self.window = shape.windows[index]
        self.rotary_base = shape.rotary_bases[index]
        self.activation = ACTIVATIONS[shape.hidden_act]
        # The first layer's input has just been through the LayerNorm of the embeddings.
        self.attention_norm = nn.LayerNorm(width, eps, bias=False) if index else nn.Identity()
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.feed_forward_norm = nn.LayerNorm(width, eps, bias=False)
        self.up = nn.Linear(width, 2 * shape.intermediate_size, bias=False)
        self.down = nn.Linear(shape.intermediate_size, width, bias=False)
        fusion = shape.fusion
        self.adapter = (
            EntityAdapter(shape, fusion.width) if fusion and fusion.layers[index] != "sim" else None
        )

    def forward(
        self, states: Tensor, attention: Attention, rotation: Rotation, rates: Dropouts, wanted: Tensor | None
    ) -> Tensor:
        """The layer's output for the `wanted` tokens, or for all tokens."""
        qkv = self.qkv(self.attention_norm(states)).unflatten(1, (3, self.heads, -1))
        context = attention(rotate(qkv, rotation), rates.attention, self.window).flatten(1)
        if wanted is not None:
            states = states.index_select(0, wanted)
            context = context.index_select(0, wanted)
        states = states + dropout(self.out(context), rates.attention)
        gates, values = self.up(self.feed_forward_norm(states)).chunk(2, dim=-1)
        output: Tensor = states + self.down(dropout(self.activation(gates) * values, rates.hidden))
        return output
