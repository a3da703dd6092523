"""Reading a graph from any supported format. `kg.formats.plain` also writes a graph as plain files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kg.errors import InputError
from kg.formats import objects, obo, openke, plain, rdf, triples, wikidata
from kg.formats.detection import detect_format
from kg.formats.relations import take_aliases_and_types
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

    `language` picks the labels of RDF and Wikidata. `header` and `delimiter` say how a table is written, if
    the file does not show it. The tails of `alias_relations` become names of their heads, and the tails of
    `type_relations` become types. Messages call the settings by the names in `option_names`.
    """
    aliases = [alias_relations] if isinstance(alias_relations, str) else list(alias_relations)
    types = [type_relations] if isinstance(type_relations, str) else list(type_relations)
    is_path = isinstance(source, str | os.PathLike)
    if is_path:
        options = replace(
            option_names or TableOptions(), encoding=encoding, header=header, delimiter=delimiter
        )
        graph = _read_path(Path(source).expanduser(), options, language, aliases + types)
    else:
        graph = source if isinstance(source, Graph) else objects.read(source)
    # An ontology may be a list of named terms, with no triple between them.
    has_named_entities = bool(graph.entities and graph.names)
    if not len(graph) and not has_named_entities and graph is not source:
        raise InputError(f"{source if is_path else 'The graph'} holds no triples.")
    return take_aliases_and_types(graph, aliases, types) if aliases or types else graph


def _read_path(path: Path, options: TableOptions, language: str, text_relations: Sequence[str]) -> Graph:
    if openke.is_openke(path):
        return openke.read(path, options.encoding)
    if path.is_dir():
        return plain.read_folder(path, options)
    match detect_format(path, has_delimiter=options.delimiter is not None):
        case "table":
            return triples.read(path, options)
        case "OBO":
            return obo.read(path, options, language, text_relations)
        case "Wikidata":
            return wikidata.read(path, language)
        case "GraphML":
            return objects.read_graphml(path)
        case syntax:
            return rdf.read(path, syntax, language, text_relations)
