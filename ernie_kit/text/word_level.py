"""WoBERT's rule (Su 2020): segment first, keep a word that the vocabulary has, and split any other."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

import numpy as np
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from kg.characters import HAN_CLASS
from masking.spans import Ints, Spans, count_inside, cover

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
WORDS_FILE = "words.json"
WORD = re.compile(f"[{HAN_CLASS}]{{2,}}")
FEWEST_WORDS = 100
"""A BERT vocabulary with at least this many Chinese words is taken to be a word-level vocabulary, because
BERT's tokenizer could never produce those words.
"""


def has_words(tokens: Iterable[str]) -> bool:
    return sum(map(bool, map(WORD.fullmatch, tokens))) >= FEWEST_WORDS


def word_ids(vocabulary: Mapping[str, int]) -> dict[str, int]:
    """The entries that are Chinese words of several characters."""
    return {token: index for token, index in vocabulary.items() if WORD.fullmatch(token)}


def character_backend(vocabulary: Mapping[str, int], lower_case: bool) -> tokenizers.Tokenizer:
    """Build a backend that applies WoBERT's rule to text outside the vocabulary's words.

    There, jieba separates all characters, except for runs of letters and digits.
    """
    backend = tokenizers.Tokenizer(models.WordPiece(dict(vocabulary), unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=lower_case)
    split_characters = pre_tokenizers.Split(tokenizers.Regex("[A-Za-z0-9]+|."), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.BertPreTokenizer(), split_characters])
    backend.post_processor = processors.BertProcessing(
        ("[SEP]", vocabulary["[SEP]"]), ("[CLS]", vocabulary["[CLS]"])
    )
    backend.decoder = decoders.WordPiece()
    return backend


def merge_words(
    ids: Ints,
    offsets: Spans,
    words: Sequence[str],
    spans: Spans,
    known: Mapping[str, int],
    apart: Ints | None = None,
) -> tuple[Ints, Spans]:
    """Merge the character tokens of each `known` word into one token.

    A word is not merged if a position in `apart` lies inside it.
    """
    merged = np.fromiter(map(known.get, words, repeat(-1)), dtype=np.int64, count=len(words))
    chosen = merged >= 0
    if apart is not None and len(words):
        marked = np.isin(np.arange(spans.max()), apart)
        chosen &= count_inside(spans + np.array([1, 0]), marked) == 0
    first, end = offsets[:, 0].searchsorted(spans[chosen]).T
    ids[first] = merged[chosen]
    offsets[first, 1] = spans[chosen, 1]
    kept = ~cover(np.stack([first + 1, end], axis=1), len(ids))
    return ids[kept], np.compress(kept, offsets, axis=0)
