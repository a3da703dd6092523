"""Marks the entities and phrases of documents, and settles conflicts between their sources."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ernie_kit.text.alignment import align_mentions
from ernie_kit.text.collocations import Collocations, Keys, word_keys
from ernie_kit.text.document import Document, Span
from ernie_kit.text.encoding import Encoding
from ernie_kit.text.entities import NameFinder, proper_nouns
from ernie_kit.text.marks import (
    CAPITAL,
    ENTITY,
    PHRASE,
    SENTENCE_START,
    TEXT,
    WORD_START,
    Marks,
    level_spans,
    mark_spans,
)
from ernie_kit.text.spacy_pipeline import SpacyPipeline
from ernie_kit.text.tokenizer import Tokenizer
from kg.linking.contract import Linker
from masking.spans import Ints, Spans, as_spans, lengths


@dataclass(frozen=True)
class Annotation:
    """Documents as one sequence of marked tokens.

    Collocations are marked later, because they need statistics of the corpus.
    """

    encoding: Encoding
    marks: Marks
    sources: Counter[str]
    """The tokens that each source marked."""
    name_matches: int
    """The number of mentions of the user's names, including mentions that lost to another source."""
    mentions: Ints
    """[mentions, 3]: each link's first and end token, and its index in the linker's `entities`."""
    split_spans: int
    """Spans that were dropped because an edge falls inside a word token."""

    @cached_property
    def word_keys(self) -> Keys:
        return word_keys(self.encoding, self.marks)


class Annotator:
    """Finds entities and phrases. When two spans overlap, the earlier source wins, then the longer span.

    The sources are, in order: the entities given with the documents, hyperlinks, the `linker` or else
    `names`, the `spacy` pipeline's entities, jieba's proper nouns, the phrases given with the documents, and
    the pipeline's noun chunks. jieba's part-of-speech tags are inaccurate. Unless `tags` says otherwise, they
    are used only for documents that have no other source of entities.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        names: Iterable[str] = (),
        linker: Linker | None = None,
        spacy: str | None = None,
        tags: bool | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.names = list(names)
        self.linker = linker
        self.spacy = spacy
        self.tags = tags

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached properties out of a pickle. Each worker builds them again."""
        return {name: value for name, value in vars(self).items() if not hasattr(Annotator, name)}

    @cached_property
    def pipeline(self) -> SpacyPipeline | None:
        return SpacyPipeline(self.spacy) if self.spacy else None

    @property
    def needs_collocations(self) -> bool:
        return self.pipeline is None or not self.pipeline.has_chunks

    @cached_property
    def _find_names(self) -> NameFinder:
        return NameFinder(self.names)

    def annotate(self, documents: Sequence[Document], encoding: Encoding | None = None) -> Annotation:
        """Mark the documents' tokens. Pass their `encoding` if you have it already."""
        if encoding is None:
            encoding = self.tokenizer.encode(*(document.text for document in documents))
        links = self._link(documents, encoding)
        found = self._find(documents, encoding, links[:, :2])
        source = np.repeat(np.arange(len(found)), [len(spans) for _, _, spans in found])
        spans, kept = align_mentions(encoding, np.concatenate([spans for _, _, spans in found]), ranks=source)

        flags = TEXT + WORD_START * encoding.word_starts
        flags += SENTENCE_START * encoding.sentence_starts
        flags += CAPITAL * encoding.capitals
        marks = flags.astype(np.uint8)
        sources: Counter[str] = Counter()
        for index, (name, level, _) in enumerate(found):
            kept_spans = spans[kept & (source == index)]
            mark_spans(marks, kept_spans, level)
            sources[name] += int(lengths(kept_spans).sum())
        # A link is kept only if its tokens are exactly one marked entity, because a span from an earlier
        # source may have won. To compare spans, each start and end are packed into one integer.
        mentions = np.column_stack([encoding.token_spans(links[:, :2]), links[:, 2]])
        packed_mentions = mentions[:, 0] << 32 | mentions[:, 1]
        packed_entities = level_spans(marks, ENTITY) @ [1 << 32, 1]
        mentions = mentions[np.isin(packed_mentions, packed_entities)]
        _, first_at_each_start = np.unique(mentions[:, 0], return_index=True)
        mentions = mentions[first_at_each_start]
        name_matches = sum(len(spans) for name, _, spans in found if name in ("linker", "names"))
        split_spans = sum(int(encoding.splits_word(spans).sum()) for _, _, spans in found)
        return Annotation(encoding, marks, sources, name_matches, mentions, split_spans)

    def mine(self, sample: Annotation) -> Collocations | None:
        """Find the collocations of the sample. Return None if the spaCy pipeline gives the phrases."""
        return Collocations.mine(sample.word_keys, sample.marks) if self.needs_collocations else None

    @cached_property
    def _entity_index(self) -> dict[str, int]:
        return {entity: index for index, entity in enumerate(self.linker.entities if self.linker else ())}

    def _link(self, documents: Sequence[Document], encoding: Encoding) -> Ints:
        """Return a row for each link: its start character, its end character and the index of its entity."""
        linked_documents = self.linker.link(documents) if self.linker else ()
        pages = zip(encoding.text_starts.tolist(), linked_documents, strict=False)
        rows = [
            (offset + mention.start, offset + mention.end, self._entity_index[mention.entity])
            for offset, mentions in pages
            for mention in mentions
        ]
        return np.array(rows, dtype=np.int64).reshape(-1, 3)

    def _find(
        self, documents: Sequence[Document], encoding: Encoding, linked: Spans
    ) -> list[tuple[str, int, Spans]]:
        """Return the name, level and character spans of each source, in order of priority."""
        starts = encoding.text_starts

        def given(spans: Iterable[Sequence[Span]]) -> Spans:
            shifted = zip(starts.tolist(), spans, strict=True)
            return as_spans(
                [
                    (offset + start, offset + end)
                    for offset, document_spans in shifted
                    for start, end in document_spans
                ]
            )

        named = chunks = tagged = as_spans()
        if self.pipeline:
            named, chunks = self.pipeline([document.text for document in documents], starts)
        if self.tags:
            tagged = proper_nouns(encoding.text)
        elif self.tags is None and not (self.names or self.linker or self.pipeline):
            tagged = proper_nouns(encoding.text)
            has_no_spans = np.array(
                [not (document.entities or document.links) for document in documents], dtype=bool
            )
            document_of_tag = np.searchsorted(starts, tagged[:, 0], side="right") - 1
            tagged = tagged[has_no_spans[document_of_tag]]
        return [
            ("given entities", ENTITY, given(document.entities for document in documents)),
            ("hyperlinks", ENTITY, given([link[:2] for link in document.links] for document in documents)),
            ("linker", ENTITY, linked),
            ("names", ENTITY, self._find_names(encoding) if self.names and not self.linker else as_spans()),
            ("spaCy entities", ENTITY, named),
            ("jieba tags", ENTITY, tagged),
            ("given phrases", PHRASE, given(document.phrases for document in documents)),
            ("noun chunks", PHRASE, chunks),
        ]
