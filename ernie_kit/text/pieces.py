"""Text to ids and offsets, as a `tokenizers` backend gives them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from kg.characters import HAN_CLASS
from masking.spans import Ints, Spans, as_spans, lengths, positions

GAP = "\n\n"
"""What stands between texts that are encoded together."""

_SET_APART = rf" \t\n\r!-/:-@\[-`{{-~{HAN_CLASS}"
_CHUNK = re.compile(rf"[^{_SET_APART}]+ ?|.", re.DOTALL)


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
    chunks = _CHUNK.findall(GAP.join(texts))
    distinct: dict[str, int] = defaultdict(count().__next__)
    which = np.fromiter(map(distinct.__getitem__, chunks), dtype=np.int64, count=len(chunks))
    ids, offsets = _encode(backend, GAP.join(distinct))
    listed_at = text_starts([*distinct, ""])
    bounds = np.searchsorted(offsets[:, 0], listed_at)
    own = np.stack([bounds[which], bounds[which + 1]], axis=1)
    sizes = np.diff(listed_at)[which] - len(GAP)
    shifts = np.repeat(np.cumsum(sizes) - sizes - listed_at[which], lengths(own))
    pieces = positions(own)
    return ids[pieces], offsets.take(pieces, axis=0) + shifts[:, None]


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
