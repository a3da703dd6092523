"""Array arithmetic on spans: rows of `[start, end)`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Spans = Ints
"""Shape [spans, 2]."""


def as_spans(pairs: ArrayLike = ()) -> Spans:
    return np.asarray(pairs, dtype=np.int64).reshape(-1, 2)


def lengths(spans: Spans) -> Ints:
    return spans[:, 1] - spans[:, 0]


def positions(spans: Spans) -> Ints:
    """Every position inside the spans, span after span."""
    sizes = lengths(spans)
    return np.repeat(spans[:, 1] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


def cover(spans: Spans, size: int) -> Flags:
    """For each of `size` positions, whether a span holds it."""
    covered = np.zeros(size, dtype=bool)
    covered[positions(spans)] = True
    return covered


def count_inside(spans: Spans, flags: Flags) -> Ints:
    """For each span, how many of its positions are flagged."""
    before = np.concatenate([[0], np.cumsum(flags, dtype=np.int64)])
    counts: Ints = before[spans[:, 1]] - before[spans[:, 0]]
    return counts


def clear_of(spans: Spans, flags: Flags) -> Spans:
    """The spans that hold no flagged position."""
    return np.compress(count_inside(spans, flags) == 0, spans, axis=0)


def runs(starts: Flags, inside: Flags) -> Spans:
    """The spans of consecutive `inside` positions. A new span also begins wherever `starts` is set."""
    edges = np.flatnonzero(starts | np.diff(inside, prepend=False))
    spans = np.stack([edges, np.append(edges, len(inside))[1:]], axis=1)
    return np.compress(inside[edges], spans, axis=0)


def first_come(spans: Spans, size: int) -> Flags:
    """Flag the spans to keep, so that none is empty and no two overlap. The earlier row wins an overlap."""
    taken = bytearray(size)
    kept = np.zeros(len(spans), dtype=bool)
    for row, (start, end) in enumerate(zip(spans[:, 0].tolist(), spans[:, 1].tolist(), strict=True)):
        if start < end and taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            kept[row] = True
    return kept
