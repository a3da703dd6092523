"""The encoder's loss on terms: a term's vector must be nearer to its right name than to its own rivals.

This is BioSyn's idea (Sung et al. 2020). A term meets only the names in its own contest, and a contest is
never split. So the loss is the same for any micro-batches and any number of ranks.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ernie_kit.finetuning.tasks.task import ExampleRow
from ernie_kit.linking.term_vectors import term_rows
from ernie_kit.model.featurizer import Featurizer, Tokens
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from kg.terms.training import Contest

TERM, RIGHT_NAME = 0, 1
"""The first places in a contest. The wrong names follow."""
SCALE = 20
"""A cosine times this is a logit."""


def contest_rows(featurizer: Featurizer, contests: Sequence[Contest], max_length: int) -> list[ExampleRow]:
    """Each contest's rows, end to end in one `ExampleRow` whose `labels` are their lengths."""
    texts = [[contest.text, contest.right, *contest.wrong] for contest in contests if contest.wrong]
    rows = iter(term_rows(featurizer, [text for group in texts for text in group], max_length))
    groups = [[next(rows) for _ in group] for group in texts]
    return [
        ExampleRow(index, np.concatenate(group), np.zeros(0, np.int64), np.array([len(row) for row in group]))
        for index, group in enumerate(groups)
    ]


def unpack(contest: ExampleRow) -> list[Tokens]:
    assert contest.labels is not None
    return np.split(contest.tokens, np.cumsum(contest.labels)[:-1])


class ContestLoss:
    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        """Every token is a target. Its label is the place of its row in the contest."""
        opens_row = np.diff(targets.labels, prepend=-1) != 0
        places = targets.labels[opens_row]
        contests = np.cumsum(places == TERM) - 1
        width = int(places.max()) + 1
        cells = to_device((contests * width + places)[np.cumsum(opens_row) - 1], states.device)
        count = int(contests[-1]) + 1
        sums = torch.zeros(count * width, states.shape[1], device=states.device).index_add(
            0, cells, states.float()
        )
        vectors = functional.normalize(sums, dim=1).view(count, width, -1)
        logits = SCALE * (vectors[:, :RIGHT_NAME] * vectors[:, RIGHT_NAME:]).sum(-1)
        is_empty = np.arange(RIGHT_NAME, width) >= np.bincount(contests)[:, None]
        log_chances = logits.masked_fill(to_device(is_empty, states.device), -torch.inf).log_softmax(1)
        return -log_chances[:, 0].sum()
