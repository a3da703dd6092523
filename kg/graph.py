"""A knowledge graph, as sorted names and an array of triples."""

from __future__ import annotations

import hashlib
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kg.names import Names
from kg.titles import Titles

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Triple = tuple[str, str, str]
Triples = NDArray[np.int32]
"""[triples, 3]: head, relation and tail, as indices."""


@dataclass(frozen=True)
class Graph:
    """Entities, relations and triples are sorted and distinct, so a file's line order changes nothing."""

    entities: list[str]
    relations: list[str]
    triples: Triples
    names: Names = field(default_factory=dict)
    """Labels and aliases, if the format has them."""
    titles: Titles = field(default_factory=dict)

    @classmethod
    def from_triples(
        cls,
        triples: Iterable[Triple],
        *,
        entities: Iterable[str] = (),
        names: Names | None = None,
        titles: Titles | None = None,
    ) -> Graph:
        """`entities` adds some that are in no triple."""
        nodes: dict[str, int] = defaultdict(count().__next__)
        edges: dict[str, int] = defaultdict(count().__next__)
        flat = array("i")
        for head, relation, tail in triples:
            flat.extend((nodes[head], edges[relation], nodes[tail]))
        for entity in entities:
            nodes[entity]
        rows = np.array(flat, dtype=np.int32).reshape(-1, 3)
        rows[:, ::2], rows[:, 1] = _ranks(nodes)[rows[:, ::2]], _ranks(edges)[rows[:, 1]]
        rows = rows[np.lexsort(rows.T[::-1])]
        rows = rows[np.diff(rows, axis=0, prepend=np.int32(-1)).any(axis=1)]
        return cls(sorted(nodes), sorted(edges), rows, names or {}, titles or {})

    def __len__(self) -> int:
        return len(self.triples)

    def labelled(self, triples: Triples | None = None) -> Iterable[Triple]:
        """The graph's triples, or others in its numbering, by name."""
        rows = self.triples if triples is None else triples
        for start in range(0, len(rows), 100_000):
            for head, relation, tail in rows[start : start + 100_000].tolist():
                yield self.entities[head], self.relations[relation], self.entities[tail]

    def number(self, other: Graph) -> Triples:
        """Another graph's triples in this one's numbering, less those with an entity or relation it lacks."""
        relations = {name: index for index, name in enumerate(self.relations)}
        entity = np.array([self.index.get(name, -1) for name in other.entities], dtype=np.int32)
        relation = np.array([relations.get(name, -1) for name in other.relations], dtype=np.int32)
        heads, kinds, tails = other.triples.T
        rows = np.stack([entity[heads], relation[kinds], entity[tails]], axis=1)
        known: Triples = rows[(rows >= 0).all(axis=1)]
        return known

    def restrict(self, keep: NDArray[np.bool_]) -> Graph:
        """The graph of the flagged entities."""
        kept = {self.entities[index] for index in np.flatnonzero(keep).tolist()}
        return Graph.from_triples(
            self.labelled(self.triples[keep[self.triples[:, ::2]].all(axis=1)]),
            entities=kept,
            names={entity: own for entity, own in self.names.items() if entity in kept},
            titles={title: entity for title, entity in self.titles.items() if entity in kept},
        )

    @cached_property
    def index(self) -> dict[str, int]:
        return {entity: index for index, entity in enumerate(self.entities)}

    @cached_property
    def adjacency(self) -> csr_array:
        """Who is joined to whom, either way round, without loops."""
        from scipy.sparse import csr_array

        heads, _, tails = self.triples[self.triples[:, 0] != self.triples[:, 2]].T
        ends = np.concatenate([heads, tails]), np.concatenate([tails, heads])
        return csr_array((np.ones(2 * len(heads), dtype=bool), ends), shape=(len(self.entities),) * 2)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for graphs with the same entities and triples."""
        digest = hashlib.sha256(json.dumps([self.entities, self.relations]).encode())
        digest.update(self.triples.tobytes())
        return digest.hexdigest()


def _ranks(numbered: dict[str, int]) -> NDArray[np.int32]:
    """For each number, its name's place in sorted order."""
    ranks = np.empty(len(numbered), dtype=np.int32)
    ranks[[numbered[name] for name in sorted(numbered)]] = np.arange(len(numbered))
    return ranks
