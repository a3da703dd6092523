"""Training TransE until it stops getting better."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from kg.embedding.ranking import Scorer
from kg.embedding.settings import EmbeddingSettings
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


def train_transe(
    graph: Graph, valid: Triples | None, settings: EmbeddingSettings, device: torch.device, report: Report
) -> Trained:
    """Without `valid`, some triples are held out, and a third more epochs then go over the whole graph."""
    train, checked = hold_out(graph, settings.seed) if valid is None else (graph.triples, valid)
    kind = SoftmaxTransE if settings.loss == "softmax" else MarginTransE
    model = kind(len(graph.entities), len(graph.relations), settings, device)

    model.feed(train)
    stopping = EarlyStopping(graph, train, checked, settings.epochs, lambda: model.averages)
    for epoch in stopping:
        model.run_epoch()
        report(epoch, stopping.check(model.score, device))
    epochs = stopping.epoch
    if valid is None and len(checked) and epochs < settings.epochs:
        model.feed(graph.triples)
        for epoch in range(epochs + 1, min(epochs + math.ceil(epochs / 3), settings.epochs) + 1):
            model.run_epoch()
            report(epochs := epoch, None)

    entities, relations = (table.cpu().numpy() for table in model.averages)
    return Trained(Vectors(graph.entities, entities, graph.relations, relations), model.score, epochs)
