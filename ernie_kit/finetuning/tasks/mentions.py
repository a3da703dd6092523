"""`typing` and `relation`: Tsinghua ERNIE's tasks, in which markers point out the mentions."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, product
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ernie_kit.finetuning import metrics
from ernie_kit.finetuning.examples import TOKENS, Example, checked_span, join_tokens, links_of, text_of
from ernie_kit.finetuning.files.entity_pairs import read_entity_pairs
from ernie_kit.finetuning.files.exports import relation_rows
from ernie_kit.finetuning.files.labels import number_of
from ernie_kit.finetuning.files.offsets import StatedRow, StatedSpan, cuts_a_word, locate_spans, plain
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.tasks.classify import FIRST, Classify
from ernie_kit.finetuning.tasks.task import ExampleRow, Prediction, TaskFile
from ernie_kit.model.featurizer import TokenizedText, Tokens, plain_tokens
from ernie_kit.records.reader import Placed, Record, structured
from ernie_kit.text.document import Span
from kg.errors import InputError
from kg.linking.contract import Mention

NO_RELATION = ("NA", "no_relation", "Other")


class StatedExample(NamedTuple):
    example: Example
    spans: Sequence[StatedSpan] = ()
    """The mentions as the file states them, unless the example's `marked` is known already."""
    entities: Sequence[Any] = ()
    """Each mention's id in a graph, if the file gives it."""


class MentionTask(Classify):
    """A marker stands on each side of a mention. Markers are inserted as tokens, so the text is unchanged."""

    markers: str
    """The marker characters: first the released code's, then others for a vocabulary that lacks those."""
    takes_word_attention = False
    has_offsets = True
    rivals: ClassVar = {}

    def needs_guess(self, found: Collection[str], labelled: bool) -> bool:
        return False

    def examples(self, records: Iterable[Record], options: FileOptions) -> TaskFile:
        stated = list(map(self.stated_example, records))
        rows = [StatedRow(example.place, example.text, spans) for example, spans, _ in stated]
        located, offsets_note = locate_spans(rows, options.offsets)
        for (example, _, entities), marked in zip(stated, located, strict=True):
            example.marked = example.marked or tuple(marked)
            if example.links is None and any(entities):
                pairs = zip(example.marked, entities, strict=True)
                example.links = [Mention(*span, str(entity), 1.0) for span, entity in pairs if entity]
        file = self.with_labels([example for example, _, _ in stated], options)
        file.notes.append(offsets_note)
        return file

    @abstractmethod
    def stated_example(self, record: Record) -> StatedExample: ...

    def fit(self, examples: Sequence[Example]) -> dict[str, Any]:
        tokenizer = self.featurizer.tokenizer
        known = [
            tokenizer.vocabulary.index(marker) for marker in self.markers if marker in tokenizer.vocabulary
        ]
        markers = [*known, tokenizer.mask_id, tokenizer.cls_id][: len(examples[0].marked)]
        return {"markers": markers}

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[ExampleRow]:
        texts = self.texts(examples)
        room = self.room() - 2 * len(self.config.markers)
        self.count_cut(sum(len(text) > room for text in texts))
        return [
            ExampleRow(
                index,
                self.featurizer.row(self._mark(example, text, room)),
                FIRST,
                self.target(example) if labelled else None,
            )
            for index, (example, text) in enumerate(zip(examples, texts, strict=True))
        ]

    def _mark(self, example: Example, text: TokenizedText, room: int) -> Tokens:
        """The tokens with their markers. A text that is too long keeps the tokens nearest to a mention."""
        spans = np.array([text.token_span(*span) for span in example.marked])
        tokens = text.tokens
        if len(tokens) > room:
            positions = np.arange(len(tokens))[:, None]
            before_mention = spans[:, 0] - positions
            after_mention = positions + 1 - spans[:, 1]
            distances = np.maximum(before_mention, after_mention).clip(min=0).min(axis=1)
            if (distances == 0).sum() > room:
                raise InputError(f"{example.place}: the mentions alone are longer than --max-length allows.")
            kept = np.sort(np.argsort(distances, kind="stable")[:room])
            spans = kept.searchsorted(spans)
            tokens = tokens[kept]
        # Where edges meet, a marker that closes comes before one that opens.
        places = np.concatenate([spans[::-1, 1], spans[:, 0]])
        markers = [*self.config.markers[::-1], *self.config.markers]
        return np.insert(tokens, places, plain_tokens(markers), axis=0)


class Typing(MentionTask):
    columns: ClassVar = {
        "text": "sent|text|sentence",
        "start": "start",
        "end": "end",
        "label": "labels?|types?",
        "links": "ents|links",
        "mention": "mention_text|span_text",
    }
    markers = "。#$@*"
    label_kind = "multi"

    def stated_example(self, record: Record) -> StatedExample:
        text = text_of(record, "text")
        span = StatedSpan.of(record, record["start"], record["end"], record.fields.get("mention"))
        gold = record.fields.get("label")
        example = Example(
            record.place, text, links=links_of(record, text), gold=gold, id=record.fields.get("id")
        )
        return StatedExample(example, [span])


