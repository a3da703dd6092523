"""What the six tasks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ernie_kit.corpus.columns import Columns
from ernie_kit.corpus.records import Record, from_objects, read_records
from ernie_kit.downstream.reading import Links, Reader, Text, Tokens, by_length
from ernie_kit.downstream.settings import Spec
from ernie_kit.downstream.tasks.examples import Example
from ernie_kit.model.dropout import dropout
from ernie_kit.model.network import Network
from ernie_kit.objectives.contract import Targets
from ernie_kit.progress import log
from ernie_kit.training.batches import Batch
from ernie_kit.training.hardware import Hardware
from kg.errors import InputError
from masking.spans import Ints

HEAD = "task"
Prediction = dict[str, Any]
Logits = NDArray[np.float32]


@dataclass(frozen=True)
class Row:
    """An example, or one window of it."""

    example: int
    tokens: Tokens
    positions: Ints
    """The tokens whose states the head reads."""
    labels: NDArray[Any] | None = None
    window: slice = field(default_factory=lambda: slice(0))
    text: Text | None = None


class Task(ABC):
    columns: ClassVar[dict[str, str]]
    metric: str
    """The one by which the best checkpoint is chosen."""
    architecture: ClassVar[tuple[str, str]]
    """The `transformers` head that it is saved as, and that head's name for the linear layer."""
    parts: ClassVar[tuple[str, ...]] = ()
    """The network's built-in heads that it uses."""
    characters = False
    """Whether a word-level model is fed characters."""
    causal = False
    takes_word_attention = True

    def __init__(self, spec: Spec, reader: Reader | None = None) -> None:
        """Without a `reader` it can only read and check files."""
        self.spec = spec
        if reader:
            self.reader = reader

    # Files

    def read(
        self, path: Path, encoding: str, columns: Mapping[str, str] | None = None, header: bool | None = None
    ) -> list[Example]:
        roles = Columns(self.columns, columns or {}, self.spec.columns)
        return list(map(self.example, read_records(path, roles, encoding, header, self.guess, self.unnest)))

    def parse(self, items: Iterable[Any], first: int = 0) -> list[Example]:
        """Examples of Python values: texts, pairs, or the dicts that a JSON file would hold."""
        values = (
            (
                f"Item {number}",
                dict(zip(self.columns, item, strict=False)) if isinstance(item, tuple | list) else item,
            )
            for number, item in enumerate(items, first)
        )
        return [
            self.example(record)
            for record in from_objects(values, Columns(self.columns, remembered=self.spec.columns))
        ]

    @abstractmethod
    def example(self, record: Record) -> Example: ...

    def guess(self, rows: list[list[str]]) -> Sequence[str]:
        """The roles of the columns of a table with no header."""
        return list(self.columns)

    def unnest(self, place: str, value: Any) -> Iterator[tuple[str, Any]]:
        """The rows in a JSON value."""
        yield place, value

    # Training

    def find_labels(self, examples: Sequence[Example], kind: str | None) -> dict[str, Any]:
        """The fields of the `Spec` that follow from the training examples alone."""
        return {}

    def fit(self, examples: Sequence[Example]) -> dict[str, Any]:
        """Those that follow from them and the tokenizer."""
        return {}

    def labels_of(self, example: Example) -> Iterable[str]:
        return ()

    def check(self, examples: Sequence[Example]) -> None:
        """Refuse examples that cannot be trained on or scored."""
        known = set(self.spec.labels)
        for example in examples:
            if example.gold is None:
                raise InputError(
                    f"{example.place} has no label. "
                    "If the file has them, name their column with --label-column."
                )
            if known and (unseen := [label for label in self.labels_of(example) if label not in known]):
                raise InputError(
                    f"{example.place}: the label '{unseen[0]}' is not in the training file, which has "
                    f"{', '.join(self.spec.labels[:12])}{'…' * (len(known) > 12)}."
                )

    @property
    def outputs(self) -> list[str]:
        """The names of the head's outputs."""
        return self.spec.labels

    @abstractmethod
    def rows(self, examples: Sequence[Example], labelled: bool) -> list[Row]: ...

    def batch(self, rows: Sequence[Row]) -> Batch:
        feed = self.reader.feed([row.tokens for row in rows], self.causal)
        positions = np.concatenate(
            [row.positions + start for row, start in zip(rows, feed.starts, strict=True)]
        )
        labels = np.concatenate([row.positions if row.labels is None else row.labels for row in rows])
        return Batch(feed, {HEAD: Targets(positions, labels)}, {HEAD: self})

    def logits(self, network: Network, states: Tensor) -> Tensor:
        states = network.pool(states) if "pooler" in self.parts else states
        logits: Tensor = network.head(HEAD)(
            dropout(states, network.encoder.dropouts.hidden * network.training)
        )
        return logits.float()

    @abstractmethod
    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor: ...

    # Prediction

    @torch.no_grad()
    def predict(
        self, network: Network, hardware: Hardware, examples: Sequence[Example], rows: Sequence[Row]
    ) -> list[Prediction]:
        network.eval()
        found: dict[int, Logits] = {}
        for chosen in by_length([row.tokens for row in rows], hardware.inference_tokens):
            with hardware.autocast():
                logits = self.logits(
                    network, self.batch([rows[index] for index in chosen]).states(network)[HEAD]
                )
            ends = np.cumsum([len(rows[index].positions) for index in chosen])
            found.update(zip(chosen, np.split(logits.cpu().numpy(), ends[:-1]), strict=True))
        windows: list[list[tuple[Row, Logits]]] = [[] for _ in examples]
        for index, row in enumerate(rows):
            windows[row.example].append((row, found[index]))
        return [self.decode(own) for own in windows]

    def decode(self, windows: list[tuple[Row, Logits]]) -> Prediction:
        raise NotImplementedError

    @abstractmethod
    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]: ...

    # For the tasks' own use

    def texts(self, examples: Sequence[Example]) -> list[Text]:
        """Each example's `text`, with the links that the model was trained on."""
        links = [
            []
            if self.spec.links == "none"
            else None
            if self.spec.links == "linker" or example.links is None
            else [link for link in example.links if link.score > self.spec.link_threshold]
            for example in examples
        ]
        return self.reader.read([e.text for e in examples], links, [example.marked for example in examples])

    def pairs(self, examples: Sequence[Example]) -> list[Text]:
        links: list[Links] | None = [[] for _ in examples] if self.spec.links == "none" else None
        return self.reader.read([example.pair or "" for example in examples], links)

    def report_cut(self, count: int, total: int, what: str = "texts") -> None:
        if count:
            log.warning(
                "%s of %s %s are cut to fit rows of %d tokens.",
                f"{count:,}",
                f"{total:,}",
                what,
                self.spec.max_length,
            )
