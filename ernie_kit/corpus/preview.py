"""`tokenize` and `mask`: a file's documents as training would see them."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from ernie_kit.config import MaskingConfig, PathLike, parse, parse_corpus_config
from ernie_kit.corpus.readers import in_groups
from ernie_kit.corpus.source import LONGEST_DOCUMENT, Source
from ernie_kit.corpus.tokenized_source import TokenizedSource
from ernie_kit.progress import log
from ernie_kit.text.annotator import Annotation
from ernie_kit.text.document import Document
from ernie_kit.text.marks import SENTENCE_START, TEXT, WORD_START, has, to_stream
from kg.errors import InputError
from masking import Selection
from masking.spans import Ints, Spans, as_spans, positions, runs
from masking.stream import selected_spans

GROUP_CHARACTERS = 4_000_000
"""The number of characters that are read at a time. Collocations are mined from the first group."""


@dataclass(frozen=True, eq=False)
class Tokenized:
    """One document, without special tokens. Offsets count characters; the other spans count tokens."""

    text: str
    tokens: list[str]
    ids: Ints
    offsets: Spans
    word_ids: Ints
    sentences: Spans
    entities: Spans
    phrases: Spans


@dataclass(frozen=True, eq=False)
class Masked(Tokenized):
    masked: Ints
    """The target tokens."""
    levels: Selection
    """The target tokens again, as the spans that each masking level chose."""


def tokenize(
    file: PathLike, *, base: PathLike, in_parts: bool = False, **settings: Any
) -> Iterator[Tokenized]:
    """Each document's tokens, words, sentences, entities and phrases.

    With `in_parts`, a very long document comes as several, as it does in a store. `settings` are the `corpus`
    keys of a recipe, such as `names`, `spacy` and `encoding`.
    """
    corpus = TokenizedSource(Source(parse_corpus_config(file, settings)), str(base))
    yield from _preview(corpus, partial(_documents, corpus), in_parts)


def mask(
    file: PathLike,
    *,
    base: PathLike,
    strategy: str = "knowledge",
    rate: float = 0.15,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    in_parts: bool = False,
    **settings: Any,
) -> Iterator[Masked]:
    """Like `tokenize`, but also give the tokens that a masking strategy hides.

    As in a training batch, the documents share one masking budget.
    """
    masking = parse(MaskingConfig, {"strategy": strategy, "rate": rate, "options": options or {}})
    choose = masking.load()
    if seed < 0:
        raise InputError("--seed must be 0 or more.")
    rng = np.random.default_rng(seed)
    corpus = TokenizedSource(Source(parse_corpus_config(file, settings)), str(base))

    def masked(annotation: Annotation) -> Iterator[Masked]:
        # An empty slot before each document stands for its [CLS], so that no span runs across two.
        firsts = annotation.encoding.text_bounds[:-1]
        stream = to_stream(
            np.insert(annotation.encoding.ids, firsts, 0), np.insert(annotation.marks, firsts, 0)
        )
        selection = choose(stream, masking.rate, rng)
        for level, units in (("entity", stream.entities), ("phrase", stream.phrases)):
            if level in selection and not len(units):
                log.warning("The text has no %s to hide, so whole words take its place.", level)
        ordered = {level: selected_spans({level: spans}) for level, spans in selection.items()}
        starts = firsts + np.arange(len(firsts)) + 1
        for start, document in zip(starts, _documents(corpus, annotation), strict=True):
            chosen: Selection = {
                level: _within(spans, start, start + len(document.ids)) for level, spans in ordered.items()
            }
            yield Masked(**vars(document), masked=positions(selected_spans(chosen)), levels=chosen)

    yield from _preview(corpus, masked, in_parts)


def _preview[AnyTokenized: Tokenized](
    corpus: TokenizedSource, show: Callable[[Annotation], Iterator[AnyTokenized]], in_parts: bool
) -> Iterator[AnyTokenized]:
    """A long document is annotated in parts, which bounds the memory. Its parts are then joined again."""
    part_counts: deque[int] = deque()

    def parts() -> Iterator[Document]:
        for document in chain.from_iterable(map(corpus.source.documents, corpus.source.files)):
            document_parts = list(document.parts(LONGEST_DOCUMENT))
            part_counts.append(len(document_parts))
            yield from document_parts

    shown = chain.from_iterable(map(show, _annotations(corpus, parts())))
    for first in shown:
        count = part_counts.popleft()
        if in_parts or count == 1:
            yield from chain([first], islice(shown, count - 1))
        else:
            yield _joined([first, *islice(shown, count - 1)])


def _annotations(corpus: TokenizedSource, documents: Iterable[Document]) -> Iterator[Annotation]:
    collocations = None
    for index, group in enumerate(in_groups(documents, GROUP_CHARACTERS)):
        annotation = corpus.annotator.annotate(group)
        if index == 0:
            collocations = corpus.annotator.mine(annotation)
        if collocations:
            collocations.mark(annotation.word_keys, annotation.marks)
        yield annotation


def _joined[AnyTokenized: Tokenized](parts: Sequence[AnyTokenized]) -> AnyTokenized:
    """The document that was cut into these parts."""
    first_characters = np.cumsum([0, *(len(part.text) for part in parts)])
    first_tokens = np.cumsum([0, *(len(part.ids) for part in parts)])
    first_words = np.cumsum([0, *(part.word_ids.max(initial=-1) + 1 for part in parts)])

    def shifted(arrays: Iterable[Ints], firsts: Ints = first_tokens) -> Ints:
        return np.concatenate([array + first for array, first in zip(arrays, firsts, strict=False)])

    fields: dict[str, Any] = {
        "text": "".join(part.text for part in parts),
        "tokens": [token for part in parts for token in part.tokens],
        "ids": np.concatenate([part.ids for part in parts]),
        "offsets": shifted((part.offsets for part in parts), first_characters),
        "word_ids": shifted((part.word_ids for part in parts), first_words),
        "sentences": shifted(part.sentences for part in parts),
        "entities": shifted(part.entities for part in parts),
        "phrases": shifted(part.phrases for part in parts),
    }
    if masked := [part for part in parts if isinstance(part, Masked)]:
        fields["masked"] = shifted(part.masked for part in masked)
        fields["levels"] = {
            level: shifted(part.levels.get(level, as_spans()) for part in masked)
            for level in dict.fromkeys(level for part in masked for level in part.levels)
        }
    return type(parts[0])(**fields)


def _documents(corpus: TokenizedSource, annotation: Annotation) -> Iterator[Tokenized]:
    encoding = annotation.encoding
    marks = annotation.marks
    vocabulary = np.array(corpus.annotator.tokenizer.vocabulary, object)
    stream = to_stream(encoding.ids, marks)
    sentences = runs(has(marks, SENTENCE_START), has(marks, TEXT))
    for (first, end), start, text in zip(
        pairwise(encoding.text_bounds), encoding.text_starts, encoding.texts, strict=True
    ):
        ids = encoding.ids[first:end]
        yield Tokenized(
            text=text,
            tokens=vocabulary[ids].tolist(),
            ids=ids,
            offsets=np.ascontiguousarray(encoding.offsets[first:end] - start),
            word_ids=np.cumsum(has(marks[first:end], WORD_START)) - 1,
            sentences=_within(sentences, first, end),
            entities=_within(stream.entities, first, end),
            phrases=_within(stream.phrases, first, end),
        )


def _within(spans: Spans, first: int, end: int) -> Spans:
    first_span = bisect_left(spans[:, 0], first)
    end_span = bisect_left(spans[:, 0], end)
    return np.ascontiguousarray(spans[first_span:end_span] - first)
