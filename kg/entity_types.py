"""The types of a graph's entities: those that the graph states, or else those that its relations imply."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kg.graph import Graph
from kg.hierarchy import INSTANCE_OF, SUBCLASS_OF, ancestors_among, class_matrix
from kg.names import Names, name_from_id

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class TypeTable:
    """The types of many entities, in little memory."""

    labels: list[str]
    bounds: NDArray[np.int64]
    """Entity `i` has the types `types[bounds[i]:bounds[i + 1]]`. An entity past the end has no type."""
    types: NDArray[np.int64]
    """Indices into `labels`."""

    @classmethod
    def from_pairs(
        cls, labels: list[str], entities: NDArray[np.integer], types: NDArray[np.integer]
    ) -> TypeTable:
        """`entities` must be sorted. Each has the type at the same place in `types`."""
        bounds = np.concatenate([[0], np.cumsum(np.bincount(entities))])
        return cls(labels, bounds, types.astype(np.int64))

    @classmethod
    def empty(cls) -> TypeTable:
        return cls([], np.zeros(1, np.int64), np.zeros(0, np.int64))

    def of(self, entity: int) -> tuple[str, ...]:
        if entity + 1 >= len(self.bounds):
            return ()
        types = self.types[self.bounds[entity] : self.bounds[entity + 1]].tolist()
        return tuple(dict.fromkeys(self.labels[index] for index in types))


def entity_types(graph: Graph, names: Names, entities: list[str]) -> TypeTable:
    """The types of `entities`, which must start with the graph's entities. A type is shown by its name.

    The first of these sources that the graph has gives all the types:

    1. The graph's own `types`.
    2. A relation such as `instance of`, if at least half of the entities have it.
    3. A relation such as `is_a`, under the same condition. The types are the top classes above the entity.
    4. The entity's usual role in its triples.
    """
    if graph.types:
        kinds = sorted({kind for entity_kinds in graph.types.values() for kind in entity_kinds})
        index = {kind: number for number, kind in enumerate(kinds)}
        pairs = [
            (row, index[kind]) for row, entity in enumerate(entities) for kind in graph.types.get(entity, ())
        ]
        labels = [_label(kind, names, graph) for kind in kinds]
        return TypeTable.from_pairs(labels, *np.array(pairs, dtype=np.int64).reshape(-1, 2).T)
    if (classes := class_matrix(graph, INSTANCE_OF)) is None:
        parents = class_matrix(graph, SUBCLASS_OF)
        if parents is None:
            return _roles(graph)
        classes = _top_classes(parents)
    classes.sort_indices()
    rows, columns = classes.nonzero()
    used, types = np.unique(columns, return_inverse=True)
    return TypeTable.from_pairs([_label(graph.entities[kind], names, graph) for kind in used], rows, types)


def _label(kind: str, names: Names, graph: Graph) -> str:
    return (names.get(kind) or graph.names.get(kind) or [name_from_id(kind)])[0]


def _top_classes(parents: csr_array) -> csr_array:
    """The entities by the top classes above them. A top class is its own type.

    A root that is above nearly everything says nothing. If it has subclasses, its children take its place.
    """
    has_children = np.bincount(parents.indices, minlength=parents.shape[0]) > 0
    tops = np.flatnonzero((np.diff(parents.indptr) == 0) & has_children)
    while True:
        above = ancestors_among(parents, tops)
        sizes = np.bincount(above.indices, minlength=parents.shape[0])
        largest = sizes.argmax()
        children = parents[:, [largest]].nonzero()[0]
        if sizes[largest] < 0.9 * np.count_nonzero(np.diff(above.indptr)) or not has_children[children].any():
            return above
        tops = np.union1d(tops[tops != largest], children)
        # Without its links, the old top class cannot become one again through a cycle.
        parents = parents.multiply(np.arange(parents.shape[0]) != largest).tocsr()
        parents.eliminate_zeros()


def _roles(graph: Graph) -> TypeTable:
    """One type for each entity that is in a triple.

    An entity that is mostly a tail gets its commonest relation: `symptom`. An entity that is mostly a head
    gets the one of its relations that is commonest in the graph: `has symptom`.
    """
    heads, relations, tails = graph.triples.T
    size = len(graph.entities)
    count = len(graph.relations)
    by_frequency = np.argsort(np.bincount(relations, minlength=count), stable=True)
    rank = np.argsort(by_frequency).astype(np.int32)
    head_rank = np.zeros(size, dtype=np.int32)
    np.maximum.at(head_rank, heads, rank[relations])
    pairs, uses = np.unique(tails.astype(np.int64) * count + rank[relations], return_counts=True)
    best_tail_role = np.zeros(size, dtype=np.int64)
    np.maximum.at(best_tail_role, pairs // max(count, 1), uses * count + pairs % max(count, 1))
    is_head = np.bincount(heads, minlength=size) > np.bincount(tails, minlength=size)
    types = np.where(is_head, head_rank + count, best_tail_role % max(count, 1))
    typed = np.flatnonzero(is_head | (best_tail_role > 0))
    labels = [name_from_id(graph.relations[relation]) for relation in by_frequency]
    return TypeTable.from_pairs([*labels, *(f"has {label}" for label in labels)], typed, types[typed])
