"""Where a row's special tokens go. No other module knows that a row is `[CLS] A [SEP] B [SEP]`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from masking.spans import Flags, Ints, Spans


class RowLayout(NamedTuple):
    """Rows laid end to end, before their text is filled in."""

    ids: Ints
    """The special tokens' ids. The places of the text hold no meaningful value."""
    segments: Ints
    """Each token's segment id."""
    lengths: Ints
    """The number of tokens in each row, including the special ones."""
    text_spans: Spans
    """Where each segment's text goes."""


@dataclass(frozen=True)
class RowTemplate:
    """One token opens a row, and one closes each of its segments."""

    opening_id: int
    closing_id: int
    repeats_separator: bool = False
    """Whether each later segment also opens with the closing token, as in `<s> A </s></s> B </s>`."""

    def special_tokens[Count: (int, Ints)](self, segments: Count) -> Count:
        """The number of special tokens in a row of so many segments."""
        return 2 * segments if self.repeats_separator else segments + 1

    def room(self, max_length: int, segments: int = 1) -> int:
        """The number of text tokens that fit in a row of so many segments."""
        return max_length - self.special_tokens(segments)

    def text_start(self, *earlier_sizes: int) -> int:
        """Where a segment's text starts in its row, given the sizes of the segments before it."""
        return sum(earlier_sizes) + self.special_tokens(len(earlier_sizes) + 1) - 1

    def lay_out(self, sizes: Ints, opens_row: Flags, segment_ids: Ints | None = None) -> RowLayout:
        """Rows for segments of these `sizes`. By default a row's segments have the ids 0, 1, 2 and so on."""
        with_special_tokens = (opens_row | self.repeats_separator) + sizes + 1
        ends = np.cumsum(with_special_tokens)
        row_starts = (ends - with_special_tokens)[opens_row]
        ids = np.full(with_special_tokens.sum(), self.closing_id, dtype=np.int64)
        ids[row_starts] = self.opening_id
        if segment_ids is None:
            first_of_row = np.flatnonzero(opens_row)[np.cumsum(opens_row) - 1]
            segment_ids = np.arange(len(sizes)) - first_of_row
        return RowLayout(
            ids=ids,
            segments=np.repeat(segment_ids, with_special_tokens),
            lengths=np.diff(row_starts, append=len(ids)),
            text_spans=np.stack([ends - 1 - sizes, ends - 1], axis=1),
        )
