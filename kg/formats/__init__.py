"""Any graph in; plain files out."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kg.errors import InputError
from kg.files import format_suffix
from kg.formats import objects, openke, plain, rdf, wikidata
from kg.graph import Graph
from kg.table import TableOptions


def read_graph(
    source: Any,
    *,
    language: str = "en",
    encoding: str = "utf-8",
    header: bool | None = None,
    delimiter: str | None = None,
    alias_relations: Sequence[str] = (),
    type_relations: Sequence[str] = (),
    option_names: TableOptions | None = None,
) -> Graph:
    """A graph from a file or folder, a networkx graph, PyKEEN triples, or any iterable of three strings.

    `language` picks the labels of RDF and Wikidata. `header` says whether a table's first row names its
    columns, if the usual column words do not tell. Messages give the option names of `option_names`.
    """
    if isinstance(source, Graph):
        return source
    if not isinstance(source, str | os.PathLike):
        graph = objects.read(source)
    elif openke.is_openke(path := Path(source).expanduser()):
        graph = openke.read(path, encoding)
    elif path.is_dir():
        graph = plain.read_folder(path, encoding)
    elif (suffix := format_suffix(path)) in rdf.SUFFIXES:
        graph = rdf.read(path, language)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        graph = wikidata.read(path, language)
    elif suffix == ".graphml":
        graph = objects.read_graphml(path)
    else:
        graph = Graph.from_triples(plain.read_triples(path, encoding, header))
    if not len(graph):
        raise InputError(
            f"{source if isinstance(source, str | os.PathLike) else 'The graph'} holds no triples."
        )
    return graph
