"""Which of a batch's negatives are in fact true."""

import torch
from torch import Tensor


class KnownTails:
    """Looks at the triples that end in each negative, so the cost is their degrees, not the graph's size."""

    def __init__(self, triples: Tensor, entities: int, relations: int) -> None:
        self._relations = relations
        tails = triples[:, 2].contiguous()
        self._bounds = torch.cat([tails.new_zeros(1), torch.bincount(tails, minlength=entities).cumsum(0)])
        self._queries = self._key(triples[:, 0].long(), triples[:, 1])[tails.argsort()]

    def degrees(self, entities: Tensor) -> Tensor:
        return self._bounds[entities + 1] - self._bounds[entities]

    def __call__(self, heads: Tensor, relations: Tensor, negatives: Tensor) -> Tensor:
        """[queries, negatives]: whether that triple is known."""
        asked, query_of = self._key(heads, relations).unique(return_inverse=True)
        ends, degrees = self._bounds[negatives + 1], self.degrees(negatives)
        column = torch.repeat_interleave(degrees)
        answered = self._queries[
            (ends - degrees.cumsum(0))[column] + torch.arange(len(column), device=heads.device)
        ]
        row = torch.searchsorted(asked, answered).clamp_(max=len(asked) - 1)
        hit = asked[row] == answered
        known = torch.zeros(len(asked), len(negatives), dtype=torch.bool, device=heads.device)
        known[row[hit], column[hit]] = True
        return known.index_select(0, query_of)

    def _key(self, heads: Tensor, relations: Tensor) -> Tensor:
        return heads * self._relations + relations
