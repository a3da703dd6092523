"""What a loss is computed on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from masking.spans import Flags, Ints


@dataclass(frozen=True)
class Targets:
    """The positions whose states a loss reads, in order, and the right answer at each."""

    positions: Ints
    labels: NDArray[Any]
    tally: dict[str, int] = field(default_factory=dict)
    """Token counts for the log, which shows each as a share of the step's text."""
    groups: dict[str, Flags] = field(default_factory=dict)
    """Kinds of target. Validation reports a separate accuracy for each kind."""
    candidates: Ints | None = None
    """The values that the labels are indexes of, for a loss whose candidates change from step to step."""
    allowed: Flags | None = None
    """[targets, candidates]: the candidates that each target chooses from. None allows all of them."""
    examples: int | None = None
    """The number of examples, if the loss is a sum over examples and not over targets."""

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def divisor(self) -> int:
        """The number by which both training and validation divide the summed loss."""
        return max(self.examples or len(self), 1)

    @classmethod
    def none(cls) -> "Targets":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    def within(self, start: int, end: int) -> "Targets":
        """The targets of a slice of the stream, counted from its start."""
        inside = slice(*self.positions.searchsorted([start, end]))
        return replace(
            self,
            positions=self.positions[inside] - start,
            labels=self.labels[inside],
            groups={},
            allowed=None if self.allowed is None else self.allowed[inside],
        )
