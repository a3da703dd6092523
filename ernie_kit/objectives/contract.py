"""What the loop asks of a pretraining task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.config import Recipe
from ernie_kit.corpus.store import Split
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.model.shape import Shape
from ernie_kit.objectives.rows import Rows
from ernie_kit.text.tokenizer import Tokenizer
from masking.spans import Flags, Ints


@dataclass(frozen=True)
class Setting:
    """What an objective is built from."""

    tokenizer: Tokenizer
    shape: Shape
    recipe: Recipe
    max_length: int
    train: Split
    read: Callable[[Sequence[Sequence[str]]], Split]
    """Marks text from outside the corpus. Each list becomes a document, and each string in it a sentence."""
    name: str = ""
    """The objective's key in the recipe, under which the network keeps its head."""


@dataclass(frozen=True)
class Targets:
    """The positions whose states an objective scores, in order, and the right answer at each."""

    positions: Ints
    labels: NDArray[Any]
    tally: dict[str, int] = field(default_factory=dict)
    """Token counts for the log, which shows each as a share of the step's text."""
    groups: dict[str, Flags] = field(default_factory=dict)
    """Kinds of target whose accuracy validation gives apart."""
    candidates: Ints | None = None
    """What the labels index, where that changes from step to step."""
    allowed: Flags | None = None
    """[targets, candidates]: those that each target chooses from, if not all."""
    examples: int | None = None
    """What the loss is a sum over, if not the targets."""

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def divisor(self) -> int:
        """What training and validation both divide the summed loss by."""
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


class Objective(ABC):
    """A plugin of the `ernie_kit.objectives` group. By default, a linear classifier of its targets."""

    rearranges = False
    """Whether it lays the rows out anew. Such an objective goes first, and a step has at most one."""
    classes = 0
    """The size of its own head. 0 means that it has none."""
    parts: tuple[str, ...] = ()
    """The network's built-in heads that it trains."""
    segments = 1
    """The segment embeddings that it needs. The table grows to fit."""
    needs_entities = False

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    def obstacle(self) -> str | None:
        """Why this text or model cannot feed the objective, if so."""
        return None

    @abstractmethod
    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        """The rows as the model is to see them, and the targets. It uses no randomness but `rng`."""

    def make_head(self) -> nn.Module | None:
        return linear_head(self.setting.shape, self.classes) if self.classes else None

    def logits(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        """From the targets' `states`, [targets, width]."""
        logits: Tensor = network.head(self.setting.name)(states)
        return logits

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        """The sum over the targets. The loop divides."""
        labels = to_device(targets.labels, states.device)
        return functional.cross_entropy(
            self.logits(network, states, targets).float(), labels, reduction="sum"
        )

    def predict(self, network: Network, states: Tensor, targets: Targets) -> Tensor | None:
        """A label for each target, or None if accuracy has no meaning here."""
        return self.logits(network, states, targets).argmax(-1)


def linear_head(shape: Shape, classes: int) -> nn.Linear:
    head = nn.Linear(shape.hidden_size, classes)
    nn.init.normal_(head.weight, std=shape.initializer_range)
    nn.init.zeros_(head.bias)
    return head
