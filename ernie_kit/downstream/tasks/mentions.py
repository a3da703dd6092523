"""`typing` and `relation`: Tsinghua ERNIE's tasks, in which markers point out the mentions."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from ernie_kit.corpus.records import Record
from ernie_kit.downstream import metrics
from ernie_kit.downstream.reading import Text, Tokens, special
from ernie_kit.downstream.tasks.classify import FIRST, Classify
from ernie_kit.downstream.tasks.examples import TOKENS, Example, checked_span, join_tokens, links_of, text_of
from ernie_kit.downstream.tasks.task import Prediction, Row
from ernie_kit.text.document import Span
from kg.errors import InputError
from kg.linking.contract import Mention

NO_RELATION = ("NA", "no_relation", "Other")


class Marked(Classify):
    """A marker stands on both sides of each mention. They go in as tokens, so the text is never spliced."""

    markers: str
    """The released code's, and then others for a vocabulary that lacks them."""
    takes_word_attention = False

    def guess(self, rows: list[list[str]]) -> Sequence[str]:
        return list(self.columns)

    def fit(self, examples: Sequence[Example]) -> dict[str, Any]:
        tokenizer = self.reader.tokenizer
        known = [
            tokenizer.vocabulary.index(marker) for marker in self.markers if marker in tokenizer.vocabulary
        ]
        markers = [*known, tokenizer.mask_id, tokenizer.cls_id][: len(examples[0].marked)]
        return {"markers": markers}

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[Row]:
        texts, room = self.texts(examples), self.spec.max_length - 2 - 2 * len(self.spec.markers)
        self.report_cut(sum(len(text) > room for text in texts), len(texts))
        return [
            Row(
                index,
                self.reader.row(self._mark(example, text, room)),
                FIRST,
                self.target(example)[None] if labelled else None,
            )
            for index, (example, text) in enumerate(zip(examples, texts, strict=True))
        ]

    def _mark(self, example: Example, text: Text, room: int) -> Tokens:
        """A text that is too long keeps the tokens nearest to a mention."""
        spans, tokens = np.array([text.token_span(*span) for span in example.marked]), text.tokens
        if len(tokens) > room:
            at = np.arange(len(tokens))[:, None]
            away = np.maximum(spans[:, 0] - at, at + 1 - spans[:, 1]).clip(min=0).min(axis=1)
            if (away == 0).sum() > room:
                raise InputError(f"{example.place}: the mentions alone are longer than --max-length allows.")
            kept = np.sort(np.argsort(away, kind="stable")[:room])
            spans, tokens = kept.searchsorted(spans), tokens[kept]
        # Where edges meet, a marker that closes comes before one that opens.
        places, markers = (
            np.concatenate([spans[::-1, 1], spans[:, 0]]),
            [*self.spec.markers[::-1], *self.spec.markers],
        )
        return np.insert(tokens, places, special(*markers), axis=0)


class Typing(Marked):
    columns: ClassVar = {
        "text": "sent|text|sentence",
        "start": "start",
        "end": "end",
        "label": "labels?|types?",
        "links": "ents|links",
    }
    markers = "。#$@*"

    def example(self, record: Record) -> Example:
        text, gold = text_of(record, "text"), record.fields.get("label")
        marked = (checked_span(record, record["start"], record["end"], len(text)),)
        return Example(
            record.place,
            text,
            None,
            marked,
            links_of(record, text),
            [] if gold == "" else self.gold_of(record),
        )

    def find_labels(self, examples: Sequence[Example], kind: str | None) -> dict[str, Any]:
        return super().find_labels(examples, "multi")


class Relation(Marked):
    columns: ClassVar = {
        "text": "text|sent|sentence",
        "head": "h|subj|subject",
        "tail": "t|obj|object",
        "label": "relation|label",
        "tokens": TOKENS,
        "both": "ents",
        "links": "ann|links",
    }
    markers = "#$@*&"

    @property
    def metric(self) -> str:  # type: ignore[override]
        return "f1"

    def unnest(self, place: str, value: Any) -> Iterator[tuple[str, Any]]:
        """FewRel's own file lists the rows under their relation."""
        lists = value.values() if isinstance(value, dict) else [None]
        if all(isinstance(rows, list) and all(isinstance(row, dict) for row in rows) for rows in lists):
            for relation, rows in value.items():
                yield from (
                    (f"{place}, {relation} {n}", row | {"relation": relation})
                    for n, row in enumerate(rows, 1)
                )
        else:
            yield place, value

    def example(self, record: Record) -> Example:
        text, words = (
            join_tokens(record.items("tokens")) if "tokens" in record else (text_of(record, "text"), None)
        )
        given = record.items("both") if "both" in record else [record["head"], record["tail"]]
        if len(given) != 2:
            raise record.error("`ents` must hold the head and the tail")
        if all(isinstance(own, str) for own in given):
            given, words = _find_apart(record, text, *given), None
        mentions = [_mention(record, own, text, words) for own in given]
        links = links_of(record, text)
        if links is None and any(entity for _, entity in mentions):
            links = [Mention(*span, str(entity), 1.0) for span, entity in mentions if entity]
        return Example(
            record.place, text, None, tuple(span for span, _ in mentions), links, self.gold_of(record)
        )

    def find_labels(self, examples: Sequence[Example], kind: str | None) -> dict[str, Any]:
        return super().find_labels(examples, "single")

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        """`f1` is micro-averaged without the null label, as for TACRED. FewRel's is `macro_f1`."""
        gold = [label for example in examples for label in self.labels_of(example)]
        real = [label for label in self.spec.labels if label not in NO_RELATION]
        figures = super().score(examples, predictions)
        micro = metrics.micro(gold, [str(prediction["label"]) for prediction in predictions], real)
        return figures | {"macro_f1": figures["f1"]} | micro


def _find_apart(record: Record, text: str, head: str, tail: str) -> list[Span]:
    """The first occurrences that do not overlap, if there are such: `张三` need not be inside `张三丰`."""
    heads, tails = ([found.span() for found in re.finditer(re.escape(name), text)] for name in (head, tail))
    if not heads or not tails:
        raise record.error(f"{tail if heads else head!r} is not in its text")
    return list(
        next(((a, b) for a in heads for b in tails if a[1] <= b[0] or b[1] <= a[0]), (heads[0], tails[0]))
    )


def _mention(record: Record, given: Any, text: str, words: list[Span] | None) -> tuple[Span, Any]:
    """Its characters and its entity's id. Positions count tokens if the row has tokens."""
    entity = None
    match given:
        case {"pos": [start, end]} | {"start": start, "end": end}:  # OpenNRE
            entity = given.get("id") or given.get("entity")
        case [_, entity, [[int(start), *_] as tokens, *_]] if isinstance(tokens[-1], int):  # FewRel
            end = tokens[-1] + 1
        case [entity, start, end, *_]:  # Tsinghua ERNIE
            words = None
        case [start, end]:
            pass
        case _:
            raise record.error(f'{given!r} is not a mention of its text. Give {{"pos": [start, end]}}')
    if words is None:
        return checked_span(record, start, end, len(text)), entity
    start, end = checked_span(record, start, end, len(words), "tokens")
    return (words[start][0], words[end - 1][1]), entity
