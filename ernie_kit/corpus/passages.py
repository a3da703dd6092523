"""Chooses the text that each step reads. The choice depends only on the data, the seed and the step."""

from functools import lru_cache

import numpy as np

from ernie_kit.corpus.store import Split
from ernie_kit.text.marks import WORD_START, has, unit_starts
from ernie_kit.text.template import RowTemplate
from masking.spans import Ints, Spans, as_spans, lengths

PASSAGE_SEGMENTS = 2
"""A passage leaves room in its row for an objective to cut it in two."""


def cut_passages(split: Split, template: RowTemplate, max_length: int) -> Spans:
    """Cut the whole split into passages.

    A passage is as many whole sentences of one document as fit in a row.
    """
    max_tokens = template.room(max_length, PASSAGE_SEGMENTS)
    start = split.documents[:-1]
    limit = split.documents[1:]
    starts = [np.zeros(0, dtype=np.int64)]
    while len(start):  # Each round takes the next passage of every document.
        starts.append(start)
        furthest = np.minimum(start + max_tokens, limit)
        end = split.sentences[split.sentences.searchsorted(furthest, "right") - 1]
        if (overlong := end <= start).any():
            end[overlong] = _cut_sentences(split, start[overlong], max_tokens)
        start = end[end < limit]
        limit = limit[end < limit]
    bounds = np.append(np.sort(np.concatenate(starts)), len(split))
    return np.stack([bounds[:-1], bounds[1:]], axis=1)


def _cut_sentences(split: Split, starts: Ints, max_tokens: int) -> Ints:
    """Choose where to cut each sentence that is longer than `max_tokens`.

    Take the last position that splits no word, phrase or entity. If there is none, take the last position
    that splits no word. If there is none either, cut after `max_tokens`.
    """
    ends = []
    for block in np.array_split(starts, -(-len(starts) // 4096)):
        # The possible cuts are listed from last to first, so that `argmax` picks the last of the best cuts.
        marks = split.marks[block[:, None] + np.arange(max_tokens, 0, -1)]
        quality = unit_starts(marks).astype(np.int8) + has(marks, WORD_START)
        ends.append(block + max_tokens - quality.argmax(axis=1))
    return np.concatenate(ends)


class PassageOrder:
    """Shuffles the passages in each epoch, and treats all the epochs as one endless sequence of tokens.

    Step `s` takes the passages that start in tokens `[s·budget, (s+1)·budget)` of that sequence. So the
    average step has exactly `budget` tokens, each step is within one row of the budget, and a step can
    be computed without computing the earlier steps.
    """

    def __init__(self, passages: Spans, template: RowTemplate, budget: int, seed: int) -> None:
        self._passages = passages
        self._budget = budget
        self._seed = seed
        self._sizes = lengths(passages) + template.special_tokens(PASSAGE_SEGMENTS)
        self.epoch_tokens = int(self._sizes.sum())
        self._epoch = lru_cache(maxsize=2)(self._shuffle)

    def at(self, step: int) -> Spans:
        """Return the step's passages.

        The longest come first, because CPU attention handles neighbouring rows of equal length together.
        """
        first = step * self._budget
        last = (step + 1) * self._budget
        taken = [as_spans()]
        for epoch in range(first // self.epoch_tokens, (last - 1) // self.epoch_tokens + 1):
            order, starts = self._epoch(epoch)
            epoch_start = epoch * self.epoch_tokens
            start, end = starts.searchsorted([first - epoch_start, last - epoch_start])
            taken.append(self._passages[order[start:end]])
        passages = np.concatenate(taken)
        return passages.take(np.argsort(-lengths(passages), kind="stable"), axis=0)

    def _shuffle(self, epoch: int) -> tuple[Ints, Ints]:
        order = np.random.default_rng([self._seed, epoch, 1]).permutation(len(self._passages))
        return order, np.cumsum(self._sizes[order]) - self._sizes[order]
