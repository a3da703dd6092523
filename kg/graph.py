"""A knowledge graph, as sorted names and an array of triples."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress, count
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kg.names import Names, name_from_id
from kg.titles import Titles

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Triple = tuple[str, str, str]
Triples = NDArray[np.int32]
"""[triples, 3]: head, relation and tail, as indices."""
Types = dict[str, list[str]]
"""Each entity's id, with the ids of its types."""


@dataclass(frozen=True)
class Graph:
    """Entities, relations and triples are sorted and distinct, so a file's line order changes nothing."""

    entities: list[str]
    relations: list[str]
    triples: Triples
    names: Names = field(default_factory=dict)
    """Labels and aliases, if the format has them."""
    titles: Titles = field(default_factory=dict)
    types: Types = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)
    aliases: Names = field(default_factory=dict)
    """The part of `names` that came from the user's alias relations. A names file does not replace it."""

    @classmethod
    def from_triples(
        cls,
        triples: Iterable[Triple],
        *,
        entities: Iterable[str] = (),
        names: Names | None = None,
        titles: Titles | None = None,
        types: Types | None = None,
        definitions: dict[str, str] | None = None,
    ) -> Graph:
        """Build a graph from triples of ids. `entities` may add entities that are in no triple."""
        # Entities and relations share one numbering at first, so that no Python code runs for each triple.
        numbers: dict[str, int] = defaultdict(count().__next__)
        rows = np.fromiter(map(numbers.__getitem__, chain.from_iterable(triples)), np.int32).reshape(-1, 3)
        extra_entities = np.fromiter(map(numbers.__getitem__, entities), np.int32)
        entity_ids, entity_ranks = _sorted_names(numbers, rows[:, ::2], extra_entities)
        relation_ids, relation_ranks = _sorted_names(numbers, rows[:, 1])
        rows[:, ::2] = entity_ranks[rows[:, ::2]]
        rows[:, 1] = relation_ranks[rows[:, 1]]
        # Sorting by two keys is much faster than by three.
        rows = rows[np.lexsort((rows[:, 2], rows[:, 0].astype(np.int64) << 32 | rows[:, 1]))]
        differs_from_previous = np.diff(rows, axis=0, prepend=np.int32(-1)).any(axis=1)
        rows = rows[differs_from_previous]
        return cls(entity_ids, relation_ids, rows, names or {}, titles or {}, types or {}, definitions or {})

    def __len__(self) -> int:
        return len(self.triples)

    def __bool__(self) -> bool:
        """A graph with no triples can still name entities."""
        return bool(self.entities or self.names)

    def with_names(self, names: Names) -> Graph:
        """A copy of the graph in which `names` replace the graph's names. Its `aliases` are kept."""
        extended = {
            entity: list(dict.fromkeys(names.get(entity, self.names[entity][:1]) + aliases))
            for entity, aliases in self.aliases.items()
        }
        return replace(self, names=names | extended)

    def names_or_ids(self) -> Names:
        """In a graph without names, each entity's id is its name."""
        return self.names or {entity: [name_from_id(entity)] for entity in self.entities}

    def labelled(self, triples: Triples | None = None) -> Iterable[Triple]:
        """Yield triples as ids instead of indices. By default, they are all the triples of the graph."""
        rows = self.triples if triples is None else triples
        for start in range(0, len(rows), 100_000):
            for head, relation, tail in rows[start : start + 100_000].tolist():
                yield self.entities[head], self.relations[relation], self.entities[tail]

    def number(self, other: Graph) -> Triples:
        """The triples of `other`, as indices into this graph's entities and relations.

        A triple is left out if this graph lacks one of its entities or its relation.
        """
        relation_index = {name: index for index, name in enumerate(self.relations)}
        entity_map = np.array([self.index.get(name, -1) for name in other.entities], dtype=np.int32)
        relation_map = np.array([relation_index.get(name, -1) for name in other.relations], dtype=np.int32)
        heads, relations, tails = other.triples.T
        rows = np.stack([entity_map[heads], relation_map[relations], entity_map[tails]], axis=1)
        known: Triples = rows[(rows >= 0).all(axis=1)]
        return known

    def restrict(self, keep: NDArray[np.bool_]) -> Graph:
        """The subgraph of the entities that `keep` flags."""
        kept = {self.entities[index] for index in np.flatnonzero(keep).tolist()}
        both_ends_kept = keep[self.triples[:, ::2]].all(axis=1)
        return replace(
            Graph.from_triples(self.labelled(self.triples[both_ends_kept]), entities=kept),
            names={entity: names for entity, names in self.names.items() if entity in kept},
            titles={title: entity for title, entity in self.titles.items() if entity in kept},
            types={entity: types for entity, types in self.types.items() if entity in kept},
            definitions={entity: text for entity, text in self.definitions.items() if entity in kept},
            aliases={entity: aliases for entity, aliases in self.aliases.items() if entity in kept},
        )

    def tails_of(self, relation: str) -> dict[str, list[str]]:
        """Each head of the relation, with its tails."""
        tails: dict[str, list[str]] = {}
        if relation in self.relations:
            rows = self.triples[self.triples[:, 1] == self.relations.index(relation)]
            for head, _, tail in self.labelled(rows):
                tails.setdefault(head, []).append(tail)
        return tails

    @property
    def degrees(self) -> NDArray[np.intp]:
        """For each entity, how often it is the head or the tail of a triple."""
        return np.bincount(self.triples[:, ::2].ravel(), minlength=len(self.entities))

    @cached_property
    def index(self) -> dict[str, int]:
        return {entity: index for index, entity in enumerate(self.entities)}

    @cached_property
    def adjacency(self) -> csr_array:
        """The symmetric adjacency matrix of the entities. A triple from an entity to itself is left out."""
        from scipy.sparse import csr_array

        heads, _, tails = self.triples[self.triples[:, 0] != self.triples[:, 2]].T
        rows = np.concatenate([heads, tails])
        columns = np.concatenate([tails, heads])
        size = len(self.entities)
        return csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=(size, size))

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for graphs with the same entities and triples."""
        digest = hashlib.sha256(json.dumps([self.entities, self.relations]).encode())
        digest.update(self.triples.tobytes())
        return digest.hexdigest()


def _sorted_names(numbers: dict[str, int], *used: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    """The sorted names whose numbers are `used`, and each number's place among those names."""
    is_used = np.zeros(len(numbers), dtype=bool)
    for part in used:
        is_used[part] = True
    names = sorted(compress(numbers, is_used.tolist()))
    ranks = np.zeros(len(numbers), dtype=np.int32)
    ranks[[numbers[name] for name in names]] = np.arange(len(names))
    return names, ranks
