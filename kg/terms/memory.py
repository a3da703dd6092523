"""The labelled terms that a trained normalizer remembers, as more names of their entities."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kg.matching import Ints
from kg.terms.index import NameIndex

NO_MATCH = -1
"""The entity of a term that is labelled as naming nothing."""


class Alias(NamedTuple):
    text: str
    entity: int
    documents: list[int]
    """The training documents that use the text for the entity. A term without a context is a document."""


@dataclass(frozen=True)
class Memory:
    aliases: list[Alias]
    index: NameIndex
    """It has a row for each alias."""

    @cached_property
    def entities(self) -> Ints:
        return np.array([alias.entity for alias in self.aliases], np.int64)

    @cached_property
    def unmatched(self) -> set[str]:
        """The texts that were only ever labelled as naming nothing, in lower case."""
        matched = {alias.text.casefold() for alias in self.aliases if alias.entity != NO_MATCH}
        return {alias.text.casefold() for alias in self.aliases} - matched

    def alias_counts(self, aliases: Ints, own_documents: Ints | None) -> Ints:
        """How many documents use each of these aliases. A training term does not count its own document."""
        return _count_others(self._uses, aliases, own_documents)

    def entity_counts(self, entities: Ints, own_documents: Ints | None) -> Ints:
        """Like `alias_counts`, for all the aliases of each entity."""
        known, uses = self._entity_uses
        rows = known.searchsorted(entities).clip(max=len(known) - 1)
        counts: Ints = _count_others(uses, rows, own_documents) * (known[rows] == entities)
        return counts

    @cached_property
    def _uses(self) -> sparse.csr_array:
        """[aliases, documents]."""
        cells = [(row, document) for row, alias in enumerate(self.aliases) for document in alias.documents]
        return sparse.csr_array((np.ones(len(cells), bool), tuple(zip(*cells, strict=True))))

    @cached_property
    def _entity_uses(self) -> tuple[Ints, sparse.csr_array]:
        known, rows = np.unique(self.entities, return_inverse=True)
        uses = self._uses.tocoo()
        return known, sparse.csr_array((uses.data, (rows[uses.row], uses.col)))


def gather_aliases(uses: Iterable[tuple[str, int, int]]) -> list[Alias]:
    """Each use is a text, its entity and its document. The uses come in the order of their documents."""
    aliases: dict[tuple[str, int], Alias] = {}
    for text, entity, document in uses:
        alias = aliases.setdefault((text.casefold(), entity), Alias(text, entity, []))
        if document not in alias.documents[-1:]:
            alias.documents.append(document)
    return list(aliases.values())


def _count_others(uses: sparse.csr_array, rows: Ints, own_documents: Ints | None) -> Ints:
    counts: Ints = np.diff(uses.indptr)[rows]
    if own_documents is None or not len(rows):
        return counts
    others: Ints = counts - uses[rows, own_documents]
    return others
