"""How a corpus uses each name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kg.linking.contract import Page
from kg.linking.proper_names import ProperNames
from kg.linking.spotting import Spotter
from kg.linking.text_batch import TextBatch, batches
from kg.linking.word_table import is_among
from kg.matching import Ints

_PRIOR_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Usage:
    """Counts from a sample of the corpus. Each array has one count for each name."""

    characters: int
    """The number of characters in the whole sample."""
    total: Ints
    """Occurrences in any case and spelling."""
    fitting: Ints
    """Occurrences with the name's capitals and spelling."""
    lower: Ints
    """Occurrences with no capital, in text that has capitals."""
    capitalised: Ints
    """Occurrences with a capital that the start of a sentence does not explain."""
    nested: Ints
    """Occurrences with the name's capitals that are inside a longer proper name."""
    pages: Ints
    """Pages that have hyperlinks and hold the name outside a longer name.

    Pages are counted, and not occurrences, because a wiki links a name only once on each page.
    """
    linked_pages: Ints
    """Pages on which the name is the text of a hyperlink."""

    @property
    def shortness(self) -> float:
        """Near 1 for a sample of a few pages, and near 0 for one of many million characters."""
        return _PRIOR_CHARACTERS / (self.characters + _PRIOR_CHARACTERS)

    def frequency(self, counts: Ints) -> NDArray[np.float64]:
        """Turn counts of this sample into frequencies, on a log scale.

        A small sample says little about frequency, so a million characters are added to its size.
        """
        return np.log1p(counts / (self.characters + _PRIOR_CHARACTERS) * 1e5)

    @classmethod
    def count(cls, names: list[str], sample: Sequence[Page]) -> "Usage":
        counts = np.zeros((7, len(names)), dtype=np.int64)
        texts = [page.text for page in sample]
        if not sample:
            return cls(0, *counts)
        spotter = Spotter(names)
        for part in batches(texts):
            batch = TextBatch(texts[part])
            found = spotter.find(batch, spotter.word_edges(batch), ProperNames(batch))
            fits = ~found.lost_capitals & ~found.respelled
            page_index = batch.page_at(found.start)
            documents_at_offsets = zip(batch.starts.tolist(), sample[part], strict=False)
            anchors = [
                (offset + start) << 32 | (offset + end)
                for offset, document in documents_at_offsets
                for start, end, _ in document.links
            ]
            anchored = is_among(found.start << 32 | found.end, np.array(anchors)) & fits
            in_linked_page = np.array([bool(document.links) for document in sample[part]])[page_index]
            linkable = fits & in_linked_page & (~found.nested | anchored)
            counted_names = (
                found.name,
                found.name[fits],
                found.name[found.in_lower_case],
                found.name[found.capitalised],
                found.name[fits & found.nested],
                np.unique((found.name << 32 | page_index)[linkable]) >> 32,
                np.unique((found.name << 32 | page_index)[anchored]) >> 32,
            )
            for row, name_indices in zip(counts, counted_names, strict=True):
                np.add.at(row, name_indices, 1)
        return cls(sum(map(len, texts)), *counts)
