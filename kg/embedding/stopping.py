"""Early stopping on validation triples."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from kg.embedding.ranking import Ranking, Scorer
from kg.graph import Graph, Triples

PATIENCE = 3
"""Training stops after this many checks in a row without a gain."""

LEAST_GAIN = 2e-4
CHECK_TRIPLES = 150_000
"""A small graph trains on about this many triples between checks, so that noise does not stop it."""

CHECK_CELLS = 10**8
"""The validation triples are sampled so that a check computes about this many scores in each direction."""


def hold_out(graph: Graph, seed: int) -> tuple[Triples, Triples]:
    """Split the graph into training triples and validation triples.

    The validation triples are at most 5% of the graph, and at most 5,000. Every entity and relation stays in
    the training triples. If fewer than 100 triples can be held out, none are.
    """
    triples = graph.triples
    chosen = np.random.default_rng(seed).choice(len(triples), min(len(triples) // 20, 5000), replace=False)
    rest = np.delete(triples, chosen, axis=0)
    entity_counts = np.bincount(rest[:, ::2].ravel(), minlength=len(graph.entities))
    relation_counts = np.bincount(rest[:, 1], minlength=len(graph.relations))
    entities_remain = entity_counts[triples[chosen, ::2]].all(axis=1)
    relation_remains = relation_counts[triples[chosen, 1]] > 0
    chosen = chosen[entities_remain & relation_remains]
    if len(chosen) < 100:
        chosen = chosen[:0]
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
        self._interval = min(math.ceil(CHECK_TRIPLES / len(train)), 10)
        self._best_mrr = -1.0
        self._best_weights: list[Tensor] = []
        self._checks_without_gain = 0
        self.epoch = 0

    def __iter__(self) -> Iterator[int]:
        while self.epoch < self._epochs and self._checks_without_gain < PATIENCE:
            self.epoch += 1
            yield self.epoch
        for weight, copy in zip(self._weights(), self._best_weights, strict=False):
            weight.copy_(copy)
        self._best_weights.clear()

    def check(self, score: Scorer, device: torch.device) -> float | None:
        """Measure the validation MRR. Return None if no check is due after this epoch."""
        if not self._ranking or (self.epoch % self._interval and self.epoch < self._epochs):
            return None
        mrr = self._ranking(score, device)["mrr"]
        if mrr < self._best_mrr + LEAST_GAIN:
            self._checks_without_gain += 1
        else:
            self._checks_without_gain = 0
        if mrr > self._best_mrr:
            self._best_weights.clear()  # Free the old copy first, because two may not fit in memory.
            self._best_mrr = mrr
            self._best_weights = [weight.to("cpu", copy=True) for weight in self._weights()]
        return mrr
