"""Finds phrases without a model: sequences of words that occur together far more often than by chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ernie_kit.text.encoding import Encoding
from ernie_kit.text.marks import ENTITY, PHRASE, SENTENCE_START, Marks, has, mark_spans, word_spans
from kg.characters import fold, to_codes
from kg.function_words import FUNCTION_WORDS
from masking.spans import Ints, Spans, count_inside, first_come, lengths, positions

Keys = NDArray[np.uint64]
"""A hash for each word. It is 0 for a word that cannot be in a phrase, and odd for a function word."""

LONGEST = 4
"""The largest number of words in a phrase."""
LEAST_ASSOCIATION = 0.4
WORD_BONUS = 0.1
"""This is added to a phrase's score for each of its words, so that `world heritage site` wins over its part
`heritage site`, whose association is slightly stronger.
"""
SMALL_CORPUS = 20_000
"""A phrase must occur twice in a corpus with fewer words than this, and three times in any other."""

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def word_keys(encoding: Encoding, marks: Marks) -> Keys:
    """Hash each word's case-folded characters. Punctuation, numbers and words in marked spans get 0."""
    words = word_spans(marks)
    characters = encoding.character_spans(words)
    codes = fold(to_codes(encoding.text))
    keys = _hash(codes, characters)
    keys |= np.isin(keys, _function_keys())
    has_no_letter = count_inside(characters, np.strings.isalpha(codes.view("<U1"))) == 0
    keys[has_no_letter | has(marks[words[:, 0]], ENTITY | PHRASE)] = 0
    return keys


@dataclass(frozen=True)
class Collocations:
    """The phrases of a corpus, scored by normalised pointwise mutual information (Bouma 2009).

    For n words, `npmi = log(p(w1…wn) / (p(w1)…p(wn))) / (-(n - 1) log p(w1…wn))`: 0 by chance, and 1 for
    words that only occur together.
    """

    hashes: Keys
    scores: NDArray[np.float64]

    @classmethod
    def mine(cls, keys: Keys, marks: Marks) -> "Collocations":
        words, counts = np.unique(keys, return_counts=True)
        hashes = []
        scores = []
        for size, starts, ngrams in _candidates(keys, marks, word_spans(marks)):
            distinct, first, ngram_counts = np.unique(ngrams, return_index=True, return_counts=True)
            frequent = ngram_counts >= (2 if len(keys) < SMALL_CORPUS else 3)
            members = keys[starts[first[frequent], None] + np.arange(size)]
            log_independent = np.log(counts[np.searchsorted(words, members)] / len(keys)).sum(axis=1)
            log_joint = np.log(ngram_counts[frequent] / len(keys))
            npmi = (log_joint - log_independent) / (-(size - 1) * log_joint)
            hashes.append(distinct[frequent][npmi >= LEAST_ASSOCIATION])
            scores.append(npmi[npmi >= LEAST_ASSOCIATION])
        order = np.argsort(np.concatenate(hashes))
        return cls(np.concatenate(hashes)[order], np.concatenate(scores)[order])

    def __len__(self) -> int:
        return len(self.hashes)

    def mark(self, keys: Keys, marks: Marks) -> None:
        """Mark the phrases that occur. Where they overlap, the strongest wins."""
        if not len(self):
            return
        words = word_spans(marks)
        found = []
        strength = []
        for size, starts, ngrams in _candidates(keys, marks, words):
            indices = np.searchsorted(self.hashes, ngrams) % len(self)
            known = self.hashes[indices] == ngrams
            found.append(np.stack([starts[known], starts[known] + size], axis=1))
            strength.append(self.scores[indices[known]] + size * WORD_BONUS)
        spans = np.concatenate(found)[np.argsort(-np.concatenate(strength), kind="stable")]
        spans = spans[first_come(spans, len(keys))]
        mark_spans(marks, np.stack([words[spans[:, 0], 0], words[spans[:, 1] - 1, 1]], axis=1), PHRASE)


def _candidates(keys: Keys, marks: Marks, words: Spans) -> Iterator[tuple[int, Ints, Keys]]:
    """For each n-gram size, yield the size, and the first word and the hash of each candidate phrase.

    A candidate lies within one sentence, and starts and ends with a content word.
    """
    is_content = (keys != 0) & (keys & 1 == 0)
    can_continue = np.append((keys != 0) & ~has(marks[words[:, 0]], SENTENCE_START), False)
    starts = np.flatnonzero(is_content)
    ngrams = keys[starts]
    for size in range(2, LONGEST + 1):
        grows = can_continue[starts + size - 1]
        starts = starts[grows]
        ngrams = _scramble(ngrams[grows]) + keys[starts + size - 1]
        ends_in_content = is_content[starts + size - 1]
        yield size, starts[ends_in_content], ngrams[ends_in_content]


def _hash(codes: NDArray[np.uint32], spans: Spans) -> Keys:
    """Hash the characters of each span to an even number."""
    indices = positions(spans)
    sizes = lengths(spans)
    index_in_span = (indices - np.repeat(spans[:, 0], sizes)).astype(np.uint64)
    character_hashes = _scramble(index_in_span << np.uint64(21) | codes[indices])
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(character_hashes)])
    ends = np.cumsum(sizes)
    keys: Keys = (sums[ends] - sums[ends - sizes]) << np.uint64(1)
    return keys


def _scramble(values: Keys) -> Keys:
    for _ in range(2):
        values = values * _MULTIPLIER
        values ^= values >> np.uint64(31)
    return values


@cache
def _function_keys() -> Keys:
    words = sorted(FUNCTION_WORDS)
    ends = np.cumsum([len(word) for word in words])
    return _hash(to_codes("".join(words)), np.stack([np.append(0, ends[:-1]), ends], axis=1))
