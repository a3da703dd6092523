"""The protocol for Chinese word segmenters, and the built-in segmenters other than `kg.chinese.Jieba`."""

import contextlib
import importlib.util
import io
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import Any, Protocol

import numpy as np

from kg.extras import needs_extra


class Segmenter(Protocol):
    """A plugin of the `ernie_kit.segmenters` group."""

    def __init__(self, words: Iterable[str]) -> None:
        """`words` are the user's words. The segmenter keeps them whole if it can."""

    def cut(self, text: str) -> Sequence[str]:
        """Return words whose concatenation is `text`.

        The text is runs of Chinese characters, separated by spaces.
        """


class Thulac:
    """THULAC (Sun et al. 2016): a structured perceptron over characters."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._model = _import("thulac").thulac(seg_only=True)

    def cut(self, text: str) -> Sequence[str]:
        return _run_by_run(text, lambda run: [word for word, _ in self._model.cut(run)])


class SnowNlp:
    """SnowNLP's character-based generative model (Wang et al. 2009)."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._cut = _import("snownlp.seg").single_seg

    def cut(self, text: str) -> Sequence[str]:
        return _run_by_run(text, self._cut)


class RandomWords:
    """A control for experiments, which cuts random words of about the length of real words.

    The same text is always cut in the same way.
    """

    def __init__(self, words: Iterable[str] = ()) -> None:
        pass

    def cut(self, text: str) -> Sequence[str]:
        def cut(run: str) -> list[str]:
            rng = np.random.default_rng(zlib.crc32(run.encode()))
            edges = np.flatnonzero(rng.random(len(run) - 1) < 0.6) + 1
            return [run[start:end] for start, end in pairwise([0, *edges.tolist(), len(run)])]

        return _run_by_run(text, cut)


_LONGEST_RUN = 1000


def _run_by_run(text: str, cut: Callable[[str], Sequence[str]]) -> list[str]:
    """Segment each run of characters separately, so that a text's words do not depend on other texts.

    Only the lengths of the words that `cut` returns are used.
    """

    @cache
    def words(run: str) -> list[str]:
        parts = (cut(run[start : start + _LONGEST_RUN]) for start in range(0, len(run), _LONGEST_RUN))
        ends = np.cumsum([len(word) for word in chain.from_iterable(parts)]).tolist()
        return [word for start, end in pairwise([0, *ends, len(run)]) if (word := run[start:end])]

    return list(chain.from_iterable([" ", *words(run)] for run in text.split(" ")))[1:]


def require_segmenter(name: str) -> None:
    """Fail early if a built-in segmenter's package is missing. An installed package is not imported yet."""
    if name in ("thulac", "snownlp") and importlib.util.find_spec(name) is None:
        _import(name)


def _import(module: str) -> Any:
    with needs_extra("segmenters", "The segmenter"):
        return importlib.import_module(module)
