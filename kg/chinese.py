"""Chinese words, by jieba's dictionary."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import rjieba
from numpy.typing import NDArray

from kg.characters import HAN, HAN_CLASS, Codes, kinds, to_text

Spans = NDArray[np.int64]

LONG_NAME = 5
"""A name this long does not occur by accident, so it matches even across a segmenter's word boundaries."""

EVERYDAY_COUNT = 1000
"""From this count in jieba's dictionary, a common noun starts to look like an everyday word."""

PROPER_NOUN_TAGS = frozenset({"nr", "nrt", "nrfg", "ns", "nt"})
"""jieba's tags for people, places and organisations. `nz` is left out: most of its words are common nouns."""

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
        """The word's count in jieba's dictionary, whose counts add up to about 60 million.

        The result is 0 for a proper noun, and for a word that is not in the dictionary.
        """
        if self.part_of_speech(word) in (None, *PROPER_NOUN_TAGS):
            return 0
        return self._jieba.suggest_freq(word)  # For a known word, jieba suggests the stored count.

    def part_of_speech(self, word: str) -> str | None:
        """The word's tag in jieba's dictionary, or None if the word is not there."""
        return self._jieba.tag(word, False)[0][1] if self._jieba.has_word(word) else None


@cache
def standard_jieba() -> Jieba:
    """One shared `Jieba` with no added words."""
    return Jieba()


class ChineseRuns:
    """The runs of Chinese characters in a text, separated by spaces.

    A segmenter sees only these runs. So Latin words, digits and symbols are split in the same way, whichever
    segmenter is used.
    """

    def __init__(self, codes: Codes) -> None:
        self._is_han = kinds(codes) == HAN
        self._origin = np.flatnonzero(self._is_han | np.diff(self._is_han, prepend=False))
        self.text = to_text(np.where(self._is_han, codes, np.uint32(ord(" ")))[self._origin])

    def locate(self, words: Sequence[str]) -> Spans:
        """The spans, in the original text, of the words that `self.text` was split into."""
        sizes = np.fromiter(map(len, words), dtype=np.int64, count=len(words))
        if sizes.sum() != len(self.text):
            raise ValueError("A segmenter's words must join back into its text, spaces included.")
        ends = np.cumsum(sizes)
        return np.stack([self._origin[ends - sizes], self._origin[ends - 1] + 1], axis=1)

    def cut(self, segment: Callable[[str], Sequence[str]]) -> tuple[Sequence[str], Spans]:
        """Split the runs with `segment`. Return the words, and their spans in the original text."""
        words = segment(self.text) if self.text else []
        return words, self.locate(words)

    def edges(self, words: Spans) -> NDArray[np.bool_]:
        """One flag before each character, and one at the end. It is False only inside a Chinese word."""
        between_chinese = self._is_han[:-1] & self._is_han[1:]
        end_padding = 1 if len(self._is_han) else 0  # In an empty text, the start is also the end.
        edges = np.pad(~between_chinese, (1, end_padding), constant_values=True)
        edges[words] = True
        return edges
