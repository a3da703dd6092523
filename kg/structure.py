"""A graph's statistics, and its parts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kg.errors import InputError
from kg.graph import Graph, Triple

_TOP = 10


def statistics(graph: Graph) -> dict[str, Any]:
    """Sizes, degrees (triples an entity), connected components, and the commonest relations and entities."""
    from scipy.sparse.csgraph import connected_components

    degrees = graph.degrees
    uses = np.bincount(graph.triples[:, 1])
    components, labels = connected_components(graph.adjacency, directed=False)
    return {
        "triples": len(graph),
        "entities": len(graph.entities),
        "relations": len(graph.relations),
        "components": int(components),
        "largest_component": int(np.bincount(labels).max()),
        "degree": {
            "min": int(degrees.min()),
            "median": float(np.median(degrees)),
            "mean": round(float(degrees.mean()), 2),
            "max": int(degrees.max()),
        },
        "top_relations": {graph.relations[i]: int(uses[i]) for i in np.argsort(-uses, stable=True)[:_TOP]},
        "top_entities": {
            graph.entities[i]: int(degrees[i]) for i in np.argsort(-degrees, stable=True)[:_TOP]
        },
    }


def k_core(graph: Graph, k: int) -> Graph:
    """The largest part in which every entity has at least `k` distinct neighbours."""
    degrees = np.diff(graph.adjacency.indptr)
    keep = np.ones(len(degrees), dtype=bool)
    dropped = np.flatnonzero(degrees < k)
    while len(dropped):
        keep[dropped] = False
        touched, losses = np.unique(graph.adjacency[dropped].indices, return_counts=True)
        degrees[touched] -= losses
        dropped = touched[keep[touched] & (degrees[touched] < k)]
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
    named = [key for key, own in graph.names.items() if entity in own and key in graph.index]
    found = [entity] if entity in graph.index else named
    if len(found) != 1:
        raise InputError(
            f"'{entity}' names {', '.join(found)}. Give one of those ids."
            if found
            else f"The graph has no entity with the id or name '{entity}'."
        )
    return list(graph.labelled(graph.triples[(graph.triples[:, ::2] == graph.index[found[0]]).any(axis=1)]))
