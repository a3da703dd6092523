"""Raw text to a model's rows, the same way in training and in prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from ernie_kit.linkers import load_linker
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.feed import NO_ENTITY, Feed
from ernie_kit.model.pretrained import Base
from ernie_kit.text.alignment import align_mentions
from ernie_kit.text.document import Span
from ernie_kit.text.encoding import Encoding
from ernie_kit.text.pieces import text_starts
from ernie_kit.text.template import RowTemplate
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.word_sources import word_bits
from kg.errors import InputError
from kg.linking.contract import Linker, Mention
from masking.spans import Flags, Ints, Spans, as_spans, positions

Tokens = Ints
"""[tokens, 4]: each token's id, entity, word bits and segment, as in `Feed`. One array slices all four."""

ID, ENTITY, WORDS, SEGMENT = range(4)
ALL_WORDS = -1
Links = Sequence[Mention] | None
"""A text's links as its file gives them. None means that the linker should find them."""


def plain_tokens(ids: Ints | Sequence[int]) -> Tokens:
    """Tokens that have no entity, and are one word each."""
    tokens = np.tile([0, NO_ENTITY, ALL_WORDS, 0], (len(ids), 1))
    tokens[:, ID] = ids
    return tokens


@dataclass(frozen=True)
class TokenizedText:
    text: str
    tokens: Tokens
    offsets: Spans
    breaks: Flags
    """Whether a span may start at each token. It may not start inside a word of a script that has spaces."""
    cuts: Flags
    """Whether a window may start at each token. It must start at a word, and not inside a mention."""
    mentions: list[Mention]
    """The mentions whose entity the model has a vector for, in the order of the text."""

    def __len__(self) -> int:
        return len(self.tokens)

    def token_span(self, start: int, end: int) -> tuple[int, int]:
        """The half-open range of tokens that hold any of the characters `[start, end)`."""
        first_token = int(self.offsets[:, 1].searchsorted(start, "right"))
        end_token = int(self.offsets[:, 0].searchsorted(end))
        return first_token, end_token

    def cut_before(self, end: int, start: int = 0) -> int:
        """The last position in `(start, end]` that splits no word or mention, or `end` if there is none."""
        if end >= len(self):
            return len(self)
        safe = np.flatnonzero(self.cuts[start + 1 : end + 1])
        return start + 1 + int(safe[-1]) if len(safe) else end

    def windows(self, room: int, overlap: int = 0) -> list[slice]:
        """Slices of at most `room` tokens that cover the text. Neighbours share about `overlap` tokens."""
        windows = [slice(0, self.cut_before(room))]
        while (end := windows[-1].stop) < len(self):
            start = self.cut_before(max(end - overlap, 0), windows[-1].start)
            # Give up the overlap if the window would start at a bad position, or would cover nothing new.
            if (
                start <= windows[-1].start
                or not self.cuts[start]
                or self.cut_before(start + room, start) <= end
            ):
                start = end
            windows.append(slice(start, self.cut_before(start + room, start)))
        return windows


