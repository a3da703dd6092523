"""Choosing a text's mentions from the chances of a tagger and the matches of a list of names."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.tasks.tag import Tag, joined_logits
from ernie_kit.finetuning.tasks.task import ExampleRow, Logits, Prediction
from ernie_kit.inference.model import Model
from ernie_kit.text.document import Span
from masking.spans import Spans

MOST_WORDS = 32
SPAN_COST = 1.5
LISTED_BONUS = 2.0
"""Every mention loses the first of these log odds, and one that the list also found gains the second.

They were chosen on 100 training abstracts of BC5CDR, with a list that lacked those abstracts' mentions.
"""


class WordTags(NamedTuple):
    """Each word's characters, and its log odds of beginning and of continuing a mention."""

    offsets: Spans
    begins: Logits
    continues: Logits


class _Chances(Tag):
    def decode(self, windows: list[tuple[ExampleRow, Logits]]) -> Prediction:
        text, logits = joined_logits(windows)
        bounds = np.flatnonzero(np.append(text.breaks, True))
        offsets = np.column_stack([text.offsets[bounds[:-1], 0], text.offsets[bounds[1:] - 1, 1]])
        odds = logits[bounds[:-1], 1:] - logits[bounds[:-1], :1]
        # The B and I tags alternate, with a pair for each label.
        return {
            "tags": WordTags(offsets, special.logsumexp(odds[:, ::2], 1), special.logsumexp(odds[:, 1::2], 1))
        }


def word_tags(model: Model, texts: Sequence[str]) -> Iterator[WordTags]:
    task = _Chances(model.task.config, model.featurizer)
    for examples, rows in task.row_groups((Example("", text) for text in texts), labelled=False):
        for prediction in task.predict(model.network, model.hardware, examples, rows):
            yield prediction["tags"]


def best_spans(tags: WordTags, listed: Collection[Span]) -> list[Span]:
    """The spans, none overlapping, with the highest sum of log odds. This is Viterbi's search over spans."""
    starts, ends = tags.offsets.T.tolist()
    continued = np.cumsum(tags.continues, dtype=np.float64)
    # A span's log odds are the `opening` of its first word, plus the `continued` of its last.
    opening = tags.begins - continued - SPAN_COST
    word_at = {start: word for word, start in enumerate(starts)}
    listed_firsts = {end: word_at[start] for start, end in listed if start in word_at}
    totals = np.zeros(len(starts) + 1)  # The best sum for the words before each.
    firsts: list[int | None] = []  # Where the span that ends at each word starts, in that best choice.
    for last, end in enumerate(ends):
        earliest = max(last + 1 - MOST_WORDS, 0)
        sums = totals[earliest : last + 1] + opening[earliest : last + 1] + continued[last]
        if listed_firsts.get(end, -1) >= earliest:
            sums[listed_firsts[end] - earliest] += LISTED_BONUS
        best = int(sums.argmax())
        firsts.append(earliest + best if sums[best] > totals[last] else None)
        totals[last + 1] = max(sums[best], totals[last])
    spans = []
    last = len(ends) - 1
    while last >= 0:
        if (first := firsts[last]) is not None:
            spans.append((starts[first], ends[last]))
        last = (last if first is None else first) - 1
    return spans[::-1]
