"""Graphs of other libraries: networkx (and so GraphML), and PyKEEN."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xopen import xopen

from kg.errors import InputError
from kg.graph import Graph
from kg.names import name_from_id
from kg.table.contents import report_reading

RELATION_KEYS = ("relation", "predicate", "label", "type", "name")
NAME_KEYS = ("name", "label")
TYPE_KEYS = ("type", "kind", "category", "labels")
DEFINITION_KEYS = ("definition", "description")
UNNAMED = "related_to"


def read(source: Any) -> Graph:
    if hasattr(source, "entity_to_id"):  # PyKEEN's TriplesFactory
        return Graph.from_triples(source.triples.tolist(), entities=map(str, source.entity_to_id))
    if hasattr(source, "is_multigraph"):
        return _from_networkx(source)
    try:
        return Graph.from_triples(
            (str(head), str(relation), str(tail)) for head, relation, tail in map(_checked_row, source)
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A {type(source).__name__} is not a graph. Give a path, a networkx graph, a PyKEEN "
            "TriplesFactory, or (head, relation, tail) triples."
        ) from error


def _checked_row(row: Any) -> Any:
    if isinstance(row, str | Mapping):  # Unpacking would take letters or keys for a triple.
        raise TypeError(row)
    return row


def read_graphml(path: Path) -> Graph:
    import networkx

    try:
        with xopen(path, "rb", threads=0) as file:
            graph = networkx.read_graphml(file, edge_key_type=str)
    except Exception as error:  # Bad XML, bad GraphML, and each decompressor's own error class.
        raise InputError(f"Cannot read {path} as GraphML: {error}") from error
    loaded = _from_networkx(graph, keys_name_relations=False)
    report_reading(path, f"GraphML, {len(loaded):,} triples", f"{len(loaded.names):,} entities with names")
    return loaded


def _from_networkx(graph: Any, keys_name_relations: bool = True) -> Graph:
    """An edge's relation is its first attribute among `RELATION_KEYS`, or its key if that is a string."""
    if graph.is_multigraph() and keys_name_relations:
        edges = graph.edges(data=True, keys=True)
    else:
        edges = ((head, tail, None, data) for head, tail, data in graph.edges(data=True))
    triples = ((str(head), _edge_relation(key, data), str(tail)) for head, tail, key, data in edges)
    labels = {str(node): _first_attribute(data, NAME_KEYS) for node, data in graph.nodes(data=True)}
    names = {}
    if any(labels.values()):
        names = {node: [label or name_from_id(node)] for node, label in labels.items()}
    # Neo4j writes a node's types as `:Person:Actor`.
    types = {
        node: text[1:].split(":") if text.startswith(":") else [text]
        for node, text in _node_values(graph, TYPE_KEYS).items()
    }
    definitions = _node_values(graph, DEFINITION_KEYS)
    return Graph.from_triples(triples, entities=labels, names=names, types=types, definitions=definitions)


def _edge_relation(key: object, attributes: dict[str, Any]) -> str:
    if relation := _first_attribute(attributes, RELATION_KEYS):
        return relation
    return key if isinstance(key, str) else UNNAMED


def _node_values(graph: Any, keys: tuple[str, ...]) -> dict[str, str]:
    return {
        str(node): value for node, data in graph.nodes(data=True) if (value := _first_attribute(data, keys))
    }


def _first_attribute(attributes: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((str(attributes[key]) for key in keys if attributes.get(key) not in (None, "")), None)
