"""What the loop asks of a pretraining task."""

from dataclasses import dataclass, field
from typing import Protocol

from numpy.random import Generator
from torch import Tensor

from ernie_kit.config import MaskingConfig
from ernie_kit.corpus.store import Split
from ernie_kit.model.network import Network
from ernie_kit.model.shape import Shape
from ernie_kit.objectives.rows import Rows
from ernie_kit.text.tokenizer import Tokenizer
from masking.spans import Ints


@dataclass(frozen=True)
class Setting:
    """What an objective is built from."""

    tokenizer: Tokenizer
    shape: Shape
    masking: MaskingConfig
    max_length: int


@dataclass(frozen=True)
class Targets:
    """The positions whose states an objective scores, in order, and the right answer at each."""

    positions: Ints
    labels: Ints
    tally: dict[str, int] = field(default_factory=dict)
    """Token counts for the log, which shows each as a share of the step's text."""

    def __len__(self) -> int:
        return len(self.positions)

    def within(self, start: int, end: int) -> "Targets":
        """The targets of a slice of the stream, counted from its start."""
        inside = slice(*self.positions.searchsorted([start, end]))
        return Targets(self.positions[inside] - start, self.labels[inside])


class Objective(Protocol):
    """A plugin of the `ernie_kit.objectives` group."""

    rearranges: bool
    """Whether it lays the rows out anew. Such an objective goes first, and a step has at most one."""
    heads: tuple[str, ...]
    """The parts of the network, besides the encoder, that it trains."""

    def __init__(self, setting: Setting) -> None: ...

    def obstacle(self, split: Split) -> str | None:
        """Why this text or model cannot feed the objective, if so."""

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        """The rows as the model is to see them, and the targets. It uses no randomness but `rng`."""

    def loss(self, network: Network, states: Tensor, labels: Tensor) -> Tensor:
        """The sum over the targets, whose `states` are [targets, width]. The loop divides."""
