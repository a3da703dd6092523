"""How a corpus uses each name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kg.linking.contract import Page
from kg.linking.spotting import Spotter, TextBatch
from kg.matching import Ints

BATCH_CHARACTERS = 1_000_000


def batches(texts: Sequence[str]) -> Iterator[slice]:
    """Cut the texts into slices of about a million characters, to limit the memory that spotting uses."""
    first = 0
    size = 0
    for index, text in enumerate(texts):
        size += len(text) + 2
        if size >= BATCH_CHARACTERS or index == len(texts) - 1:
            yield slice(first, index + 1)
            first = index + 1
            size = 0


@dataclass(frozen=True)
class Usage:
    """Counts from a sample of the corpus. Each array has one count for each name."""

    characters: int
    """The number of characters in the whole sample."""
    fitting: Ints
    """Occurrences with the name's capitals."""
    lower: Ints
    """Occurrences with no capital, in text that has capitals."""
    nested: Ints
    """Occurrences with the name's capitals that are inside a longer proper name."""
    pages: Ints
    """Pages that have hyperlinks and hold the name outside a longer name.

    Pages are counted, and not occurrences, because a wiki links a name only once on each page.
    """
    linked_pages: Ints
    """Pages on which the name is the text of a hyperlink."""

    @property
    def frequency(self) -> NDArray[np.float64]:
        """How frequent each name is, on a log scale.

        A small sample says little about frequency, so a million characters are added to its size.
        """
        return np.log1p(self.fitting / (self.characters + 1e6) * 1e5)

    @classmethod
    def count(cls, names: list[str], sample: Sequence[Page]) -> "Usage":
        counts = np.zeros((5, len(names)), dtype=np.int64)
        texts = [page.text for page in sample]
        spotter = Spotter(names) if sample else None
        for part in batches(texts):
            assert spotter
            batch = TextBatch(texts[part])
            found = spotter(batch)
            page_index = batch.page_at(found.start)
            documents_at_offsets = zip(batch.starts.tolist(), sample[part], strict=False)
            anchors = [
                (offset + start) << 32 | (offset + end)
                for offset, document in documents_at_offsets
                for start, end, _ in document.links
            ]
            anchored = np.isin(found.start << 32 | found.end, anchors) & found.fits_case
            in_linked_page = np.array([bool(document.links) for document in sample[part]])[page_index]
            linkable = found.fits_case & in_linked_page & (~found.nested | anchored)
            counted_names = (
                found.name[found.fits_case],
                found.name[found.in_lower_case],
                found.name[found.fits_case & found.nested],
                np.unique((found.name << 32 | page_index)[linkable]) >> 32,
                np.unique((found.name << 32 | page_index)[anchored]) >> 32,
            )
            for row, name_indices in zip(counts, counted_names, strict=True):
                np.add.at(row, name_indices, 1)
        return cls(sum(map(len, texts)), *counts)
