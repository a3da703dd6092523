"""`kg import`, `kg stats`, `kg prune` and `kg neighbors`.

Each function accepts any graph that `kg.read_graph` accepts. `reading` holds that function's keywords.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths, parse_corpus_config
from ernie_kit.corpus.readers import in_groups
from ernie_kit.corpus.source import Source
from ernie_kit.corpus.table_options import names_options, titles_options
from ernie_kit.folders import claim
from ernie_kit.graphs.outputs import replacing_unedited
from kg import structure
from kg.errors import InputError
from kg.formats import plain, read_graph
from kg.graph import Graph, Triple
from kg.linking.text_batch import BATCH_CHARACTERS
from kg.names import read_names_files
from kg.titles import read_titles


def load_graph(
    graph: Any, *, names: Paths | None = None, titles: PathLike | None = None, **reading: Any
) -> Graph:
    """Read a graph. The files `names` and `titles`, if given, replace the graph's names and titles.

    `reading` may also hold the `corpus` keys that say how to read a names file, such as `names_columns`.
    """
    names_keys = {key: reading.pop(key) for key in list(reading) if key.startswith("names_")}
    config = parse_corpus_config((), names_keys | {"encoding": reading.get("encoding")})
    loaded = read_graph(graph, **reading)
    if names:
        loaded = loaded.with_names(read_names_files(_paths(names), names_options(config)))
    if titles:
        loaded = replace(loaded, titles=read_titles(Path(titles), titles_options(config)))
    return loaded


def import_graph(graph: Any, out: PathLike, **reading: Any) -> Graph:
    """Write the graph as plain files into the folder `out`. That folder can then be read as a graph."""
    out = Path(out).expanduser()
    _refuse_input_as_output(graph, out, reading)
    with claim(out, "graph"):
        loaded = load_graph(graph, **reading)
        with replacing_unedited(out, plain.FILES) as draft:
            plain.write_folder(loaded, draft)
    return loaded


def graph_stats(graph: Any, **reading: Any) -> dict[str, Any]:
    return structure.statistics(read_graph(graph, **reading))


def prune_graph(
    graph: Any, out: PathLike, *, core: int | None = None, corpus: Paths = (), hops: int = 1, **reading: Any
) -> Graph:
    """Write a part of the graph into `out`.

    With `corpus`, keep what is at most `hops` steps from the entities that the corpus mentions. With `core`,
    keep the k-core for k = `core`. With both, the k-core is taken last.
    """
    if core is None and not corpus:
        raise InputError("Say what to keep: --core K, or --corpus with --hops.")
    out = Path(out).expanduser()
    _refuse_input_as_output(graph, out, reading)
    subgraph = load_graph(graph, **reading)
    if corpus:
        config = parse_corpus_config(corpus, {"encoding": reading.get("encoding")})
        mentioned = _mentioned_entities(Source(config, out, subgraph))
        subgraph = structure.around(subgraph, mentioned, hops)
    if core is not None:
        subgraph = structure.k_core(subgraph, core)
    if not len(subgraph):
        raise InputError("No triple would be left. Lower --core, or check that --names fits the corpus.")
    return import_graph(subgraph, out)


def graph_neighbors(graph: Any, entity: str, **reading: Any) -> list[Triple]:
    """Return the triples of an entity. `entity` is its id or one of its names."""
    return structure.neighbors(load_graph(graph, **reading), entity)


def _mentioned_entities(source: Source) -> set[str]:
    linker = source.build_linker()
    entities: set[str] = set()
    for file in source.files:
        for documents in in_groups(source.parts(file), BATCH_CHARACTERS):
            for mentions in linker.link(documents):
                entities.update(mention.entity for mention in mentions)
    return entities


def _refuse_input_as_output(graph: Any, out: Path, reading: dict[str, Any]) -> None:
    inputs = _paths(graph) if isinstance(graph, str | os.PathLike) else []
    inputs += _paths(reading.get("names")) + _paths(reading.get("titles"))
    outputs = [path for path in (out, *(out / name for name in plain.FILES)) if path.exists()]
    for path in inputs:
        if path.exists() and any(map(path.samefile, outputs)):
            raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")


def _paths(paths: Paths | None) -> list[Path]:
    if isinstance(paths, str | os.PathLike):
        return [Path(paths).expanduser()]
    return [Path(path).expanduser() for path in paths or []]
