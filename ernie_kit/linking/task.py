"""`link` as a fine-tuning task: one encoder learns to find mentions, and to place terms near their names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from ernie_kit.engine.batches import Batch, Scorer
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.tag import Tag
from ernie_kit.finetuning.tasks.task import ExampleRow
from ernie_kit.linking.contests import TERM, ContestLoss, unpack
from ernie_kit.linking.term_files import AnswerKey, read_term_file
from ernie_kit.model.featurizer import Featurizer
from ernie_kit.model.network import TASK_HEAD
from ernie_kit.model.targets import Targets
from kg.errors import InputError

TERMS = "terms"


class LinkTask(Tag):
    """The `gold` of its examples is a list of `FileTerm`. Terms without documents have nothing to tag."""

    loss_weights: ClassVar = {TASK_HEAD: 1.0, TERMS: 0.1}
    """The terms' loss has about ten times the tagger's gradient. At equal weights, the tagger is poor."""

    def __init__(self, config: TaskConfig, featurizer: Featurizer, key: AnswerKey) -> None:
        super().__init__(config, featurizer)
        self._key = key
        # The ranker has learned most of the terms already. Only a tagger needs several epochs.
        self.fewest_steps, self.fewest_epochs = (300, 3) if self.has_documents else (200, 1)

    @property
    def has_documents(self) -> bool:
        return bool(self.config.labels)

    def read(self, path: Path, options: FileOptions | None = None, labelled: bool = True) -> list[Example]:
        file = read_term_file(path, options or FileOptions(), self._key)
        if file.has_documents != self.has_documents:
            raise InputError(
                f"{path} and the training file must have the same form: documents with mentions, or terms."
            )
        return file.examples

    def labels_of(self, example: Example) -> Iterable[str]:
        return ()  # The labels only help to find mentions, so a dev file may have others.

    def rows(self, examples: Sequence[Example], labelled: bool) -> list[ExampleRow]:
        if not self.has_documents:
            return []
        spans = [replace(example, gold=[term[:3] for term in example.gold]) for example in examples]
        return [row for row in super().rows(spans, labelled) if len(row.positions)]

    def batch(self, rows: Sequence[ExampleRow]) -> Batch:
        """The windows of documents come first, and then the rows of the contests."""
        windows = [row for row in rows if len(row.positions)]
        contests = [unpack(row) for row in rows if not len(row.positions)]
        term_rows = [row for contest in contests for row in contest]
        feed = self.featurizer.feed([*(window.tokens for window in windows), *term_rows])
        places = np.array([place for contest in contests for place in range(len(contest))], np.int64)
        token_places = np.repeat(places, feed.lengths[len(windows) :])
        positions = np.arange(len(feed) - len(token_places), len(feed))
        targets = {TERMS: Targets(positions, token_places, examples=len(contests))}
        scorers: dict[str, Scorer] = {TERMS: ContestLoss(), TASK_HEAD: self}
        if self.has_documents:
            targets[TASK_HEAD] = super().batch(windows).targets[TASK_HEAD] if windows else Targets.none()
        return Batch(feed, targets, scorers, joined=np.r_[np.zeros(len(windows), bool), places != TERM])
