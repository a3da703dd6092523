"""`classify`: one label, several, or a number, for a text or a pair."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special
from torch import Tensor
from torch.nn import functional

from ernie_kit.engine.batches import Batch
from ernie_kit.finetuning import metrics
from ernie_kit.finetuning.examples import LABEL, LINKS, PAIR, TEXT, Example, links_of, text_of
from ernie_kit.finetuning.files.guessing import FLAG, Column, classification_roles
from ernie_kit.finetuning.files.labels import LabelColumn, name_of, number_of
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.tasks.task import ExampleRow, Logits, Prediction, Task, TaskFile
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.records.reader import Record, RecordReader
from kg.errors import InputError

_KINDS = {"single": "one label a row", "multi": "several labels a row", "regression": "a number a row"}
FIRST = np.zeros(1, dtype=np.int64)


class Classify(Task):
    """A linear layer on the pooled [CLS]."""

    columns: ClassVar = {
        "text": TEXT,
        "pair": PAIR,
        "label": LABEL,
        "links": LINKS,
        "question": "query|问题",
    }
    rivals: ClassVar = {
        "text": "title|body|abstract|description|summary|article|story|post|selftext|details?|notes?",
        "label": "class|category|target|polarity|sentiment|score|intent|rating|stars|stance|emotion|topic"
        "|.{0,4}(类别|分类|情感|意图|倾向)|.{1,4}标签",
    }
    architecture = "ForSequenceClassification", "classifier"
    parts = ("pooler",)
    label_kind: ClassVar[str | None] = None
    """The kind of the labels, for a task whose labels are always of one kind."""

    @property
    def metric(self) -> str:  # type: ignore[override]
        return {"single": "accuracy", "multi": "f1", "regression": "pearson"}[self.config.kind]

    def examples(self, records: Iterable[Record], options: FileOptions) -> TaskFile:
        examples = []
        for record in records:
            examples.append(self.example(record))
            # Columns that all hold 0 say that no label applies. An empty list may be a row not yet labelled.
            if examples[-1].gold == [] and "label" not in record.fields and not options.kind:
                options = replace(options, kind="multi")
        return self.with_labels(examples, options)

    def with_labels(self, examples: list[Example], options: FileOptions) -> TaskFile:
        """Turn each example's label, as its file holds it, into its gold answer."""
        values = [example.gold for example in examples]
        if all(value is None for value in values):
            return TaskFile(examples)
        requested_kind = self.label_kind or options.kind
        kind = self.config.kind if self.config.labels else requested_kind
        column = LabelColumn(values, lambda row: examples[row].place, kind, frozenset(self.config.labels))
        kind, golds = column.read()
        for example, gold in zip(examples, golds, strict=True):
            example.gold = gold
        return TaskFile(examples, [_KINDS[kind]])

    def example(self, record: Record) -> Example:
        texts = [text_of(record, role) for role in ("question", "text", "pair") if role in record.fields]
        if "text" in self.config.columns and "question" in record.fields and "text" in record.fields:
            del texts[0]  # The user said which texts to read.
        if len(texts) > 2:
            raise record.error("it has three texts. Name those to read with --text-column and --pair-column")
        text = texts[0] if texts else record["text"]
        pair = texts[1] if texts[1:] else None
        if self.config.labels and self.config.pair != (pair is not None):
            raise record.error(
                f"the model was trained on {'pairs of texts' if self.config.pair else 'single texts'}"
            )
        links = links_of(record, text)
        gold = _label(record, self.config.labels)
        return Example(record.place, text, pair, links=links, gold=gold, id=record.fields.get("id"))

    def needs_guess(self, found: Collection[str], labelled: bool) -> bool:
        text_count = sum(role in found for role in ("question", "text", "pair"))
        needs_pair = self.config.pair or "pair" in found
        lacks_text = text_count < (2 if needs_pair else 1)
        return lacks_text or (labelled and "label" not in found)

    def guess(self, reader: RecordReader, columns: list[Column], labelled: bool) -> dict[str, str]:
        trained_text_count = 2 if self.config.pair else 1
        return classification_roles(
            reader.roles,
            columns,
            named=reader.has_names,
            labelled=labelled,
            texts=trained_text_count if self.config.labels else None,
            labels=self.config.labels,
        )

    def find_labels(self, examples: Sequence[Example]) -> dict[str, Any]:
        first = examples[0]
        for example in examples:
            if (example.pair is None) != (first.pair is None):
                raise InputError(f"{example.place}: some rows have one text, and some have two.")
        if not any(example.text or example.pair for example in examples):
            raise InputError(
                f"{first.place} and every other row have an empty text. Name the column with --text-column."
            )
        pair = first.pair is not None
        if isinstance(first.gold, float):
            return {"kind": "regression", "labels": ["value"], "pair": pair}
        kind = "multi" if isinstance(first.gold, list) else "single"
        labels = {label for example in examples for label in _as_list(example.gold)}
        names = sorted(set(map(name_of, labels)), key=_label_order)
        if len(names) < (1 if kind == "multi" else 2):
            raise InputError(
                f"{first.place} and every other row have the same label, so there is nothing to learn."
            )
        are_integers = all(type(label) is int for label in labels)
        return {"kind": kind, "labels": names, "numbers": are_integers, "pair": pair}

    def labels_of(self, example: Example) -> Iterable[str]:
        return () if self.config.kind == "regression" else map(name_of, _as_list(example.gold))

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[ExampleRow]:
        room = self.room(segments=2 if self.config.pair else 1)
        rows = []
        cut = 0
        seconds = self.pairs(examples) if self.config.pair else [None] * len(examples)
        for index, (first, second) in enumerate(zip(self.texts(examples), seconds, strict=True)):
            second_length = 0 if second is None else len(second)
            if len(first) + second_length > room:
                cut += 1
            # The longer text is cut first: each text may keep half of the room, and what the other leaves.
            kept = first.cut_before(max(room - second_length, room // 2))
            segments = [first.tokens[:kept]]
            if second is not None:
                segments.append(second.tokens[: second.cut_before(room - kept)])
            labels = self.target(examples[index]) if labelled else None
            rows.append(ExampleRow(index, self.featurizer.row(*segments), FIRST, labels))
        self.count_cut(cut)
        return rows

    def target(self, example: Example) -> NDArray[Any]:
        """The number to predict, or the index of each label."""
        if self.config.kind == "regression":
            return np.array([[example.gold]], dtype=np.float32)
        return np.array([self._label_indexes[label] for label in self.labels_of(example)], dtype=np.int64)

    def batch(self, rows: Sequence[ExampleRow]) -> Batch:
        """With several labels a row, the 0/1 vectors are made only here: there may be thousands of labels."""
        if self.config.kind != "multi" or rows[0].labels is None:
            return super().batch(rows)
        flags = np.zeros((len(rows), 1, len(self.config.labels)), dtype=np.float32)
        flagged_rows = []
        for row, row_flags in zip(rows, flags, strict=True):
            row_flags[0, row.labels] = 1
            flagged_rows.append(replace(row, labels=row_flags))
        return super().batch(flagged_rows)

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        logits = self.logits(network, states)
        labels = to_device(targets.labels, states.device)
        if self.config.kind == "single":
            return functional.cross_entropy(logits, labels, reduction="sum")
        if self.config.kind == "multi":
            return functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum")
        return functional.mse_loss(logits, labels, reduction="sum")

    def decode(self, windows: list[tuple[ExampleRow, Logits]]) -> Prediction:
        [(_, [logits])] = windows
        if self.config.kind == "regression":
            return {"label": float(logits[0])}
        if self.config.kind == "single":
            return {"label": self._label_at(logits.argmax()), "score": float(special.softmax(logits).max())}
        chosen = np.flatnonzero(logits > 0)
        return {"labels": list(map(self._label_at, chosen)), "scores": special.expit(logits[chosen]).tolist()}

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        if self.config.kind == "regression":
            gold = [example.gold for example in examples]
            return metrics.regression(gold, [prediction["label"] for prediction in predictions])
        labels = [set(self.labels_of(example)) for example in examples]
        if self.config.kind == "single":
            guessed = [self._label_indexes[name_of(prediction["label"])] for prediction in predictions]
            return metrics.single_label([self._label_indexes[label] for [label] in labels], guessed)
        predicted = [set(map(name_of, prediction["labels"])) for prediction in predictions]
        return metrics.multi_label(labels, predicted)

    @cached_property
    def _label_indexes(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.config.labels)}

    def _label_at(self, index: Any) -> str | int:
        return int(self.config.labels[index]) if self.config.numbers else self.config.labels[index]


def _label(record: Record, known: Collection[str]) -> Any:
    """The row's label as its file holds it. Columns of 0s and 1s give a list of their names."""
    flags = {role.removeprefix(FLAG): value for role, value in record.fields.items() if role.startswith(FLAG)}
    if flags:
        return [label for label, value in flags.items() if str(value).lower() in ("1", "1.0", "true")]
    label = record.fields.get("label")
    return label.strip() if isinstance(label, str) and label not in known else label


def _as_list(gold: Any) -> list[Any]:
    return gold if isinstance(gold, list) else [gold]


def _label_order(label: str) -> tuple[float, str]:
    number = number_of(label)
    return math.inf if number is None else number, label
