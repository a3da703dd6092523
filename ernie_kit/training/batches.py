"""A step's input and targets, and its losses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ernie_kit.model.attention import to_device
from ernie_kit.model.network import Network
from ernie_kit.objectives.contract import Objective, Targets
from ernie_kit.objectives.rows import Rows
from masking.spans import Ints

Loss = Callable[[Network, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Batch:
    """A flat stream of sequences, with each objective's targets and loss."""

    ids: Ints
    segments: Ints
    lengths: Ints
    targets: dict[str, Targets]
    losses: Mapping[str, Loss]
    shares: dict[str, float] = field(default_factory=dict)
    """The objectives' tallies, as shares of the text tokens."""

    @classmethod
    def build(cls, rows: Rows, objectives: Mapping[str, Objective], rng: Generator) -> "Batch":
        targets = {}
        for name in sorted(objectives, key=lambda name: not objectives[name].rearranges):
            rows, targets[name] = objectives[name].build(rows, rng)
        losses = {name: objective.loss for name, objective in objectives.items()}
        targets = {name: targets[name] for name in objectives}
        text = max(int(np.count_nonzero(rows.marks)), 1)
        shares = {key: count / text for built in targets.values() for key, count in built.tally.items()}
        return cls(rows.ids, rows.segments, rows.lengths, targets, losses, shares)

    def __len__(self) -> int:
        return len(self.ids)

    def split(self, parts: int) -> list["Batch"]:
        """At most `parts` micro-batches of whole sequences, about equally long."""
        bounds = np.append(0, np.cumsum(self.lengths))
        cuts = np.unique(bounds.searchsorted(np.linspace(0, len(self), parts + 1)))
        return [
            Batch(
                self.ids[bounds[first] : bounds[last]],
                self.segments[bounds[first] : bounds[last]],
                self.lengths[first:last],
                {name: targets.within(bounds[first], bounds[last]) for name, targets in self.targets.items()},
                self.losses,
            )
            for first, last in pairwise(cuts)
        ]

    def summed_losses(self, network: Network) -> dict[str, Tensor]:
        """Each objective's loss, summed over its targets: 0 if it has none."""
        device = next(network.parameters()).device
        wanted = np.concatenate([targets.positions for targets in self.targets.values()])
        states = network.encoder(
            to_device(self.ids, device),
            self.lengths.tolist(),
            to_device(self.segments, device),
            wanted=to_device(wanted, device),
        )
        parts = states.split([len(targets) for targets in self.targets.values()])
        return {
            name: self.losses[name](network, part, to_device(targets.labels, device))
            for (name, targets), part in zip(self.targets.items(), parts, strict=True)
        }
