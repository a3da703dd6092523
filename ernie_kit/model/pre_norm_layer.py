"""ModernBERT's layer (Warner et al. 2024), and the adapter that fuses entities into it."""

from torch import Tensor, nn

from ernie_kit.model.attention import Attention
from ernie_kit.model.dropout import dropout
from ernie_kit.model.fast_ops import gated, pre_norm
from ernie_kit.model.layer import ACTIVATIONS, Dropouts
from ernie_kit.model.linear import Linear
from ernie_kit.model.rotary import Rotate, Rotation
from ernie_kit.model.shape import Shape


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
        self.attention_norm = nn.LayerNorm(width, eps, bias=False) if index else None
        self.qkv = Linear(width, 3 * width, bias=False)
        self.out = Linear(width, width, bias=False)
        self.feed_forward_norm = nn.LayerNorm(width, eps, bias=False)
        self.up = Linear(width, 2 * shape.intermediate_size, bias=False)
        self.down = Linear(shape.intermediate_size, width, bias=False)
        fusion = shape.fusion
        self.adapter = (
            EntityAdapter(shape, fusion.width) if fusion and fusion.layers[index] != "sim" else None
        )

    def forward(
        self, states: Tensor, attention: Attention, rotation: Rotation, rates: Dropouts, wanted: Tensor | None
    ) -> Tensor:
        """The layer's output for the `wanted` tokens, or for all tokens."""
        normed, states = pre_norm(self.attention_norm, states) if self.attention_norm else (states, states)
        qkv = Rotate.apply(self.qkv(normed), rotation).unflatten(1, (3, self.heads, -1))
        context = attention(qkv, rates.attention, self.window).flatten(1)
        if wanted is not None:
            states = states.index_select(0, wanted)
            context = context.index_select(0, wanted)
        change = dropout(self.out(context), rates.attention)
        normed, states = pre_norm(self.feed_forward_norm, states, change)
        hidden = gated(self.up(normed), self.activation)
        output: Tensor = states + self.down(dropout(hidden, rates.hidden))
        return output
