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
from ernie_kit.finetuning.tasks.task import ExampleRow, Logits, Prediction, Task, TaskFile
from ernie_kit.model.featurizer import TokenizedText, Tokens
from ernie_kit.model.feed import to_device
from ernie_kit.model.network import TASK_HEAD, Network
from ernie_kit.model.targets import Targets
from ernie_kit.records.reader import Placed, Record, RecordReader, structured
from masking.spans import Flags, Ints

LONGEST_QUESTION = 64
Answer = tuple[str, int | None]
"""An answer's text, and its character offset in the passage. The offset is None if the passage lacks it."""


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
        stated_answers = _stated_answers(record, text)
        gold = None
        if stated_answers is not None:
            answers = [_answer(record, stated, text) for stated in stated_answers]
            gold = [(answer, offset) for answer, offset in answers if answer]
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
        rows: list[ExampleRow] = []
        absent_count = 0
        question_room = min(LONGEST_QUESTION, self.config.max_length // 3)
        questions = self.pairs(examples)
        self.count_cut(sum(len(question) > question_room for question in questions), "questions")
        for index, (passage, question) in enumerate(zip(self.texts(examples), questions, strict=True)):
            answers = examples[index].gold if labelled else []
            answer_spans = [
                passage.token_span(offset, offset + len(answer))
                for answer, offset in answers
                if offset is not None
            ]
            if answers and not answer_spans:
                absent_count += 1
                continue
            question_tokens = question.tokens[: question.cut_before(question_room)]
            answer_span = answer_spans[0] if answer_spans else None
            rows += self._window_rows(index, question_tokens, passage, answer_span)
        warning = "questions have an answer that is not in their passage, and are not trained on."
        self.losses[warning] += absent_count
        return rows

    def _window_rows(
        self, example: int, question: Tokens, passage: TokenizedText, answer_span: tuple[int, int] | None
    ) -> Iterator[ExampleRow]:
        """A row for each window of the passage. The head reads [CLS] and the window's tokens."""
        room = self.room(segments=2) - len(question)
        window_start = self.featurizer.template.text_start(len(question))
        for window in passage.windows(room, overlap=min(128, room // 2)):
            tokens = self.featurizer.row(question, passage.tokens[window])
            positions = np.append(0, window_start + np.arange(window.stop - window.start))
            yield ExampleRow(example, tokens, positions, _window_labels(window, answer_span), window, passage)

    def batch(self, rows: Sequence[ExampleRow]) -> Batch:
        batch = super().batch(rows)
        return replace(batch, targets={TASK_HEAD: replace(batch.targets[TASK_HEAD], examples=len(rows))})

    def loss(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        """For each row, the mean of the start's and the end's cross-entropy over that row's tokens."""
        logits = self.logits(network, states)
        labels = to_device(targets.labels[:, 1:], states.device)
        sizes = np.diff(np.flatnonzero(targets.labels[:, 0]), append=len(targets))
        cells = np.flatnonzero(np.arange(sizes.max()) < sizes[:, None])
        grid = logits.new_full((len(sizes) * int(sizes.max()), 2), -torch.inf)
        grid = grid.index_copy(0, to_device(cells, states.device), logits).view(len(sizes), -1, 2)
        return (grid.logsumexp(1).sum() - (logits * labels).sum()) / 2

    def decode(self, windows: list[tuple[ExampleRow, Logits]]) -> Prediction:
        """The best span of all windows. A score is a lead over [CLS], which makes windows comparable."""
        best_score = 0.0 if self.config.may_abstain else -np.inf
        prediction = {"answer": "", "start": 0, "end": 0}
        for row, logits in windows:
            assert row.text is not None
            if len(logits) == 1:  # The window is empty, so there is only [CLS].
                continue
            breaks = np.append(row.text.breaks, True)[row.window.start : row.window.stop + 1]
            score, first, last = _best_span(logits, breaks, self.config.longest_output)
            if score > best_score:
                best_score = score
                offsets = row.text.offsets[row.window]
                start = int(offsets[first, 0])
                end = int(offsets[last, 1])
                prediction = {"answer": row.text.text[start:end], "start": start, "end": end}
        return prediction

    def score(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, float]:
        gold = [[text for text, _ in example.gold] or [""] for example in examples]
        return metrics.answers(gold, [prediction["answer"] for prediction in predictions])


def _window_labels(window: slice, answer_span: tuple[int, int] | None) -> Ints:
    """[1 + window tokens, 3]: whether a token opens the row, starts the answer, and ends the answer.

    Index 0 is [CLS]. It is both the start and the end if the window does not hold the whole answer.
    """
    start_index = end_index = 0
    if answer_span is not None:
        first, end = answer_span
        if window.start <= first < end <= window.stop:
            start_index = first + 1 - window.start
            end_index = end - window.start
    labels = np.zeros((window.stop - window.start + 1, 3), dtype=np.int64)
    labels[0, 0] = 1
    labels[start_index, 1] = 1
    labels[end_index, 2] = 1
    return labels


def _best_span(logits: Logits, breaks: Flags, longest: int) -> tuple[float, int, int]:
    """The score, the first token and the last token of a window's best span of at most `longest` tokens.

    `logits` is [1 + tokens, 2], with [CLS] first. `breaks` [tokens + 1] says whether a span's edge may lie
    before each token, and after the last one.
    """
    leads = logits[1:] - logits[0]
    start_scores = np.where(breaks[:-1], leads[:, 0], -1e9)
    end_scores = np.where(breaks[1:], leads[:, 1], -1e9)
    padded_end_scores = np.pad(end_scores, (0, longest - 1), constant_values=-np.inf)
    # `scores[i, k]` is the score of the span from token i to token i + k.
    scores = start_scores[:, None] + np.lib.stride_tricks.sliding_window_view(padded_end_scores, longest)
    first, extra_tokens = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores[first, extra_tokens]), int(first), int(first + extra_tokens)


def _stated_answers(record: Record, passage: str) -> list[Any] | None:
    """The row's answers, each a text or a dict of `text` and `answer_start`. None if the row has no label."""
    given = record.fields.get("label")
    if isinstance(given, str) and given not in passage:  # A table's cell may spell a list or a dict.
        given = structured(given)
    if given is None:
        return None
    start = structured(record.fields.get("start"))
    if isinstance(given, list) and isinstance(start, list):
        given = {"text": given, "answer_start": start}
    if isinstance(given, dict) and isinstance(given.get("text"), list):
        starts = given.get("answer_start")
        if not isinstance(starts, list):
            starts = [starts or 0] * len(given["text"])
        pairs = zip(given["text"], starts, strict=False)
        return [{"text": text, "answer_start": answer_start} for text, answer_start in pairs]
    if isinstance(given, str | int) and (offset := number_of(start)) is not None:
        # pandas writes 29 as 29.0 when the column has an empty cell.
        return [{"text": given, "answer_start": int(offset)}]
    return given if isinstance(given, list) else [given]


def _answer(record: Record, given: Any, passage: str) -> Answer:
    """A file's offsets are often slightly wrong, so the answer is the occurrence nearest to its offset."""
    text = given.get("text") if isinstance(given, dict) else given
    stated_offset = given.get("answer_start", 0) if isinstance(given, dict) else 0
    if not isinstance(text, str | int | float) or not isinstance(stated_offset, int):
        raise record.error(f'{given!r} is not an answer. Give its text, or {{"text": …, "answer_start": …}}')
    text = str(text).strip()
    offsets = (match.start() for match in re.finditer(f"(?={re.escape(text)})", passage))
    return text, min(offsets, key=lambda offset: abs(offset - stated_offset), default=None)
