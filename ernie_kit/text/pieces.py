"""Text to ids and offsets, as a `tokenizers` backend gives them."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from kg.characters import HAN_CLASS
from masking.spans import Ints, Spans, as_spans, positions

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
        ids, offsets, counts = _encode(backend, texts)
        return ids, offsets + np.repeat(text_starts(texts), counts)[:, None]
    # BERT's pieces never cross a space, ASCII punctuation or a Chinese character. So the backend need only
    # see each distinct chunk between those once, which is several times faster than showing it the text.
    chunks = _CHUNK.findall(GAP.join(texts))
    distinct = {chunk: index for index, chunk in enumerate(dict.fromkeys(chunks))}
    ids, offsets, counts = _encode(backend, list(distinct))
    which = np.fromiter(map(distinct.__getitem__, chunks), dtype=np.int64, count=len(chunks))
    sizes = np.fromiter(map(len, distinct), dtype=np.int64)[which]
    ends = np.cumsum(counts)
    pieces = positions(np.stack([ends - counts, ends], axis=1).take(which, axis=0))
    starts = np.repeat(np.cumsum(sizes) - sizes, counts[which])
    return ids[pieces], offsets.take(pieces, axis=0) + starts[:, None]


def _encode(backend: tokenizers.Tokenizer, texts: Sequence[str]) -> tuple[Ints, Spans, Ints]:
    encodings = [backend.encode(text, add_special_tokens=False) for text in texts]
    ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), dtype=np.int64)
    offsets = as_spans([offset for encoding in encodings for offset in encoding.offsets])
    return ids, offsets, np.fromiter(map(len, encodings), dtype=np.int64)


def _is_plain_bert(backend: tokenizers.Tokenizer) -> bool:
    return (
        isinstance(backend.model, models.WordPiece)
        and isinstance(backend.normalizer, normalizers.BertNormalizer)
        and backend.normalizer.handle_chinese_chars
        and isinstance(backend.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and all(token.special for token in backend.get_added_tokens_decoder().values())
    )
