"""What a strategy is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from masking.spans import Ints, Spans, as_spans, lengths, positions


@dataclass(frozen=True)
class Stream:
    """Many sequences laid end to end, with their units as sorted, disjoint token spans.

    A token outside every word ([CLS], [SEP], padding) must not be hidden. Phrases and entities are runs of
    whole words.
    """

    ids: NDArray[np.integer[Any]]
    words: Spans
    phrases: Spans = field(default_factory=as_spans)
    entities: Spans = field(default_factory=as_spans)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def text_tokens(self) -> int:
        """The number of tokens that may be hidden. A masking rate is a share of this number."""
        return int(lengths(self.words).sum())


Selection = dict[str, Spans]
"""The spans to hide, under the name of their level. No two overlap."""

Strategy = Callable[[Stream, float, np.random.Generator], Selection]
"""A function that chooses, on average, the share `rate` of a stream's text tokens.

It must take all of its randomness from the generator that it is given.
"""


def selected_spans(selection: Selection) -> Spans:
    """The spans of all levels, in stream order."""
    spans = np.concatenate([as_spans(), *selection.values()])
    return spans.take(np.argsort(spans[:, 0]), axis=0)


def selected_tokens(selection: Selection) -> Ints:
    """The positions of all levels, in stream order."""
    return positions(selected_spans(selection))
