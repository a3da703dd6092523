"""A step's sequences, laid end to end."""

from dataclasses import dataclass

import numpy as np

from ernie_kit.corpus.store import Split
from ernie_kit.model.feed import NO_ENTITY, Feed
from ernie_kit.text.marks import Marks, to_stream
from ernie_kit.text.template import RowLayout
from ernie_kit.text.tokenizer import Tokenizer
from masking import Stream
from masking.spans import Flags, Ints, Spans, lengths, positions


@dataclass(frozen=True)
class Rows:
    split: Split
    spans: Spans
    """Each segment's tokens in the split."""
    text: Ints
    """The positions of those tokens in the rows. All other positions hold special tokens."""
    ids: Ints
    """The model's input, [tokens]."""
    marks: Marks
    segments: Ints
    lengths: Ints
    """The number of tokens in each row, including the special tokens."""
    entities: Ints | None
    """The entity at each token, as in `Feed`. A mention that is cut by the edge of a segment has no entity.
    """

    @classmethod
    def gather(
        cls,
        split: Split,
        tokenizer: Tokenizer,
        spans: Spans,
        opens: Flags | None = None,
        segment_ids: Ints | None = None,
    ) -> "Rows":
        """Rows whose segments are these `spans` of the split.

        `opens` flags each row's first segment. By default, each segment is a row.
        """
        opens = np.ones(len(spans), dtype=bool) if opens is None else opens
        layout = tokenizer.template.lay_out(lengths(spans), opens, segment_ids)
        in_split = positions(spans)
        in_rows = positions(layout.text_spans)
        ids = layout.ids
        ids[in_rows] = split.ids[in_split]
        marks = np.zeros(len(ids), dtype=np.uint8)
        marks[in_rows] = split.marks[in_split]
        entities = _entities(split, spans, layout)
        return cls(split, spans, in_rows, ids, marks, layout.segments, layout.lengths, entities)

    @property
    def starts(self) -> Ints:
        """Where each row's [CLS] is."""
        return np.cumsum(self.lengths) - self.lengths

    def stream(self) -> Stream:
        return to_stream(self.ids, self.marks)

    def feed(self, task: int = 0) -> Feed:
        return Feed(self.ids, self.segments, self.lengths, self.entities, task)


def _entities(split: Split, spans: Spans, layout: RowLayout) -> Ints | None:
    """Put each entity on its mention's first token, if the whole mention is in the segment."""
    if split.entity_rows is None:
        return None
    mentions_of_segment = split.mentions[:, 0].searchsorted(spans)
    start, end, entity = split.mentions[positions(mentions_of_segment)].T
    segment = np.repeat(np.arange(len(spans)), lengths(mentions_of_segment))
    is_whole = end <= spans[segment, 1]
    start_in_rows = start - spans[segment, 0] + layout.text_spans[segment, 0]
    entities = np.full(len(layout.ids), NO_ENTITY)
    entities[start_in_rows[is_whole]] = split.entity_rows[entity[is_whole]]
    return entities
