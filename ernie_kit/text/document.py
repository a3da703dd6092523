"""A document: raw text, with any spans that came with it."""

from collections.abc import Iterator
from dataclasses import dataclass

from kg.linking.contract import Anchor

Span = tuple[int, int]
"""`[start, end)` in characters."""


@dataclass(frozen=True)
class Document:
    text: str
    entities: tuple[Span, ...] = ()
    phrases: tuple[Span, ...] = ()
    links: tuple[Anchor, ...] = ()

    def parts(self, limit: int) -> Iterator["Document"]:
        """The document in parts of at most `limit` characters, cut at the best break outside every span."""
        start = 0
        while len(self.text) - start > limit:
            end = self._break(start + limit // 2, start + limit)
            yield self._slice(start, end)
            start = end
        yield self._slice(start, len(self.text)) if start else self

    def _break(self, earliest: int, latest: int) -> int:
        found = (self.text.rfind(mark, earliest, latest) for mark in ("\n", "。", ". ", " ", "，"))
        cut = next((at + 1 for at in found if at >= 0), latest)
        spans = [*self.entities, *self.phrases, *(link[:2] for link in self.links)]
        return min((start for start, end in spans if earliest < start < cut < end), default=cut)

    def _slice(self, start: int, end: int) -> "Document":
        entities, phrases = (
            tuple((a - start, b - start) for a, b in spans if start <= a and b <= end)
            for spans in (self.entities, self.phrases)
        )
        links = (Anchor(a - start, b - start, title) for a, b, title in self.links if start <= a and b <= end)
        return Document(self.text[start:end], entities, phrases, tuple(links))
