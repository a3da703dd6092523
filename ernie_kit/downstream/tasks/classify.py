"""`classify`: one label, several, or a number, for a text or a pair."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special
from torch import Tensor
from torch.nn import functional

from ernie_kit.corpus.records import Record
from ernie_kit.downstream import metrics
from ernie_kit.downstream.tasks.examples import LABEL, LINKS, TEXT, Example, links_of, text_of
from ernie_kit.downstream.tasks.task import Logits, Prediction, Row, Task
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.objectives.contract import Targets
from kg.errors import InputError

_ID = re.compile(r"\d+|[0-9a-f-]{16,}")
FIRST = np.zeros(1, dtype=np.int64)


class Classify(Task):
    """A linear layer on the pooled [CLS]."""

    columns: ClassVar = {
        "text": TEXT,
        "pair": "text_?b|text_pair|sentence_?2|hypothesis|question_?2",
        "label": LABEL,
        "links": LINKS,
        "question": "query|问题",
    }
    architecture = "ForSequenceClassification", "classifier"
    parts = ("pooler",)

    @property
    def metric(self) -> str:  # type: ignore[override]
        return {"single": "accuracy", "multi": "f1", "regression": "pearson"}[self.spec.kind]

    def example(self, record: Record) -> Example:
        texts = [text_of(record, role) for role in ("question", "text", "pair") if role in record.fields]
        if "text" in self.spec.columns and "question" in record.fields and "text" in record.fields:
            del texts[0]  # The user said which texts to read.
        if len(texts) > 2:
            raise record.error("it has three texts. Name those to read with --text-column and --pair-column")
        text, pair = texts[0] if texts else record["text"], texts[1] if texts[1:] else None
        if self.spec.labels and self.spec.pair != (pair is not None):
            raise record.error(
                f"the model was trained on {'pairs of texts' if self.spec.pair else 'single texts'}"
            )
        return Example(record.place, text, pair, links=links_of(record, text), gold=self.gold_of(record))

    def gold_of(self, record: Record) -> Any:
        """A label as it was typed, or a list of them."""
        value = record.fields.get("label")
        if isinstance(value, dict):
            raise record.error("the label must be text, a number or a list")
        if isinstance(value, str) and re.fullmatch(r"\[.*\]", value):  # A list, as a table holds one.
            return _split(value[1:-1].replace("'", "").replace('"', ""))
        return None if value == "" and self.spec.kind != "multi" else value

    def guess(self, rows: list[list[str]]) -> Sequence[str]:
        """A column of distinct numbers or hashes is the id, and of the rest the shortest holds the labels."""
        cells = list(zip(*rows, strict=True))
        roles = ["id" if len(cells) > 1 and _counts_up(column) else "" for column in cells]
        rest = [index for index, role in enumerate(roles) if not role]
        if len(rest) > 1 + self.spec.pair:
            roles[min(reversed(rest), key=lambda index: sum(map(len, set(cells[index]))))] = "label"
        texts = iter(["text", "pair"])
        return [own for role in roles if (own := role or next(texts, ""))]

    def find_labels(self, examples: Sequence[Example], kind: str | None) -> dict[str, Any]:
        golds = [example.gold for example in examples]
        numbers = [_number(gold) for gold in golds]
        typed = {gold for gold in golds if isinstance(gold, str)}
        if any(isinstance(gold, list) for gold in golds):
            kind = "multi"
        elif kind is None and 2 * numbers.count(None) < len(golds) and any(n % 1 for n in numbers if n):
            kind = "regression"
        elif kind is None and any(
            len(parts := _split(gold)) > 1 and typed.issuperset(parts) for gold in typed
        ):
            kind = "multi"
        flags = (
            e
            for e in examples
            if isinstance(e.gold, list) and len(e.gold) > 2 and all(x in (0, 1) for x in e.gold)
        )
        if flagged := next(flags, None):
            raise InputError(
                f"{flagged.place}: the labels are 0s and 1s. List the names of those that apply."
            )
        if odd := [e for e in examples if (e.pair is None) != (examples[0].pair is None)]:
            raise InputError(f"{odd[0].place}: some rows have one text, and some have two.")
        names = sorted({name for gold in golds for name in _names(gold, kind == "multi")}, key=_label_order)
        if kind != "regression" and len(names) < (1 if kind == "multi" else 2):
            raise InputError(
                f"{examples[0].place} and every other row have the same label, so there is nothing to learn."
            )
        flat = [label for gold in golds for label in (gold if isinstance(gold, list) else [gold])]
        return {
            "kind": kind or "single",
            "labels": ["value"] if kind == "regression" else names,
            "numbers": all(type(label) is int for label in flat),
            "pair": examples[0].pair is not None,
        }

    def labels_of(self, example: Example) -> Iterable[str]:
        if self.spec.kind != "regression":
            return _names(example.gold, self.spec.kind == "multi")
        if _number(example.gold) is None:
            raise InputError(f"{example.place}: the label {example.gold!r} is not a number.")
        return ()

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[Row]:
        room, rows, cut = self.spec.max_length - 2 - self.spec.pair, [], 0
        seconds = self.pairs(examples) if self.spec.pair else [None] * len(examples)
        for index, (first, second) in enumerate(zip(self.texts(examples), seconds, strict=True)):
            other = 0 if second is None else len(second)
            cut += len(first) + other > room
            kept = first.cut_before(max(room - other, room // 2))  # The longer text gives way.
            rest = None if second is None else second.tokens[: second.cut_before(room - kept)]
            labels = self.target(examples[index])[None] if labelled else None
            rows.append(Row(index, self.reader.row(first.tokens[:kept], rest), FIRST, labels))
        self.report_cut(cut, len(examples))
        return rows

    def target(self, example: Example) -> NDArray[Any]:
        if self.spec.kind == "regression":
            return np.array([_number(example.gold)], dtype=np.float32)
        own = [self._index[label] for label in self.labels_of(example)]
        if self.spec.kind == "single":
            return np.array(own[0])
        return np.isin(np.arange(len(self._index)), own).astype(np.float32)

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        logits, labels = self.logits(network, states), to_device(targets.labels, states.device)
        if self.spec.kind == "single":
            return functional.cross_entropy(logits, labels, reduction="sum")
        if self.spec.kind == "multi":
            return functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum")
        return functional.mse_loss(logits, labels, reduction="sum")

    def decode(self, windows: list[tuple[Row, Logits]]) -> Prediction:
        [(_, [logits])] = windows
        if self.spec.kind == "regression":
            return {"label": float(logits[0])}
        if self.spec.kind == "single":
            return {"label": self._typed(logits.argmax()), "score": float(special.softmax(logits).max())}
        chosen = np.flatnonzero(logits > 0)
        return {"labels": list(map(self._typed, chosen)), "scores": special.expit(logits[chosen]).tolist()}

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        gold = np.array([self.target(example) for example in examples])
        if self.spec.kind == "regression":
            return metrics.regression(gold[:, 0], [prediction["label"] for prediction in predictions])
        if self.spec.kind == "single":
            return metrics.single_label(
                gold, [self._index[str(prediction["label"])] for prediction in predictions]
            )
        guessed = [self.target(Example("", "", gold=prediction["labels"])) for prediction in predictions]
        return metrics.multi_label(gold, np.array(guessed))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.spec.labels)}

    def _typed(self, index: Any) -> str | int:
        return int(self.spec.labels[index]) if self.spec.numbers else self.spec.labels[index]


def _names(gold: Any, several: bool) -> list[str]:
    if several and isinstance(gold, str):
        return _split(gold)
    return [
        label if isinstance(label, str) else json.dumps(label)
        for label in (gold if isinstance(gold, list) else [gold])
    ]


def _split(cell: str) -> list[str]:
    return [label.strip() for label in re.split("[,;|，]", cell) if label.strip()]


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError):
        return None


def _label_order(label: str) -> tuple[float, str]:
    return math.inf if (number := _number(label)) is None else number, label


def _counts_up(column: Sequence[str]) -> bool:
    return len(column) > 5 and len(set(column)) == len(column) and all(map(_ID.fullmatch, column))
