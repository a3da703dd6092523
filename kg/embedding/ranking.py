"""Filtered link-prediction metrics, in bounded memory."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from kg.graph import Triples

Scorer = Callable[[Tensor, Tensor, bool], Tensor]
"""Scores every entity as the answer to each query. A higher score means a likelier answer.

The arguments are the given entities, the relations, and whether the answers are heads. The result has the
shape [queries, all entities].
"""

CELLS = 2**23
"""The number of scores that are held in memory at one time."""


_DIRECTIONS = ((0, 2), (2, 0))
"""The column of the given entity and the column of the answer: first to predict tails, and then heads."""


class Ranking:
    """Ranks each triple's tail and head among all entities, leaving out the other true answers in `known`.

    A tie counts as the mean of its best and worst rank, as in PyKEEN's "realistic" figures.
    """

    def __init__(self, triples: Triples, known: list[Triples], entities: int) -> None:
        self._triples = torch.from_numpy(triples).long()
        self._chunk = max(4, CELLS // entities)
        self._answers = [_other_answers(triples, known, given, asked) for given, asked in _DIRECTIONS]

    @torch.no_grad()
    def __call__(self, score: Scorer, device: torch.device) -> dict[str, float]:
        ranks = []
        for (given, asked), (bounds, answers) in zip(_DIRECTIONS, self._answers, strict=True):
            for start in range(0, len(self._triples), self._chunk):
                triples = self._triples[start : start + self._chunk].to(device)
                scores = score(triples[:, given], triples[:, 1], asked == 0)
                true_scores = scores.gather(1, triples[:, asked, None])
                answer_bounds = bounds[start : start + self._chunk]
                rows = np.repeat(np.arange(len(answer_bounds)), answer_bounds[:, 1] - answer_bounds[:, 0])
                columns = np.concatenate([answers[first:end] for first, end in answer_bounds.tolist()])
                scores[torch.from_numpy(rows), torch.from_numpy(columns).long()] = -torch.inf
                # Another entity adds 1 to the rank if it scores higher, 1/2 if it ties, and 0 if it scores
                # lower. That is (sign + 1) / 2. A NaN score counts as a tie where its sign is 0, as on the
                # CPU. Where its sign is NaN, the query ranks last.
                balance = scores.sub_(true_scores).sign_().sum(1).nan_to_num(scores.shape[1]).cpu().double()
                ranks.append(1 + (balance + scores.shape[1]) / 2)
        rank = torch.cat(ranks)
        hits = {f"hits_at_{k}": (rank <= k).double().mean().item() for k in (1, 3, 10)}
        return {"mrr": rank.reciprocal().mean().item()} | hits


def _other_answers(
    triples: Triples, known: list[Triples], given: int, asked: int
) -> tuple[np.typing.NDArray[np.int64], np.typing.NDArray[np.int64]]:
    """Return the range of each query in an array of true answers, and that array.

    The range of a query includes the answer of its own triple.
    """

    def keys(rows: Triples) -> np.typing.NDArray[np.int64]:
        return rows[:, given].astype(np.int64) << 32 | rows[:, 1]

    relevant = np.concatenate(
        [triples, *(rows[np.isin(rows[:, given], triples[:, given])] for rows in known)]
    )
    relevant = relevant[np.argsort(keys(relevant))]
    bounds = [np.searchsorted(keys(relevant), keys(triples), side) for side in ("left", "right")]
    return np.stack(bounds, axis=1), relevant[:, asked].astype(np.int64)
