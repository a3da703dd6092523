"""The entities that a term may name."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse

from kg.matching import Ints
from kg.names import Names
from kg.terms.bags import COLUMNS, Bags, flag_matrix
from kg.terms.index import Floats, NameIndex


@dataclass(frozen=True)
class Vocabulary:
    names: Names
    index: NameIndex
    """It has a row for each of `flat_names(names)`."""

    @cached_property
    def entities(self) -> list[str]:
        return list(self.names)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each entity's index in `entities`."""
        return {entity: number for number, entity in enumerate(self.names)}

    @cached_property
    def texts(self) -> list[str]:
        return flat_names(self.names)

    @cached_property
    def name_counts(self) -> Ints:
        return np.fromiter(map(len, self.names.values()), np.int64)

    @cached_property
    def main_names(self) -> Ints:
        """The index's row of each entity's first name."""
        return np.cumsum(self.name_counts) - self.name_counts

    @cached_property
    def owners(self) -> Ints:
        """The entity of each row of the index."""
        return np.repeat(np.arange(len(self.names)), self.name_counts)

    @cached_property
    def entity_bags(self) -> Bags:
        """For each entity, the words and the n-grams of all of its names."""

        def by_entity(matrix: sparse.csr_array) -> sparse.csr_array:
            return flag_matrix(
                np.repeat(self.owners, np.diff(matrix.indptr)), matrix.indices, len(self.names)
            )

        return Bags(*map(by_entity, self.index.bags))

    @cached_property
    def word_necessity(self) -> Floats:
        """For each word, the share of an entity's names that have it, among the entities that use it.

        Synonyms often leave out `disease`, and seldom `hereditary`. A rare word gets about one half.
        """
        shares = (1 / self.name_counts[self.owners]) @ self.index.bags.words
        entities = np.bincount(self.entity_bags.words.indices, minlength=COLUMNS)
        necessity: Floats = ((shares + 1.5) / (entities + 3)).astype(np.float32)
        return necessity


def flat_names(names: Names) -> list[str]:
    return list(chain.from_iterable(names.values()))
