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
"""A piece of a sample: its text, its kind (empty if the piece is not highlighted), and a note."""
Highlight = tuple[int, int, str, str]
"""A span to highlight: its first token, the token after its last, its kind, and a note."""

PASSAGES = 4
PASSAGE_TOKENS = 110
SEARCHED_TOKENS = 200_000
"""Only about this many tokens, at the start of the corpus, are searched for samples."""
DRAWN_ENTITIES = 300


def corpus_section(store: Store, recipe: Recipe, model: Path) -> dict[str, Any]:
    """Return the values that the corpus section of the page's template needs.

    Opening a run's folder must never run code that the folder names. So the masks and the links are not
    shown if a plugin makes them.
    """
    tokenizer = Tokenizer.from_pretrained(str(store.tokenizer_folder))
    split = store.train
    coverage = store.coverage
    passages = sample_passages(split, tokenizer)
    masked = _masked_samples(split, tokenizer, passages, recipe)
    entity_share = sum(coverage.of("entity").values())
    phrase_share = sum(coverage.of("phrase").values())
    values: dict[str, Any] = {
        "coverage": f"{coverage.documents:,} documents and {coverage.tokens:,} tokens. Entities cover "
        f"{entity_share:.1%} of the tokens, and phrases {phrase_share:.1%}. "
        f"{coverage.links:,} mentions are linked.",
        "masked": masked,
        "levels": sorted({kind for parts in masked for _, kind, _ in parts if kind}),
    }
    if not len(split.mentions):
        return values
    linker_is_plugin = ":" in store.fingerprint["linker"]
    if linker_is_plugin:
        return values
    entity_ids = load_linker(store.folder).entities
    values["linked"] = [linked_sample(split, tokenizer, passage, entity_ids) for passage in passages]
    values["links"] = [[link, f"{count:,}"] for link, count in list(coverage.commonest_links.items())[:15]]
    if model.exists() and (base := Base(str(model))).entities:
        indexes, names = commonest_entities(split, tokenizer, DRAWN_ENTITIES)
        table = base.load()[0].encoder.entity_table
        assert table
        vectors = table(table.entities.rows([entity_ids[index] for index in indexes]))
        values["dots"] = entity_map(names, vectors.detach().numpy())
    return values


def _masked_samples(split: Split, tokenizer: Tokenizer, passages: Spans, recipe: Recipe) -> list[list[Part]]:
    """Mask the first passage with the first stage's strategy, the second with the next, and so on."""
    masking = recipe.masking
    names = [stage.strategy or masking.strategy for stage in recipe.stages]
    all_are_built_in = all(hasattr(strategies, name) for name in names)
    if not all_are_built_in:
        return []
    in_turn = cycle(masking.load() if name == masking.strategy else load_strategy(name) for name in names)
    return [masked_sample(split, tokenizer, passage, next(in_turn), masking.rate) for passage in passages]


def sample_passages(split: Split, tokenizer: Tokenizer) -> Spans:
    """Cut the first documents into passages, and choose from each quarter the passage with the most links.

    Links beyond the sixth do not count. Of two passages with equally many links, the longer is chosen.
    """
    document_count = max(int(split.documents.searchsorted(SEARCHED_TOKENS)), 1)
    documents = split.documents[: document_count + 1]
    end = documents[-1]
    searched = Split(split.ids[:end], split.marks, split.repeats, split.sentences, documents, split.mentions)
    passages = cut_passages(searched, tokenizer.template, PASSAGE_TOKENS)
    link_counts = lengths(split.mentions[:, 0].searchsorted(passages))
    priority = link_counts.clip(max=6) * PASSAGE_TOKENS + lengths(passages)
    quarters = np.array_split(np.arange(len(passages)), min(PASSAGES, len(passages)))
    return passages[[quarter[priority[quarter].argmax()] for quarter in quarters]]


def masked_sample(
    split: Split, tokenizer: Tokenizer, passage: Ints, strategy: Strategy, rate: float
) -> list[Part]:
    ids = split.ids[slice(*passage)]
    marks = split.marks[slice(*passage)]
    selection = strategy(to_stream(ids, marks), rate, np.random.default_rng(passage))
    highlights = [
        (start, end, level, "") for level, spans in selection.items() for start, end in spans.tolist()
    ]
    return _parts(tokenizer, ids.tolist(), highlights)


def linked_sample(split: Split, tokenizer: Tokenizer, passage: Ints, entities: Sequence[str]) -> list[Part]:
    ids = split.ids[slice(*passage)].tolist()
    first_mention, end_mention = split.mentions[:, 0].searchsorted(passage)
    # A mention is a start, an end and an entity. Its positions are made relative to the passage.
    mentions = split.mentions[first_mention:end_mention] - np.array([passage[0], passage[0], 0])
    highlights = [
        (start, min(end, len(ids)), "entity", entities[entity]) for start, end, entity in mentions.tolist()
    ]
    return _parts(tokenizer, ids, highlights)


def commonest_entities(split: Split, tokenizer: Tokenizer, count: int) -> tuple[Ints, list[str]]:
    """Return the linker's indexes of the commonest entities, and a name for each entity.

    The name is the commonest text among the entity's first 30 mentions.
    """
    stride = max(len(split.mentions) // 1_000_000, 1)
    mentions = split.mentions[::stride]
    counts = np.bincount(mentions[:, 2])
    commonest = np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))]
    names = []
    for entity in commonest:
        first_mentions = mentions[mentions[:, 2] == entity][:30]
        spellings = [tuple(split.ids[start:end].tolist()) for start, end, _ in first_mentions]
        commonest_spelling = max(spellings, key=spellings.count)
        names.append(tokenizer.decode(commonest_spelling).text.strip())
    return commonest, names


def _parts(tokenizer: Tokenizer, ids: list[int], highlights: Iterable[Highlight]) -> list[Part]:
    """Decode the tokens, and cut the text into plain and highlighted parts."""
    encoding = tokenizer.decode(ids)
    parts: list[Part] = []
    position = 0
    for first_token, end_token, kind, note in sorted(highlights):
        start = encoding.offsets[first_token, 0]
        end = encoding.offsets[end_token - 1, 1]
        parts.append((encoding.text[position:start], "", ""))
        parts.append((encoding.text[start:end], kind, note))
        position = end
    return [*parts, (encoding.text[position:], "", "")]
