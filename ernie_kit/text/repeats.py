"""Which tokens recur in their document."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from masking.spans import Ints, Spans, runs

EARLIER = 1
LATER = 2
"""Whether the same id occurs earlier, and later. A slice's first and last one tell of the rest."""


def occurrences(ids: NDArray[Any], sizes: Ints) -> tuple[Ints, Spans]:
    """For texts of these sizes: an order in which each text's equal ids are neighbours, and those runs."""
    order = np.argsort(ids.astype(np.min_scalar_type(ids.max(initial=0))), kind="stable")
    text = np.repeat(np.arange(len(sizes)), sizes)[order]
    opens = np.ones(len(ids), dtype=bool)
    opens[1:] = (np.diff(ids[order]) != 0) | (np.diff(text) != 0)
    return order, runs(opens, np.ones_like(opens))


def mark_repeats(ids: NDArray[Any], sizes: Ints) -> NDArray[np.uint8]:
    order, same = occurrences(ids, sizes)
    repeats = np.full(len(ids), EARLIER | LATER, dtype=np.uint8)
    repeats[order[same[:, 0]]] -= EARLIER
    repeats[order[same[:, 1] - 1]] -= LATER
    return repeats