class Relation(MentionTask):
    columns: ClassVar = {
        "text": "text|sent|sentence",
        "head": "h|subj|subject|head_entity|entity_?1|e1|头实体|实体1",
        "tail": "t|obj|object|tail_entity|entity_?2|e2|尾实体|实体2",
        "label": "relation|label",
        "tokens": TOKENS,
        "both": "ents",
        "links": "ann|links",
        "entities": "entities",
        "relations": "relations",
        "head start": "head_offset|head_start",
        "tail start": "tail_offset|tail_start",
    }
    markers = "#$@*&"
    label_kind = "single"

    @property
    def metric(self) -> str:  # type: ignore[override]
        return "f1"

    def unnest(self, place: str, value: Any) -> Iterator[Placed]:
        return relation_rows(place, value)

    def examples(self, records: Iterable[Record], options: FileOptions) -> TaskFile:
        remaining = iter(records)
        first = list(islice(remaining, 1))
        if not first or "entities" not in first[0] or "head" in first[0] or "both" in first[0]:
            return super().examples(chain(first, remaining), options)
        examples, notes = read_entity_pairs([*first, *remaining], options.offsets)
        return TaskFile(examples, notes)

    def stated_example(self, record: Record) -> StatedExample:
        words = None
        if "tokens" in record:
            text, words = join_tokens(record.items("tokens"))
        else:
            text = text_of(record, "text")
        gold = record.fields.get("label")
        example = Example(
            record.place, text, links=links_of(record, text), gold=gold, id=record.fields.get("id")
        )
        given = record.items("both") if "both" in record else [record["head"], record["tail"]]
        if len(given) != 2:
            raise record.error("`ents` must hold the head and the tail")
        given = [
            mention if isinstance(mention, str) and mention in text else structured(mention)
            for mention in given
        ]
        if all(isinstance(mention, str) for mention in given):
            example.marked = tuple(_find_apart(record, text, *given))
            return StatedExample(example)
        spans, entities, counts_tokens = zip(*(_mention(record, mention) for mention in given), strict=True)
        if words is None or not all(counts_tokens):
            return StatedExample(example, spans, entities)
        example.marked = tuple(_in_characters(record, span, text, words) for span in spans)
        return StatedExample(example, (), entities)

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        """`f1` is micro-averaged without the null label, as for TACRED. FewRel's is `macro_f1`."""
        gold = [label for example in examples for label in self.labels_of(example)]
        real = [label for label in self.config.labels if label not in NO_RELATION]
        figures = super().score(examples, predictions)
        micro = metrics.micro(gold, [str(prediction["label"]) for prediction in predictions], real)
        return figures | {"macro_f1": figures["f1"]} | micro


def _find_apart(record: Record, text: str, head: str, tail: str) -> list[Span]:
    """The first occurrences of the two names that do not overlap, or else the first occurrence of each.

    For example, `张三` is not taken from inside `张三丰` if it also occurs elsewhere.
    """
    heads = _occurrences(head, text, number_of(record.fields.get("head start")))
    tails = _occurrences(tail, text, number_of(record.fields.get("tail start")))
    if not heads or not tails:
        raise record.error(f"{tail if heads else head!r} is not in its text")
    for head_span, tail_span in product(heads, tails):
        if head_span[1] <= tail_span[0] or tail_span[1] <= head_span[0]:
            return [head_span, tail_span]
    return [heads[0], tails[0]]


def _occurrences(name: str, text: str, start: float | None) -> list[Span]:
    """Where the name occurs in the text.

    With a stated `start`, only the nearest occurrence is returned. Otherwise whole words come first, so the
    word `India` comes before the start of `Indiana`.
    """
    spans = [found.span() for found in re.finditer(re.escape(name), text)]
    if start is not None:
        return sorted(spans, key=lambda span: abs(span[0] - start))[:1]
    return sorted(spans, key=lambda span: cuts_a_word(text, span))


def _in_characters(record: Record, span: StatedSpan, text: str, words: Sequence[Span]) -> Span:
    """Convert a token span to characters. Its end is exclusive, unless its text includes the end token."""
    if span.text and 0 <= span.start <= span.end < len(words):
        inclusive = words[span.start][0], words[span.end][1]
        if plain(text[slice(*inclusive)]) == plain(span.text):
            return inclusive
    start, end = checked_span(record, span.start, span.end, len(words), "tokens")
    return words[start][0], words[end - 1][1]


def _mention(record: Record, given: Any) -> tuple[StatedSpan, Any, bool]:
    """A mention's span, its entity's id, and whether its offsets count tokens when the row has tokens."""
    match given:
        case {"pos": [start, end]} | {"start": start, "end": end}:  # OpenNRE
            span = StatedSpan.of(record, start, end, given.get("name") or given.get("text"))
            return span, given.get("id") or given.get("entity"), True
        case [_, entity, [[int(start), *_] as tokens, *_]] if isinstance(tokens[-1], int):  # FewRel
            return StatedSpan(start, tokens[-1] + 1), entity, True
        case [entity, start, end, *_]:  # Tsinghua ERNIE
            return StatedSpan.of(record, start, end), entity, False
        case [start, end]:
            return StatedSpan.of(record, start, end), None, True
    raise record.error(f'{given!r} is not a mention of its text. Give {{"pos": [start, end]}}')
