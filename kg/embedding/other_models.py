"""Any PyKEEN model, trained by PyKEEN's own loop and stopped by our ranking."""

from typing import Any

import torch
from torch import Tensor

from kg.embedding.settings import EmbeddingSettings
from kg.embedding.stopping import EarlyStopping, hold_out
from kg.embedding.training import Report, Trained
from kg.embedding.vectors import Vectors
from kg.errors import InputError
from kg.extras import needs_extra
from kg.graph import Graph, Triples


def pykeen_class(name: str) -> Any:
    with needs_extra("pykeen", f"--model {name}"):
        from pykeen.models import model_resolver
    try:
        return model_resolver.lookup(name)
    except KeyError as error:
        raise InputError(f"PyKEEN has no model '{name}'. Try DistMult, ComplEx or RotatE.") from error


def train_pykeen(
    graph: Graph, valid: Triples | None, settings: EmbeddingSettings, device: torch.device, report: Report
) -> Trained:
    """Train with Adam. The loss is a softmax over negatives (32 by default) or the margin loss."""
    model_class = pykeen_class(settings.model)
    from pykeen.training import SLCWATrainingLoop
    from pykeen.triples import CoreTriplesFactory

    if valid is None:
        train, validation = hold_out(graph, settings.seed)
    else:
        train = graph.triples
        validation = valid
    factory = CoreTriplesFactory(torch.from_numpy(train).long(), len(graph.entities), len(graph.relations))
    softmax = settings.loss == "softmax"
    loss: dict[str, Any]
    if softmax:
        loss = {"loss": "crossentropy"}
    else:
        loss = {"loss": "marginranking", "loss_kwargs": {"margin": settings.margin}}
    try:
        model = model_class(
            triples_factory=factory, embedding_dim=settings.dim, random_seed=settings.seed, **loss
        ).to(device)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"PyKEEN's {settings.model} needs more than triples and a width: {error}") from error
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=torch.optim.Adam(model.get_grad_params(), lr=settings.lr),
        negative_sampler_kwargs={"num_negs_per_pos": settings.negatives if softmax else 1},
        automatic_memory_optimization=False,
    )

    def score(given: Tensor, relations: Tensor, heads: bool) -> Tensor:
        pairs = torch.stack([relations, given] if heads else [given, relations], dim=1)
        # Most models build a [queries, entities, width] tensor, so the queries are scored in parts.
        parts = pairs.split(max(1, 2**25 // (len(graph.entities) * settings.dim)))
        predict = model.predict_h if heads else model.predict_t
        return torch.cat([predict(part) for part in parts])

    stopping = EarlyStopping(
        graph, train, validation, settings.epochs, lambda: list(model.state_dict().values())
    )
    for epoch in stopping:
        loop.train(
            factory,
            num_epochs=epoch,
            batch_size=settings.batch,
            continue_training=epoch > 1,
            use_tqdm=False,
            pin_memory=False,
        )
        report(epoch, stopping.check(score, device))
    with torch.no_grad():
        table = model.eval().entity_representations[0]().cpu()
    if table.is_complex():
        table = torch.view_as_real(table)
    table = table.flatten(1)
    return Trained(Vectors(graph.entities, table.detach().numpy()), score, stopping.epoch)
