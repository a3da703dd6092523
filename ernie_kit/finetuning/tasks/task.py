"""What the six tasks have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ernie_kit.engine.batches import Batch
from ernie_kit.engine.hardware import Hardware
from ernie_kit.finetuning.examples import Example, groups_of, in_groups
from ernie_kit.finetuning.files.conll import TokenRows
from ernie_kit.finetuning.files.exports import labelled_rows
from ernie_kit.finetuning.files.guessing import FLAG, Ambiguous, Column
from ernie_kit.finetuning.files.opening import open_task_file
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.model.featurizer import Featurizer, Links, TokenizedText, Tokens, by_length
from ernie_kit.model.network import TASK_HEAD, Network
from ernie_kit.model.targets import Targets
from ernie_kit.progress import log
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import Placed, Record, RecordReader
from kg.errors import InputError
from masking.spans import Ints

Prediction = dict[str, Any]
Logits = NDArray[np.float32]


@dataclass(frozen=True)
class ExampleRow:
    """An example, or one window of it."""

    example: int
    tokens: Tokens
    positions: Ints
    """The tokens whose states the head reads."""
    labels: NDArray[Any] | None = None
    window: slice = field(default_factory=lambda: slice(0))
    text: TokenizedText | None = None


@dataclass
class TaskFile:
    """A file's examples, and what was learned about the file while it was read."""

    examples: list[Example]
    notes: list[str] = field(default_factory=list)
    """For the line that says how the file was read."""
    columns: dict[str, str] = field(default_factory=dict)
    """The names of the columns whose roles were told from their content."""


