"""Which tokens recur in their document."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from masking.spans import Ints, Spans, runs

EARLIER = 1
LATER = 2
"""These bits say whether the same id occurs earlier, or later, in the token's document.

To learn whether an id occurs outside a slice, read `EARLIER` at its first occurrence in the slice and `LATER`
at its last.
"""


def occurrences(ids: NDArray[Any], sizes: Ints) -> tuple[Ints, Spans]:
    """Group the equal ids within each text. `sizes` gives the number of tokens in each text.

    Return an order of the tokens in which each group is contiguous, and the span of each group in that order.
    """
    order = np.argsort(ids.astype(np.min_scalar_type(ids.max(initial=0))), kind="stable")
    text = np.repeat(np.arange(len(sizes)), sizes)[order]
    starts_group = np.ones(len(ids), dtype=bool)
    starts_group[1:] = (np.diff(ids[order]) != 0) | (np.diff(text) != 0)
    return order, runs(starts_group, np.ones_like(starts_group))


def mark_repeats(ids: NDArray[Any], sizes: Ints) -> NDArray[np.uint8]:
    order, groups = occurrences(ids, sizes)
    repeats = np.full(len(ids), EARLIER | LATER, dtype=np.uint8)
    repeats[order[groups[:, 0]]] -= EARLIER
    repeats[order[groups[:, 1] - 1]] -= LATER
    return repeats
