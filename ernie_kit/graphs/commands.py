"""`kg import`, `kg stats`, `kg prune` and `kg neighbors`.

Each takes anything that `kg.read_graph` does, with that function's keywords.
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
from kg.linking.usage import BATCH_CHARACTERS
from kg.names import read_names_files
from kg.titles import read_titles


def load_graph(
    graph: Any, *, names: Paths | None = None, titles: PathLike | None = None, **reading: Any
) -> Graph:
    """The graph, with the names and titles of those files in place of its own.

    `reading` may also hold the `corpus` keys that say how to read a names file, such as `names_columns`.
    """
    names_keys = {key: reading.pop(key) for key in list(reading) if key.startswith("names_")}
    config = parse_corpus_config((), names_keys | {"encoding": reading.get("encoding")})
    loaded = read_graph(graph, **reading)
    if names:
        loaded = loaded.with_names(read_names_files(_paths(names), names_options(config)))
    return replace(loaded, titles=read_titles(Path(titles), titles_options(config))) if titles else loaded


def import_graph(graph: Any, out: PathLike, **reading: Any) -> Graph:
    """Write the graph as plain files into `out`, which can be read as a graph."""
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
    """Write what is within `hops` of the entities that `corpus` mentions, or the `core`-core, or both."""
    if core is None and not corpus:
        raise InputError("Say what to keep: --core K, or --corpus with --hops.")
    out = Path(out).expanduser()
    _refuse_input_as_output(graph, out, reading)
    part = load_graph(graph, **reading)
    if corpus:
        source = Source(parse_corpus_config(corpus, {"encoding": reading.get("encoding")}), out, part)
        linker = source.build_linker()
        groups = (group for file in source.files for group in in_groups(source.parts(file), BATCH_CHARACTERS))
        mentioned = {mention.entity for group in groups for page in linker.link(group) for mention in page}
        part = structure.around(part, mentioned, hops)
    if core is not None:
        part = structure.k_core(part, core)
    if not len(part):
        raise InputError("No triple would be left. Lower --core, or check that --names fits the corpus.")
    return import_graph(part, out)


def graph_neighbors(graph: Any, entity: str, **reading: Any) -> list[Triple]:
    """The triples of an entity, given by its id or a name."""
    return structure.neighbors(load_graph(graph, **reading), entity)


def _refuse_input_as_output(graph: Any, out: Path, reading: dict[str, Any]) -> None:
    inputs = _paths(graph) if isinstance(graph, str | os.PathLike) else []
    inputs += _paths(reading.get("names")) + _paths(reading.get("titles"))
    outputs = [path for path in (out, *(out / name for name in plain.FILES)) if path.exists()]
    for path in inputs:
        if path.exists() and any(map(path.samefile, outputs)):
            raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")


def _paths(given: Paths | None) -> list[Path]:
    listed = [given] if isinstance(given, str | os.PathLike) else given or []
    return [Path(path).expanduser() for path in listed]