class Task(ABC):
    columns: ClassVar[dict[str, str]]
    metric: str
    """The metric by which the best checkpoint is chosen."""
    architecture: ClassVar[tuple[str, str]]
    """The `transformers` head that the model is saved as, and that head's name for its linear layer."""
    parts: ClassVar[tuple[str, ...]] = ()
    """The network's built-in heads that the task uses."""
    loss_weights: ClassVar[dict[str, float]] = {TASK_HEAD: 1.0}
    characters = False
    """Whether a word-level model is fed characters."""
    rate_factor = 1
    """With many rows, its default learning rate is so many times the usual one."""
    fewest_steps = 600
    fewest_epochs = 3
    """By default it trains for at least so many steps, and at least so many epochs."""
    causal = False
    takes_word_attention = True
    takes_tokens = False
    """Whether the task's file may have one token on each row, as CoNLL files do."""
    has_offsets = False
    """Whether the task's rows hold character offsets into their texts."""
    rivals: ClassVar[dict[str, str]] = {}
    """For each role, column names that are equally likely. A training file with two of them is refused."""

    def __init__(self, config: TaskConfig, featurizer: Featurizer | None = None) -> None:
        """A task without a `featurizer` can only read and check files."""
        self.config = config
        self.losses: Counter[str] = Counter()
        """Counts of the data that did not fit into rows. Each key is the warning that follows its count."""
        if featurizer:
            self.featurizer = featurizer

    # Files

    def read(self, path: Path, options: FileOptions | None = None, labelled: bool = True) -> list[Example]:
        """A file's examples. If `labelled` is false, any labels in the file are ignored."""
        return self.read_file(path, options or FileOptions(), labelled).examples

    def read_file(self, path: Path, options: FileOptions, labelled: bool = True) -> TaskFile:
        columns = Columns(self.columns, options.columns, self.config.columns)
        options = replace(options, keep_indent=self.has_offsets)
        source = open_task_file(path, columns, options, labelled=labelled, takes_tokens=self.takes_tokens)
        if isinstance(source, TokenRows):
            file = self._examples(source.records(), options, labelled)
            source.report(len(file.examples), *file.notes)
            return file
        reader = RecordReader(source, columns, self.unnest)
        if labelled and not self.config.labels:
            for role, pattern in self.rivals.items():
                columns.require_no_rival(role, pattern, reader.names, path)
        guessed = self._guess_roles(reader, labelled)
        file = self._examples(reader, options, labelled)
        if not file.examples:
            raise InputError(f"{path} has no rows.")
        source.report(*reader.describe(), *file.notes)
        if reader.has_names:
            file.columns = {role: name for role, name in guessed.items() if role in self.columns}
        return file

    def parse(self, items: Iterable[Any], first: int = 0, labelled: bool = True) -> list[Example]:
        """Make examples from Python values: texts, pairs, or the dicts that a JSON file would hold."""
        columns = Columns(self.columns, remembered=self.config.columns)
        roles_of = lru_cache(columns.find)

        def record(place: str, item: Any) -> Record:
            if isinstance(item, dict):
                names = tuple(item)
                return Record(place, {role: item[name] for role, name in roles_of(names).items()}, names)
            values = item if isinstance(item, tuple | list) else [item]
            return Record(place, dict(zip(self.columns, values, strict=False)))

        records = (record(f"Item {number}", item) for number, item in enumerate(items, first))
        return self._examples(records, FileOptions(), labelled).examples

    @abstractmethod
    def examples(self, records: Iterable[Record], options: FileOptions) -> TaskFile:
        """The examples of all the records of one file, which are all read in the same way."""

    def needs_guess(self, found: Collection[str], labelled: bool) -> bool:
        """Whether the task needs a role that the columns' names did not give."""
        return False

    def guess(self, reader: RecordReader, columns: list[Column], labelled: bool) -> dict[str, str]:
        """The roles of the `columns` that have none yet, going by their content."""
        raise NotImplementedError

    def unnest(self, place: str, value: Any) -> Iterator[Placed]:
        """The rows in a JSON value."""
        return labelled_rows(place, value)

    def _guess_roles(self, reader: RecordReader, labelled: bool) -> dict[str, str]:
        if not self.needs_guess(reader.roles, labelled):
            if not (reader.has_names or reader.roles):
                reader.assign_in_order()
            return {}
        columns = [Column(name, cells) for name, cells in reader.cells().items()]
        try:
            guessed = self.guess(reader, columns, labelled)
        except Ambiguous as doubt:
            raise InputError(
                f"{reader.table.path} has the columns {reader.show_columns()}, and it is not clear {doubt}."
            ) from doubt
        reader.assign(guessed)
        return guessed

    def _examples(self, records: Iterable[Record], options: FileOptions, labelled: bool) -> TaskFile:
        def without_label(record: Record) -> Record:
            kept = {
                role: value
                for role, value in record.fields.items()
                if role != "label" and not role.startswith(FLAG)
            }
            return Record(record.place, kept, record.names)

        return self.examples(records if labelled else map(without_label, records), options)

    # Training

    def find_labels(self, examples: Sequence[Example]) -> dict[str, Any]:
        """The fields of the `TaskConfig` that follow from the training examples alone."""
        return {}

    def fit(self, examples: Sequence[Example]) -> dict[str, Any]:
        """The fields of the `TaskConfig` that follow from the training examples and the tokenizer."""
        return {}

    def labels_of(self, example: Example) -> Iterable[str]:
        return ()

    def check(self, examples: Sequence[Example]) -> None:
        """Refuse examples that cannot be trained on or scored."""
        known = set(self.config.labels)
        for example in examples:
            if example.gold is None:
                raise InputError(
                    f"{example.place} has no label. "
                    "If the file has them, name their column with --label-column."
                )
            if known and (unknown := [label for label in self.labels_of(example) if label not in known]):
                ellipsis = "…" if len(known) > 12 else ""
                raise InputError(
                    f"{example.place}: the label '{unknown[0]}' is not in the training file, which has "
                    f"{', '.join(self.config.labels[:12])}{ellipsis}."
                )

    @property
    def outputs(self) -> list[str]:
        """The names of the head's outputs."""
        return self.config.labels

    @abstractmethod
    def rows(self, examples: Sequence[Example], labelled: bool) -> list[ExampleRow]: ...

    def row_groups(
        self, examples: Iterable[Example], labelled: bool
    ) -> Iterator[tuple[list[Example], list[ExampleRow]]]:
        """The examples and their rows, a group at a time. At the end it warns of what did not fit."""
        self.losses.clear()
        total = 0
        for group in in_groups(examples):
            total += len(group)
            yield group, self.rows(group, labelled)
        for warning, count in self.losses.items():
            if count > 0:
                log.warning("%s %s", f"{count:,}", warning.format(total=f"{total:,}"))

    def batch(self, rows: Sequence[ExampleRow]) -> Batch:
        feed = self.featurizer.feed([row.tokens for row in rows], self.causal)
        positions = np.concatenate(
            [row.positions + start for row, start in zip(rows, feed.starts, strict=True)]
        )
        labels = np.concatenate([row.positions if row.labels is None else row.labels for row in rows])
        return Batch(feed, {TASK_HEAD: Targets(positions, labels)}, {TASK_HEAD: self})

    def logits(self, network: Network, states: Tensor) -> Tensor:
        return network.task_logits(states, reads_rows="pooler" in self.parts).float()

    @abstractmethod
    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor: ...

    # Prediction

    @torch.no_grad()
    def predict(
        self, network: Network, hardware: Hardware, examples: Sequence[Example], rows: Sequence[ExampleRow]
    ) -> list[Prediction]:
        network.eval()
        row_logits: dict[int, Logits] = {}
        for indexes in by_length([row.tokens for row in rows], hardware.inference_tokens):
            batch = self.batch([rows[index] for index in indexes])
            with hardware.autocast():
                logits = self.logits(network, batch.states(network)[TASK_HEAD])
            ends = np.cumsum([len(rows[index].positions) for index in indexes])
            row_logits.update(zip(indexes, np.split(logits.cpu().numpy(), ends[:-1]), strict=True))
        windows_by_example: list[list[tuple[ExampleRow, Logits]]] = [[] for _ in examples]
        for index, row in enumerate(rows):
            windows_by_example[row.example].append((row, row_logits[index]))
        return [self.decode(windows) for windows in windows_by_example]

    def decode(self, windows: list[tuple[ExampleRow, Logits]]) -> Prediction:
        raise NotImplementedError

    @abstractmethod
    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]: ...

    # For the tasks' own use

    def texts(self, examples: Sequence[Example]) -> list[TokenizedText]:
        """Each example's `text`, tokenized, with the same kind of links that the model was trained on."""
        texts = [example.text for example in examples]
        links = [self._links_of(example) for example in examples]
        marked = [example.marked for example in examples]
        return self.featurizer.read(texts, links, marked)

    def _links_of(self, example: Example) -> Links:
        """The links to give the model. None means that the linker should find them."""
        if self.config.links == "none":
            return []
        if self.config.links == "linker" or example.links is None:
            return None
        return [link for link in example.links if link.score > self.config.link_threshold]

    def pairs(self, examples: Sequence[Example]) -> list[TokenizedText]:
        links: list[Links] | None = [[] for _ in examples] if self.config.links == "none" else None
        return self.featurizer.read([example.pair or "" for example in examples], links)

    def room(self, segments: int = 1) -> int:
        """The number of text tokens that fit in a row of so many segments."""
        return self.featurizer.template.room(self.config.max_length, segments)

    def count_cut(self, count: int, what: str = "texts") -> None:
        self.losses[f"of {{total}} {what} are cut to fit rows of {self.config.max_length} tokens."] += count

    def token_counts(self, texts: Iterable[str]) -> Ints:
        groups = groups_of(texts, len)
        counts = [np.diff(self.featurizer.tokenizer.encode(*group).text_bounds) for group in groups]
        return np.concatenate([np.zeros(1, np.int64), *counts])
