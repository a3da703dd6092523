"""Which entities the graph joins."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kg.graph import Graph
from kg.matching import Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Neighbours(NamedTuple):
    """Entity `i` has the neighbours `indices[bounds[i]:bounds[i + 1]]`. An entity past the end has none."""

    bounds: NDArray[Any]
    indices: NDArray[Any]

    @classmethod
    def in_graph(cls, graph: Graph | None) -> Neighbours:
        if not graph:
            return cls(np.zeros(1, np.int32), np.zeros(0, np.int32))
        return cls(graph.adjacency.indptr, graph.adjacency.indices)

    def of(self, entity: int) -> NDArray[Any]:
        first, end = self.bounds.take([entity, entity + 1], mode="clip")
        return self.indices[first:end]

    def between(self, rows: Ints, columns: Ints) -> csr_array:
        """The adjacency matrix of the entities `rows` by the distinct entities `columns`."""
        from scipy.sparse import csr_array

        first = self.bounds.take(rows, mode="clip")
        counts = self.bounds.take(rows + 1, mode="clip") - first
        ends = np.cumsum(counts)
        near = self.indices[np.repeat(first + counts - ends, counts) + np.arange(counts.sum())]
        place = np.zeros(max(len(self.bounds), int(columns.max(initial=0)) + 1), np.int32)
        place[columns] = np.arange(1, len(columns) + 1)
        places = place.take(near)
        kept = np.flatnonzero(places)
        matrix = (np.ones(len(kept), np.int32), places[kept] - 1, np.searchsorted(kept, np.append(0, ends)))
        return csr_array(matrix, shape=(len(rows), len(columns)))
