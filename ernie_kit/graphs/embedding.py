"""`kg train`: train entity vectors on a graph, and save them in a folder."""

import os
import re
import time
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ernie_kit.config import PathLike, given
from ernie_kit.devices import choose_device
from ernie_kit.folders import claim
from ernie_kit.graphs.outputs import refuse_edited, replacing_unedited
from ernie_kit.progress import log, progress_bar
from kg.embedding.other_models import pykeen_class, train_pykeen
from kg.embedding.ranking import Ranking
from kg.embedding.settings import EmbeddingSettings
from kg.embedding.splits import Splits, separate
from kg.embedding.training import Trained, train_transe
from kg.embedding.vectors import FILES, VERSION
from kg.errors import InputError
from kg.formats import openke, read_graph
from kg.graph import Graph
from kg.manifest import read_manifest


def train_graph(
    graph: Any,
    out: PathLike,
    *,
    valid: Any = None,
    test: Any = None,
    device: str | None = None,
    tsinghua: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Train entity vectors into `out`. Returns the sizes, the time, and the filtered metrics on `test`.

    `options` are the fields of `kg.embedding.settings.EmbeddingSettings`, and the keywords of
    `kg.read_graph`. If `graph` is an OpenKE folder, its validation and test triples are used by default.
    `tsinghua` also writes the two files that Tsinghua ERNIE reads.

    If `out` holds vectors that were trained on another graph or with other settings, they are replaced only
    with `overwrite`.
    """
    started = time.perf_counter()
    out = Path(out).expanduser()
    chosen_settings = given(
        {field.name: options.pop(field.name, None) for field in fields(EmbeddingSettings)}
    )
    if not EmbeddingSettings.derive(0, **chosen_settings).is_ours:
        pykeen_class(chosen_settings["model"])
    torch_device = choose_device(device)
    if isinstance(graph, str | os.PathLike) and (folder := Path(graph).expanduser()).is_dir():
        valid = valid or openke.split_file(folder, "valid")
        test = test or openke.split_file(folder, "test")

    with claim(out, "vectors"):
        loaded = read_graph(graph, **options)
        if not len(loaded):
            raise InputError("The graph has no triples to train on.")
        splits = separate(loaded, _read_split(valid, options), _read_split(test, options))
        settings = EmbeddingSettings.derive(len(loaded.entities), **chosen_settings)
        origin = asdict(settings) | {"graph": loaded.fingerprint} | splits.origin
        if not overwrite:
            _refuse_other_vectors(out, origin)
        log.info("Graph: %s triples, %s entities", f"{len(splits.train):,}", f"{len(loaded.entities):,}")
        trained = _train(splits, settings, torch_device)
        vectors = replace(trained.vectors, origin=origin)
        # The vectors are saved before the test triples are ranked, so a failure there cannot lose them.
        with replacing_unedited(out, FILES, overwrite=overwrite) as draft:
            vectors.save(draft)
            if tsinghua:
                vectors.save_tsinghua(draft)

    figures: dict[str, Any] = {
        "triples": len(splits.train),
        "entities": len(loaded.entities),
        "dim": vectors.table.shape[1],
        "epochs": trained.epochs,
    }
    if splits.test is not None:
        known = [loaded.triples] if splits.valid is None else [loaded.triples, splits.valid]
        ranking = Ranking(splits.test, known, len(loaded.entities))
        figures |= ranking(trained.score, torch_device)
    return figures | {"seconds": round(time.perf_counter() - started, 2)}


def _read_split(source: Any, reading: dict[str, Any]) -> Graph | None:
    """Read validation or test triples.

    The alias and type relations are not passed on: a split need not have them, and their triples are unused.
    """
    if source is None:
        return None
    omitted = ("alias_relations", "type_relations")
    return read_graph(source, **{key: value for key, value in reading.items() if key not in omitted})


def _refuse_other_vectors(out: Path, origin: dict[str, Any]) -> None:
    if (out / "vectors.json").exists():
        stored = read_manifest(out / "vectors.json", VERSION)
        if changed := [key for key in stored | origin if stored.get(key) != origin.get(key)]:
            raise InputError(
                f"{out} holds vectors that were trained with another {', '.join(changed)}. "
                "Choose another --out, or replace them with --overwrite."
            )
    try:
        refuse_edited(out, FILES)
    except InputError as error:
        raise InputError(f"{error} To replace it, add --overwrite.") from error


def _train(splits: Splits, settings: EmbeddingSettings, device: torch.device) -> Trained:
    train = train_transe if settings.is_ours else train_pykeen
    try:
        with progress_bar("Embedding", None) as show:

            def show_epoch(epoch: int, mrr: float | None) -> None:
                show(epoch, f"epoch {epoch}, validation MRR {mrr:.4f}" if mrr else "")

            trained = train(splits.train, splits.valid, settings, device, show_epoch)
    except (MemoryError, RuntimeError) as error:
        if not _is_out_of_memory(error):
            raise
        raise InputError(
            f"Vectors of width {settings.dim:,} for {len(splits.train.entities):,} entities do not fit in "
            f"the memory of '{device}'. Lower --dim, or make the graph smaller with `kg prune`."
        ) from error
    if not np.isfinite(trained.vectors.table.sum()):
        raise InputError(f"The vectors are not finite. Try a lower --lr than {settings.lr:g}.")
    return trained


def _is_out_of_memory(error: Exception) -> bool:
    """On a CPU, PyTorch raises a plain `RuntimeError` when memory runs out, so the message must be read."""
    if isinstance(error, MemoryError):
        return True
    return bool(re.search("allocate memory|(enough|out of) memory", str(error)))
