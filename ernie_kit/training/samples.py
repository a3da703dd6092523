"""Passages of a store as a report shows them, and its commonest entities."""

from collections.abc import Iterable, Sequence

import numpy as np

from ernie_kit.corpus.store import Split
from ernie_kit.text.marks import to_stream
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.training.passages import cut_passages
from masking import Strategy
from masking.spans import Ints, Spans, lengths

Part = tuple[str, str, str]
"""Some text, its kind if it is marked, and a note."""
Marked = tuple[int, int, str, str]

PASSAGES, ROW, SEARCHED = 4, 110, 200_000


def sample_passages(split: Split) -> Spans:
    """A few from the first documents, the richest in links from each quarter of those."""
    documents = split.documents[: max(int(split.documents.searchsorted(SEARCHED)), 1) + 1]
    end = documents[-1]
    passages = cut_passages(
        Split(split.ids[:end], split.marks, split.repeats, split.sentences, documents, split.mentions), ROW
    )
    worth = lengths(split.mentions[:, 0].searchsorted(passages)).clip(max=6) * ROW + lengths(passages)
    quarters = np.array_split(np.arange(len(passages)), min(PASSAGES, len(passages)))
    return passages[[part[worth[part].argmax()] for part in quarters]]


def masked_sample(
    split: Split, tokenizer: Tokenizer, passage: Ints, strategy: Strategy, rate: float
) -> list[Part]:
    ids, marks = split.ids[slice(*passage)], split.marks[slice(*passage)]
    selection = strategy(to_stream(ids, marks), rate, np.random.default_rng(passage))
    return _parts(
        tokenizer,
        ids.tolist(),
        [(a, b, level, "") for level, own in selection.items() for a, b in own.tolist()],
    )


def linked_sample(split: Split, tokenizer: Tokenizer, passage: Ints, entities: Sequence[str]) -> list[Part]:
    own = split.mentions[slice(*split.mentions[:, 0].searchsorted(passage))] - np.array(
        [passage[0], passage[0], 0]
    )
    ids = split.ids[slice(*passage)].tolist()
    return _parts(
        tokenizer, ids, [(a, min(b, len(ids)), "entity", entities[entity]) for a, b, entity in own.tolist()]
    )


def commonest_entities(split: Split, tokenizer: Tokenizer, count: int) -> tuple[Ints, list[str]]:
    """Their indexes in the linker, and for each the commonest of its first few mentions."""
    mentions = split.mentions[:: max(len(split.mentions) // 1_000_000, 1)]
    counts = np.bincount(mentions[:, 2])
    commonest = np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))]
    names = []
    for entity in commonest:
        own = [tuple(split.ids[a:b].tolist()) for a, b, _ in mentions[mentions[:, 2] == entity][:30]]
        names.append(tokenizer.decode(max(own, key=own.count)).text.strip())
    return commonest, names


def _parts(tokenizer: Tokenizer, ids: list[int], marked: Iterable[Marked]) -> list[Part]:
    encoding, parts, at = tokenizer.decode(ids), list[Part](), 0
    for first, end, kind, note in sorted(marked):
        start, stop = encoding.offsets[first, 0], encoding.offsets[end - 1, 1]
        parts += [(encoding.text[at:start], "", ""), (encoding.text[start:stop], kind, note)]
        at = stop
    return [*parts, (encoding.text[at:], "", "")]
