"""Terms as bags of words and of character n-grams. A hash gives each word or n-gram its column."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kg.characters import HAN, LETTER, fold, kinds, to_codes, to_text
from kg.matching import Ints

COLUMN_BITS = 20
COLUMNS = 1 << COLUMN_BITS
NUMBER_COLUMNS = 1 << 12
"""The first columns of the words are for numbers alone, because a wrong number makes another entity."""

_TEXTS_AT_ONCE = 50_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5", "vi": "6", "vii": "7", "viii": "8", "ix": "9"}
_ROMAN_NUMERAL = re.compile(rf"(?<![a-z])(?:{'|'.join(_ROMAN)})(?![a-z])")
_ROMAN_SIGN = re.compile("[Ⅰ-Ⅸⅰ-ⅸ]")
_SPELLINGS = (
    (re.compile("[\u0300-\u036f]"), ""),
    (re.compile(r"'s\b"), ""),
    (re.compile(r"ies\b(?<=[a-z]{5})"), "y"),
    (re.compile(r"s\b(?<=[a-z]{2}[a-hj-rtv-z]s)"), ""),
    (re.compile(r"[0-9]+"), r" \g<0> "),
)
"""These remove a separate accent, a possessive and a plural ending, and set numbers apart from letters."""

Hashes = NDArray[np.uint64]


class Bags(NamedTuple):
    """Two matrices of zeros and ones, with a row for each text."""

    words: sparse.csr_array
    """Each Chinese character counts as a word."""
    grams: sparse.csr_array
    """The character trigrams of each word. In Chinese, single characters and pairs of characters."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Bags":
        starts = range(0, max(len(texts), 1), _TEXTS_AT_ONCE)
        parts = [_bags(texts[start : start + _TEXTS_AT_ONCE]) for start in starts]
        return cls(*(sparse.vstack(matrices, format="csr") for matrices in zip(*parts, strict=True)))


def pair_columns(first: NDArray[np.integer], second: NDArray[np.integer]) -> Ints:
    """A column for each pair of numbers."""
    return _columns(first.astype(np.uint64) * _MULTIPLIER + second.astype(np.uint64))


def flag_matrix(rows: Ints, columns: Ints, row_count: int) -> sparse.csr_array:
    """A matrix with a one in each of these cells, however often the cell is given."""
    cells = (rows.astype(np.int32), columns.astype(np.int32))
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), cells), shape=(row_count, COLUMNS))
    matrix.data[:] = 1
    return matrix


def _bags(texts: Sequence[str]) -> Bags:
    codes = to_codes(_plain_lines(texts))
    kind = kinds(codes)
    rows = np.cumsum(codes == ord("\n")) - 1
    letters = np.where(kind >= LETTER, codes, 0).astype(np.uint64)
    at_letter = np.flatnonzero(letters)
    at_han = np.flatnonzero(kind == HAN)
    at_han_pair = at_han[kind[at_han + 1] == HAN]

    characters = _word_columns(codes[at_han].astype(np.uint64))
    pairs = pair_columns(codes[at_han_pair], codes[at_han_pair + 1])
    trigrams = _columns(letters[at_letter - 1] << 42 | letters[at_letter] << 21 | letters[at_letter + 1])
    at_word, words = _spaced_words(letters, at_letter)
    return Bags(
        flag_matrix(rows[np.r_[at_word, at_han]], np.r_[words, characters], len(texts)),
        flag_matrix(
            rows[np.r_[at_letter, at_han, at_han_pair]], np.r_[trigrams, characters, pairs], len(texts)
        ),
    )


def _plain_lines(texts: Sequence[str]) -> str:
    """The folded texts, with a line break before and after each."""
    lines = "\n".join(["", *(text.replace("\n", " ") for text in texts), ""])
    lines = _ROMAN_SIGN.sub(lambda sign: f" {unicodedata.numeric(sign[0]):.0f} ", lines)
    lines = to_text(fold(to_codes(lines)))
    for pattern, replacement in _SPELLINGS:
        lines = pattern.sub(replacement, lines)
    return _ROMAN_NUMERAL.sub(lambda numeral: _ROMAN[numeral[0]], lines)


def _spaced_words(letters: Hashes, at_letter: Ints) -> tuple[Ints, Ints]:
    """The position and the column of each run of letters or digits."""
    opens_word = letters[at_letter - 1] == 0
    firsts = np.flatnonzero(opens_word)
    place_in_word = np.arange(len(at_letter)) - firsts[np.cumsum(opens_word) - 1]
    powers = np.cumprod(np.full(place_in_word.max(initial=0) + 1, _MULTIPLIER))
    hashes = np.add.reduceat(letters[at_letter] * powers[place_in_word], firsts)
    starts = at_letter[firsts]
    is_number = letters[starts] <= ord("9")
    return starts, np.where(is_number, _columns(hashes) % NUMBER_COLUMNS, _word_columns(hashes))


def _word_columns(hashes: Hashes) -> Ints:
    return NUMBER_COLUMNS + _columns(hashes) % (COLUMNS - NUMBER_COLUMNS)


def _columns(hashes: Hashes) -> Ints:
    mixed = hashes * _MULTIPLIER
    mixed = (mixed ^ mixed >> 32) * _MULTIPLIER
    return (mixed >> 64 - COLUMN_BITS).astype(np.int64)
