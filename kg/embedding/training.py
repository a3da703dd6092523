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
"""Called after each epoch with its number, and with the validation MRR if that was measured."""


@dataclass(frozen=True)
class Trained:
    vectors: Vectors
    score: Scorer
    epochs: int


def train_transe(
    graph: Graph, valid: Triples | None, settings: EmbeddingSettings, device: torch.device, report: Report
) -> Trained:
    """Train TransE with early stopping.

    Without `valid`, some triples are held out for validation. After the early stop, training then continues
    on the whole graph for a third as many epochs again, up to the limit in `settings`.
    """
    if valid is None:
        train, validation = hold_out(graph, settings.seed)
    else:
        train = graph.triples
        validation = valid
    model_class = SoftmaxTransE if settings.loss == "softmax" else MarginTransE
    model = model_class(len(graph.entities), len(graph.relations), settings, device)

    model.feed(train)
    stopping = EarlyStopping(graph, train, validation, settings.epochs, lambda: model.averages)
    for epoch in stopping:
        model.run_epoch()
        report(epoch, stopping.check(model.score, device))
    epochs = stopping.epoch
    if valid is None and len(validation) and epochs < settings.epochs:
        model.feed(graph.triples)
        last_epoch = min(epochs + math.ceil(epochs / 3), settings.epochs)
        for epoch in range(epochs + 1, last_epoch + 1):
            model.run_epoch()
            report(epoch, None)
        epochs = last_epoch

    entities, relations = (table.cpu().numpy() for table in model.averages)
    return Trained(Vectors(graph.entities, entities, graph.relations, relations), model.score, epochs)
