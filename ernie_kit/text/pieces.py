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
"""What stands between texts that are encoded together."""

_SET_APART = rf" \t\n\r!-/:-@\[-`{{-~{HAN_CLASS}"
_RUN = re.compile(rf"[^{_SET_APART}]+")


def text_starts(texts: Sequence[str]) -> Ints:
    """Where each text starts in `GAP.join(texts)`."""
    return np.cumsum([0, *(len(text) + len(GAP) for text in texts)])[:-1]


def split_pieces(backend: tokenizers.Tokenizer, texts: Sequence[str]) -> tuple[Ints, Spans]:
    """The ids of all texts, without special tokens, and their offsets in `GAP.join(texts)`."""
    if not _is_plain_bert(backend):
        encoded = [
            _encode(backend, text, start) for text, start in zip(texts, text_starts(texts), strict=True)
        ]
        return np.concatenate([ids for ids, _ in encoded]), np.concatenate(
            [offsets for _, offsets in encoded]
        )
    # BERT's pieces never cross a space, ASCII punctuation or a Chinese character. So the backend need only
    # see each distinct chunk between those once, which is several times faster than showing it the text.
    starts, which, distinct = _chunks(GAP.join(texts))
    ids, offsets = _encode(backend, GAP.join(distinct))
    listed_at = text_starts([*distinct, ""])
    bounds = np.searchsorted(offsets[:, 0], listed_at)
    offsets -= np.repeat(listed_at[:-1], np.diff(bounds))[:, None]
    counts = np.diff(bounds)[which]
    pieces = np.repeat(bounds[1:][which] - np.cumsum(counts), counts) + np.arange(counts.sum())
    offsets = offsets.take(pieces, axis=0)
    offsets += np.repeat(starts, counts)[:, None]
    return ids[pieces], offsets


def _chunks(text: str) -> tuple[Ints, Ints, list[str]]:
    """Where each chunk starts, which of the distinct ones it is, and those. Only runs need strings."""
    codes = to_codes(text)
    apart = _apart_table()[codes]
    starts = np.flatnonzero((apart | np.diff(apart, prepend=True)) & (codes != ord(" ")))
    which = codes[starts].astype(np.int64)
    lone = apart[starts]
    seen = np.zeros(which.max(initial=0) + 1, dtype=bool)
    seen[which] = True
    seen &= _apart_table()[: len(seen)]
    which = (np.cumsum(seen) - 1)[which]
    runs: dict[str, int] = defaultdict(count(int(seen.sum())).__next__)
    which[~lone] = np.fromiter(map(runs.__getitem__, _RUN.findall(text)), dtype=np.int64)
    return starts, which, [*map(chr, np.flatnonzero(seen).tolist()), *runs]


@cache
def _apart_table() -> Flags:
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
