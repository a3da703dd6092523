"""`span`: a question's answer, as a span of a passage."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ernie_kit.engine.batches import Batch
from ernie_kit.finetuning import metrics
from ernie_kit.finetuning.examples import LINKS, Example, links_of, text_of
from ernie_kit.finetuning.files.exports import question_rows
from ernie_kit.finetuning.files.guessing import Column, question_roles
from ernie_kit.finetuning.files.labels import number_of
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.tasks.task import HEAD, ExampleRow, Logits, Prediction, Task, TaskFile
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.records.reader import Placed, Record, RecordReader, structured

LONGEST_QUESTION = 64
Answer = tuple[str, int | None]
"""Its text, and where the passage has it, if anywhere."""


class AnswerSpan(Task):
    """`[CLS] question [SEP] window [SEP]`. A window without the whole answer points at [CLS]."""

    columns: ClassVar = {
        "pair": "question|query|问题|query_text|question_text",
        "text": "context|passage|text|paragraph|文章|段落",
        "label": "answers?|答案|answers?[._]text",
        "links": LINKS,
        "start": r"answer_start|answers\.answer_start",
    }
    metric = "f1"
    architecture = "ForQuestionAnswering", "qa_outputs"
    characters = True

    def unnest(self, place: str, value: Any) -> Iterator[Placed]:
        return question_rows(place, value)

    def needs_guess(self, found: Collection[str], labelled: bool) -> bool:
        return "text" not in found or "pair" not in found or (labelled and "label" not in found)

    def guess(self, reader: RecordReader, columns: list[Column], labelled: bool) -> dict[str, str]:
        return question_roles(reader.roles, columns)

    def examples(self, records: Iterable[Record], options: FileOptions) -> TaskFile:
        return TaskFile(list(map(self._example, records)))

    def _example(self, record: Record) -> Example:
        text = text_of(record, "text")
        given = record.fields.get("label")
        if isinstance(given, str) and given not in text:  # A table's cell may spell a list or a dict.
            given = structured(given)
        start = structured(record.fields.get("start"))
        if isinstance(given, list) and isinstance(start, list):
            given = {"text": given, "answer_start": start}
        if isinstance(given, dict) and isinstance(given.get("text"), list):
            starts = given.get("answer_start")
            starts = starts if isinstance(starts, list) else [starts or 0] * len(given["text"])
            given = [
                {"text": own, "answer_start": at} for own, at in zip(given["text"], starts, strict=False)
            ]
        elif isinstance(given, str | int) and (offset := number_of(start)) is not None:
            given = {"text": given, "answer_start": int(offset)}  # pandas writes 29.0 beside an empty cell.
        answers = (
            None
            if given is None
            else [_answer(record, own, text) for own in (given if isinstance(given, list) else [given])]
        )
        gold = answers and [answer for answer in answers if answer[0]]
        question = text_of(record, "pair")
        links = links_of(record, text)
        return Example(record.place, text, question, links=links, gold=gold, id=record.fields.get("id"))

    def fit(self, examples: Sequence[Example]) -> dict[str, Any]:
        sizes = self.token_counts(example.gold[0][0] for example in examples if example.gold)
        longest = max(int(np.quantile(sizes, 0.99)), 30)
        return {"longest_output": longest, "may_abstain": not all(example.gold for example in examples)}

    @property
    def outputs(self) -> list[str]:
        return ["start", "end"]

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[ExampleRow]:
        rows = []
        absent = 0
        most = min(LONGEST_QUESTION, self.config.max_length // 3)
        questions = self.pairs(examples)
        self.count_cut(sum(len(question) > most for question in questions), "questions")
        for index, (text, question) in enumerate(zip(self.texts(examples), questions, strict=True)):
            answers = examples[index].gold if labelled else []
            found = [text.token_span(at, at + len(own)) for own, at in answers if at is not None]
            if answers and not found:
                absent += 1
                continue
            asked = question.tokens[: question.cut_before(most)]
            room = self.room(segments=2) - len(asked)
            for window in text.windows(room, min(128, room // 2)):
                size = window.stop - window.start
                # The columns: whether a token opens the row, starts the answer, and ends it.
                labels = np.zeros((size + 1, 3), dtype=np.int64)
                (first, end) = found[0] if found else (0, 0)
                inside = window.start <= first < end <= window.stop
                labels[[0, (first + 1 - window.start) * inside, (end - window.start) * inside], [0, 1, 2]] = 1
                positions = np.append(0, self.featurizer.template.text_start(len(asked)) + np.arange(size))
                rows.append(
                    ExampleRow(
                        index,
                        self.featurizer.row(asked, text.tokens[window]),
                        positions,
                        labels,
                        window,
                        text,
                    )
                )
        self.losses["questions have an answer that is not in their passage, and are not trained on."] += (
            absent
        )
        return rows

    def batch(self, rows: Sequence[ExampleRow]) -> Batch:
        batch = super().batch(rows)
        return replace(batch, targets={HEAD: replace(batch.targets[HEAD], examples=len(rows))})

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        """The mean of two cross-entropies, each over the tokens of one row."""
        logits = self.logits(network, states)
        labels = to_device(targets.labels[:, 1:], states.device)
        sizes = np.diff(np.flatnonzero(targets.labels[:, 0]), append=len(targets))
        cells = np.flatnonzero(np.arange(sizes.max()) < sizes[:, None])
        grid = logits.new_full((len(sizes) * sizes.max(), 2), -torch.inf)
        grid = grid.index_copy(0, to_device(cells, states.device), logits).view(len(sizes), -1, 2)
        return (grid.logsumexp(1).sum() - (logits * labels).sum()) / 2

    def decode(self, windows: list[tuple[ExampleRow, Logits]]) -> Prediction:
        """A span's score is its lead over [CLS], which makes windows comparable."""
        best = 0.0 if self.config.may_abstain else -np.inf
        prediction = {"answer": "", "start": 0, "end": 0}
        for row, logits in windows:
            assert row.text is not None
            if len(logits) == 1:
                continue
            breaks = np.append(row.text.breaks, True)[row.window.start : row.window.stop + 1]
            starts, ends = np.where([breaks[:-1], breaks[1:]], (logits[1:] - logits[0]).T, -1e9)
            reach = self.config.longest_output
            scores = starts[:, None] + np.lib.stride_tricks.sliding_window_view(
                np.pad(ends, (0, reach - 1), constant_values=-np.inf), reach
            )
            first, extra = np.unravel_index(scores.argmax(), scores.shape)
            if scores[first, extra] > best:
                offsets = row.text.offsets[row.window]
                best = scores[first, extra]
                start = int(offsets[first, 0])
                end = int(offsets[first + extra, 1])
                prediction = {"answer": row.text.text[start:end], "start": start, "end": end}
        return prediction

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        gold = [[text for text, _ in example.gold] or [""] for example in examples]
        return metrics.answers(gold, [prediction["answer"] for prediction in predictions])


def _answer(record: Record, given: Any, passage: str) -> Answer:
    """Stated offsets are often a little off, so the answer is the occurrence nearest to one."""
    text, at = (given.get("text"), given.get("answer_start", 0)) if isinstance(given, dict) else (given, 0)
    if not isinstance(text, str | int | float) or not isinstance(at, int):
        raise record.error(f'{given!r} is not an answer. Give its text, or {{"text": …, "answer_start": …}}')
    text = str(text).strip()
    places = (match.start() for match in re.finditer(f"(?={re.escape(text)})", passage))
    return text, min(places, key=lambda place: abs(place - at), default=None)
