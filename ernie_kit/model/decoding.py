"""Greedy and beam decoding for UniLM, with each token's keys and values computed once."""

from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from ernie_kit.model.attention import PackedAttention
from ernie_kit.model.dense_attention import dense_attention
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.network import Network
from masking.spans import Ints


class Cache:
    """The encoder, fed one token a beam at a time. A row holds its source, padded, and then its target."""

    def __init__(self, network: Network, sources: Feed, beams: int, steps: int) -> None:
        self._encoder = network.encoder
        self._reach = network.shape.relative_reach
        device = network.device
        owners = np.repeat(np.arange(len(sources.lengths)), sources.lengths)
        self._cells = to_device(np.stack([owners, sources.positions]), device)
        """Each source token's row, and its place there."""
        self._shape = len(sources.lengths), beams
        self._sequences = PackedAttention(sources.lengths.tolist(), device, self._reach)
        self._beams = beams
        self._steps = steps
        self._width = int(sources.lengths.max())
        self._layers: list[Tensor] = []
        """For each layer, [2, rows, heads, tokens, size]."""
        self.states = self._encoder(
            sources, to_device(sources.starts + sources.lengths - 1, device), self._remember
        ).tokens
        self.states = self.states.repeat_interleave(beams, 0)

        self._next_layer = cycle(self._layers)
        self._done = 0
        self._lengths = to_device(sources.lengths, device).repeat_interleave(beams)
        cells = torch.arange(self._width + steps, device=device)
        self._visible = (cells < self._lengths[:, None]) | (cells >= self._width)
        self._places = torch.where(cells < self._width, cells, cells - self._width + self._lengths[:, None])

    def advance(self, ids: Tensor, parents: Tensor) -> None:
        """Each beam becomes its parent's target with one more token."""
        if self._beams > 1:
            written = slice(self._width, self._width + self._done)
            for layer in self._layers:
                layer[..., written, :] = layer[..., written, :].index_select(1, parents)
        embedded = self._encoder.embeddings(ids, torch.ones_like(ids), self._lengths + self._done)
        self.states = self._encoder.transform(embedded, self._attend).tokens
        self._done += 1

    def _remember(self, qkv: Tensor, rate: float) -> Tensor:
        *_, heads, size = qkv.shape
        layer = qkv.new_zeros(2, *self._shape, heads, self._width + self._steps, size)
        layer[:, self._cells[0], :, :, self._cells[1]] = qkv[:, 1:, None]
        self._layers.append(layer.flatten(1, 2))
        return self._sequences(qkv, rate)

    def _attend(self, qkv: Tensor, rate: float) -> Tensor:
        layer = next(self._next_layer)
        end = self._width + self._done + 1
        layer[..., end - 1, :] = qkv[:, 1:].transpose(0, 1)
        key, value = layer[..., :end, :]
        distances = (self._places[:, :end] - self._places[:, end - 1 : end])[:, None, None]
        visible = self._visible[:, None, None, :end]
        return dense_attention(qkv[:, 0, :, None], key, value, rate, visible, self._reach, distances)[:, :, 0]


def beam_search(
    network: Network, sources: Feed, beams: int, longest: int, allowed: Ints, stop: int
) -> list[list[int]]:
    """For each source, the target with the highest summed log-probability that `beams` can find.

    The best finished target is kept aside, since it may still win after others have overtaken it for a while.
    """
    cache = Cache(network, sources, beams, longest)
    count = len(sources.lengths)
    device = network.device
    scores = torch.full((count, beams), -torch.inf, device=device).index_fill(
        1, torch.tensor(0, device=device), 0
    )
    written = torch.full((count * beams, longest), stop, device=device)
    best = written[:count].clone()
    best_scores = torch.full((count,), -torch.inf, device=device)
    firsts = torch.arange(count, device=device) * beams
    choices = to_device(np.unique(allowed), device)
    for step in range(longest + 1):
        chances = network.predict_tokens(cache.states).float().log_softmax(-1)
        totals = (scores.view(-1, 1) + chances.index_select(1, choices)).view(count, beams, -1)
        ends = totals[..., int(np.unique(allowed).searchsorted(stop))]
        # A beam may end only if that is among the step's best choices, so that one beam is greedy decoding.
        worst = totals.flatten(1).topk(beams).values[:, -1:] if step < longest else -torch.inf
        ended, beam = ends.where(ends >= worst, -torch.inf).max(1)
        best = torch.where((ended > best_scores)[:, None], written[firsts + beam], best)
        best_scores = torch.maximum(ended, best_scores)
        ends.fill_(-torch.inf)
        scores, chosen = totals.flatten(1).topk(beams)
        if step == longest or (best_scores >= scores[:, 0]).all():
            break
        parents = (firsts[:, None] + chosen // len(choices)).flatten()
        ids = choices[chosen % len(choices)].flatten()
        written = written[parents]
        written[:, step] = ids
        cache.advance(ids, parents)
    return [[token for token in row if token != stop] for row in best.tolist()]
