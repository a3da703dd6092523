"""TransE beside PyKEEN's, in one run: the time to a stated validation MRR, with the same loss and width.

    ERNIE_KIT_DATA=… python benchmarks/transe.py [--graph s] [--mrr 0.33]

PyKEEN gets L2 distance, inverse relations, a softmax over its negatives and no norm constraint, and the best
of several learning rates. Both sides are checked by our ranking after each epoch, outside the clock.
"""

import argparse
import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from kg import Graph, Vectors, read_graph
from kg.embedding.ranking import Ranking, Scorer
from kg.embedding.settings import EmbeddingSettings
from kg.embedding.transe import SoftmaxTransE
from kg.graph import Triples

CPU = torch.device("cpu")


def pykeen_transe(graph: Graph, dim: int) -> tuple:
    from pykeen.models import TransE
    from pykeen.triples import CoreTriplesFactory

    triples = torch.from_numpy(graph.triples).long()
    factory = CoreTriplesFactory.create(
        triples, len(graph.entities), len(graph.relations), create_inverse_triples=True
    )
    model = TransE(
        triples_factory=factory,
        embedding_dim=dim,
        scoring_fct_norm=2,
        entity_constrainer=None,
        loss="crossentropy",
        random_seed=0,
    )
    return model, factory


def pykeen_figures(vectors: Vectors, graph: Graph, valid: Triples, test: Triples) -> dict[str, float]:
    """What PyKEEN's own model and evaluator make of our vectors."""
    from pykeen.evaluation import RankBasedEvaluator

    model, factory = pykeen_transe(graph, vectors.table.shape[1])
    # PyKEEN puts each inverse next to its relation, and we put them all after.
    relations = torch.tensor(vectors.relation_table).unflatten(0, (2, -1)).transpose(0, 1).flatten(0, 1)
    model.entity_representations[0]._embeddings.weight.data = torch.tensor(vectors.table)
    model.relation_representations[0]._embeddings.weight.data = relations
    results = RankBasedEvaluator().evaluate(
        model,
        torch.from_numpy(test).long(),
        batch_size=32,
        additional_filter_triples=[factory.mapped_triples, torch.from_numpy(valid).long()],
        use_tqdm=False,
    )
    return {name: results.get_metric(name) for name in ("mrr", "hits_at_1", "hits_at_10")}


def our_epochs(graph: Graph, dim: int) -> Iterator[Scorer]:
    settings = EmbeddingSettings.derive(len(graph.entities), dim=dim)
    model = SoftmaxTransE(len(graph.entities), len(graph.relations), settings, CPU)
    model.feed(graph.triples)
    while True:
        model.run_epoch()
        yield model.score


def pykeen_epochs(graph: Graph, dim: int, lr: float, negatives: int) -> Iterator[Scorer]:
    from pykeen.training import SLCWATrainingLoop

    model, factory = pykeen_transe(graph, dim)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=torch.optim.Adam(model.get_grad_params(), lr=lr),
        negative_sampler_kwargs={"num_negs_per_pos": negatives, "corruption_scheme": ("tail",)},
        automatic_memory_optimization=False,
    )

    def score(given: torch.Tensor, relations: torch.Tensor, heads: bool) -> torch.Tensor:
        entities = model.entity_representations[0]()
        translations = model.relation_representations[0]()
        return -torch.cdist(entities[given] + translations[2 * relations + heads], entities)

    for epoch in range(1, 10**6):
        loop.train(factory, epoch, 512, continue_training=epoch > 1, use_tqdm=False, pin_memory=False)
        yield score


def time_to(
    target: float, epochs: Iterator[Scorer], mrr: Callable[[Scorer], float], limit: float
) -> tuple[float, float]:
    """The seconds of training until the target or the limit, and the best MRR by then."""
    seconds = best = 0.0
    while seconds < limit and best < target:
        started = time.perf_counter()
        score = next(epochs)
        seconds += time.perf_counter() - started
        best = max(best, mrr(score))
    return seconds, best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--graph", choices=["s", "m"], default="s", help="which CoDEx")
    parser.add_argument("--mrr", type=float, default=0.33)
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--limit", type=float, default=60, help="seconds for each try")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    import pykeen.training  # noqa: F401  Outside the clock.

    folder = Path(os.environ["ERNIE_KIT_DATA"], "en/codex", options.graph)
    graph = read_graph(folder / "train.txt.gz")
    ranking = Ranking(graph.number(read_graph(folder / "valid.txt.gz")), [graph.triples], len(graph.entities))
    tries = {"ernie-kit": our_epochs(graph, options.dim)} | {
        f"PyKEEN, Adam {lr}, {negatives} negatives": pykeen_epochs(graph, options.dim, lr, negatives)
        for negatives in (8, 32)
        for lr in (0.001, 0.003, 0.01)
    }
    print("| Trainer | Seconds | MRR reached |\n| --- | --- | --- |")
    for name, epochs in tries.items():
        seconds, best = time_to(options.mrr, epochs, lambda score: ranking(score, CPU)["mrr"], options.limit)
        print(f"| {name} | {'' if best >= options.mrr else 'over '}{seconds:.1f} | {best:.3f} |", flush=True)


if __name__ == "__main__":
    main()
