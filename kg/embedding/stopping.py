"""Early stopping on validation triples."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from kg.embedding.ranking import Ranking, Scorer
from kg.graph import Graph, Triples

PATIENCE = 3
"""Checks in a row without a gain, before training stops."""

LEAST_GAIN = 2e-4
CHECK_TRIPLES = 150_000
"""A small graph trains on about this many triples between checks, so that noise does not stop it."""

CHECK_CELLS = 10**8
"""The validation triples are sampled down so that a check costs about this many scores each way."""


def hold_out(graph: Graph, seed: int) -> tuple[Triples, Triples]:
    """Training and validation triples: up to 5%, or 5,000, that leave every entity and relation in training.

    A graph too small to spare a hundred has none.
    """
    triples = graph.triples
    chosen = np.random.default_rng(seed).choice(len(triples), min(len(triples) // 20, 5000), replace=False)
    rest = np.delete(triples, chosen, axis=0)
    entities = np.bincount(rest[:, ::2].ravel(), minlength=len(graph.entities))
    relations = np.bincount(rest[:, 1], minlength=len(graph.relations))
    chosen = chosen[entities[triples[chosen, ::2]].all(axis=1) & (relations[triples[chosen, 1]] > 0)]
    chosen = chosen if len(chosen) >= 100 else chosen[:0]
    return np.delete(triples, chosen, axis=0), triples[chosen]


class EarlyStopping:
    """Counts epochs until the MRR stops rising, and then puts the best `weights` back."""

    def __init__(
        self, graph: Graph, train: Triples, valid: Triples, epochs: int, weights: Callable[[], list[Tensor]]
    ) -> None:
        sample = np.random.default_rng(0).permutation(valid)[: max(100, CHECK_CELLS // len(graph.entities))]
        self._ranking = Ranking(sample, [train, valid], len(graph.entities)) if len(sample) else None
        self._epochs = epochs
        self._weights = weights
        self._interval = min(-(-CHECK_TRIPLES // len(train)), 10)
        self._best = -1.0
        self._kept: list[Tensor] = []
        self.epoch = self._misses = 0

    def __iter__(self) -> Iterator[int]:
        while self.epoch < self._epochs and self._misses < PATIENCE:
            self.epoch += 1
            yield self.epoch
        for weight, copy in zip(self._weights(), self._kept, strict=False):
            weight.copy_(copy)
        self._kept.clear()

    def check(self, score: Scorer, device: torch.device) -> float | None:
        """The MRR after this epoch, if one is due."""
        if not self._ranking or (self.epoch % self._interval and self.epoch < self._epochs):
            return None
        mrr = self._ranking(score, device)["mrr"]
        self._misses = self._misses + 1 if mrr < self._best + LEAST_GAIN else 0
        if mrr > self._best:
            self._kept.clear()  # Two spare copies at once may not fit.
            self._best = mrr
            self._kept = [weight.to("cpu", copy=True) for weight in self._weights()]
        return mrr
