"""ERNIE 2.0's word-aware tasks, besides knowledge masking. Their labels come from the text before masking."""

import numpy as np
from numpy.random import Generator

from ernie_kit.corpus.store import Split
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.contract import Objective
from ernie_kit.objectives.rows import Rows
from ernie_kit.text.marks import CAPITAL, SENTENCE_START, WORD_START, has
from ernie_kit.text.repeats import EARLIER, LATER, occurrences
from masking.spans import Flags, Ints, Spans, lengths, positions, runs

LEAST_CAPITALS = 0.03
"""The smallest share of words that must begin with a capital.

English prose has about 0.15, and Chinese with some Latin names has about 0.01.
"""
LEAST_SEGMENTED = 0.1
"""The share of the text that must be in documents of several sentences."""


def _sample_positions(objective: Objective) -> Ints:
    return np.random.default_rng(0).integers(len(objective.setting.train), size=20_000)


class Capitalization(Objective):
    """At each word's first token, predict whether the word began with a capital (1) in the raw text."""

    classes = 2

    def obstacle(self) -> str | None:
        upper = self.setting.tokenizer.encode("The A").ids.tolist()
        lower = self.setting.tokenizer.encode("the a").ids.tolist()
        if upper != lower:
            return "the vocabulary keeps case, which would give the answer away"
        marks = self.setting.train.marks[_sample_positions(self)]
        if (share := has(marks, CAPITAL).sum() / max(int(has(marks, WORD_START).sum()), 1)) < LEAST_CAPITALS:
            return f"only {share:.1%} of the corpus's words begin with a capital"
        return None

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        words = np.flatnonzero(has(rows.marks, WORD_START))
        return rows, Targets(words, has(rows.marks[words], CAPITAL).astype(np.int64))


class TokenDocument(Objective):
    """At each token, predict whether it also occurs in its document outside this segment (1).

    When a row holds a whole document, its sentences count as the segments. A document of one sentence has no
    targets.
    """

    classes = 2

    def obstacle(self) -> str | None:
        train = self.setting.train
        sentences = np.diff(train.first_sentences)[train.document_at(_sample_positions(self))]
        return "the documents are single sentences" if np.mean(sentences > 1) < LEAST_SEGMENTED else None

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        split = rows.split
        in_split = positions(rows.spans)
        in_whole_document = np.repeat(_is_whole(split, rows.spans), lengths(rows.spans))
        starts_sentence = has(split.marks[in_split], SENTENCE_START)
        follows_special_token = np.diff(rows.text, prepend=-1) > 1
        starts_segment = (in_whole_document & starts_sentence) | follows_special_token
        segments = runs(starts_segment, np.ones_like(starts_segment))
        order, groups = occurrences(split.ids[in_split], lengths(segments))
        repeats = split.repeats[in_split[order]]
        elsewhere = has(repeats[groups[:, 0]], EARLIER) | has(repeats[groups[:, 1] - 1], LATER)
        labels = np.empty(len(in_split), dtype=np.int64)
        labels[order] = np.repeat(elsewhere, lengths(groups))
        segments_in_split = in_split[segments - np.arange(2)] + np.arange(2)
        scored = np.repeat(~_is_whole(split, segments_in_split), lengths(segments))
        return rows, Targets(rows.text[scored], labels[scored])


def _is_whole(split: Split, spans: Spans) -> Flags:
    """Which spans are a whole document."""
    document = split.document_at(spans[:, 0])
    whole: Flags = lengths(spans) == split.documents[document + 1] - split.documents[document]
    return whole
