"""A step's sequences, laid end to end."""

from dataclasses import dataclass

import numpy as np

from ernie_kit.corpus.store import Split
from ernie_kit.model.feed import NO_ENTITY, Feed
from ernie_kit.text.marks import Marks, to_stream
from ernie_kit.text.tokenizer import Tokenizer
from masking import Stream
from masking.spans import Flags, Ints, Spans, lengths, positions

SPECIAL_TOKENS = 3
"""What a passage leaves room for: [CLS] A [SEP] B [SEP]."""


@dataclass(frozen=True)
class Rows:
    split: Split
    spans: Spans
    """Each segment's tokens in the split."""
    text: Ints
    """Where those tokens are in the rows. The rest are special tokens."""
    ids: Ints
    """The model's input, [tokens]."""
    marks: Marks
    segments: Ints
    lengths: Ints
    """Each row's tokens, special ones included."""
    entities: Ints | None
    """As in `Feed`. A mention that a segment's edge cuts has none."""

    @classmethod
    def gather(cls, split: Split, tokenizer: Tokenizer, spans: Spans, opens: Flags | None = None) -> "Rows":
        """Rows of `[CLS] A [SEP] B [SEP]…`. `opens` flags each row's first segment: by default, all."""
        opens = np.ones(len(spans), dtype=bool) if opens is None else opens
        sizes = opens + lengths(spans) + 1
        ends = np.cumsum(sizes)
        row_starts, firsts = (ends - sizes)[opens], ends - sizes + opens
        ids = np.full(sizes.sum(), tokenizer.sep_id, dtype=np.int64)
        marks = np.zeros(len(ids), dtype=np.uint8)
        ids[row_starts] = tokenizer.cls_id
        source, text = positions(spans), positions(np.stack([firsts, ends - 1], axis=1))
        ids[text], marks[text] = split.ids[source], split.marks[source]
        places = np.arange(len(spans)) - np.flatnonzero(opens)[np.cumsum(opens) - 1]

        entities = None
        if split.entity_rows is not None:
            own = split.mentions[:, 0].searchsorted(spans)
            start, end, entity = split.mentions[positions(own)].T
            segment = np.repeat(np.arange(len(spans)), lengths(own))
            whole = end <= spans[segment, 1]
            entities = np.full(len(ids), NO_ENTITY)
            entities[(start + (firsts - spans[:, 0])[segment])[whole]] = split.entity_rows[entity[whole]]
        row_lengths = np.diff(row_starts, append=len(ids))
        return cls(split, spans, text, ids, marks, np.repeat(places, sizes), row_lengths, entities)

    @property
    def starts(self) -> Ints:
        """Where each row's [CLS] is."""
        return np.cumsum(self.lengths) - self.lengths

    def stream(self) -> Stream:
        return to_stream(self.ids, self.marks)

    def feed(self, task: int = 0) -> Feed:
        return Feed(self.ids, self.segments, self.lengths, self.entities, task)
