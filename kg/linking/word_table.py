"""Looking up many spans of a text in a table of words, without making a string of each span."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kg.characters import Codes, to_codes
from kg.matching import Flags, Ints

Hashes = NDArray[np.uint64]

_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 1 << 64)


@lru_cache(maxsize=1)
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    """The first `2 ** bits` powers of the base, and those of its inverse."""
    powers, inverses = (
        np.full(1 << bits, base, np.uint64).cumprod(dtype=np.uint64) for base in (_BASE, _INVERSE)
    )
    return powers, inverses


class SpanHasher:
    """Gives spans with the same characters the same polynomial hash, of 64 bits."""

    def __init__(self, codes: Codes) -> None:
        powers, self._shifts = _powers(max(len(codes).bit_length(), 19))
        self._sums = np.zeros(len(codes) + 1, np.uint64)
        np.cumsum(codes * powers[: len(codes)], out=self._sums[1:])

    def __call__(self, start: Ints, end: Ints) -> Hashes:
        return (self._sums[end] - self._sums[start]) * self._shifts[start]


class WordTable:
    """A number for each word. To look up the spans of a folded text, give the words in folded form."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        self._given = numbers

    @cached_property
    def _rows(self) -> tuple[Hashes, Ints]:
        """The sorted hashes and their numbers. One more row is for a hash that is greater than all."""
        edges = np.cumsum([0, *map(len, self._given)])
        hashes = SpanHasher(to_codes("".join(self._given)))(edges[:-1], edges[1:])
        order = np.argsort(hashes)
        numbers = np.fromiter(self._given.values(), np.int64)
        return np.append(hashes[order], np.uint64(0)), np.append(numbers[order], 0)

    @classmethod
    def of(cls, words: Iterable[str]) -> Self:
        return cls(dict.fromkeys(words, 1))

    def get(self, hashes: Hashes) -> Ints:
        """The number of each word, or 0 for a word that is not in the table."""
        known, numbers = self._rows
        rows = np.searchsorted(known[:-1], hashes)
        found: Ints = numbers[rows] * (known[rows] == hashes)
        return found

    def has(self, hashes: Hashes) -> Flags:
        return self.get(hashes) > 0


def is_among(values: NDArray[Any], wanted: NDArray[Any]) -> Flags:
    """The same as `np.isin`, which is several times slower on large keys."""
    if not len(wanted):
        return np.zeros(len(values), dtype=bool)
    wanted = np.sort(wanted)
    found: Flags = wanted.take(np.searchsorted(wanted, values), mode="clip") == values
    return found
