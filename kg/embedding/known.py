"""Finding the sampled negatives that are in fact true triples."""

import torch
from torch import Tensor


class KnownTails:
    """Tells whether triples are in the graph.

    Each triple is stored as one integer, sorted by its tail. A query is a pair of a head and a relation. For
    each negative, the cost of a look-up is at most proportional to the size of the batch.
    """

    def __init__(self, triples: Tensor, entities: int, relations: int) -> None:
        self._relations = relations
        self._queries = entities * relations
        keys = triples[:, 2].long().mul_(entities).add_(triples[:, 0]).mul_(relations).add_(triples[:, 1])
        self._keys = keys.sort().values
        self._bounds = torch.searchsorted(
            self._keys, torch.arange(entities + 1, device=keys.device) * self._queries
        )

    def degrees(self, entities: Tensor) -> Tensor:
        """For each entity, the number of triples in which it is the tail."""
        return self._bounds[entities + 1] - self._bounds[entities]

    def __call__(self, heads: Tensor, relations: Tensor, negatives: Tensor) -> Tensor:
        """Whether each query and each negative form a known triple. The shape is [queries, negatives]."""
        queries, query_index = (heads * self._relations + relations).unique(return_inverse=True)
        known = torch.zeros(len(queries), len(negatives), dtype=torch.bool, device=heads.device)
        degrees = self.degrees(negatives)

        # A hub is a negative with many more triples than the batch has queries. For a hub, it is cheaper
        # to search for each query among the triples.
        hubs = degrees > 4 * len(queries)
        known[:, hubs] = _find(self._keys, negatives[hubs, None] * self._queries + queries)[1].T

        # For every other negative, search for each of its triples among the queries.
        degrees[hubs] = 0
        column = torch.repeat_interleave(degrees)
        shift = self._bounds[negatives] + degrees - degrees.cumsum(0)
        negative_keys = self._keys[shift[column] + torch.arange(len(column), device=heads.device)]
        row, found = _find(queries, negative_keys % self._queries)
        known[row[found], column[found]] = True
        return known.index_select(0, query_index)


def _find(ordered: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Where each value would be in a sorted tensor, and whether it is there."""
    place = torch.searchsorted(ordered, values).clamp_(max=len(ordered) - 1)
    return place, ordered[place] == values
