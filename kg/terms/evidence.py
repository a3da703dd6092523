"""The candidate names of terms, and the features of each pair of a term and a name."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kg.matching import Ints
from kg.terms.bags import COLUMNS, NUMBER_COLUMNS, Bags, flag_matrix, pair_columns
from kg.terms.index import Encode, Floats, Hits, NameIndex, unit
from kg.terms.memory import NO_MATCH, Memory
from kg.terms.term import Term
from kg.terms.vocabulary import Vocabulary

NAMES_BY_GRAMS = 40
NAMES_BY_VECTORS = 20
"""How many names each search finds for a term. The searches of a `Memory` find half as many."""

_IS_NUMBER = (np.arange(COLUMNS) < NUMBER_COLUMNS).astype(np.float32)


class Overlap:
    """What the term and the name of each hit share, and what each has alone."""

    def __init__(self, terms: Bags, index: NameIndex, hits: Hits) -> None:
        term_words = terms.words[hits[0]]
        name_words = index.bags.words[hits[1]]
        self.shared_words = term_words.multiply(name_words)
        self.missing_words = term_words - self.shared_words
        """The term's words that the name lacks."""
        self.extra_words = name_words - self.shared_words
        self.name_size = name_words @ index.word_weights + 1e-6
        self.word_cosine = _cosines(self.shared_words, term_words, name_words, index.word_weights)

        term_grams = terms.grams[hits[0]]
        name_grams = index.bags.grams[hits[1]]
        shared_grams = term_grams.multiply(name_grams)
        self.gram_cosine = _cosines(shared_grams, term_grams, name_grams, index.gram_weights)
        self.term_covered = _share(shared_grams, term_grams, index.gram_weights)
        self.name_covered = _share(shared_grams, name_grams, index.gram_weights)
        self.is_exact = np.minimum(self.word_cosine, self.gram_cosine) > 0.9999


