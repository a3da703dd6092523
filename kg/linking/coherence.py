"""The evidence from the other links of a document."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kg.linking.candidates import NO_PAIR, Candidates, span_key
from kg.linking.choosing import Links
from kg.linking.neighbours import Neighbours
from kg.linking.text_batch import TextBatch
from kg.linking.word_table import is_among
from kg.matching import Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CERTAIN_SCORE = 0.5


def add_coherence(batch: TextBatch, candidates: Candidates, links: Links, graph: Neighbours) -> Candidates:
    """Add how often the page names the entity, and whether it links its longer names or its neighbours."""
    certain = Links._make(column[links.score > _CERTAIN_SCORE] for column in links)
    keys = [batch.page_at(part.start) << 32 | part.entity for part in (candidates, certain)]
    on_page, rows = np.unique(np.concatenate(keys), return_inverse=True)
    candidate_rows, link_rows = np.split(rows, [len(candidates)])
    longest_link = np.zeros(len(on_page), dtype=np.int64)
    np.maximum.at(longest_link, link_rows, certain.end - certain.start)
    is_listed = candidates.pair != NO_PAIR
    candidates = candidates.with_features(
        repeated=np.log(np.bincount(candidate_rows)[candidate_rows]) * is_listed,
        # A plural is two letters longer at most, and it is not another name.
        seen=(longest_link[candidate_rows] > candidates.end - candidates.start + 2) & is_listed,
    )
    if not (len(graph.indices) and len(candidates) and len(certain.start)):
        return candidates
    counts = _linked_neighbours(batch, candidates, certain, graph)
    return candidates.with_features(neighbours=np.log1p(counts) * is_listed)


def _linked_neighbours(batch: TextBatch, candidates: Candidates, links: Links, graph: Neighbours) -> Ints:
    """For each candidate, how many neighbours of its entity are linked on its page."""
    from scipy.sparse import csr_array

    linked, link_rows = np.unique(links.entity, return_inverse=True)
    entities, columns = np.unique(candidates.entity, return_inverse=True)
    adjacency = graph.between(linked, entities)
    cells = (batch.page_at(links.start), link_rows)
    on_page = csr_array((np.ones(len(link_rows), bool), cells), shape=(len(batch.starts), len(linked)))
    counts = _cells(on_page @ adjacency, batch.page_at(candidates.start), columns)
    # The entity that won a span is no evidence for its rivals there.
    rivals = np.flatnonzero(is_among(candidates.spans, span_key(links.start, links.end)))
    winners = link_rows[np.searchsorted(links.start, candidates.start[rivals])]
    counts[rivals] -= _cells(adjacency, winners, columns[rivals])
    return counts


def _cells(matrix: csr_array, rows: Ints, columns: Ints) -> Ints:
    """`matrix[rows, columns]`. SciPy would scan a whole row for each cell, which is slow for a long page."""
    if not matrix.nnz:
        return np.zeros(len(rows), dtype=np.int64)
    cells = matrix.tocsc().tocoo()
    keys = cells.col.astype(np.int64) << 32 | cells.row
    places = np.searchsorted(keys, columns << 32 | rows).clip(max=len(keys) - 1)
    values: Ints = np.where(keys[places] == columns << 32 | rows, cells.data[places], 0)
    return values
