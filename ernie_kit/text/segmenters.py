"""Chinese word segmenters: what is asked of one, and those besides `kg.chinese.Jieba`."""

import contextlib
import importlib
import io
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import Any, Protocol

import numpy as np

from kg.errors import InputError


class Segmenter(Protocol):
    """A plugin of the `ernie_kit.segmenters` group."""

    def __init__(self, words: Iterable[str]) -> None:
        """`words` are the user's own, to be kept whole if it can."""

    def cut(self, text: str) -> Sequence[str]:
        """Words that join back into `text`, which is runs of Chinese characters parted by spaces."""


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
    """The control: words about as long as real ones, at random. The same text is always cut the same way."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        pass

    def cut(self, text: str) -> Sequence[str]:
        def cut(run: str) -> list[str]:
            edges = (
                np.flatnonzero(np.random.default_rng(zlib.crc32(run.encode())).random(len(run) - 1) < 0.6) + 1
            )
            return [run[start:end] for start, end in pairwise([0, *edges.tolist(), len(run)])]

        return _run_by_run(text, cut)


_LONGEST_RUN = 1000


def _run_by_run(text: str, cut: Callable[[str], Sequence[str]]) -> list[str]:
    """So that a text's words do not depend on its neighbours. Only the lengths of `cut`'s words are used."""

    @cache
    def words(run: str) -> list[str]:
        parts = (cut(run[start : start + _LONGEST_RUN]) for start in range(0, len(run), _LONGEST_RUN))
        ends = np.cumsum([len(word) for word in chain.from_iterable(parts)]).tolist()
        return [word for a, b in pairwise([0, *ends, len(run)]) if (word := run[a:b])]

    return list(chain.from_iterable([" ", *words(run)] for run in text.split(" ")))[1:]


def _import(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'The segmenter needs {module.split(".")[0]}. In the checkout, run: pip install ".[segmenters]"'
        ) from error
