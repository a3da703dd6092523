"""The one encoder, on a flat stream: sequences end to end, with no padding."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ernie_kit.model.attention import Attention, Sequences
from ernie_kit.model.dropout import dropout
from ernie_kit.model.entity_table import Entities, EntityTable
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.fusion import Aggregator, Slots, make_layer
from ernie_kit.model.layer import Dropouts, Layer
from ernie_kit.model.shape import Shape


class States(NamedTuple):
    tokens: Tensor
    slots: Slots | None
    """The entity stream after the last aggregator."""


class Embeddings(nn.Module):
    """`LayerNorm(token + segment + position + task)`. NEZHA has no position, and only ERNIE 2.0 a task."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.tokens = nn.Embedding(shape.vocab_size, width)
        self.segments = nn.Embedding(shape.type_vocab_size, width)
        self.positions = None if shape.relative_reach else nn.Embedding(shape.max_position_embeddings, width)
        self.tasks = nn.Embedding(shape.task_type_vocab_size, width) if shape.use_task_id else None
        self.norm = nn.LayerNorm(width, shape.layer_norm_eps)

    def forward(self, ids: Tensor, segments: Tensor, positions: Tensor, task: int = 0) -> Tensor:
        states = self.tokens(ids) + self.segments(segments)
        if self.positions is not None:
            states = states + self.positions(positions)
        if self.tasks is not None:
            states = states + self.tasks.weight[task]
        normed: Tensor = self.norm(states)
        return normed


class Encoder(nn.Module):
    def __init__(self, shape: Shape, entities: Entities | None = None) -> None:
        super().__init__()
        self.shape = shape
        self.embeddings = Embeddings(shape)
        self.layers = nn.ModuleList(make_layer(shape, index) for index in range(shape.num_hidden_layers))
        self.entity_table = (
            EntityTable(entities or Entities.none(shape.fusion.width)) if shape.fusion else None
        )
        self.dropouts = Dropouts(shape.hidden_dropout_prob, shape.attention_probs_dropout_prob)
        self._compiled_finish = Layer.finish
        self._compiled_tokens = 0

    def compile_layers(self, tokens: int, **options: Any) -> None:
        """Train with layers compiled for streams of exactly `tokens`. Shorter ones are filled up to that."""
        self._compiled_finish = torch.compile(Layer.finish, dynamic=False, **options)
        self._compiled_tokens = tokens

    def forward(self, feed: Feed, wanted: Tensor | None = None, attention: Attention | None = None) -> States:
        """The last states. With `wanted`, only those tokens', which saves most of the last layer's work."""
        device, fusion = self.embeddings.norm.weight.device, self.shape.fusion
        slots = Slots.of(feed, fusion, self.entity_table, device) if fusion and self.entity_table else None
        if self.training and len(feed) < self._compiled_tokens:
            wanted = torch.arange(len(feed), device=device) if wanted is None else wanted
            feed = feed.filled_to(self._compiled_tokens)
        ids, segments, positions = (
            to_device(part, device) for part in (feed.ids, feed.segments, feed.positions)
        )
        ranks = segments.cumsum(0) if feed.causal else None
        attention = attention or Sequences(feed.lengths.tolist(), device, self.shape.relative_reach, ranks)
        return self.transform(self.embeddings(ids, segments, positions, feed.task), attention, slots, wanted)

    def transform(
        self, states: Tensor, attention: Attention, slots: Slots | None = None, wanted: Tensor | None = None
    ) -> States:
        """From the embeddings, [tokens, width], through every layer."""
        rates = self.dropouts if self.training else Dropouts()
        if torch.is_autocast_enabled(states.device.type):
            states = states.to(torch.get_autocast_dtype(states.device.type))
        states = dropout(states, rates.hidden)
        finish = (
            self._compiled_finish if self.training and len(states) == self._compiled_tokens else Layer.finish
        )
        for layer in self.layers:
            assert isinstance(layer, Layer)
            context = layer.attention.look(states, attention, rates.attention)
            fused = None
            if slots and isinstance(layer, Aggregator):
                fused, slots = layer.fuse(states, context, slots, rates)
            if layer is self.layers[-1] and wanted is not None:
                output = layer.finish(
                    states.index_select(0, wanted), context.index_select(0, wanted), rates.hidden
                )
                if slots and fused is not None:
                    nearest = torch.searchsorted(slots.positions, wanted).clamp(max=len(fused) - 1)
                    is_slot = slots.positions[nearest] == wanted
                    output = torch.where(is_slot[:, None], fused.index_select(0, nearest), output)
                return States(output, slots)
            states = finish(layer, states, context, rates.hidden)
            if slots and fused is not None:
                states = states.index_copy(0, slots.positions, fused)
        return States(states, slots)
