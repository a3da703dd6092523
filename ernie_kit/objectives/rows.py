"""A step's sequences, laid end to end."""

from dataclasses import dataclass

import numpy as np

from ernie_kit.corpus.store import Split
from ernie_kit.text.marks import Marks, to_stream
from ernie_kit.text.tokenizer import Tokenizer
from masking import Stream
from masking.spans import Flags, Ints, Spans, lengths, positions

SPECIAL_TOKENS = 3
"""The most that a row needs: [CLS] A [SEP] B [SEP]."""


@dataclass(frozen=True)
class Rows:
    split: Split
    spans: Spans
    """Each segment's tokens in the split."""
    ids: Ints
    """The model's input, [tokens]."""
    marks: Marks
    segments: Ints
    lengths: Ints
    """Each row's tokens, special ones included."""

    @classmethod
    def gather(cls, split: Split, tokenizer: Tokenizer, spans: Spans, opens: Flags | None = None) -> "Rows":
        """Rows of `[CLS] A [SEP] B [SEP]…`. `opens` flags each row's first segment: by default, all."""
        opens = np.ones(len(spans), dtype=bool) if opens is None else opens
        sizes = opens + lengths(spans) + 1
        ends = np.cumsum(sizes)
        row_starts = (ends - sizes)[opens]
        ids = np.full(sizes.sum(), tokenizer.sep_id, dtype=np.int64)
        marks = np.zeros(len(ids), dtype=np.uint8)
        ids[row_starts] = tokenizer.cls_id
        source, target = positions(spans), positions(np.stack([ends - sizes + opens, ends - 1], axis=1))
        ids[target], marks[target] = split.ids[source], split.marks[source]
        places = np.arange(len(spans)) - np.flatnonzero(opens)[np.cumsum(opens) - 1]
        return cls(split, spans, ids, marks, np.repeat(places, sizes), np.diff(row_starts, append=len(ids)))

    @property
    def starts(self) -> Ints:
        """Where each row's [CLS] is."""
        return np.cumsum(self.lengths) - self.lengths

    def stream(self) -> Stream:
        return to_stream(self.ids, self.marks)
