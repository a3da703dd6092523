"""Greedy and beam decoding for UniLM. A native encoder computes each token's keys and values once."""

from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from ernie_kit.model.attention import PackedAttention
from ernie_kit.model.dense_attention import dense_attention
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.network import Network
from ernie_kit.model.wrapped import WrappedNetwork
from masking.spans import Ints

_UNCACHED_TOKENS = 8192
"""Without a cache, one call of the encoder takes about this many tokens at most."""


class KeyValueCache:
    """Runs the encoder on one new token of each beam, and keeps the keys and values of the earlier tokens.

    The cache has a row for each beam of each source. A row holds the source, padded to the longest source,
    and then the target so far. `states` [rows, width] holds the last state of each row's newest token.
    """

    def __init__(self, network: Network, sources: Feed, beams: int, max_steps: int) -> None:
        device = network.device
        self._encoder = network.encoder
        self._reach = network.shape.relative_reach
        self._source_count = len(sources.lengths)
        self._beams = beams
        self._target_start = int(sources.lengths.max())
        """The column at which the target starts in every row."""
        self._columns = self._target_start + max_steps
        self._target_length = 0
        self._layers: list[Tensor] = []
        """For each layer, the keys and the values: [2, rows, heads, columns, size]."""

        source_indexes = np.repeat(np.arange(self._source_count), sources.lengths)
        self._source_cells = to_device(np.stack([source_indexes, sources.positions]), device)
        """[2, tokens]: the source that each token belongs to, and the token's position in that source."""
        self._source_attention = PackedAttention(sources.lengths.tolist(), device, self._reach)
        last_tokens = to_device(sources.starts + sources.lengths - 1, device)
        last_states = self._encoder(sources, last_tokens, self._attend_in_sources).tokens
        self.states = last_states.repeat_interleave(beams, 0)
        self._next_layer = cycle(self._layers)

        self._source_lengths = to_device(sources.lengths, device).repeat_interleave(beams)
        columns = torch.arange(self._columns, device=device)
        is_target = columns >= self._target_start
        self._visible = (columns < self._source_lengths[:, None]) | is_target
        """[rows, columns]: False for the padding between a source and its target."""
        target_positions = columns - self._target_start + self._source_lengths[:, None]
        self._positions = torch.where(is_target, target_positions, columns)
        """[rows, columns]: each token's position in its sequence, which does not count the padding."""

    def advance(self, ids: Tensor, parents: Tensor) -> None:
        """Replace the target of each row i by the target of row `parents[i]`, followed by `ids[i]`."""
        if self._beams > 1:
            target = slice(self._target_start, self._target_start + self._target_length)
            for layer in self._layers:
                layer[..., target, :] = layer[..., target, :].index_select(1, parents)
        segments = torch.ones_like(ids)
        positions = self._source_lengths + self._target_length
        embedded = self._encoder.embeddings(ids, segments, positions)
        self.states = self._encoder.transform(embedded, positions, self._attend_from_new_tokens).tokens
        self._target_length += 1

    def _attend_in_sources(self, qkv: Tensor, rate: float, window: int = 0) -> Tensor:
        """Ordinary self-attention, which also stores this layer's keys and values for every beam."""
        *_, heads, size = qkv.shape
        layer = qkv.new_zeros(2, self._source_count, self._beams, heads, self._columns, size)
        source_indexes, positions = self._source_cells
        layer[:, source_indexes, :, :, positions] = qkv[:, 1:, None]
        self._layers.append(layer.flatten(1, 2))
        return self._source_attention(qkv, rate, window)

    def _attend_from_new_tokens(self, qkv: Tensor, rate: float, window: int = 0) -> Tensor:
        """Store each new token's key and value, and attend over its row. The layers call this in order."""
        layer = next(self._next_layer)
        column = self._target_start + self._target_length
        end = column + 1
        layer[..., column, :] = qkv[:, 1:].transpose(0, 1)
        query = qkv[:, 0, :, None]
        key, value = layer[..., :end, :]
        distances = (self._positions[:, :end] - self._positions[:, column:end])[:, None, None]
        visible = self._visible[:, None, None, :end]
        if window:
            visible = visible & (distances.abs() <= window)
        return dense_attention(query, key, value, rate, visible, self._reach, distances)[:, :, 0]


