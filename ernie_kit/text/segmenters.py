"""What the tokenizer asks of a Chinese word segmenter. The built-in one is `kg.chinese.Jieba`."""

from collections.abc import Iterable, Sequence
from typing import Protocol


class Segmenter(Protocol):
    """A plugin of the `ernie_kit.segmenters` group."""

    def __init__(self, words: Iterable[str]) -> None:
        """`words` are the user's own, to be kept whole."""

    def cut(self, text: str) -> Sequence[str]:
        """Words that join back into `text`."""
