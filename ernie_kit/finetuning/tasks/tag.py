"""`tag`: named entities."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from torch import Tensor
from torch.nn import functional

from ernie_kit.finetuning import metrics
from ernie_kit.finetuning.examples import (
    LINKS,
    TEXT,
    TOKENS,
    Example,
    join_tokens,
    links_of,
    text_of,
)
from ernie_kit.finetuning.files.entities import read_entities
from ernie_kit.finetuning.files.guessing import Column, tagging_roles
from ernie_kit.finetuning.files.offsets import StatedRow, locate_spans
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.files.tags import chunks, is_tag
from ernie_kit.finetuning.tasks.task import ExampleRow, Logits, Prediction, Task, TaskFile
from ernie_kit.model.featurizer import TokenizedText
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.records.reader import Record, RecordReader, structured
from kg.errors import InputError
from masking.spans import Ints

Entity = tuple[int, int, str]


class Tag(Task):
    """Every token gets a BIO tag. In a script that has spaces, a word takes the tag of its first piece."""

    columns: ClassVar = {
        "text": TEXT,
        "label": "spans|entities|ner_tags|tags|labels?|ner|annotations|标签",
        "tokens": TOKENS,
        "links": LINKS,
    }
    metric = "f1"
    architecture = "ForTokenClassification", "classifier"
    rate_factor = 2
    characters = True
    takes_tokens = True
    has_offsets = True

    def needs_guess(self, found: Collection[str], labelled: bool) -> bool:
        lacks_entities = labelled and "label" not in found and "links" not in found
        return lacks_entities or ("text" not in found and "tokens" not in found)

    def guess(self, reader: RecordReader, columns: list[Column], labelled: bool) -> dict[str, str]:
        return tagging_roles(reader.roles, columns, labelled)

    def examples(self, records: Iterable[Record], options: FileOptions) -> TaskFile:
        examples = []
        with_spans: list[Example] = []
        for record in records:
            example = _from_tokens(record) or _from_text(record)
            examples.append(example)
            if example.gold and not isinstance(example.gold[0], tuple):
                with_spans.append(example)
        stated = [
            StatedRow(example.place, example.text, [entity.span for entity in example.gold])
            for example in with_spans
        ]
        located, offsets_note = locate_spans(stated, options.offsets)
        for example, spans in zip(with_spans, located, strict=True):
            pairs = zip(spans, example.gold, strict=True)
            example.gold = [_trimmed(example.text, (*span, entity.label)) for span, entity in pairs]
        count = sum(len(example.gold or ()) for example in examples)
        return TaskFile(examples, [f"{count:,} entities" if count else "", offsets_note])

    def find_labels(self, examples: Sequence[Example]) -> dict[str, Any]:
        if not (labels := sorted({label for example in examples for label in self.labels_of(example)})):
            raise InputError(
                f"{examples[0].place} and every other row have no entity, so there is nothing to learn."
            )
        return {"labels": labels}

    def labels_of(self, example: Example) -> Iterable[str]:
        return (label for _, _, label in example.gold)

    @property
    def outputs(self) -> list[str]:
        return ["O", *(f"{prefix}-{label}" for label in self.config.labels for prefix in "BI")]

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[ExampleRow]:
        room = self.room()
        rows = []
        total_lost = 0
        for index, text in enumerate(self.texts(examples)):
            tags, lost = self._tags(text, examples[index].gold) if labelled else (None, 0)
            total_lost += lost
            for window in text.windows(room, room // 4):
                positions = self.featurizer.template.text_start() + np.arange(window.stop - window.start)
                labels = None if tags is None else tags[window]
                tokens = self.featurizer.row(text.tokens[window])
                rows.append(ExampleRow(index, tokens, positions, labels, window, text))
        self.losses["entities overlap a longer one or hold no token, and are not trained on."] += total_lost
        return rows

    def _tags(self, text: TokenizedText, entities: list[Entity]) -> tuple[Ints, int]:
        """Each token's index in `outputs`, and the number of entities left out. Longer entities go first."""
        tags = np.zeros(len(text), dtype=np.int64)
        lost = 0
        for start, end, label in sorted(set(entities), key=lambda entity: (entity[0] - entity[1], entity)):
            first, last = text.token_span(start, end)
            if first >= last or tags[first:last].any():
                lost += 1
            else:
                begin_tag = 2 * self.config.labels.index(label) + 1
                tags[first] = begin_tag
                tags[first + 1 : last] = begin_tag + 1
        return tags, lost

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        labels = to_device(targets.labels, states.device)
        return functional.cross_entropy(self.logits(network, states), labels, reduction="sum")

    def decode(self, windows: list[tuple[ExampleRow, Logits]]) -> Prediction:
        text, logits = joined_logits(windows)
        tags = logits.argmax(-1)
        outputs = self.outputs
        words = np.flatnonzero(np.append(text.breaks, True))
        spans = []
        for first, last, label in chunks(outputs[tag] for tag in tags[words[:-1]].tolist()):
            start = int(text.offsets[words[first], 0])
            end = int(text.offsets[words[last] - 1, 1])
            spans.append({"start": start, "end": end, "label": label, "text": text.text[start:end]})
        return {"spans": spans}

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        gold = {(row, *entity) for row, example in enumerate(examples) for entity in example.gold}
        predicted = {
            (row, span["start"], span["end"], span["label"])
            for row, prediction in enumerate(predictions)
            for span in prediction["spans"]
        }
        return metrics.exact_spans(gold, predicted)


