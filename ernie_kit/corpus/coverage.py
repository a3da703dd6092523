"""How much of a corpus each masking level covers, and what the vocabulary misses."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ernie_kit.text.annotator import Annotation, Annotator
from ernie_kit.text.marks import ENTITY, WORD_START, has, level_spans
from masking.spans import Spans

PHRASE_SOURCES = ("given phrases", "noun chunks", "collocations")
# Each list keeps only this many of its most common entries, so its counts are lower bounds on a large corpus.
_KEPT = 200


@dataclass(frozen=True)
class Coverage:
    documents: int = 0
    tokens: int = 0
    words: int = 0
    unknown_tokens: int = 0
    name_matches: int = 0
    links: int = 0
    split_spans: int = 0
    sources: dict[str, int] = field(default_factory=dict)
    """The tokens that each source of entities or phrases marked."""
    commonest_entities: dict[str, int] = field(default_factory=dict)
    commonest_links: dict[str, int] = field(default_factory=dict)
    commonest_unknown: dict[str, int] = field(default_factory=dict)

    @classmethod
    def measure(cls, annotation: Annotation, annotator: Annotator) -> "Coverage":
        encoding = annotation.encoding
        marks = annotation.marks

        def commonest(characters: Spans) -> dict[str, int]:
            texts = (encoding.text[start:end][:40] for start, end in zip(*characters.T.tolist(), strict=True))
            return dict(Counter(texts).most_common(_KEPT))

        unknown = encoding.offsets[encoding.ids == annotator.tokenizer.unknown_id]
        entities = annotator.linker.entities if annotator.linker else []
        spans = encoding.character_spans(annotation.mentions).tolist()
        links = (
            f"{encoding.text[start:end][:40]} → {entities[entity]}"
            for (start, end), entity in zip(spans, annotation.mentions[:, 2], strict=True)
        )
        return cls(
            documents=int(np.count_nonzero(np.diff(encoding.text_bounds))),
            tokens=len(marks),
            words=int(has(marks, WORD_START).sum()),
            unknown_tokens=len(unknown),
            name_matches=annotation.name_matches,
            links=len(annotation.mentions),
            split_spans=annotation.split_spans,
            commonest_links=dict(Counter(links).most_common(_KEPT)),
            sources=dict(+annotation.sources),
            commonest_entities=commonest(encoding.character_spans(level_spans(marks, ENTITY))),
            commonest_unknown=commonest(unknown),
        )

    def __add__(self, other: "Coverage") -> "Coverage":
        sums: dict[str, Any] = {}
        for item in fields(self):
            left = getattr(self, item.name)
            right = getattr(other, item.name)
            if isinstance(left, dict):
                sums[item.name] = dict((Counter(left) + Counter(right)).most_common(_KEPT))
            else:
                sums[item.name] = left + right
        return Coverage(**sums)

    def of(self, level: str) -> dict[str, float]:
        """The share of all tokens that each source of `entity` or `phrase` marked."""
        return {
            source: count / self.tokens
            for source, count in self.sources.items()
            if (source in PHRASE_SOURCES) == (level == "phrase")
        }

    def describe(self) -> str:
        lines = [f"Corpus: {self.documents:,} documents, {self.tokens:,} tokens, {self.words:,} words"]
        for level, title in (("entity", "entities"), ("phrase", "phrases")):
            shares = self.of(level)
            detail = ", ".join(f"{source} {share:.1%}" for source, share in shares.items()) or "none found"
            lines.append(f"  {title} cover {sum(shares.values()):.1%} of the tokens ({detail})")
        if self.commonest_entities:
            lines.append(f"  commonest entities: {_head(self.commonest_entities)}")
        if self.links:
            lines.append(f"  {self.links:,} mentions are linked, mostly {_head(self.commonest_links)}")
        if self.split_spans:
            lines.append(f"  {self.split_spans:,} spans end inside a word token, and are dropped")
        if self.unknown_tokens:
            share = self.unknown_tokens / self.tokens
            lines.append(f"  unknown to the vocabulary: {share:.2%}, mostly {_head(self.commonest_unknown)}")
        return "\n".join(lines)


def _head(counts: dict[str, int]) -> str:
    return ", ".join(f"{text!r} ×{count:,}" for text, count in list(counts.items())[:6])
