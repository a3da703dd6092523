"""Training TransE until it stops getting better."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from kg.embedding.ranking import Scorer
from kg.embedding.settings import Settings
from kg.embedding.stopping import EarlyStopping, hold_out
from kg.embedding.transe import MarginTransE, SoftmaxTransE
from kg.embedding.vectors import Vectors
from kg.graph import Graph, Triples

Report = Callable[[int, float | None], None]
"""Told of each finished epoch, with the validation MRR if it was measured."""


@dataclass(frozen=True)
class Trained:
    vectors: Vectors
    score: Scorer
    epochs: int


def with_inverses(triples: Tensor, relations: int) -> Tensor:
    return torch.cat([triples, triples.flip(1) + triples.new_tensor([0, relations, 0])])


def run_epoch(model: SoftmaxTransE | MarginTransE, triples: Tensor) -> None:
    order = torch.randperm(len(triples), generator=model.generator, device=triples.device, dtype=torch.int32)
    for batch in order.split(model.settings.batch):
        model.step(triples.index_select(0, batch).long())


def train_transe(
    graph: Graph, valid: Triples | None, settings: Settings, device: torch.device, report: Report
) -> Trained:
    """Without `valid`, some triples are held out, and seen in a last short pass."""
    train, checked = hold_out(graph, settings.seed) if valid is None else (graph.triples, valid)
    kind = SoftmaxTransE if settings.loss == "softmax" else MarginTransE
    model = kind(len(graph.entities), len(graph.relations), settings, device)

    def examples(triples: Triples) -> Tensor:
        rows = torch.from_numpy(triples).to(device)
        return with_inverses(rows, len(graph.relations)) if model.inverse else rows

    rows = examples(train)
    stopping = EarlyStopping(
        graph, train, checked, settings.epochs, lambda: [model.entities, model.relations]
    )
    for epoch in stopping:
        run_epoch(model, rows)
        report(epoch, stopping.check(model.score, device))
        model.lr = settings.lr / 2**stopping.misses
    if valid is None and len(checked):
        others = train[np.random.default_rng(settings.seed).integers(len(train), size=19 * len(checked))]
        run_epoch(model, examples(np.concatenate([checked, others])))

    entities, relations = model.entities.cpu().numpy(), model.relations.cpu().numpy()
    origin = asdict(settings) | {"graph": graph.fingerprint}
    return Trained(
        Vectors(graph.entities, entities, graph.relations, relations, origin), model.score, stopping.epoch
    )
