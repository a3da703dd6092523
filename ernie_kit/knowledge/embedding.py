"""`kg train`: a graph in, a folder of entity vectors out."""

import os
import time
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ernie_kit.config import PathLike, given
from ernie_kit.devices import choose_device
from ernie_kit.folders import claim, replacing
from ernie_kit.progress import log, progress_bar
from kg.embedding.other_models import pykeen_class, train_pykeen
from kg.embedding.ranking import Ranking
from kg.embedding.settings import Settings
from kg.embedding.training import train_transe
from kg.embedding.vectors import FILES
from kg.errors import InputError
from kg.formats import openke, read_graph
from kg.graph import Graph, Triples


def train_graph(
    graph: Any,
    out: PathLike,
    *,
    valid: Any = None,
    test: Any = None,
    device: str | None = None,
    tsinghua: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Train entity vectors into `out`. Returns the sizes, the time, and the filtered metrics on `test`.

    `options` are the fields of `kg.embedding.settings.Settings`, and the keywords of `kg.read_graph`. An
    OpenKE folder brings its own validation and test triples. `tsinghua` adds that project's two files.
    """
    started, out = time.perf_counter(), Path(out)
    own = {field.name: options.pop(field.name, None) for field in fields(Settings)}
    if not Settings.derive(0, **given(own)).is_ours:
        pykeen_class(own["model"])
    where = choose_device(device)
    if isinstance(graph, str | os.PathLike) and Path(graph).is_dir():
        valid, test = (
            valid or openke.split_file(Path(graph), "valid"),
            test or openke.split_file(Path(graph), "test"),
        )

    with claim(out, "vectors"):
        loaded = read_graph(graph, **options)
        checked, tested = _split(loaded, valid, "validation", options), _split(loaded, test, "test", options)
        settings = Settings.derive(len(loaded.entities), **given(own))
        log.info("Graph: %s triples, %s entities", f"{len(loaded):,}", f"{len(loaded.entities):,}")
        with progress_bar("Embedding", None) as show:
            trained = (train_transe if settings.is_ours else train_pykeen)(
                loaded,
                checked,
                settings,
                where,
                lambda epoch, mrr: show(epoch, f"epoch {epoch}, validation MRR {mrr:.4f}" if mrr else ""),
            )
        if not np.isfinite(trained.vectors.table.sum()):
            raise InputError(f"The vectors are not finite. Try a lower --lr than {settings.lr:g}.")
        with replacing(out, FILES) as draft:  # Before ranking, so that nothing there can lose them.
            trained.vectors.save(draft)
            if tsinghua:
                trained.vectors.save_tsinghua(draft)

    figures = {
        "triples": len(loaded),
        "entities": len(loaded.entities),
        "dim": trained.vectors.table.shape[1],
        "epochs": trained.epochs,
    }
    known = [loaded.triples] if checked is None else [loaded.triples, checked]
    metrics = {} if tested is None else Ranking(tested, known, len(loaded.entities))(trained.score, where)
    return figures | metrics | {"seconds": round(time.perf_counter() - started, 2)}


def _split(graph: Graph, source: Any, name: str, reading: dict[str, Any]) -> Triples | None:
    if source is None:
        return None
    other = read_graph(source, **reading)
    triples = graph.number(other)
    if not len(triples):
        raise InputError(
            f"No {name} triple is made of the graph's entities and relations. Is it of another graph?"
        )
    if skipped := len(other) - len(triples):
        log.warning(
            "%d of the %s triples have an entity or relation that the graph lacks, and are not used.",
            skipped,
            name,
        )
    return triples
