"""Which of a batch's negatives are in fact true."""

import torch
from torch import Tensor


class KnownTails:
    """The triples as sorted numbers, tail first. A look-up costs at most a batch's size for each negative."""

    def __init__(self, triples: Tensor, entities: int, relations: int) -> None:
        self._relations = relations
        self._queries = entities * relations
        keys = triples[:, 2].long().mul_(entities).add_(triples[:, 0]).mul_(relations).add_(triples[:, 1])
        self._keys = keys.sort().values
        self._bounds = torch.searchsorted(
            self._keys, torch.arange(entities + 1, device=keys.device) * self._queries
        )

    def degrees(self, entities: Tensor) -> Tensor:
        return self._bounds[entities + 1] - self._bounds[entities]

    def __call__(self, heads: Tensor, relations: Tensor, negatives: Tensor) -> Tensor:
        """[queries, negatives]: whether that triple is known."""
        asked, query_of = (heads * self._relations + relations).unique(return_inverse=True)
        known = torch.zeros(len(asked), len(negatives), dtype=torch.bool, device=heads.device)
        degrees = self.degrees(negatives)

        # A hub has more triples than the batch has queries, so the queries are looked up among its triples.
        hubs = degrees > 4 * len(asked)
        known[:, hubs] = _find(self._keys, negatives[hubs, None] * self._queries + asked)[1].T

        # The triples of any other are looked up among the queries.
        degrees[hubs] = 0
        column = torch.repeat_interleave(degrees)
        shift = self._bounds[negatives] + degrees - degrees.cumsum(0)
        own = self._keys[shift[column] + torch.arange(len(column), device=heads.device)]
        row, hit = _find(asked, own % self._queries)
        known[row[hit], column[hit]] = True
        return known.index_select(0, query_of)


def _find(ordered: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Where each value would be in a sorted tensor, and whether it is there."""
    place = torch.searchsorted(ordered, values).clamp_(max=len(ordered) - 1)
    return place, ordered[place] == values
