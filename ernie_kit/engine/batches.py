"""A step's input and targets, and its losses."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Protocol

import numpy as np
from torch import Tensor

from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from masking.spans import Flags


class Scorer(Protocol):
    """Anything that has a loss: a pretraining objective, or a fine-tuning task."""

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor: ...


@dataclass(frozen=True)
class Batch:
    feed: Feed
    targets: dict[str, Targets]
    scorers: Mapping[str, Scorer]
    shares: dict[str, float] = field(default_factory=dict)
    """The objectives' token counts for the log, each as a share of the batch's text tokens."""
    joined: Flags | None = None
    """Flags each row that must stay in one micro-batch with the row before it, because a loss reads both."""

    def __len__(self) -> int:
        return len(self.feed)

    def with_entities(self, entities: np.ndarray | None) -> "Batch":
        return replace(self, feed=replace(self.feed, entities=entities))

    def split(self, parts: int) -> list["Batch"]:
        """At most `parts` micro-batches of whole sequences, about equally long."""
        bounds = np.append(self.feed.starts, len(self))
        allowed = (
            np.arange(len(bounds)) if self.joined is None else np.flatnonzero(np.append(~self.joined, True))
        )
        cuts = np.unique(allowed[bounds[allowed].searchsorted(np.linspace(0, len(self), parts + 1))])
        return [
            Batch(
                self.feed.rows(first, last),
                {name: targets.within(bounds[first], bounds[last]) for name, targets in self.targets.items()},
                self.scorers,
                joined=None if self.joined is None else self.joined[first:last],
            )
            for first, last in pairwise(cuts.tolist())
        ]

    def share(self, index: int, parts: int) -> "Batch":
        """The part of the batch that rank `index` trains on, when there are `parts` ranks.

        If there are too few rows for this rank to get any, it gets one row with no targets.
        """
        rank_batches = self.split(parts)
        if index < len(rank_batches):
            return rank_batches[index]
        no_targets = {name: targets.within(0, 0) for name, targets in self.targets.items()}
        return Batch(self.feed.rows(0, 1), no_targets, self.scorers)

    def states(self, network: Network) -> dict[str, Tensor]:
        """The states of each scorer's targets. A token that several scorers read is computed once."""
        needed = np.zeros(len(self), dtype=bool)
        for targets in self.targets.values():
            needed[targets.positions] = True
        wanted = np.flatnonzero(needed)
        index_in_wanted = np.cumsum(needed) - 1
        states = network(self.feed, wanted).tokens
        by_scorer = {}
        for name, targets in self.targets.items():
            if len(targets) == len(wanted):
                by_scorer[name] = states
            else:
                indexes = to_device(index_in_wanted[targets.positions], network.device)
                by_scorer[name] = states.index_select(0, indexes)
        return by_scorer

    def summed_losses(self, network: Network) -> dict[str, Tensor]:
        """Each scorer's loss, summed over its targets. The loss of a scorer with no targets is 0."""
        losses = {}
        for name, states in self.states(network).items():
            if len(states):
                losses[name] = self.scorers[name].loss(network, states, self.targets[name])
            else:
                losses[name] = states.float().sum()
        return losses