def joined_logits(windows: list[tuple[ExampleRow, Logits]]) -> tuple[TokenizedText, Logits]:
    """Where two windows overlap, each window gives the half of the overlap that is nearer to it."""
    first_row, first_logits = windows[0]
    assert first_row.text is not None
    joined = np.zeros((len(first_row.text), first_logits.shape[1]), np.float32)
    previous_stop = 0
    for row, logits in windows:
        start = (row.window.start + previous_stop) // 2
        joined[start : row.window.stop] = logits[start - row.window.start :]
        previous_stop = row.window.stop
    return first_row.text, joined


def _from_tokens(record: Record) -> Example | None:
    """The example of a row that has a tag for each token, or that has tokens and no text."""
    tags = _tags_of(record)
    tokens = _tokens_of(record, tags)
    if tokens is None:
        return None
    text, words = join_tokens(tokens)
    if "label" in record and (tags is None or len(tags) != len(words)):
        raise record.error("each token needs one tag by name, such as O or B-PER")
    gold = None
    if tags is not None:
        gold = [
            _trimmed(text, (words[first][0], words[end - 1][1], label)) for first, end, label in chunks(tags)
        ]
    return Example(record.place, text, links=links_of(record, text), gold=gold, id=record.fields.get("id"))


def _tags_of(record: Record) -> list[str] | None:
    """The row's tags, if it has any. Baidu's files separate them with U+0002, and other files with spaces."""
    given = structured(record.fields.get("label"))
    tags = given.replace("\2", " ").split() if isinstance(given, str) else given
    is_tagged = isinstance(tags, list) and all(map(is_tag, tags)) and (tags or "text" not in record)
    return tags if is_tagged else None


def _tokens_of(record: Record, tags: list[str] | None) -> list[Any] | None:
    if "tokens" in record and (tags or "text" not in record):
        given = record["tokens"]
    elif tags or isinstance(record["text"], list):
        given = record["text"]
    else:
        return None
    if isinstance(tokens := structured(given), list):
        return tokens
    words = str(given).replace("\2", " ").split()
    if tags and len(tags) != len(words) and len(tags) == len(str(given)):
        return list(given)  # There is one tag for each character.
    return words


def _from_text(record: Record) -> Example:
    """The example of a row that has a text.

    Its `gold` holds the entities as the file states them. `Tag.examples` converts their offsets later,
    because only the whole file shows which unit the offsets count.
    """
    text = text_of(record, "text")
    mentions = structured(record.fields.get("links"))
    # Mentions that have labels are the answers. As links, they would show a knowledge model where the answers
    # are.
    are_answers = isinstance(mentions, list) and all(
        isinstance(mention, dict) and "label" in mention for mention in mentions
    )
    role = None
    if "label" in record:
        role = "label"
    elif are_answers:
        role = "links"
    gold = read_entities(record, role) if role else None
    links = None if are_answers and (mentions or role == "links") else links_of(record, text)
    return Example(record.place, text, links=links, gold=gold, id=record.fields.get("id"))


def _trimmed(text: str, entity: Entity) -> Entity:
    start, end, label = entity
    inside = text[start:end]
    return start + len(inside) - len(inside.lstrip()), start + len(inside.rstrip()), label
