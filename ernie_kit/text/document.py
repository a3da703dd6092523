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
        """Yield the document in parts of at most `limit` characters.

        Each cut is at the best break that lies outside every span.
        """
        start = 0
        while len(self.text) - start > limit:
            end = self._break(start + limit // 2, start + limit)
            yield self._slice(start, end)
            start = end
        yield self._slice(start, len(self.text)) if start else self

    def _break(self, earliest: int, latest: int) -> int:
        found = (self.text.rfind(separator, earliest, latest) for separator in ("\n", "。", ". ", " ", "，"))
        cut = next((position + 1 for position in found if position >= 0), latest)
        spans = [*self.entities, *self.phrases, *(link[:2] for link in self.links)]
        return min((start for start, end in spans if earliest < start < cut < end), default=cut)

    def _slice(self, start: int, end: int) -> "Document":
        def within(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple(
                (span_start - start, span_end - start)
                for span_start, span_end in spans
                if start <= span_start and span_end <= end
            )

        links = tuple(
            Anchor(link_start - start, link_end - start, title)
            for link_start, link_end, title in self.links
            if start <= link_start and link_end <= end
        )
        return Document(self.text[start:end], within(self.entities), within(self.phrases), links)
