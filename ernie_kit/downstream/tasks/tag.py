"""`tag`: named entities."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor
from torch.nn import functional

from ernie_kit.corpus.records import Record, is_json
from ernie_kit.downstream import metrics
from ernie_kit.downstream.reading import Text
from ernie_kit.downstream.tasks.conll import chunks, is_conll, is_tag, read_conll
from ernie_kit.downstream.tasks.examples import (
    LINKS,
    TEXT,
    TOKENS,
    Example,
    checked_span,
    join_tokens,
    links_of,
    text_of,
)
from ernie_kit.downstream.tasks.task import Logits, Prediction, Row, Task
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.objectives.contract import Targets
from ernie_kit.progress import log
from kg.errors import InputError
from kg.files import read_lines
from masking.spans import Ints

Entity = tuple[int, int, str]


class Tag(Task):
    """BIO on every token. A word in a spaced script takes the tag of its first piece."""

    columns: ClassVar = {
        "text": TEXT,
        "label": "spans|entities|ner_tags|tags|labels?",
        "tokens": TOKENS,
        "links": LINKS,
    }
    metric = "f1"
    architecture = "ForTokenClassification", "classifier"
    characters = True

    def read(
        self, path: Path, encoding: str, columns: Mapping[str, str] | None = None, header: bool | None = None
    ) -> list[Example]:
        lines = list(read_lines(path.expanduser(), encoding))
        if is_json(path, lines) or not is_conll(lines):
            return super().read(path, encoding, columns, header)
        sentences = read_conll(path, lines)
        return [
            self.example(Record(place, {"tokens": tokens, "label": tags}))
            for place, tokens, tags in sentences
        ]

    def example(self, record: Record) -> Example:
        given = record.items("label") if "label" in record else None
        if "tokens" in record and ("text" not in record or any(map(is_tag, given or ()))):
            text, words = join_tokens(record.items("tokens"))
            if given is not None and (len(given) != len(words) or not all(map(is_tag, given))):
                raise record.error("each token needs a tag by name, such as O or B-PER")
            gold = (
                None
                if given is None
                else [(words[a][0], words[b - 1][1], kind) for a, b, kind in chunks(given)]
            )
        else:
            text = text_of(record, "text")
            gold = None if given is None else [_entity(record, span, text) for span in given]
        return Example(
            record.place, text, links=links_of(record, text), gold=gold and [_trimmed(text, e) for e in gold]
        )

    def find_labels(self, examples: Sequence[Example], kind: str | None) -> dict[str, Any]:
        if not (labels := sorted({label for example in examples for label in self.labels_of(example)})):
            raise InputError(
                f"{examples[0].place} and every other row have no entity, so there is nothing to learn."
            )
        return {"labels": labels}

    def labels_of(self, example: Example) -> Iterable[str]:
        return (label for _, _, label in example.gold)

    @property
    def outputs(self) -> list[str]:
        return ["O", *(f"{prefix}-{label}" for label in self.spec.labels for prefix in "BI")]

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[Row]:
        room, rows, nested = self.spec.max_length - 2, [], 0
        for index, text in enumerate(self.texts(examples)):
            tags, lost = self._tags(text, examples[index].gold) if labelled else (None, 0)
            nested += lost
            for window in text.windows(room, room // 4):
                positions = np.arange(1, window.stop - window.start + 1)
                labels = None if tags is None else tags[window]
                rows.append(Row(index, self.reader.row(text.tokens[window]), positions, labels, window, text))
        if nested:
            log.warning("%d entities overlap a longer one or hold no token, and are not trained on.", nested)
        return rows

    def _tags(self, text: Text, entities: list[Entity]) -> tuple[Ints, int]:
        tags, lost = np.zeros(len(text), dtype=np.int64), 0
        for start, end, label in sorted(set(entities), key=lambda entity: (entity[0] - entity[1], entity)):
            first, last = text.token_span(start, end)
            if first >= last or tags[first:last].any():
                lost += 1
            else:
                tags[first:last] = 2 * self.spec.labels.index(label) + 2
                tags[first] -= 1
        return tags, lost

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        labels = to_device(targets.labels, states.device)
        return functional.cross_entropy(self.logits(network, states), labels, reduction="sum")

    def decode(self, windows: list[tuple[Row, Logits]]) -> Prediction:
        """Where windows overlap, each has its half."""
        text, outputs = windows[0][0].text, self.outputs
        assert text is not None
        tags, reached = np.zeros(len(text), dtype=np.int64), 0
        for row, logits in windows:
            start = (row.window.start + reached) // 2
            tags[start : row.window.stop], reached = (
                logits.argmax(-1)[start - row.window.start :],
                row.window.stop,
            )
        words = np.flatnonzero(np.append(text.breaks, True))
        spans = []
        for first, last, label in chunks(outputs[tag] for tag in tags[words[:-1]].tolist()):
            start, end = int(text.offsets[words[first], 0]), int(text.offsets[words[last] - 1, 1])
            spans.append({"start": start, "end": end, "label": label, "text": text.text[start:end]})
        return {"spans": spans}

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        gold = {(row, *entity) for row, example in enumerate(examples) for entity in example.gold}
        found = {
            (row, s["start"], s["end"], s["label"])
            for row, own in enumerate(predictions)
            for s in own["spans"]
        }
        return metrics.exact_spans(gold, found)


def _entity(record: Record, span: Any, text: str) -> Entity:
    match span:
        case (
            {"start": start, "end": end, "label": label}
            | {"start": start, "end": end, "type": label}
            | [start, end, label]
        ):
            return *checked_span(record, start, end, len(text)), str(label)
    raise record.error(f'{span!r} is not an entity. Give {{"start": …, "end": …, "label": …}}')


def _trimmed(text: str, entity: Entity) -> Entity:
    start, end, label = entity
    inside = text[start:end]
    return start + len(inside) - len(inside.lstrip()), start + len(inside.rstrip()), label
