"""Tsinghua ERNIE's aggregators (Zhang et al. 2019), with the entities as a second flat stream."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ernie_kit.model.attention import Attention, PackedAttention
from ernie_kit.model.dropout import dropout
from ernie_kit.model.entity_table import EntityTable
from ernie_kit.model.fast_ops import add_and_norm
from ernie_kit.model.feed import NO_ENTITY, Feed, to_device
from ernie_kit.model.layer import Dropouts, Layer, SelfAttention
from ernie_kit.model.shape import Fusion, Shape


@dataclass(frozen=True)
class Slots:
    """The entity stream: a state for each token that carries an entity."""

    states: Tensor
    positions: Tensor
    """The position of each slot's token in the token stream."""
    attention: Attention

    @classmethod
    def of(cls, feed: Feed, fusion: Fusion, table: EntityTable, device: torch.device) -> "Slots | None":
        entities = np.full(len(feed), NO_ENTITY) if feed.entities is None else feed.entities
        has_slot = entities != NO_ENTITY
        has_slot[feed.starts] |= fusion.has_row_slot
        if not has_slot.any():
            return None
        counts = np.add.reduceat(has_slot, feed.starts, dtype=np.int64)
        return cls(
            table(entities[has_slot]),
            to_device(np.flatnonzero(has_slot), device),
            PackedAttention(counts[counts > 0].tolist(), device),
        )


class Aggregator(Layer):
    """The released code's form. With `a` and `c` the token and its entity after their self-attentions:

        h = GELU(W1 a + b1 + U1 c + u1),   x' = LN(a + W2 h + b2),   e' = LN(c + U2 h + u2)

    `after_attention` computes this for a token with no entity, which still gets `u1`. `fuse` computes it
    again for the few tokens that have an entity, so the feed-forward activations of the other tokens are
    never touched.
    """

    def __init__(self, shape: Shape, fusion: Fusion, attends: bool = True) -> None:
        super().__init__(shape)
        eps = shape.layer_norm_eps
        self.entity_attention = SelfAttention(fusion.width, fusion.heads, eps) if attends else None
        self.entity_up = nn.Linear(fusion.width, shape.intermediate_size)
        self.entity_down = nn.Linear(shape.intermediate_size, fusion.width)
        self.entity_norm = nn.LayerNorm(fusion.width, eps)

    @property
    def intermediate_bias(self) -> Tensor:
        return self.up.bias + self.entity_up.bias

    def fuse(self, states: Tensor, context: Tensor, slots: Slots, rates: Dropouts) -> tuple[Tensor, Slots]:
        """The layer's output for the tokens that have a slot, and the next entity stream."""
        entities = slots.states.to(states.dtype)
        if self.entity_attention:
            entities, entity_context = self.entity_attention.attend(
                entities, slots.attention, rates.attention
            )
            entities = self.entity_attention.add_output(entities, entity_context, rates.hidden)
        slot_token_states = states.index_select(0, slots.positions)
        slot_token_context = context.index_select(0, slots.positions)
        tokens = self.attention.add_output(slot_token_states, slot_token_context, rates.hidden)
        hidden = self.activation(self.up(tokens) + self.entity_up(entities))
        entities = self.entity_output(entities, hidden, rates.hidden)
        return self.feed_forward_output(tokens, hidden, rates.hidden), replace(slots, states=entities)

    def entity_output(self, entities: Tensor, hidden: Tensor, rate: float) -> Tensor:
        return add_and_norm(self.entity_norm, entities, self.entity_down, hidden, rate)

    @torch.no_grad()
    def start_closed(self, last: bool) -> None:
        """Set U1 to zero, so that entities do not affect the tokens yet and the layer acts as a plain one.

        U2 stays random. Otherwise the slot of [CLS] would be zero in every layer, and LayerNorm's gradient at
        zero is huge. The U2 of the `last` aggregator affects no loss, so it is set to zero. It then adds no
        noise to the entity states that the encoder returns.
        """
        self.entity_up.weight.zero_()
        if last:
            self.entity_down.weight.zero_()


class PaperAggregator(Aggregator):
    """The paper's equations 4 and 5, which have no residual or LayerNorm, and σ = GELU:

    h = σ(W1 a + U1 c + b1),   x' = σ(W2 h + b2),   e' = σ(U2 h + u2)
    """

    def __init__(self, shape: Shape, fusion: Fusion) -> None:
        super().__init__(shape, fusion)
        del self.norm, self.entity_norm
        self.entity_up = nn.Linear(fusion.width, shape.intermediate_size, bias=False)

    @property
    def intermediate_bias(self) -> Tensor:
        return self.up.bias

    def feed_forward_output(self, states: Tensor, hidden: Tensor, rate: float) -> Tensor:
        return dropout(self.activation(self.down(hidden)), rate)

    def entity_output(self, entities: Tensor, hidden: Tensor, rate: float) -> Tensor:
        return dropout(self.activation(self.entity_down(hidden)), rate)

    def start_closed(self, last: bool) -> None:
        """Do nothing. This form has no residual connection, so zero projections would erase the entities."""


def make_layer(shape: Shape, index: int) -> Layer:
    if not shape.fusion or (kind := shape.fusion.layers[index]) == "sim":
        return Layer(shape)
    if kind == "paper":
        return PaperAggregator(shape, shape.fusion)
    return Aggregator(shape, shape.fusion, attends=kind == "norm")
