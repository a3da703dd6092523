"""How a corpus uses each name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kg.linking.contract import Page
from kg.linking.spotting import Batch, Spotter
from kg.matching import Ints

BATCH_CHARACTERS = 1_000_000


def batches(texts: Sequence[str]) -> Iterator[slice]:
    """Slices of about a million characters, which bound the memory of spotting."""
    first = size = 0
    for index, text in enumerate(texts):
        size += len(text) + 2
        if size >= BATCH_CHARACTERS or index == len(texts) - 1:
            yield slice(first, index + 1)
            first = index + 1
            size = 0


@dataclass(frozen=True)
class Usage:
    """Each array has a count a name."""

    characters: int
    """In the whole sample."""
    fitting: Ints
    """Occurrences with the name's capitals."""
    lower: Ints
    """Occurrences with no capital, in text that has capitals."""
    nested: Ints
    pages: Ints
    """Pages with hyperlinks that hold it outside a longer name. A wiki links a name once a page."""
    linked_pages: Ints

    @property
    def frequency(self) -> NDArray[np.float64]:
        """On a log scale. A small sample says little of frequency, hence the million characters added."""
        return np.log1p(self.fitting / (self.characters + 1e6) * 1e5)

    @classmethod
    def count(cls, names: list[str], sample: Sequence[Page]) -> "Usage":
        counts = np.zeros((5, len(names)), dtype=np.int64)
        texts = [page.text for page in sample]
        spot = Spotter(names) if sample else None
        for part in batches(texts):
            assert spot
            batch = Batch(texts[part])
            spots = spot(batch)
            page = batch.page_at(spots.start)
            shifted = zip(batch.starts.tolist(), sample[part], strict=False)
            anchors = [(at + start) << 32 | (at + end) for at, own in shifted for start, end, _ in own.links]
            anchored = np.isin(spots.start << 32 | spots.end, anchors) & spots.fits_case
            in_linked_page = np.array([bool(own.links) for own in sample[part]])[page]
            free = spots.fits_case & in_linked_page & (~spots.nested | anchored)
            found = (
                spots.name[spots.fits_case],
                spots.name[spots.in_lower_case],
                spots.name[spots.fits_case & spots.nested],
                np.unique((spots.name << 32 | page)[free]) >> 32,
                np.unique((spots.name << 32 | page)[anchored]) >> 32,
            )
            for row, occurrences in zip(counts, found, strict=True):
                np.add.at(row, occurrences, 1)
        return cls(sum(map(len, texts)), *counts)
