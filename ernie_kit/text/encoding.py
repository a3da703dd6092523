"""Tokenized text, and the one mapping from character spans to tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sentencex

from ernie_kit.text.pieces import GAP, text_starts
from kg.characters import CAPITAL, HAN, kinds, to_codes
from masking.spans import Flags, Ints, Spans, lengths

# A line break ends a sentence, unless the line was only wrapped.
_PARAGRAPH = re.compile(r"(?:[^\n]+(?:\n(?=[a-z]))?)+")


@dataclass(frozen=True)
class Encoding:
    """The tokens of one or more texts, without special tokens.

    `text` holds all the texts, with a blank line between them.
    """

    text: str
    ids: Ints
    offsets: Spans
    """Each token's characters in `text`."""
    word_starts: Flags
    """Whether a token opens a word."""
    breaks: Flags
    """Whether a span may start at a token. It may start at any word, and between two Chinese characters."""
    word_edges: Flags
    """Whether there is a word boundary before each character. The last flag is for the end of `text`."""
    text_starts: Ints
    """Each text's first character."""

    @classmethod
    def join(cls, parts: Sequence["Encoding"]) -> "Encoding":
        """Join encodings. The result is the same as if their texts had been encoded together."""
        placed = list(zip(parts, text_starts([part.text for part in parts]), strict=True))
        gap = np.ones(len(GAP) - 1, dtype=bool)
        return cls(
            GAP.join(part.text for part in parts),
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.offsets + start for part, start in placed]),
            np.concatenate([part.word_starts for part in parts]),
            np.concatenate([part.breaks for part in parts]),
            np.concatenate([edges for part in parts for edges in (gap, part.word_edges)][1:]),
            np.concatenate([part.text_starts + start for part, start in placed]),
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def texts(self) -> list[str]:
        ends = [*(self.text_starts[1:] - len(GAP)), len(self.text)]
        return [self.text[start:end] for start, end in zip(self.text_starts, ends, strict=False)]

    @property
    def word_ids(self) -> Ints:
        return np.cumsum(self.word_starts) - 1

    @property
    def capitals(self) -> Flags:
        """Whether a token opens a word with a capital."""
        firsts = to_codes(self.text + " ").take(self.offsets[:, 0], mode="clip")
        capitals: Flags = self.word_starts & (kinds(firsts) == CAPITAL)
        return capitals

    @cached_property
    def text_bounds(self) -> Ints:
        """The index of each text's first token, followed by the total number of tokens."""
        return np.append(np.searchsorted(self.offsets[:, 0], self.text_starts), len(self))

    @cached_property
    def sentence_starts(self) -> Flags:
        """Whether a token opens a sentence."""
        # sentencex's English rules also know Chinese full stops and quotes, so they serve mixed text.
        characters = [
            paragraph.start() + sentence["start_index"]
            for paragraph in _PARAGRAPH.finditer(self.text)
            for sentence in sentencex.get_sentence_boundaries("en", paragraph[0])
        ]
        starts = np.zeros(len(self) + 1, dtype=bool)
        starts[np.searchsorted(self.offsets[:, 0], characters)] = True
        starts[self.text_bounds] = True
        return starts[:-1] & self.word_starts

    def token_spans(self, characters: Spans) -> Spans:
        """Return the token span of each character span.

        In a script that has spaces, a span is widened to whole words, so `[infection]s` includes its plural
        ending. The result is empty for a span that covers no token, and for a span that `splits_word` flags.
        """
        first = np.searchsorted(self.offsets[:, 1], characters[:, 0], side="right")
        end = np.searchsorted(self.offsets[:, 0], characters[:, 1])
        breaks = np.flatnonzero(np.append(self.breaks, True))
        widened_first = breaks[np.searchsorted(breaks, first, side="right") - 1]
        widened_end = breaks[np.searchsorted(breaks, end)]
        spans = np.stack([widened_first, widened_end], axis=1)
        spans[(first >= end) | (lengths(characters) <= 0) | self.splits_word(characters)] = 0
        return spans

    def splits_word(self, characters: Spans) -> Flags:
        """Flag the character spans that start or end inside a token that is a Chinese word."""
        if not len(self):
            return np.zeros(len(characters), dtype=bool)
        token_offsets = self.offsets[(np.searchsorted(self.offsets[:, 0], characters) - 1).clip(min=0)]
        inside = (token_offsets[..., 0] < characters) & (characters < token_offsets[..., 1])
        neighbours = "".join(self.text[edge - 1 : edge + 1].ljust(2) for edge in characters[inside].tolist())
        inside[inside] = (kinds(to_codes(neighbours)) == HAN).reshape(-1, 2).all(axis=1)
        splits: Flags = inside[:, 0] | inside[:, 1]
        return splits

    def character_spans(self, tokens: Spans) -> Spans:
        return np.stack([self.offsets[tokens[:, 0], 0], self.offsets[tokens[:, 1] - 1, 1]], axis=1)
