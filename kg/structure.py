"""The statistics of a graph, and its subgraphs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kg.errors import InputError
from kg.graph import Graph, Triple

_TOP = 10


def statistics(graph: Graph) -> dict[str, Any]:
    """Sizes, degrees (triples per entity), connected components, and the commonest relations and entities."""
    from scipy.sparse.csgraph import connected_components

    degrees = graph.degrees
    relation_counts = np.bincount(graph.triples[:, 1])
    components, component_labels = connected_components(graph.adjacency, directed=False)
    return {
        "triples": len(graph),
        "entities": len(graph.entities),
        "relations": len(graph.relations),
        "components": int(components),
        "largest_component": int(np.bincount(component_labels).max()),
        "degree": {
            "min": int(degrees.min()),
            "median": float(np.median(degrees)),
            "mean": round(float(degrees.mean()), 2),
            "max": int(degrees.max()),
        },
        "top_relations": {
            graph.relations[index]: int(relation_counts[index])
            for index in np.argsort(-relation_counts, stable=True)[:_TOP]
        },
        "top_entities": {
            graph.entities[index]: int(degrees[index]) for index in np.argsort(-degrees, stable=True)[:_TOP]
        },
    }


def k_core(graph: Graph, k: int) -> Graph:
    """The largest part in which every entity has at least `k` distinct neighbours."""
    degrees = np.diff(graph.adjacency.indptr)
    keep = np.ones(len(degrees), dtype=bool)
    dropped = np.flatnonzero(degrees < k)
    while len(dropped):
        keep[dropped] = False
        neighbours, lost_edges = np.unique(graph.adjacency[dropped].indices, return_counts=True)
        degrees[neighbours] -= lost_edges
        dropped = neighbours[keep[neighbours] & (degrees[neighbours] < k)]
    return graph.restrict(keep)


def around(graph: Graph, entities: Iterable[str], hops: int) -> Graph:
    """The entities within `hops` steps of the given ones, and the triples among them."""
    keep = np.zeros(len(graph.entities), dtype=bool)
    keep[[graph.index[entity] for entity in entities if entity in graph.index]] = True
    for _ in range(hops):
        keep |= graph.adjacency @ keep
    return graph.restrict(keep)


def neighbors(graph: Graph, entity: str) -> list[Triple]:
    """The triples of an entity, given by its id or by one of its names."""
    if entity in graph.index:
        matches = [entity]
    else:
        matches = [key for key, names in graph.names.items() if entity in names and key in graph.index]
    if not matches:
        raise InputError(f"The graph has no entity with the id or name '{entity}'.")
    if len(matches) > 1:
        raise InputError(f"'{entity}' names {', '.join(matches)}. Give one of those ids.")
    has_entity = (graph.triples[:, ::2] == graph.index[matches[0]]).any(axis=1)
    return list(graph.labelled(graph.triples[has_entity]))
