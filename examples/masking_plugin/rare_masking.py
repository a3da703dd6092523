"""A masking strategy that prefers the words that a batch holds only once."""

import numpy as np

from masking import Selection, Stream, mix


def rare(stream: Stream, rate: float, rng: np.random.Generator, *, share: float = 0.5) -> Selection:
    """Give `share` of the budget to rare words, a quarter to entities, and the rest to other words."""
    openings = stream.ids[stream.words[:, 0]]
    once = np.bincount(openings)[openings] == 1
    # Entities come first, so that no rare word inside one is hidden alone.
    return mix(stream, rate, rng, {"entity": (stream.entities, 0.25), "rare": (stream.words[once], share)})
