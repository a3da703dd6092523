"""Raw text to a model's rows, the same way in training and in prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ernie_kit.model.entity_table import Entities
from ernie_kit.model.feed import NO_ENTITY, Feed
from ernie_kit.text.document import Span
from ernie_kit.text.encoding import Encoding
from ernie_kit.text.pieces import text_starts
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.word_sources import word_bits
from kg.errors import InputError
from kg.linking.contract import Linker, Mention
from masking.spans import Flags, Ints, Spans, as_spans, first_come, positions

Tokens = Ints
"""[tokens, 3]: each one's id, entity and word bits, as in `Feed`. They are sliced and joined as one."""

ID, ENTITY, WORDS = range(3)
ALL_WORDS = -1
Links = Sequence[Mention] | None
"""A text's links as its file gives them, or None to have it linked."""


def special(*ids: int) -> Tokens:
    """Tokens that are no entity, and a word each."""
    return np.array([(token, NO_ENTITY, ALL_WORDS) for token in ids], dtype=np.int64).reshape(-1, 3)


@dataclass(frozen=True)
class Text:
    text: str
    tokens: Tokens
    offsets: Spans
    breaks: Flags
    """Whether a span may open at a token: not inside a word of a spaced script."""
    cuts: Flags
    """Whether a window may open at a token: at a word, and not inside a mention."""
    mentions: list[Mention]
    """Those whose entity the model has a vector for, in order."""

    def __len__(self) -> int:
        return len(self.tokens)

    def token_span(self, start: int, end: int) -> tuple[int, int]:
        """The tokens that hold any of those characters."""
        return int(self.offsets[:, 1].searchsorted(start, "right")), int(self.offsets[:, 0].searchsorted(end))

    def cut_before(self, end: int, start: int = 0) -> int:
        """The last place up to `end` that splits no word or mention, if one is after `start`."""
        if end >= len(self):
            return len(self)
        safe = np.flatnonzero(self.cuts[start + 1 : end + 1])
        return start + 1 + int(safe[-1]) if len(safe) else end

    def windows(self, room: int, overlap: int = 0) -> list[slice]:
        """Slices of at most `room` tokens that cover the text, each about `overlap` into the one before."""
        windows = [slice(0, self.cut_before(room))]
        while (end := windows[-1].stop) < len(self):
            start = self.cut_before(max(end - overlap, 0), windows[-1].start)
            if (
                start <= windows[-1].start
                or not self.cuts[start]
                or self.cut_before(start + room, start) <= end
            ):
                start = end
            windows.append(slice(start, self.cut_before(start + room, start)))
        return windows


class Reader:
    def __init__(
        self,
        tokenizer: Tokenizer,
        linker: Linker | None = None,
        entities: Entities | None = None,
        segmenters: Sequence[str] = (),
    ) -> None:
        self.tokenizer, self._linker, self._entities = tokenizer, linker, entities
        self._segmenters = segmenters
        self._open, self._close = special(tokenizer.cls_id), special(tokenizer.sep_id)

    def read(
        self,
        texts: Sequence[str],
        links: Sequence[Links] | None = None,
        marked: Sequence[Sequence[Span]] = (),
    ) -> list[Text]:
        """No word token runs over the edge of a `marked` span."""
        if odd := [text for text in texts if not isinstance(text, str)]:
            raise InputError(f"A text must be a string, not {type(odd[0]).__name__}.")
        edges = [
            at + edge
            for at, own in zip(text_starts(texts).tolist(), marked, strict=False)
            for span in own
            for edge in span
        ]
        encoding = self.tokenizer.encode(*texts, apart=np.array(edges) if edges else None)
        words = word_bits(encoding, self._segmenters)
        tokens = np.stack([encoding.ids, np.full(len(encoding), NO_ENTITY), words], axis=1)
        cuts = encoding.word_starts.copy()
        mentions = self._link(encoding, links or [None] * len(texts), tokens, cuts)
        return [
            Text(
                text,
                tokens[first:end],
                encoding.offsets[first:end] - at,
                encoding.breaks[first:end],
                cuts[first:end],
                own,
            )
            for text, at, (first, end), own in zip(
                texts, encoding.text_starts, pairwise(encoding.text_bounds), mentions, strict=True
            )
        ]

    def row(self, first: Tokens, second: Tokens | None = None) -> Tokens:
        """`[CLS] first [SEP]`, or with `second [SEP]` after it."""
        rest = [] if second is None else [second, self._close]
        return np.concatenate([self._open, first, self._close, *rest])

    def feed(self, rows: Sequence[Tokens], causal: bool = False) -> Feed:
        ids, entities, words = np.ascontiguousarray(np.concatenate(rows).T)
        lengths = np.array([len(row) for row in rows])
        words[1:][np.isin(ids[:-1], [self.tokenizer.cls_id, self.tokenizer.sep_id])] = ALL_WORDS
        closed = np.cumsum(ends := ids == self.tokenizer.sep_id) - ends
        segments = closed - np.repeat(closed[np.cumsum(lengths) - lengths], lengths)
        return Feed(ids, segments, lengths, entities, words=words, causal=causal)

    def _link(
        self, encoding: Encoding, links: Sequence[Links], tokens: Tokens, cuts: Flags
    ) -> list[list[Mention]]:
        """Put each entity on its mention's first token, and return the mentions of each text."""
        used: list[list[Mention]] = [[] for _ in links]
        if not self._entities or not self._linker:
            return used
        found = iter(
            self._linker.link([t for t, own in zip(encoding.texts, links, strict=True) if own is None])
        )
        listed = [(n, m) for n, own in enumerate(links) for m in (next(found) if own is None else own)]
        starts = encoding.text_starts[[number for number, _ in listed], None]
        spans = encoding.token_spans(as_spans([mention[:2] for _, mention in listed]) + starts)
        rows = self._entities.rows([mention.entity for _, mention in listed])
        spans[rows == NO_ENTITY] = 0
        kept = np.flatnonzero(first_come(spans, len(encoding)))
        tokens[spans[kept, 0], ENTITY] = rows[kept]
        cuts[positions(spans[kept] + np.array([1, 0]))] = False
        for index in kept[np.argsort(spans[kept, 0])]:
            used[listed[index][0]].append(listed[index][1])
        return used


def by_length(rows: Sequence[Tokens], tokens: int) -> list[list[int]]:
    """The rows' indexes, longest first, in batches of about that many tokens."""
    sizes = np.array([len(row) for row in rows], dtype=np.int64)
    order = np.argsort(-sizes, kind="stable")
    batch = (np.cumsum(sizes[order]) - 1) // tokens
    return [part.tolist() for part in np.split(order, np.flatnonzero(np.diff(batch)) + 1) if len(part)]