class Evidence:
    """The pairs are sorted by term, and then by name. So the names of one entity are side by side.

    A *choice* is a term with a candidate entity. It has one or more pairs.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        vocabulary: Vocabulary,
        encode: Encode | None = None,
        memory: Memory | None = None,
        own_documents: Ints | None = None,
    ) -> None:
        """`own_documents` are given for training terms. Nothing is remembered from a term's own document."""
        self.terms = terms
        self._vocabulary = vocabulary
        self._memory = memory
        self._own_documents = own_documents
        texts = [term.text for term in terms]
        self._bags = Bags.of(texts)
        self._vectors = None
        if encode:
            assert vocabulary.index.centre is not None
            self._vectors = unit(encode(texts) - vocabulary.index.centre)

        searches = self._search(vocabulary.index, 1)
        if memory:
            term, alias, _ = self._remembered
            searches.append((term, vocabulary.main_names[memory.entities[alias]]))
        self.term, self.name = _distinct(searches)
        self.entity = vocabulary.owners[self.name]
        self._choice_keys, self.choice = np.unique(self.term << 32 | self.entity, return_inverse=True)
        self.choice_terms = self._choice_keys >> 32
        self.choice_entities = self._choice_keys & 0xFFFFFFFF
        self._overlap = Overlap(self._bags, vocabulary.index, (self.term, self.name))

    @cached_property
    def features(self) -> dict[str, Floats]:
        """A value for each pair. docs/normalizing.md says what they mean."""
        features = self._spelling_features() | self._entity_features()
        if self._vectors is not None:
            features["vector"] = self._vocabulary.index.cosines(self._vectors, (self.term, self.name))
        features["consensus"] = self._consensus(8 * features["gram_cosine"] + 6 * features.get("vector", 0))
        if self._memory:
            features |= self._memory_features(self._memory)
        return {name: np.asarray(values, np.float32) for name, values in features.items()}

    @cached_property
    def word_features(self) -> sparse.csr_array:
        """[pairs, columns]: which words are shared, missing and extra, and which stands in for which.

        Training can so learn that `肿瘤` in a term is `病损` in a name, and that `左侧` means nothing.
        """
        overlap = self._overlap
        pairs = []
        columns = []
        for kind, words in enumerate((overlap.shared_words, overlap.extra_words, overlap.missing_words)):
            cells = words.tocoo()
            pairs.append(cells.row)
            columns.append(pair_columns(cells.col, np.full(cells.nnz, COLUMNS + kind)))
        missing = overlap.missing_words.tocoo()
        stand_ins = overlap.extra_words[missing.row].tocoo()
        pairs.append(missing.row[stand_ins.row])
        columns.append(pair_columns(missing.col[stand_ins.row], stand_ins.col))
        return flag_matrix(np.concatenate(pairs), np.concatenate(columns), len(self.term))

    def closeness(self) -> dict[str, Floats]:
        """For each term, how near any name or remembered term comes to it, by each measure."""
        features = self.features
        measures = {name: features[name] for name in ("gram_cosine", "vector") if name in features}
        for name, values in measures.items():
            measures[name] = np.maximum(values, features.get(f"alias_{name}", 0))
        return {name: largest(values, self.term, len(self.terms)) for name, values in measures.items()}

    def shares(self, log_odds: Floats) -> Floats:
        """The softmax over each term's pairs, summed for each choice."""
        odds = np.exp(log_odds - largest(log_odds, self.term, len(self.terms), -np.inf)[self.term])
        shares = np.bincount(self.choice, odds / np.bincount(self.term, odds)[self.term])
        return shares.astype(np.float32)

    def _search(self, index: NameIndex, divisor: int) -> list[Hits]:
        searches = [index.nearest_by_grams(self._bags, NAMES_BY_GRAMS // divisor)]
        if self._vectors is not None:
            searches.append(index.nearest_by_vectors(self._vectors, NAMES_BY_VECTORS // divisor))
        return searches

    @cached_property
    def _remembered(self) -> tuple[Ints, Ints, Ints]:
        """Pairs of a term and an alias that is near it, and the number of documents that use the alias."""
        assert self._memory
        term, alias = _distinct(self._search(self._memory.index, 2))
        counts = self._memory.alias_counts(alias, self._documents_of(term))
        usable = (counts > 0) & (self._memory.entities[alias] != NO_MATCH)
        return term[usable], alias[usable], counts[usable]

    def _documents_of(self, terms: Ints) -> Ints | None:
        return None if self._own_documents is None else self._own_documents[terms]

    def _spelling_features(self) -> dict[str, NDArray[Any]]:
        overlap = self._overlap
        extra = overlap.extra_words
        weights = self._vocabulary.index.word_weights
        extra_cells = extra.tocoo()
        is_verbatim = overlap.is_exact.copy()
        for pair in np.flatnonzero(is_verbatim).tolist():
            name = self._vocabulary.texts[self.name[pair]]
            is_verbatim[pair] = name.casefold() == self.terms[self.term[pair]].text.casefold()
        context_numbers: dict[str, int] = {}
        contexts = np.array(
            [context_numbers.setdefault(context, len(context_numbers)) for _, context in self.terms]
        )
        return {
            "word_cosine": overlap.word_cosine,
            "gram_cosine": overlap.gram_cosine,
            "term_covered": overlap.term_covered,
            "name_covered": overlap.name_covered,
            "exact": overlap.is_exact,
            "verbatim": is_verbatim,
            "name_size": np.log1p(overlap.name_size),
            "nothing_extra": np.diff(extra.indptr) == 0,
            "rarest_extra": largest(weights[extra_cells.col], extra_cells.row, len(self.term)) / 10,
            "extra_number": extra @ _IS_NUMBER > 0,
            "missing_number": overlap.missing_words @ _IS_NUMBER > 0,
            "missing": np.log1p(np.diff(overlap.missing_words.indptr)),
            "missing_necessary": np.log1p(overlap.missing_words @ self._vocabulary.word_necessity),
            "extra_in_context": self._extra_found(Bags.of(list(context_numbers)).words, contexts[self.term]),
        }

    def _entity_features(self) -> dict[str, NDArray[Any]]:
        vocabulary = self._vocabulary
        grams = self._bags.grams[self.choice_terms]
        shared = grams.multiply(vocabulary.entity_bags.grams[self.choice_entities])
        return {
            "term_in_entity": _share(shared, grams, vocabulary.index.gram_weights)[self.choice],
            "main_name": vocabulary.main_names[self.entity] == self.name,
            "name_count": np.log(vocabulary.name_counts[self.entity]),
        }

    def _consensus(self, rough_log_odds: Floats) -> Floats:
        """How much the likely entities use the name's extra words. This is pseudo-relevance feedback.

        The entities near `nephropathy` have `kidney` and `disease` among their words. So those extra words
        cost `Kidney Diseases` little, but `AIDS` costs `AIDS Nephropathy` much.
        """
        odds = largest(np.exp(rough_log_odds), self.choice, len(self.choice_terms))
        shares = (odds / np.bincount(self.choice_terms, odds)[self.choice_terms]).astype(np.float32)
        shape = len(self.terms), len(self._vocabulary.names)
        likely = sparse.csr_array((shares, (self.choice_terms, self.choice_entities)), shape=shape)
        return self._extra_found(likely @ self._vocabulary.entity_bags.words, self.term)

    def _extra_found(self, words: sparse.csr_array, rows: Ints) -> Floats:
        """The share of each pair's name that its term lacks, but that its row of `words` has."""
        extra = self._overlap.extra_words.tocoo()
        if not extra.nnz or not words.nnz:
            return np.zeros(len(rows), np.float32)
        words.sum_duplicates()  # This sorts each row, so that SciPy can search it.
        found = words[rows[extra.row], extra.col] * self._vocabulary.index.word_weights[extra.col]
        shares: Floats = np.bincount(extra.row, found, len(rows)) / self._overlap.name_size
        return shares

    def _memory_features(self, memory: Memory) -> dict[str, NDArray[Any]]:
        term, alias, counts = self._remembered
        choice = self._choice_keys.searchsorted(term << 32 | memory.entities[alias])
        choices = len(self._choice_keys)
        overlap = Overlap(self._bags, memory.index, (term, alias))
        of_aliases: dict[str, NDArray[Any]] = {
            "alias_found": np.ones(len(alias)),
            "alias_gram_cosine": overlap.gram_cosine,
            "alias_term_covered": overlap.term_covered,
            "alias_covered": overlap.name_covered,
            "alias_exact": overlap.is_exact,
            "alias_count": overlap.is_exact * np.log(counts),
        }
        if self._vectors is not None:
            of_aliases["alias_vector"] = memory.index.cosines(self._vectors, (term, alias))
        features: dict[str, NDArray[Any]] = {
            name: largest(values, choice, choices) for name, values in of_aliases.items()
        }
        features["alias_votes"] = np.log1p(np.bincount(choice, counts * overlap.gram_cosine**3, choices))
        entity_counts = memory.entity_counts(self.choice_entities, self._documents_of(self.choice_terms))
        features |= {"entity_count": np.log1p(entity_counts), "entity_seen": entity_counts > 0}
        return {name: values[self.choice] for name, values in features.items()}


def largest(values: Floats, groups: Ints, group_count: int, least: float = 0) -> Floats:
    """The largest value of each group, or `least` if that is larger."""
    result = np.full(group_count, least, np.float32)
    np.maximum.at(result, groups, values.astype(np.float32))
    return result


def _distinct(searches: Sequence[Hits]) -> Hits:
    keys = np.unique(np.concatenate([terms << 32 | names for terms, names in searches]))
    return keys >> 32, keys & 0xFFFFFFFF


def _share(part: sparse.csr_array, whole: sparse.csr_array, weights: Floats) -> Floats:
    shares: Floats = part @ weights / (whole @ weights + 1e-6)
    return shares


def _cosines(
    shared: sparse.csr_array, first: sparse.csr_array, second: sparse.csr_array, weights: Floats
) -> Floats:
    squares = weights**2
    cosines: Floats = shared @ squares / np.sqrt((first @ squares) * (second @ squares) + 1e-6)
    return cosines
