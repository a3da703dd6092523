"""Which text each step reads: a pure function of (data, seed, step)."""

from functools import lru_cache

import numpy as np

from ernie_kit.corpus.store import Split
from ernie_kit.text.marks import WORD_START, has, unit_starts
from ernie_kit.text.template import RowTemplate
from masking.spans import Ints, Spans, as_spans, lengths

PASSAGE_SEGMENTS = 2
"""A passage leaves room in its row for an objective to cut it in two."""


def cut_passages(split: Split, template: RowTemplate, max_length: int) -> Spans:
    """All of the split as passages: as many whole sentences of one document as fit in a row."""
    most = template.room(max_length, PASSAGE_SEGMENTS)
    start = split.documents[:-1]
    limit = split.documents[1:]
    starts = [np.zeros(0, dtype=np.int64)]
    while len(start):  # Each round takes the next passage of every document.
        starts.append(start)
        end = split.sentences[split.sentences.searchsorted(np.minimum(start + most, limit), "right") - 1]
        if (overlong := end <= start).any():
            end[overlong] = _cut_sentences(split, start[overlong], most)
        start = end[end < limit]
        limit = limit[end < limit]
    bounds = np.append(np.sort(np.concatenate(starts)), len(split))
    return np.stack([bounds[:-1], bounds[1:]], axis=1)


def _cut_sentences(split: Split, starts: Ints, most: int) -> Ints:
    """The last cut in reach that splits no unit; failing that, no word; failing that, any."""
    ends = []
    for some in np.array_split(starts, -(-len(starts) // 4096)):
        marks = split.marks[some[:, None] + np.arange(most, 0, -1)]
        ends.append(
            some + most - (unit_starts(marks).astype(np.int8) + has(marks, WORD_START)).argmax(axis=1)
        )
    return np.concatenate(ends)


class PassageOrder:
    """Epoch after epoch of shuffled passages, read as one endless run of tokens.

    Step `s` takes the passages that start in tokens `[s·budget, (s+1)·budget)` of it. Steps thus average
    exactly the budget, are within a row of it, and can be found without visiting the earlier ones.
    """

    def __init__(self, passages: Spans, template: RowTemplate, budget: int, seed: int) -> None:
        self._passages = passages
        self._budget = budget
        self._seed = seed
        self._sizes = lengths(passages) + template.special_tokens(PASSAGE_SEGMENTS)
        self.epoch_tokens = int(self._sizes.sum())
        self._epoch = lru_cache(maxsize=2)(self._shuffle)

    def at(self, step: int) -> Spans:
        """The step's passages, longest first: the CPU attends to equally long neighbours at once."""
        first = step * self._budget
        last = (step + 1) * self._budget
        taken = [as_spans()]
        for epoch in range(first // self.epoch_tokens, (last - 1) // self.epoch_tokens + 1):
            order, starts = self._epoch(epoch)
            before = epoch * self.epoch_tokens
            taken.append(self._passages[order[slice(*starts.searchsorted([first - before, last - before]))]])
        passages = np.concatenate(taken)
        return passages.take(np.argsort(-lengths(passages), kind="stable"), axis=0)

    def _shuffle(self, epoch: int) -> tuple[Ints, Ints]:
        order = np.random.default_rng([self._seed, epoch, 1]).permutation(len(self._passages))
        return order, np.cumsum(self._sizes[order]) - self._sizes[order]
