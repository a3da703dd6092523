"""The one encoder, on a flat stream: sequences end to end, with no padding."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ernie_kit.model.attention import Attention, PackedAttention
from ernie_kit.model.dropout import dropout
from ernie_kit.model.entity_table import Entities, EntityTable
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.fusion import Aggregator, Slots, make_layer
from ernie_kit.model.layer import Dropouts, Layer
from ernie_kit.model.pre_norm_layer import PreNormLayer
from ernie_kit.model.rotary import Rotation, rotation_at
from ernie_kit.model.shape import Shape


class States(NamedTuple):
    tokens: Tensor
    slots: Slots | None
    """The entity stream after the last aggregator."""


class Embeddings(nn.Module):
    """`LayerNorm(token + segment + position + task)`.

    NEZHA and ModernBERT have no position embedding. Only ERNIE 2.0 has a task embedding. DistilBERT and
    ModernBERT have no segment embedding, and RoBERTa uses the same one for every token.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.tokens = nn.Embedding(shape.vocab_size, width)
        self.segments = nn.Embedding(shape.type_vocab_size, width) if shape.type_vocab_size else None
        self._has_segments = shape.has_segments
        self._position_offset = shape.position_offset
        has_positions = not shape.relative_reach and not shape.rotary_bases
        position_rows = shape.position_offset + shape.max_position_embeddings
        self.positions = nn.Embedding(position_rows, width) if has_positions else None
        self.tasks = nn.Embedding(shape.task_type_vocab_size, width) if shape.use_task_id else None
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps, bias=shape.has_biases)

    def forward(self, ids: Tensor, segments: Tensor, positions: Tensor, task: int = 0) -> Tensor:
        states = self.tokens(ids)
        if self.segments is not None:
            states = states + (self.segments(segments) if self._has_segments else self.segments.weight[0])
        if self.positions is not None:
            states = states + self.positions(positions + self._position_offset)
        if self.tasks is not None:
            states = states + self.tasks.weight[task]
        normed: Tensor = self.norm(states)
        return normed


class Encoder(nn.Module):
    def __init__(self, shape: Shape, entities: Entities | None = None) -> None:
        super().__init__()
        self.shape = shape
        self.embeddings = Embeddings(shape)
        layer_class = PreNormLayer if shape.rotary_bases else make_layer
        self.layers = nn.ModuleList(layer_class(shape, index) for index in range(shape.num_hidden_layers))
        self.final_norm = (
            nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps, bias=False) if shape.rotary_bases else None
        )
        self.entity_table = (
            EntityTable(entities or Entities.none(shape.fusion.width)) if shape.fusion else None
        )
        self.dropouts = Dropouts(shape.hidden_dropout_prob, shape.attention_probs_dropout_prob)
        self.recomputes = False
        """Whether training keeps only each layer's input, and computes the rest again for the gradients."""

    def set_dropout(self, rate: float) -> None:
        self.dropouts = Dropouts(rate, rate)

    def set_recomputing(self, recomputes: bool) -> None:
        self.recomputes = recomputes

    def forward(
        self,
        feed: Feed,
        wanted: Tensor | None = None,
        attention: Attention | None = None,
        layer_inputs: list[Tensor] | None = None,
    ) -> States:
        """The last layer's states, as [tokens, width].

        `wanted` lists the positions whose states to return. Giving it saves most of the last layer's work.
        If `layer_inputs` is given, each layer's input is appended to it.
        """
        device = self.embeddings.norm.weight.device
        fusion = self.shape.fusion
        slots = Slots.of(feed, fusion, self.entity_table, device) if fusion and self.entity_table else None
        ids = to_device(feed.ids, device)
        segments = to_device(feed.segments, device)
        positions = to_device(feed.positions, device)
        if attention is None:
            ranks = segments.cumsum(0) if feed.causal else None
            attention = PackedAttention(feed.lengths.tolist(), device, self.shape.relative_reach, ranks)
        embedded = self.embeddings(ids, segments, positions, feed.task)
        return self.transform(embedded, positions, attention, slots, wanted, layer_inputs)

    def transform(
        self,
        states: Tensor,
        positions: Tensor,
        attention: Attention,
        slots: Slots | None = None,
        wanted: Tensor | None = None,
        layer_inputs: list[Tensor] | None = None,
    ) -> States:
        """Pass the embeddings, [tokens, width], through every layer."""
        rates = self.dropouts if self.training else Dropouts()
        # A pre-norm residual stream grows too large for bf16 to hold a layer's small changes to it.
        if torch.is_autocast_enabled(states.device.type) and self.final_norm is None:
            states = states.to(torch.get_autocast_dtype(states.device.type))
        states = dropout(states, rates.hidden)
        head_size = self.shape.hidden_size // self.shape.num_attention_heads
        rotations = {base: rotation_at(positions, head_size, base) for base in set(self.shape.rotary_bases)}
        for layer in self.layers:
            if layer_inputs is not None:
                layer_inputs.append(states)
            run: Callable[..., States] = _run_layer
            if isinstance(layer, PreNormLayer):
                run = partial(_run_pre_norm_layer, rotations[layer.rotary_base])
            arguments = layer, states, attention, slots, rates, wanted if layer is self.layers[-1] else None
            if self.recomputes and self.training:
                states, slots = checkpoint(run, *arguments, use_reentrant=False)
            else:
                states, slots = run(*arguments)
        return States(states if self.final_norm is None else self.final_norm(states), slots)


def _run_pre_norm_layer(
    rotation: Rotation,
    layer: PreNormLayer,
    states: Tensor,
    attention: Attention,
    slots: Slots | None,
    rates: Dropouts,
    wanted: Tensor | None,
) -> States:
    if slots and layer.adapter:
        tokens = states.index_select(0, slots.positions)
        states = states.index_copy(0, slots.positions, tokens + layer.adapter(tokens, slots.states))
    return States(layer(states, attention, rotation, rates, wanted), slots)


def _run_layer(
    layer: nn.Module,
    states: Tensor,
    attention: Attention,
    slots: Slots | None,
    rates: Dropouts,
    wanted: Tensor | None,
) -> States:
    """One layer's output for the `wanted` tokens, or for all tokens.

    Every token takes the plain path. In an aggregator, the tokens that have an entity slot are also fused
    with their entities, and these fused states replace the plain ones.
    """
    assert isinstance(layer, Layer)
    states, context = layer.attention.attend(states, attention, rates.attention)
    fused = None
    if slots and isinstance(layer, Aggregator):
        fused, slots = layer.fuse(states, context, slots, rates)
    if wanted is not None:
        states = states.index_select(0, wanted)
        context = context.index_select(0, wanted)
    states = layer.after_attention(states, context, rates.hidden)
    if slots and fused is not None:
        states = _insert_fused(states, fused, slots.positions, wanted)
    return States(states, slots)


def _insert_fused(states: Tensor, fused: Tensor, slot_positions: Tensor, wanted: Tensor | None) -> Tensor:
    """Replace the state of each token that has a slot. With `wanted`, `states` holds only those tokens."""
    if wanted is None:
        return states.index_copy(0, slot_positions, fused)
    nearest_slot = torch.searchsorted(slot_positions, wanted).clamp(max=len(fused) - 1)
    has_slot = slot_positions[nearest_slot] == wanted
    return torch.where(has_slot[:, None], fused.index_select(0, nearest_slot), states)
