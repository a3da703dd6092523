"""Chinese word segmenters, and the view of a text that they are given."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import rjieba

from kg.characters import HAN, Codes, kinds, to_text
from masking.spans import Ints, Spans


class Segmenter(Protocol):
    """A plugin of the `ernie_kit.segmenters` group."""

    def __init__(self, words: Iterable[str]) -> None:
        """`words` are the user's own, to be kept whole."""

    def cut(self, text: str) -> Sequence[str]:
        """Words that join back into `text`."""


class Jieba:
    """jieba's dictionary and most-probable-path algorithm, with its guessing of new words (HMM) off."""

    def __init__(self, words: Iterable[str]) -> None:
        self._jieba = rjieba.Jieba()
        for word in words:
            if not self._jieba.has_word(word):
                self._jieba.add_word(word, None, None)

    def cut(self, text: str) -> Sequence[str]:
        return self._jieba.cut(text, False)


class ChineseRuns:
    """A text's runs of Chinese characters, parted by spaces.

    Segmenters see only this, so Latin words, digits and symbols are cut alike whichever one is used.
    """

    def __init__(self, codes: Codes) -> None:
        han = kinds(codes) == HAN
        self._origin: Ints = np.flatnonzero(han | np.diff(han, prepend=False))
        self.text = to_text(np.where(han, codes, np.uint32(ord(" ")))[self._origin])

    def locate(self, words: Sequence[str]) -> Spans:
        """Where the words of `self.text` lie in the original text."""
        sizes = np.fromiter(map(len, words), dtype=np.int64, count=len(words))
        if sizes.sum() != len(self.text):
            raise ValueError("A segmenter's words must join back into its text, spaces included.")
        ends = np.cumsum(sizes)
        return np.stack([self._origin[ends - sizes], self._origin[ends - 1] + 1], axis=1)
