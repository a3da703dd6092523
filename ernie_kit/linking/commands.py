"""`link`: find the entities that a file mentions."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths, parse_corpus_config
from ernie_kit.corpus.source import Source
from ernie_kit.linkers import load_linker
from ernie_kit.progress import log
from kg.errors import InputError
from kg.files import read_lines
from kg.graph import Graph
from kg.linking.contract import Linker, Mention
from kg.linking.scoring import Gold, score
from kg.linking.usage import BATCH_CHARACTERS
from kg.table.contents import report_reading


@dataclass(frozen=True)
class Linked:
    """A document's text, and the mentions that were found in it."""

    text: str
    mentions: list[Mention]


def build_linker(corpus: Paths = (), **settings: Any) -> Linker:
    """Build a linker from the settings `names`, `graph` and `titles`.

    The linker learns from `corpus` how the names are used.
    """
    graph = settings.pop("graph") if isinstance(settings.get("graph"), Graph) else None
    return Source(parse_corpus_config(corpus, settings), graph=graph).build_linker()


def link(
    file: Paths, *, corpus: Paths = (), model: PathLike | None = None, **settings: Any
) -> Iterator[Linked]:
    """Yield each document with its mentions, and log at the end how much of the text was linked.

    The linker is the one saved in `model`. With no `model`, a linker is built from the settings. It learns
    how the names are used from `corpus`, or from the file itself if there is no `corpus`.
    """
    source = Source(parse_corpus_config(file, settings))
    linker = _linker(source, corpus, model)
    characters = 0
    linked_characters = 0
    links: Counter[tuple[str, str]] = Counter()
    for group in source.groups(BATCH_CHARACTERS):
        for document, mentions in zip(group, linker.link(group), strict=True):
            characters += len(document.text)
            linked_characters += sum(mention.end - mention.start for mention in mentions)
            links.update((document.text[start:end], entity) for start, end, entity, _ in mentions)
            yield Linked(document.text, mentions)
    _log_coverage(links, linked_characters, characters)


def _log_coverage(links: Counter[tuple[str, str]], linked_characters: int, characters: int) -> None:
    """`links` counts each pair of a mention's text and its entity."""
    entities = len({entity for _, entity in links})
    log.info(
        "%s mentions of %s entities cover %.1f%% of the text",
        f"{links.total():,}",
        f"{entities:,}",
        100 * linked_characters / max(characters, 1),
    )
    if not links:
        log.warning(
            "Nothing was linked. Check the names' language, and that ids such as Q42 come with --names."
        )
    for (text, entity), count in links.most_common(10):
        log.info("%8s  %r → %r", f"{count:,}", text, entity)


def score_links(
    file: PathLike, *, corpus: Paths = (), model: PathLike | None = None, **settings: Any
) -> dict[str, float]:
    """Precision, recall and F1 on a file of JSON lines with gold links. docs/linking.md gives the rules."""
    source = Source(parse_corpus_config(file, settings))
    texts, golds = _read_gold(file, source)
    linker = _linker(source, corpus, model)
    known_entities = set(linker.entities) if model else source.knowledge.names
    return score(zip(linker.link(texts), golds, strict=True), known_entities)


def _read_gold(file: PathLike, source: Source) -> tuple[list[str], list[Gold]]:
    """The text of each document, and its gold links."""
    texts = []
    golds = []
    for number, line in enumerate(read_lines(Path(file).expanduser(), source.config.encoding), 1):
        if line.strip():
            try:
                record = json.loads(line)
                texts.append(record[source.config.text_field])
                golds.append(Gold.from_record(record))
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(
                    f"{file}, line {number}: expected an object with a text, and with `mentions` of start, "
                    f"end and entity, or `labels` of span and entity_id ({error!r})."
                ) from error
    report_reading(
        Path(file), f"JSON lines with the text in '{source.config.text_field}'", f"{len(texts):,} documents"
    )
    return texts, golds


def _linker(source: Source, corpus: Paths, model: PathLike | None) -> Linker:
    if not model and not corpus:
        return source.build_linker()
    if not model:
        usage = source.other_text(corpus)
        linker = source.build_linker(usage)
        usage.report.finish()
        return linker
    if corpus or source.config.names or source.config.graph or source.config.titles:
        raise InputError("--model has its own linker. Leave out --names, --graph, --titles and --corpus.")
    return load_linker(model, source.config.linker)
