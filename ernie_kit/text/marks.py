"""A mark is one byte for each token, which says what word, sentence, phrase or entity the token is in.

Marks can be sliced and joined in the same way as token ids. A span counts as a phrase or an entity only while
both its first and its last token are present, so it is safe to cut the marks anywhere.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from masking import Stream
from masking.spans import Flags, Spans, positions, runs

Marks = NDArray[np.uint8]

TEXT = 1
"""Set on every token of text. A special token's mark is 0."""
WORD_START = 2
SENTENCE_START = 4
ENTITY = 8
PHRASE = 16
SPAN_START = 32
SPAN_END = 64
CAPITAL = 128
"""Set on the first token of a word that begins with a capital in the raw text."""


def has(marks: Marks, bits: int) -> Flags:
    """Flag the tokens that have any of the `bits` set."""
    return (marks & bits).astype(bool)


def mark_spans(marks: Marks, spans: Spans, level: int) -> None:
    """Mark disjoint spans as `ENTITY` or `PHRASE`, in place.

    Both edges of a span become word boundaries, and sentence boundaries inside it are removed.
    """
    sentence_start_bits = marks[spans[:, 0]] & SENTENCE_START
    inside = positions(spans)
    marks[inside] = marks[inside] & ~np.uint8(SENTENCE_START) | level
    marks[spans[:, 0]] |= sentence_start_bits | SPAN_START | WORD_START
    marks[spans[:, 1] - 1] |= SPAN_END
    marks[spans[spans[:, 1] < len(marks), 1]] |= WORD_START


def word_spans(marks: Marks) -> Spans:
    return runs(has(marks, WORD_START), has(marks, TEXT))


def level_spans(marks: Marks, level: int) -> Spans:
    """Return the complete spans of a level, which is `ENTITY` or `PHRASE`."""
    spans = runs(has(marks, SPAN_START), has(marks, level))
    return spans[has(marks[spans[:, 0]], SPAN_START) & has(marks[spans[:, 1] - 1], SPAN_END)]


def unit_starts(marks: Marks) -> Flags:
    """Flag the tokens before which a cut splits no word, phrase or entity."""
    return has(marks, WORD_START) & (has(marks, SPAN_START) | ~has(marks, ENTITY | PHRASE))


def to_stream(ids: NDArray[np.integer[Any]], marks: Marks) -> Stream:
    return Stream(ids, word_spans(marks), level_spans(marks, PHRASE), level_spans(marks, ENTITY))
