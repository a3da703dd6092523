"""Text to ids and offsets, as a `tokenizers` backend gives them."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, count
from typing import Any

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from kg.characters import HAN_CLASS, HAN_RANGES, to_codes
from masking.spans import Flags, Ints, Spans, as_spans

GAP = "\n\n"
"""The separator between texts that are encoded together."""

_ISOLATED_CHARACTERS = rf" \t\n\r!-/:-@\[-`{{-~{HAN_CLASS}"
_RUN = re.compile(rf"[^{_ISOLATED_CHARACTERS}]+")


def text_starts(texts: Sequence[str]) -> Ints:
    """Where each text starts in `GAP.join(texts)`."""
    return np.cumsum([0, *(len(text) + len(GAP) for text in texts)])[:-1]


def split_pieces(backend: tokenizers.Tokenizer, texts: Sequence[str]) -> tuple[Ints, Spans]:
    """The ids of all texts, without special tokens, and their offsets in `GAP.join(texts)`."""
    if not _is_plain_bert(backend):
        encoded = [
            _encode(backend, text, start) for text, start in zip(texts, text_starts(texts), strict=True)
        ]
        all_ids = np.concatenate([ids for ids, _ in encoded])
        all_offsets = np.concatenate([offsets for _, offsets in encoded])
        return all_ids, all_offsets
    # BERT's pieces never cross a space, ASCII punctuation or a Chinese character. So the text is cut into
    # chunks at those characters, and the backend encodes each distinct chunk once. That is several times
    # faster than encoding the whole text.
    starts, chunk_ids, distinct = _chunks(GAP.join(texts))
    ids, offsets = _encode(backend, GAP.join(distinct))
    distinct_starts = text_starts([*distinct, ""])
    bounds = np.searchsorted(offsets[:, 0], distinct_starts)
    offsets -= np.repeat(distinct_starts[:-1], np.diff(bounds))[:, None]
    counts = np.diff(bounds)[chunk_ids]
    pieces = np.repeat(bounds[1:][chunk_ids] - np.cumsum(counts), counts) + np.arange(counts.sum())
    offsets = offsets.take(pieces, axis=0)
    offsets += np.repeat(starts, counts)[:, None]
    return ids[pieces], offsets


def _chunks(text: str) -> tuple[Ints, Ints, list[str]]:
    """Return each chunk's start, each chunk's index among the distinct chunks, and the distinct chunks.

    A chunk is either one character that BERT isolates, or a run of other characters. Strings are made only
    for the runs. The isolated characters are handled as code points, which is faster.
    """
    codes = to_codes(text)
    is_isolated = _isolated_table()[codes]
    starts = np.flatnonzero((is_isolated | np.diff(is_isolated, prepend=True)) & (codes != ord(" ")))
    chunk_ids = codes[starts].astype(np.int64)
    is_isolated_chunk = is_isolated[starts]
    seen = np.zeros(chunk_ids.max(initial=0) + 1, dtype=bool)
    seen[chunk_ids] = True
    seen &= _isolated_table()[: len(seen)]
    chunk_ids = (np.cumsum(seen) - 1)[chunk_ids]
    runs: dict[str, int] = defaultdict(count(int(seen.sum())).__next__)
    chunk_ids[~is_isolated_chunk] = np.fromiter(map(runs.__getitem__, _RUN.findall(text)), dtype=np.int64)
    return starts, chunk_ids, [*map(chr, np.flatnonzero(seen).tolist()), *runs]


@cache
def _isolated_table() -> Flags:
    table = np.zeros(sys.maxunicode + 1, dtype=bool)
    table[to_codes(_RUN.sub("", "".join(map(chr, range(128)))))] = True
    for first, last in HAN_RANGES:
        table[first : last + 1] = True
    return table


def _encode(backend: tokenizers.Tokenizer, text: str, start: int = 0) -> tuple[Ints, Spans]:
    encoding = backend.encode(text, add_special_tokens=False)
    offsets = np.fromiter(chain.from_iterable(encoding.offsets), dtype=np.int64)
    return np.array(encoding.ids, dtype=np.int64), as_spans(offsets) + start


def _is_plain_bert(backend: tokenizers.Tokenizer) -> bool:
    steps: Any = backend.pre_tokenizer
    first, *others = steps if type(steps).__name__ == "Sequence" else [steps]
    return (
        isinstance(backend.model, models.WordPiece)
        and isinstance(backend.normalizer, normalizers.BertNormalizer)
        and backend.normalizer.handle_chinese_chars
        and isinstance(first, pre_tokenizers.BertPreTokenizer)
        and all(isinstance(step, pre_tokenizers.Split) for step in others)
        and all(token.special for token in backend.get_added_tokens_decoder().values())
    )
