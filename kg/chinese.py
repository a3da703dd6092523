"""Chinese words, by jieba's dictionary."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import rjieba
from numpy.typing import NDArray

from kg.characters import HAN, HAN_CLASS, Codes, kinds, to_text

Spans = NDArray[np.int64]

LONG_NAME = 5
"""A name of this many characters does not occur by accident, so it overrules the segmenter."""

PROPER_NOUN_TAGS = frozenset({"nr", "nrt", "nrfg", "ns", "nt"})
"""People, places and organisations. jieba's `nz` is mostly common nouns."""

_WORD = re.compile(f"[{HAN_CLASS}]{{2,}}")


def dictionary_words(names: Iterable[str]) -> list[str]:
    """The Chinese parts of names, for a segmenter to keep whole."""
    return sorted(set(_WORD.findall(" ".join(names))))


class Jieba:
    """jieba's dictionary and most-probable-path algorithm, with its guessing of new words (HMM) off."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._jieba = rjieba.Jieba()
        for word in words:
            if not self._jieba.has_word(word):
                self._jieba.add_word(word, None, None)

    def cut(self, text: str) -> Sequence[str]:
        return self._jieba.cut(text, False)

    def everyday_count(self, word: str) -> int:
        """The word's count in the dictionary, of about 60 million; 0 if it is a proper noun or not there."""
        if not self._jieba.has_word(word) or self._jieba.tag(word, False)[0][1] in PROPER_NOUN_TAGS:
            return 0
        return self._jieba.suggest_freq(word)  # For a known word, that is its own count.


class ChineseRuns:
    """A text's runs of Chinese characters, parted by spaces.

    Segmenters see only this, so Latin words, digits and symbols are cut alike whichever one is used.
    """

    def __init__(self, codes: Codes) -> None:
        self._han = kinds(codes) == HAN
        self._origin = np.flatnonzero(self._han | np.diff(self._han, prepend=False))
        self.text = to_text(np.where(self._han, codes, np.uint32(ord(" ")))[self._origin])

    def locate(self, words: Sequence[str]) -> Spans:
        """Where the words of `self.text` lie in the original text."""
        sizes = np.fromiter(map(len, words), dtype=np.int64, count=len(words))
        if sizes.sum() != len(self.text):
            raise ValueError("A segmenter's words must join back into its text, spaces included.")
        ends = np.cumsum(sizes)
        return np.stack([self._origin[ends - sizes], self._origin[ends - 1] + 1], axis=1)

    def cut(self, segment: Callable[[str], Sequence[str]]) -> tuple[Sequence[str], Spans]:
        """The words, and where they lie."""
        words = segment(self.text) if self.text else []
        return words, self.locate(words)

    def edges(self, words: Spans) -> NDArray[np.bool_]:
        """Before each character, and at the end: False inside a Chinese word, and True elsewhere."""
        edges = np.pad(~(self._han[:-1] & self._han[1:]), (1, len(self._han) > 0), constant_values=True)
        edges[words] = True
        return edges
