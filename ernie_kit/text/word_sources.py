"""Several segmenters' words, aligned to tokens by their offsets."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cache, partial
from itertools import chain, pairwise, repeat

import numpy as np

from ernie_kit.plugins import segmenter_class
from ernie_kit.text.encoding import Encoding
from ernie_kit.text.segmenters import Segmenter
from kg.characters import to_codes
from kg.chinese import ChineseRuns
from masking.spans import Ints

PART = 20_000
"""The characters that a worker takes at once."""


def word_bits(encoding: Encoding, segmenters: Sequence[str]) -> Ints:
    """Return an integer for each token, in which bit s is set if segmenter s starts a word there.

    All segmenters agree outside Chinese text.
    """
    chinese = ChineseRuns(to_codes(encoding.text))
    bits = np.zeros(len(encoding), dtype=np.int64)
    for bit, name in enumerate(segmenters):
        _, words = chinese.cut(partial(_cut_in_parallel, name))
        edges = chinese.edges(words)
        bits |= (encoding.breaks & edges[encoding.offsets[:, 0]]).astype(np.int64) << bit
    return bits


def _cut_in_parallel(name: str, text: str) -> Sequence[str]:
    # jieba, or any segmenter on a short text, finishes in less time than a worker needs to start.
    if name == "jieba" or len(text) < 3 * PART:
        return _cut(name, text)
    cuts = sorted({text.find(" ", position) % (len(text) + 1) for position in range(PART, len(text), PART)})
    parts = [text[start:end] for start, end in pairwise([0, *cuts, len(text)]) if start < end]
    return list(chain.from_iterable(_pool(name).map(_cut, repeat(name), parts)))


@cache
def _pool(name: str) -> Executor:
    """Return the worker pool of one segmenter. Idle workers exit.

    Segmenters do not share a pool, because loky mistakes a second model in a worker for a memory leak.
    """
    import loky

    pool: Executor = loky.ProcessPoolExecutor(timeout=10)
    return pool


def _cut(name: str, text: str) -> Sequence[str]:
    return load_segmenter(name).cut(text)


@cache
def load_segmenter(name: str) -> Segmenter:
    segmenter: Segmenter = segmenter_class(name)(())
    return segmenter
