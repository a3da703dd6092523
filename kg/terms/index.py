"""The search for the names that are nearest to a term, by their n-grams and by their vectors."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import loky
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from kg.manifest import reading
from kg.matching import Ints
from kg.terms.bags import COLUMNS, Bags

Floats = NDArray[np.float32]
Hits = tuple[Ints, Ints]
"""Pairs of a term's index and a name's index."""
Encode = Callable[[Sequence[str]], Floats]
"""Gives each text a vector of length 1."""

VERSION = 1
"""It must rise when the bags of a text change, because saved indexes hold their columns. A trained
linker's indexes and word weights would then need a migration."""

_NAMES_AT_ONCE = 32_768
_TERMS_AT_ONCE = 128
_HITS_AT_ONCE = 1024


class NameIndex:
    """The bags of a list of names, and their vectors if there is an encoder."""

    def __init__(
        self, bags: Bags, vectors: NDArray[np.float16] | None = None, centre: Floats | None = None
    ) -> None:
        self.bags = bags
        self.vectors = vectors
        self.centre = centre

    @classmethod
    def build(cls, names: Sequence[str], encode: Encode | None = None, centre: Floats | None = None) -> Self:
        """The `centre` is taken from every vector. By default it is the mean of the names' vectors.

        Without that step, many encoders give a high cosine to any two texts.
        """
        if not encode or not names:
            return cls(Bags.of(names))
        starts = range(0, len(names), _NAMES_AT_ONCE)
        first = encode(names[:_NAMES_AT_ONCE])
        vectors = np.empty((len(names), first.shape[1]), np.float16)
        for start in starts:
            block = encode(names[start : start + _NAMES_AT_ONCE]) if start else first
            vectors[start : start + _NAMES_AT_ONCE] = block
        if centre is None:
            # The mean of a few names is one of them, nearly. So it is shrunk towards zero.
            centre = vectors.sum(0, np.float32) / (len(names) + 10)
        for start in starts:
            vectors[start : start + _NAMES_AT_ONCE] = unit(vectors[start : start + _NAMES_AT_ONCE] - centre)
        return cls(Bags.of(names), vectors, centre)

    def __len__(self) -> int:
        return int(self.bags.words.shape[0])

    @cached_property
    def word_weights(self) -> Floats:
        return _inverse_frequencies(self.bags.words)

    @cached_property
    def gram_weights(self) -> Floats:
        return _inverse_frequencies(self.bags.grams)

    def nearest_by_grams(self, terms: Bags, count: int) -> Hits:
        """For each term, the names with the highest cosine of TF-IDF vectors."""
        queries = self._unit_rows(terms.grams)
        threads = loky.cpu_count() if queries.shape[0] >= _TERMS_AT_ONCE else 1
        found = sp_matmul_topn(queries, self._postings, min(count, len(self)), n_threads=threads).tocoo()
        return found.row.astype(np.int64), found.col.astype(np.int64)

    def nearest_by_vectors(self, terms: Floats, count: int) -> Hits:
        """For each term, the names with the highest cosine. The search is exact."""
        assert self.vectors is not None
        cosines = []
        names = []
        for first in range(0, len(self), _NAMES_AT_ONCE):
            block = self.vectors[first : first + _NAMES_AT_ONCE].astype(np.float32)
            groups = np.split(terms, range(_TERMS_AT_ONCE, len(terms), _TERMS_AT_ONCE))
            block_cosines, block_names = zip(
                *(_largest(group @ block.T, count) for group in groups), strict=True
            )
            cosines.append(np.vstack(block_cosines))
            names.append(first + np.vstack(block_names))
        _, best = _largest(np.hstack(cosines), count)
        nearest = np.take_along_axis(np.hstack(names), best, axis=1)
        return np.repeat(np.arange(len(terms)), nearest.shape[1]), nearest.ravel()

    def cosines(self, terms: Floats, hits: Hits) -> Floats:
        assert self.vectors is not None
        cosines = np.empty(len(hits[0]), np.float32)
        for start in range(0, len(cosines), _HITS_AT_ONCE):
            part = slice(start, start + _HITS_AT_ONCE)
            cosines[part] = np.vecdot(terms[hits[0][part]], self.vectors[hits[1][part]].astype(np.float32))
        return cosines

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        if self.vectors is not None:
            arrays = {"vectors": self.vectors, "centre": self.centre}
        for name, matrix in self.bags._asdict().items():
            arrays |= {f"{name}.bounds": matrix.indptr, f"{name}.columns": matrix.indices}
        safetensors.numpy.save_file(arrays, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path):
            arrays: Mapping[str, Any] = safetensors.numpy.load_file(path)
            matrices = [_matrix(arrays[f"{name}.columns"], arrays[f"{name}.bounds"]) for name in Bags._fields]
        return cls(Bags(*matrices), arrays.get("vectors"), arrays.get("centre"))

    @cached_property
    def _postings(self) -> sparse.csr_matrix:
        """[n-grams, names]."""
        return self._unit_rows(self.bags.grams).T.tocsr()

    def _unit_rows(self, grams: sparse.csr_array) -> sparse.csr_matrix:
        """The search library takes SciPy's matrices, and not its arrays."""
        lengths = np.sqrt(grams @ self.gram_weights**2)
        values = self.gram_weights[grams.indices] / np.repeat(lengths, np.diff(grams.indptr))
        return sparse.csr_matrix((values, grams.indices, grams.indptr), shape=grams.shape)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return scaled


def _inverse_frequencies(matrix: sparse.csr_array) -> Floats:
    counts = np.bincount(matrix.indices, minlength=COLUMNS)
    weights: Floats = (1 + np.log((1 + matrix.shape[0]) / (1 + counts))).astype(np.float32)
    return weights


def _largest(values: Floats, count: int) -> tuple[Floats, Ints]:
    """The largest values of each row, in no order, and their columns."""
    count = min(count, values.shape[1])
    columns = np.argpartition(values, -count, axis=1)[:, -count:].copy()
    return np.take_along_axis(values, columns, axis=1), columns


def _matrix(columns: Ints, bounds: Ints) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, bounds), shape=(len(bounds) - 1, COLUMNS)
    )
