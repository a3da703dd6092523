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


class Scorer(Protocol):
    """Anything that has a loss: a pretraining objective, or a fine-tuning task."""

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor: ...


@dataclass(frozen=True)
class Batch:
    feed: Feed
    targets: dict[str, Targets]
    scorers: Mapping[str, Scorer]
    shares: dict[str, float] = field(default_factory=dict)
    """The objectives' tallies, as shares of the text tokens."""

    def __len__(self) -> int:
        return len(self.feed)

    def with_entities(self, entities: np.ndarray | None) -> "Batch":
        return replace(self, feed=replace(self.feed, entities=entities))

    def split(self, parts: int) -> list["Batch"]:
        """At most `parts` micro-batches of whole sequences, about equally long."""
        bounds = np.append(self.feed.starts, len(self))
        cuts = np.unique(bounds.searchsorted(np.linspace(0, len(self), parts + 1)))
        return [
            Batch(
                self.feed.rows(first, last),
                {name: targets.within(bounds[first], bounds[last]) for name, targets in self.targets.items()},
                self.scorers,
            )
            for first, last in pairwise(cuts)
        ]

    def share(self, index: int, parts: int) -> "Batch":
        """One of so many parts. If there are too few rows for it to have any, a row with no targets."""
        if index < len(shares := self.split(parts)):
            return shares[index]
        return Batch(
            self.feed.rows(0, 1), {name: own.within(0, 0) for name, own in self.targets.items()}, self.scorers
        )

    def states(self, network: Network) -> dict[str, Tensor]:
        """The states of each scorer's targets. A token that several want is computed once."""
        needed = np.zeros(len(self), dtype=bool)
        for targets in self.targets.values():
            needed[targets.positions] = True
        wanted = np.flatnonzero(needed)
        place = np.cumsum(needed) - 1
        states = network(self.feed, wanted).tokens
        return {
            name: states
            if len(targets) == len(wanted)
            else states.index_select(0, to_device(place[targets.positions], network.device))
            for name, targets in self.targets.items()
        }

    def summed_losses(self, network: Network) -> dict[str, Tensor]:
        """Each scorer's loss, summed over its targets: 0 if it has none."""
        return {
            name: self.scorers[name].loss(network, states, self.targets[name])
            if len(states)
            else states.float().sum()
            for name, states in self.states(network).items()
        }
