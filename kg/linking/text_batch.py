"""Several texts as one, so that each step of linking handles all of them in one pass."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from kg.characters import CAPITAL, LETTER, fold, kinds, to_codes
from kg.function_words import FUNCTION_WORDS
from kg.linking.word_table import SpanHasher, WordTable
from kg.matching import Flags, Ints

BATCH_CHARACTERS = 200_000

_FUNCTION_WORDS = WordTable.of(FUNCTION_WORDS)


def batches(texts: Sequence[str]) -> Iterator[slice]:
    """Cut the texts into slices whose arrays are small enough for the processor's cache."""
    first = 0
    size = 0
    for index, text in enumerate(texts):
        size += len(text) + 2
        if size >= BATCH_CHARACTERS or index == len(texts) - 1:
            yield slice(first, index + 1)
            first = index + 1
            size = 0


class TextBatch:
    """Several texts, each followed by a blank line. A text of the batch is called a page.

    So an array of characters may be read two places past either end of any page: position -1 is a line break.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.text = "\n\n".join([*texts, ""])
        self.starts = np.cumsum([0, *(len(text) + 2 for text in texts)])
        self.codes = to_codes(self.text)
        self.kinds = kinds(self.codes)
        self.folded = fold(self.codes)
        self._pages = np.repeat(np.arange(len(texts)), np.diff(self.starts))
        self._capitals = np.cumsum(np.append(False, self.kinds == CAPITAL), dtype=np.int32)
        self.caseless = self.capitals(self.starts[:-1], self.starts[1:]) == 0
        """Whether each page has no capital at all."""

    @cached_property
    def hashes(self) -> SpanHasher:
        return SpanHasher(self.folded)

    @cached_property
    def word_starts(self) -> Ints:
        """The start of each word of a script that has spaces."""
        return self._word_edges[::2]

    @cached_property
    def word_ends(self) -> Ints:
        return self._word_edges[1::2]

    @cached_property
    def _word_edges(self) -> Ints:
        return np.flatnonzero(np.diff(self.kinds >= LETTER, prepend=False))

    def page_at(self, characters: Ints) -> Ints:
        """The index of the page that holds each of these character positions."""
        return self._pages[characters]

    def capitals(self, start: Ints, end: Ints) -> Ints:
        """The number of capital letters in each span."""
        return np.subtract(self._capitals[end], self._capitals[start], dtype=np.int64)

    def is_function_word(self, start: Ints, end: Ints) -> Flags:
        return _FUNCTION_WORDS.has(self.hashes(start, end))

    def has_at(self, start: Ints, words: str) -> Flags:
        """Whether the folded text has `words` at each position."""
        rows = np.arange(len(start))
        for offset, character in enumerate(words):
            rows = rows[self.folded.take(start[rows] + offset, mode="wrap") == ord(character)]
        found = np.zeros(len(start), dtype=bool)
        found[rows] = True
        return found

    def follows(self, start: Ints, words: str) -> Flags:
        """Whether `words`, in any letter case, come just before each position and start a word."""
        first = start - len(words)
        return self.has_at(first, words) & (self.kinds.take(first - 1, mode="wrap") < LETTER)

    def is_negated(self, start: Ints) -> Flags:
        """Whether each position follows `non-`. A `non-smoker` is not a smoker."""
        return self.follows(start, "non-")

    def places(self, words: str, page: int) -> Iterator[int]:
        """Yield each position at which the page has exactly these characters."""
        start, end = self.starts[page : page + 2].tolist()
        while (start := self.text.find(words, start, end)) >= 0:
            yield start
            start += len(words)

    def starts_sentence(self, start: Ints) -> Flags:
        """Whether each position starts a line or follows a full stop. Any word has a capital there."""
        before = self.codes[start - 1]
        follows_stop = (before == ord(" ")) & np.isin(self.codes[start - 2], to_codes(".!?"))
        starts: Flags = follows_stop | (before == ord("\n"))
        return starts
