"""The classes of a graph, from relations such as `is_a` and `instance of`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kg.graph import Graph
from kg.names import name_from_id

if TYPE_CHECKING:
    from scipy.sparse import csr_array

INSTANCE_OF = re.compile(r"(\w+:)?(p31|instance ?of|(has )?(type|category)|类型|类别|分类)")
SUBCLASS_OF = re.compile(
    r"(\w+:)?(p279|is[ -]?a|sub ?class ?of|broader|(has )?parent|hypernym|属于|上位词?|父类)"
)


def class_matrix(graph: Graph, pattern: re.Pattern[str]) -> csr_array | None:
    """The heads by the tails of the relations whose names match `pattern`.

    The result is None if fewer than half of the entities are such heads. The relation then describes only
    a part of the graph.
    """
    from scipy.sparse import csr_array

    relations = [
        index
        for index, relation in enumerate(graph.relations)
        if pattern.fullmatch(name_from_id(relation).lower())
    ]
    heads, _, tails = graph.triples[np.isin(graph.triples[:, 1], relations)].T
    size = len(graph.entities)
    if not len(heads) or 2 * len(np.unique(heads)) < size:
        return None
    return csr_array((np.ones(len(heads), dtype=bool), (heads, tails)), shape=(size, size))


def ancestors_among(parents: csr_array, classes: NDArray[np.intp]) -> csr_array:
    """The entities by those of `classes` that are above them. Each class counts as above itself."""
    from scipy.sparse import csr_array

    above = csr_array((np.ones(len(classes), dtype=bool), (classes, classes)), shape=parents.shape)
    while (wider := above + parents @ above).nnz > above.nnz:
        above = wider
    return above


def shares_below(graph: Graph) -> NDArray[np.float64]:
    """For each entity, the share of the graph that is below it. With no hierarchy, all are 0."""
    size = len(graph.entities)
    parents = class_matrix(graph, SUBCLASS_OF)
    if parents is None:
        return np.zeros(size)
    # In a very small graph, even the root is not a general class.
    return np.bincount(ancestors_among(parents, np.arange(size)).indices) / (size + 5)
