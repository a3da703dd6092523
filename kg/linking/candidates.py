"""Finding candidates: the spans that may be mentions, each with an entity that it may mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kg.linking.lexicon import Lexicon
from kg.linking.spotting import Occurrences
from kg.linking.text_batch import TextBatch
from kg.linking.word_table import is_among
from kg.matching import Flags, Ints

NO_PAIR = -1
UNLISTED = -1
"""Stands for the entity of a name that is not in the list."""


def span_key(start: Any, end: Any) -> Any:
    """One number for a span, or for each of many. The numbers sort by start, and then longest first."""
    return (start << 32) - end


@dataclass(frozen=True)
class Candidates:
    """Each array has one value for each candidate. Several candidates may have the same span."""

    start: Ints
    end: Ints
    entity: Ints
    pair: Ints
    """The lexicon's row for the name and the entity, or `NO_PAIR` for a name that only the document gives."""
    features: dict[str, NDArray[Any]]
    """The evidence from the text."""

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[int, int, int]]) -> "Candidates":
        """Candidates that only the document gives, each from its start, its end and its entity."""
        start, end, entity = np.array(rows, dtype=np.int64).reshape(-1, 3).T
        return cls(start, end, entity, np.full(len(rows), NO_PAIR), {})

    def __len__(self) -> int:
        return len(self.start)

    @property
    def spans(self) -> Ints:
        keys: Ints = span_key(self.start, self.end)
        return keys

    def take(self, rows: Ints | Flags) -> "Candidates":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        features = {key: values[rows] for key, values in self.features.items()}
        return Candidates(self.start[rows], self.end[rows], self.entity[rows], self.pair[rows], features)

    def with_features(self, **features: NDArray[Any]) -> "Candidates":
        return replace(self, features=self.features | features)

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """All the candidates of `parts`. A feature that a part lacks is 0 there."""
        keys = dict.fromkeys(key for part in parts for key in part.features)
        features = {
            key: np.concatenate([part.features.get(key, np.zeros(len(part), bool)) for part in parts])
            for key in keys
        }
        columns = zip(*((part.start, part.end, part.entity, part.pair) for part in parts), strict=True)
        start, end, entity, pair = map(np.concatenate, columns)
        return cls(start, end, entity, pair, features)


def listed_candidates(batch: TextBatch, found: Occurrences, lexicon: Lexicon) -> Candidates:
    """A candidate for each occurrence of a name, and each entity that has the name."""
    counts = lexicon.bounds[found.name + 1] - lexicon.bounds[found.name]
    occurrence = np.repeat(np.arange(len(counts)), counts)
    pair = np.arange(counts.sum()) + (lexicon.bounds[found.name + 1] - np.cumsum(counts))[occurrence]
    name_on_page = batch.page_at(found.start) << 32 | found.name
    shows_capital = is_among(name_on_page, name_on_page[found.capitalised])
    features = {
        "short_list": lexicon.trust[found.name] * ~(found.nested | found.lost_capitals),
        "lost_capitals": found.lost_capitals,
        "other_case": found.other_case,
        "respelled": found.respelled,
        "nested": found.nested,
        "nested_by_particle": found.nested_by_particle,
        "starts_sentence": (found.starts_sentence & ~shows_capital) * (1 - lexicon.capital_share[found.name]),
        "respelled_with_capital": found.respelled & found.capitalised,
    }
    return Candidates(
        found.start[occurrence],
        found.end[occurrence],
        lexicon.entities[pair],
        pair,
        {key: values[occurrence] for key, values in features.items()}
        | {"capitalised_alias": lexicon.is_alias[pair] & found.capitalised[occurrence]},
    )