class UncachedBeams:
    """Stands in for `KeyValueCache` on an encoder that is not native. Each step encodes whole rows again."""

    def __init__(self, network: Network, sources: Feed, beams: int) -> None:
        self._network = network
        self._sources = [ids for ids in np.split(sources.ids, sources.starts[1:]) for _ in range(beams)]
        self._targets = np.zeros((len(self._sources), 0), np.int64)
        self.states = network(sources, sources.starts + sources.lengths - 1).tokens.repeat_interleave(
            beams, 0
        )

    def advance(self, ids: Tensor, parents: Tensor) -> None:
        self._targets = np.column_stack([self._targets[parents.cpu().numpy()], ids.cpu().numpy()])
        parts = [part for row in zip(self._sources, self._targets, strict=True) for part in row]
        sizes = np.array([len(part) for part in parts])
        segments = np.repeat(np.arange(len(parts)) % 2, sizes)
        feed = Feed(np.concatenate(parts), segments, sizes.reshape(-1, 2).sum(1), causal=True)
        count = max(_UNCACHED_TOKENS // int(feed.lengths.max()), 1)
        groups = [feed.rows(first, first + count) for first in range(0, len(feed.lengths), count)]
        self.states = torch.cat(
            [self._network(rows, rows.starts + rows.lengths - 1).tokens for rows in groups]
        )


def beam_search(
    network: Network, sources: Feed, beams: int, longest: int, allowed: Ints, stop: int
) -> list[list[int]]:
    """For each source, the target with the highest summed log-probability that `beams` beams can find.

    A target has at most `longest` tokens. `allowed` lists the ids to choose from, and includes the `stop` id
    that ends a target. The best finished target is kept apart from the beams, because it may still win after
    unfinished targets have had higher scores for a while.
    """
    decoder = (
        UncachedBeams(network, sources, beams)
        if isinstance(network, WrappedNetwork)
        else KeyValueCache(network, sources, beams, longest)
    )
    source_count = len(sources.lengths)
    device = network.device
    sorted_allowed = np.unique(allowed)
    stop_column = int(sorted_allowed.searchsorted(stop))
    allowed_ids = to_device(sorted_allowed, device)
    first_rows = torch.arange(source_count, device=device) * beams

    # All beams of a source start with the same empty target, so only the first of them may be extended.
    beam_scores = torch.full((source_count, beams), -torch.inf, device=device)
    beam_scores[:, 0] = 0
    beam_targets = torch.full((source_count * beams, longest), stop, device=device)
    best_targets = beam_targets[:source_count].clone()
    best_scores = torch.full((source_count,), -torch.inf, device=device)

    for step in range(longest + 1):
        # Score each beam with each next token: [sources, beams, allowed ids].
        log_probabilities = network.predict_tokens(decoder.states).float().log_softmax(-1)
        scores = beam_scores.view(-1, 1) + log_probabilities.index_select(1, allowed_ids)
        scores = scores.view(source_count, beams, -1)

        # A beam may stop only if stopping is among the step's best choices. A search with one beam is
        # therefore greedy decoding. At the length limit, every beam may stop.
        stop_scores = scores[..., stop_column]
        threshold = scores.flatten(1).topk(beams).values[:, -1:] if step < longest else -torch.inf
        finished_scores, finished_beams = stop_scores.where(stop_scores >= threshold, -torch.inf).max(1)
        is_better = finished_scores > best_scores
        best_targets = torch.where(
            is_better[:, None], beam_targets[first_rows + finished_beams], best_targets
        )
        best_scores = torch.maximum(finished_scores, best_scores)

        # Go on with the best choices that do not stop. Scores only fall, so the search ends when no beam is
        # above the best finished target.
        stop_scores.fill_(-torch.inf)  # This is a view, so it changes `scores`.
        beam_scores, choices = scores.flatten(1).topk(beams)
        if step == longest or (best_scores >= beam_scores[:, 0]).all():
            break
        parents = (first_rows[:, None] + choices // len(allowed_ids)).flatten()
        next_ids = allowed_ids[choices % len(allowed_ids)].flatten()
        beam_targets = beam_targets[parents]
        beam_targets[:, step] = next_ids
        decoder.advance(next_ids, parents)
    return [[token for token in target if token != stop] for target in best_targets.tolist()]
