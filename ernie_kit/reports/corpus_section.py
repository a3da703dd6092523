"""The corpus in a run's report: masked and linked passages, and the commonest entities."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from ernie_kit.config import Recipe
from ernie_kit.corpus.passages import cut_passages
from ernie_kit.corpus.store import Split, Store
from ernie_kit.linkers import load_linker
from ernie_kit.model.pretrained import Base
from ernie_kit.reports.charts import entity_map
from ernie_kit.text.marks import to_stream
from ernie_kit.text.tokenizer import Tokenizer
from masking import Strategy, load_strategy, strategies
from masking.spans import Ints, Spans, lengths

Part = tuple[str, str, str]
"""Some text, its kind if it is marked, and a note."""
Marked = tuple[int, int, str, str]

PASSAGES = 4
ROW = 110
SEARCHED = 200_000
DRAWN_ENTITIES = 300


def corpus_section(store: Store, recipe: Recipe, model: Path) -> dict[str, Any]:
    """The values for the page's template. A folder must not run code, so a plugin's work is not shown."""
    tokenizer = Tokenizer.from_pretrained(str(store.tokenizer_folder))
    split = store.train
    coverage = store.coverage
    passages = sample_passages(split, tokenizer)
    masked = _masked_samples(split, tokenizer, passages, recipe)
    values: dict[str, Any] = {
        "coverage": f"{coverage.documents:,} documents and {coverage.tokens:,} tokens. Entities cover "
        f"{sum(coverage.of('entity').values()):.1%} of the tokens, and phrases "
        f"{sum(coverage.of('phrase').values()):.1%}. "
        f"{coverage.links:,} mentions are linked.",
        "masked": masked,
        "levels": sorted({kind for parts in masked for _, kind, _ in parts if kind}),
    }
    if not len(split.mentions) or ":" in store.fingerprint["linker"]:
        return values
    ids = load_linker(store.folder).entities
    values["linked"] = [linked_sample(split, tokenizer, passage, ids) for passage in passages]
    values["links"] = [[link, f"{count:,}"] for link, count in list(coverage.commonest_links.items())[:15]]
    if model.exists() and (base := Base(str(model))).entities:
        indexes, names = commonest_entities(split, tokenizer, DRAWN_ENTITIES)
        table = base.load()[0].encoder.entity_table
        assert table
        vectors = table(table.entities.rows([ids[index] for index in indexes]))
        values["dots"] = entity_map(names, vectors.detach().numpy())
    return values


def _masked_samples(split: Split, tokenizer: Tokenizer, passages: Spans, recipe: Recipe) -> list[list[Part]]:
    """The passages take the stages' strategies in turn."""
    masking = recipe.masking
    names = [stage.strategy or masking.strategy for stage in recipe.stages]
    if not all(hasattr(strategies, name) for name in names):
        return []
    used = cycle(masking.load() if name == masking.strategy else load_strategy(name) for name in names)
    return [masked_sample(split, tokenizer, passage, next(used), masking.rate) for passage in passages]


def sample_passages(split: Split, tokenizer: Tokenizer) -> Spans:
    """A few from the first documents, the richest in links from each quarter of those."""
    documents = split.documents[: max(int(split.documents.searchsorted(SEARCHED)), 1) + 1]
    end = documents[-1]
    passages = cut_passages(
        Split(split.ids[:end], split.marks, split.repeats, split.sentences, documents, split.mentions),
        tokenizer.template,
        ROW,
    )
    worth = lengths(split.mentions[:, 0].searchsorted(passages)).clip(max=6) * ROW + lengths(passages)
    quarters = np.array_split(np.arange(len(passages)), min(PASSAGES, len(passages)))
    return passages[[part[worth[part].argmax()] for part in quarters]]


def masked_sample(
    split: Split, tokenizer: Tokenizer, passage: Ints, strategy: Strategy, rate: float
) -> list[Part]:
    ids = split.ids[slice(*passage)]
    marks = split.marks[slice(*passage)]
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
    encoding = tokenizer.decode(ids)
    parts = list[Part]()
    at = 0
    for first, end, kind, note in sorted(marked):
        start = encoding.offsets[first, 0]
        stop = encoding.offsets[end - 1, 1]
        parts += [(encoding.text[at:start], "", ""), (encoding.text[start:stop], kind, note)]
        at = stop
    return [*parts, (encoding.text[at:], "", "")]
