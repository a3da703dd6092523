"""Filtered link-prediction metrics, in bounded memory."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from kg.graph import Triples

Scorer = Callable[[Tensor, Tensor, bool], Tensor]
"""(entities, relations, whether heads are asked for) to [queries, all entities]. Higher is likelier."""

CELLS = 2**23
"""Scores held at a time."""


class Ranking:
    """Ranks each triple's tail and head among all entities, passing over the other true answers in `known`.

    A tie counts as the mean of its best and worst rank, as in PyKEEN's "realistic" figures.
    """

    def __init__(self, triples: Triples, known: list[Triples], entities: int) -> None:
        self._triples = torch.from_numpy(triples).long()
        self._chunk = max(4, CELLS // entities)
        self._answers = [_other_answers(triples, known, given, asked) for given, asked in ((0, 2), (2, 0))]

    @torch.no_grad()
    def __call__(self, score: Scorer, device: torch.device) -> dict[str, float]:
        ranks = []
        for (given, asked), (bounds, answers) in zip(((0, 2), (2, 0)), self._answers, strict=True):
            for start in range(0, len(self._triples), self._chunk):
                triples = self._triples[start : start + self._chunk].to(device)
                scores = score(triples[:, given], triples[:, 1], asked == 0)
                true = scores.gather(1, triples[:, asked, None])
                own = bounds[start : start + self._chunk]
                rows = np.repeat(np.arange(len(own)), own[:, 1] - own[:, 0])
                columns = np.concatenate([answers[first:end] for first, end in own.tolist()])
                scores[rows, columns] = -torch.inf
                # Each rival adds 1, 1/2 or 0. A score that is not a number ranks last.
                wins = scores.sub_(true).sign_().sum(1).nan_to_num(scores.shape[1]).cpu().double()
                ranks.append(1 + (wins + scores.shape[1]) / 2)
        rank = torch.cat(ranks)
        hits = {f"hits_at_{k}": (rank <= k).double().mean().item() for k in (1, 3, 10)}
        return {"mrr": rank.reciprocal().mean().item()} | hits


def _other_answers(
    triples: Triples, known: list[Triples], given: int, asked: int
) -> tuple[np.typing.NDArray[np.int64], np.typing.NDArray[np.int64]]:
    """For each query, a range in the array of answers that are true, its own among them."""

    def keys(rows: Triples) -> np.typing.NDArray[np.int64]:
        return rows[:, given].astype(np.int64) << 32 | rows[:, 1]

    relevant = np.concatenate(
        [triples, *(rows[np.isin(rows[:, given], triples[:, given])] for rows in known)]
    )
    relevant = relevant[np.argsort(keys(relevant))]
    bounds = [np.searchsorted(keys(relevant), keys(triples), side) for side in ("left", "right")]
    return np.stack(bounds, axis=1), relevant[:, asked].astype(np.int64)
