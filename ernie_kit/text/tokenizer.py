"""The tokenizer, which also finds words and sentences."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import tokenizers
from tokenizers import pre_tokenizers
from tokenizers.decoders import DecodeStream

from ernie_kit.folders import digest_values
from ernie_kit.plugins import segmenter_class
from ernie_kit.text.encoding import Encoding
from ernie_kit.text.pieces import GAP, split_pieces, text_starts
from ernie_kit.text.segmenters import Segmenter
from ernie_kit.text.template import RowTemplate
from ernie_kit.text.vocabulary import PLACEHOLDER, load_pretrained
from ernie_kit.text.word_level import merge_words, word_ids
from kg.characters import HAN_CLASS, LETTER, SPACE, UNSPACED_CLASS, kinds, to_codes
from kg.chinese import ChineseRuns, Jieba, dictionary_words
from kg.errors import InputError
from masking.spans import Ints, Spans, as_spans

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

GROUP_CHARACTERS = 250_000
"""Texts are encoded in groups of about this many characters.

The arrays of such a group fit in the CPU cache, and need no new memory pages.
"""

_SPACED_HAN = re.compile(f" [{HAN_CLASS}]")
_SPARE_SPACE = re.compile(
    rf" ##|(?<=\d [.,:]) (?=\d)| (?=[{UNSPACED_CLASS}.,!?;:%)\]'/-])|(?<=[{UNSPACED_CLASS}(\['/-]) "
)


class Tokenizer:
    """Gives the same ids as a `transformers` tokenizer, with exact offsets, words and sentences.

    `[MASK]` or `</s>` in a text is treated as ordinary text. The tokenizer can be pickled, and does not need
    `transformers` after it is built.
    """

    def __init__(
        self, pretrained: PreTrainedTokenizerBase, *, names: Iterable[str] = (), segmenter: str = "jieba"
    ) -> None:
        """Word segmentation keeps the Chinese parts of `names` whole. The names never change the ids."""
        self.dictionary: list[str] | None = getattr(pretrained, "dictionary", None)
        """The words that were added to jieba's dictionary. It is None for a character-level vocabulary."""
        character_level = getattr(pretrained, "characters", pretrained)
        backend = getattr(character_level, "backend_tokenizer", None)
        if backend is None:
            raise InputError(
                f"{type(pretrained).__name__} gives no offsets, so its words cannot be found. "
                "Use a fast tokenizer: one with a tokenizer.json."
            )
        if pretrained.mask_token_id is None:
            raise InputError(f"{type(pretrained).__name__} has no mask token. Use a masked language model's.")
        try:
            self._definition: str = backend.to_str()
        except Exception as error:  # `tokenizers` raises nothing narrower.
            raise InputError(f"{type(pretrained).__name__} cannot be copied: {error}") from error
        self._segmenter_class = segmenter_class(segmenter)
        self._words = dictionary_words([*names, *(self.dictionary or ())])
        self.mask_id: int = pretrained.mask_token_id
        self.cls_id: int = pretrained.cls_token_id
        self.sep_id: int = pretrained.sep_token_id
        self.template = RowTemplate(self.cls_id, self.sep_id)
        self._repeats_separator = character_level.num_special_tokens_to_add(pair=True) == 4
        self.unknown_id: int | None = pretrained.unk_token_id
        self.special_ids = frozenset(pretrained.all_special_ids) - {self.unknown_id}

    @classmethod
    def from_pretrained(cls, base: str, *, names: Iterable[str] = (), segmenter: str = "jieba") -> Tokenizer:
        """The tokenizer of a model on the hub or in a folder."""
        return cls(load_pretrained(str(base)), names=names, segmenter=segmenter)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(Tokenizer, name)}

    def characters(self) -> Tokenizer:
        """Return a copy that splits Chinese words into characters, even if the vocabulary has the words."""
        plain = copy.copy(self)
        plain.dictionary = None
        return plain

    def with_separators(self, repeated: bool | None) -> Tokenizer:
        """A copy whose rows have two separators between segments, or one. None follows the tokenizer."""
        changed = copy.copy(self)
        repeated = self._repeats_separator if repeated is None else repeated
        changed.template = replace(self.template, repeats_separator=repeated)
        return changed

    @property
    def is_word_piece(self) -> bool:
        return isinstance(self._backend.model, tokenizers.models.WordPiece)

    def to_text(self, ids: Sequence[int]) -> str:
        """The text that the tokens spell."""
        if not self.is_word_piece:
            return str(self._backend.decode(list(ids), skip_special_tokens=False)).strip()
        # WordPiece does not record spaces, so they go where ordinary writing has them.
        return _SPARE_SPACE.sub("", " " + " ".join(self.vocabulary[token] for token in ids)).strip()

    def encode(self, *texts: str, apart: Ints | None = None) -> Encoding:
        """Tokenize one text, or many texts at once, which is faster.

        `apart` lists character positions in the joined texts. No word token may span such a position: the
        character there always starts a new token.
        """
        cuts = np.flatnonzero(np.diff(text_starts(texts) // GROUP_CHARACTERS)) + 1
        if apart is not None or not len(cuts):
            return self._encode(texts, apart)
        return Encoding.join(
            [self._encode(texts[start:end], None) for start, end in pairwise([0, *cuts, len(texts)])]
        )

    def _encode(self, texts: Sequence[str], apart: Ints | None) -> Encoding:
        ids, offsets = split_pieces(self._backend, texts)
        if self.dictionary is None:
            return self._find_words(texts, ids, offsets)
        words, spans = ChineseRuns(to_codes(GAP.join(texts))).cut(self._vocabulary_segmenter.cut)
        ids, offsets = merge_words(ids, offsets, words, spans, self._word_ids, apart)
        return self._find_words(texts, ids, offsets, spans if self._has_one_segmenter else None)

    def decode(self, *rows: Sequence[int]) -> Encoding:
        """Recover the text and the words of rows of token ids. The rows must hold no special tokens."""
        pieces = [self._decode_pieces(row) for row in rows]
        texts = ["".join(row) for row in pieces]
        offsets = [as_spans()]
        for start, row in zip(text_starts(texts), pieces, strict=True):
            bounds = np.cumsum([start, *map(len, row)])
            # A token that holds only the first bytes of a character decodes to nothing. It shares the
            # character of the next token.
            offsets.append(np.stack([bounds[:-1], np.maximum(bounds[1:], bounds[:-1] + 1)], axis=1))
        ids = np.array([token for row in rows for token in row], dtype=np.int64)
        return self._find_words(texts, ids, np.concatenate(offsets))

    @cached_property
    def vocabulary(self) -> list[str]:
        """Each id's token."""
        tokens = {index: token for token, index in self._backend.get_vocab().items()}
        return [tokens.get(index, "") for index in range(max(tokens) + 1)]

    @cached_property
    def ordinary_ids(self) -> Ints:
        """The ids that may replace a masked token: all except the special and the unused tokens."""
        ordinary = np.array([bool(token) and not PLACEHOLDER.fullmatch(token) for token in self.vocabulary])
        ordinary[list(self.special_ids)] = False
        return np.flatnonzero(ordinary)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for tokenizers that give the same ids."""
        backend = self._backend
        rules = [type(backend.model).__name__, repr(backend.normalizer), repr(backend.pre_tokenizer)]
        # When `strip_accents` is not set, it follows `lowercase`. Hash its effect and not its value, so that
        # equivalent settings give the same fingerprint.
        probe = backend.normalizer.normalize_str("Éé") if backend.normalizer else ""
        rules[1] = re.sub(r"strip_accents=\w+", probe, rules[1])
        if self.dictionary is not None:
            rules.append(repr(self.dictionary))
        return digest_values([rules, self.vocabulary])

    @cached_property
    def _backend(self) -> tokenizers.Tokenizer:
        backend: tokenizers.Tokenizer = tokenizers.Tokenizer.from_str(self._definition)
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        if isinstance(backend.model, tokenizers.models.Unigram):
            _split_special_tokens(backend)
        return backend

    @cached_property
    def _segmenter(self) -> Segmenter:
        segmenter: Segmenter = self._segmenter_class(self._words)
        return segmenter

    @cached_property
    def _has_one_segmenter(self) -> bool:
        """Whether the segmenter that finds word boundaries is the same as the one that decides the ids."""
        return self._segmenter_class is Jieba and self._words == self.dictionary

    @cached_property
    def _vocabulary_segmenter(self) -> Segmenter:
        """The segmenter that decides the ids at word level: jieba, with the saved dictionary."""
        return self._segmenter if self._has_one_segmenter else Jieba(self.dictionary or ())

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return word_ids(self._backend.get_vocab())

    @cached_property
    def _continues_word(self) -> np.typing.NDArray[np.bool_]:
        prefix = getattr(self._backend.model, "continuing_subword_prefix", None)
        return np.array([bool(prefix) and token.startswith(prefix or "") for token in self.vocabulary])

    def _decode_pieces(self, row: Sequence[int]) -> list[str]:
        stream = DecodeStream(skip_special_tokens=False)
        pieces = [stream.step(self._backend, token) or "" for token in row]
        if self.is_word_piece:
            # WordPiece's decoder puts spaces between Chinese characters, which would make each a word.
            pieces = [piece[1:] if _SPACED_HAN.match(piece) else piece for piece in pieces]
        return [
            "\ufffd" if token == self.unknown_id else piece for token, piece in zip(row, pieces, strict=True)
        ]

    def _find_words(
        self, texts: Sequence[str], ids: Ints, offsets: Spans, words: Spans | None = None
    ) -> Encoding:
        """Find word boundaries from the characters.

        Prefixes such as `##` or `Ġ` are not needed, so this works for any tokenizer.
        """
        text = GAP.join(texts)
        codes = to_codes(text)
        kind = np.pad(kinds(codes), 1, constant_values=SPACE)
        before = kind[:-1]
        after = kind[1:]
        separable = (before < LETTER) | (after < LETTER)
        chinese = ChineseRuns(codes)
        if words is None:
            # The lambda delays loading the segmenter until there is Chinese text to cut.
            _, words = chinese.cut(lambda runs: self._segmenter.cut(runs))
        word_edges = separable & chinese.edges(words)

        # A byte-level tokenizer keeps the space before a word, either in the word's first token or as a
        # separate token. Move the offsets past that space.
        start, end = np.minimum(offsets, len(codes)).T
        start = start + ((after[start] == SPACE) & (end - start > 1))
        is_space_token = (start == end) | (after[start] == SPACE) & (np.pad(codes, (0, 1))[start] == ord(" "))
        is_space_token &= after[end] != SPACE
        start = np.where(is_space_token, end, start)
        end = end + is_space_token
        breaks = separable[start] & ~self._continues_word[ids]
        breaks[1:] &= start[1:] >= end[:-1]
        starts = text_starts(texts)
        encoding = Encoding(
            text, ids, np.stack([start, end], axis=1), breaks & word_edges[start], breaks, word_edges, starts
        )
        first_tokens = encoding.text_bounds[encoding.text_bounds < len(ids)]
        encoding.word_starts[first_tokens] = True
        encoding.breaks[first_tokens] = True
        return encoding


def _split_special_tokens(backend: tokenizers.Tokenizer) -> None:
    """Cut the text after the first character of any special token that it spells.

    A Unigram model has the special tokens among its ordinary pieces, and would otherwise choose them.
    """
    spellings = [token.content for token in backend.get_added_tokens_decoder().values() if token.special]
    if starts := [
        f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in spellings if len(token) > 1
    ]:
        split = pre_tokenizers.Split(tokenizers.Regex("|".join(sorted(starts))), "merged_with_previous")
        steps = [split] if backend.pre_tokenizer is None else [backend.pre_tokenizer, split]
        backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