class Featurizer:
    """Turns texts into tokens with their entities and words, and lays those out as the encoder's input."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        linker: Linker | None = None,
        entities: Entities | None = None,
        segmenters: Sequence[str] = (),
    ) -> None:
        self.tokenizer = tokenizer
        self.template = tokenizer.template
        self._linker = linker
        self._entities = entities
        self._segmenters = segmenters

    def read(
        self,
        texts: Sequence[str],
        links: Sequence[Links] | None = None,
        marked: Sequence[Sequence[Span]] = (),
    ) -> list[TokenizedText]:
        """Tokenize and link the texts. No word token crosses the edge of a `marked` span."""
        if non_strings := [text for text in texts if not isinstance(text, str)]:
            raise InputError(f"A text must be a string, not {type(non_strings[0]).__name__}.")
        edges = [
            text_start + edge
            for text_start, spans in zip(text_starts(texts).tolist(), marked, strict=False)
            for span in spans
            for edge in span
        ]
        encoding = self.tokenizer.encode(*texts, apart=np.array(edges) if edges else None)
        tokens = plain_tokens(encoding.ids)
        tokens[:, WORDS] = word_bits(encoding, self._segmenters)
        cuts = encoding.word_starts.copy()
        mentions = self._link(encoding, links or [None] * len(texts), tokens, cuts)
        return [
            TokenizedText(
                text=texts[index],
                tokens=tokens[first:end],
                offsets=encoding.offsets[first:end] - encoding.text_starts[index],
                breaks=encoding.breaks[first:end],
                cuts=cuts[first:end],
                mentions=mentions[index],
            )
            for index, (first, end) in enumerate(pairwise(encoding.text_bounds))
        ]

    def row(self, *segments: Tokens) -> Tokens:
        """One row of these segments, with its special tokens."""
        empty_row, starts = _empty_row(self.template, tuple(map(len, segments)))
        row = empty_row.copy()
        for start, tokens in zip(starts, segments, strict=True):
            row[start : start + len(tokens), :SEGMENT] = tokens[:, :SEGMENT]
            row[start, WORDS] = ALL_WORDS  # A window may start inside a word of some segmenter.
        return row

    def feed(self, rows: Sequence[Tokens], causal: bool = False) -> Feed:
        """The encoder's input for these rows, laid end to end."""
        ids, entities, words, segments = np.ascontiguousarray(np.concatenate(rows).T)
        lengths = np.array([len(row) for row in rows])
        return Feed(ids, segments, lengths, entities, words=words, causal=causal)

    def _link(
        self, encoding: Encoding, links: Sequence[Links], tokens: Tokens, cuts: Flags
    ) -> list[list[Mention]]:
        """Put each entity on its mention's first token, and return the mentions of each text."""
        kept_mentions: list[list[Mention]] = [[] for _ in links]
        if not self._entities or not self._linker:
            return kept_mentions
        unlinked = [text for text, given in zip(encoding.texts, links, strict=True) if given is None]
        found = iter(self._linker.link(unlinked))
        by_text = [next(found) if given is None else given for given in links]
        mentions = list(chain.from_iterable(by_text))
        text_indexes = np.repeat(np.arange(len(links)), [len(listed) for listed in by_text])
        characters = (
            as_spans([mention[:2] for mention in mentions]) + encoding.text_starts[text_indexes, None]
        )
        table_rows = self._entities.rows([mention.entity for mention in mentions])
        characters[table_rows == NO_ENTITY] = 0  # An entity with no vector must not displace another.
        spans, is_kept = align_mentions(encoding, characters)
        kept = np.flatnonzero(is_kept)
        tokens[spans[kept, 0], ENTITY] = table_rows[kept]
        cuts[positions(spans[kept] + np.array([1, 0]))] = False
        for index in kept[np.argsort(spans[kept, 0])]:
            kept_mentions[text_indexes[index]].append(mentions[index])
        return kept_mentions


def load_featurizer(
    base: Base,
    trusted: Sequence[str] = (),
    segmenters: Sequence[str] = (),
    as_characters: bool = False,
    causal: bool = False,
) -> Featurizer:
    """A featurizer with the model's tokenizer, linker and entities. `as_characters` turns off word tokens."""
    # In a causal row the source's separator predicts the first token of the target, so there is only one.
    repeats_separator = False if causal else base.shape.family.repeats_separator
    tokenizer = Tokenizer.from_pretrained(base.name).with_separators(repeats_separator)
    linker = load_linker(base.linker_folder, *trusted) if base.linker_folder else None
    return Featurizer(
        tokenizer.characters() if as_characters else tokenizer, linker, base.entities, segmenters
    )


@lru_cache(1024)
def _empty_row(template: RowTemplate, sizes: tuple[int, ...]) -> tuple[Tokens, list[int]]:
    """A row's special tokens and segment ids, and where each segment's text starts."""
    layout = template.lay_out(np.array(sizes), opens_row=np.arange(len(sizes)) == 0)
    row = plain_tokens(layout.ids)
    row[:, SEGMENT] = layout.segments
    return row, layout.text_spans[:, 0].tolist()


def by_length(rows: Sequence[Tokens], tokens: int) -> list[list[int]]:
    """The rows' indexes, longest first, in batches of about that many tokens."""
    sizes = np.array([len(row) for row in rows], dtype=np.int64)
    order = np.argsort(-sizes, kind="stable")
    batch_numbers = (np.cumsum(sizes[order]) - 1) // tokens
    batch_starts = np.flatnonzero(np.diff(batch_numbers)) + 1
    return [batch.tolist() for batch in np.split(order, batch_starts) if len(batch)]
