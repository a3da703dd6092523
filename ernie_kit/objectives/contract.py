"""The interface between the training loop and a pretraining objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.config import Recipe
from ernie_kit.corpus.store import Split
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network, linear_head
from ernie_kit.model.shape import Shape
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.rows import Rows
from ernie_kit.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class ObjectiveSetting:
    """The model, the recipe and the corpus that an objective works with."""

    tokenizer: Tokenizer
    shape: Shape
    recipe: Recipe
    max_length: int
    train: Split
    read: Callable[[Sequence[Sequence[str]]], Split]
    """Tokenizes and marks text from outside the corpus.

    Each list becomes a document, and each string in it becomes a sentence.
    """
    name: str = ""
    """The objective's key in the recipe, under which the network keeps its head."""
    has_next_sentence_head: bool = True
    """It is false if the base was saved without that head."""

    def room(self, segments: int = 1) -> int:
        """The number of text tokens that fit in a row of so many segments."""
        return self.tokenizer.template.room(self.max_length, segments)


class Objective(ABC):
    """A plugin of the `ernie_kit.objectives` group. By default, a linear head classifies its targets."""

    rearranges = False
    """Whether the objective builds new rows. A step has at most one such objective, which runs first."""
    classes = 0
    """The number of outputs of the objective's head. 0 means that it adds no head."""
    parts: tuple[str, ...] = ()
    """The network's built-in heads that it trains."""
    segments = 1
    """The number of segment embeddings that the objective needs. The embedding table grows to fit."""
    needs_entities = False

    def __init__(self, setting: ObjectiveSetting) -> None:
        self.setting = setting

    def obstacle(self) -> str | None:
        """Return the reason why the objective cannot be trained on this text or model, or None if it can."""
        return None

    @abstractmethod
    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        """Return the rows as the model will see them, and the targets. All randomness comes from `rng`."""

    def make_head(self) -> nn.Module | None:
        return linear_head(self.setting.shape, self.classes) if self.classes else None

    def logits(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        """Compute the logits from the hidden `states` of the targets, [targets, width]."""
        logits: Tensor = network.head(self.setting.name)(states)
        return logits

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        """Return the loss summed over the targets. The training loop divides it by the number of targets."""
        labels = to_device(targets.labels, states.device)
        logits = self.logits(network, states, targets)
        return functional.cross_entropy(logits.float(), labels, reduction="sum")

    def predict(self, network: Network, states: Tensor, targets: Targets) -> Tensor | None:
        """A label for each target, or None if accuracy has no meaning here."""
        return self.logits(network, states, targets).argmax(-1)
