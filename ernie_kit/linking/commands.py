"""`link`: find the entities that a file mentions."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths, parse_corpus_config
from ernie_kit.corpus.source import Source
from ernie_kit.linkers import load_linker
from ernie_kit.linking.gold import gold_report, read_gold
from ernie_kit.progress import log
from kg.errors import InputError
from kg.graph import Graph
from kg.linking.contract import Linker, Mention
from kg.linking.text_batch import BATCH_CHARACTERS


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
) -> dict[str, Any]:
    """Precision, recall, F1 and the commonest errors on a file with gold links. See docs/linking.md."""
    # The corpus reader must not take the gold links for spans to mask.
    source = Source(parse_corpus_config(file, {"spans": False} | settings))
    texts, golds = read_gold(Path(file), source.config)
    linker = _linker(source, corpus, model)
    # The `Linker` protocol does not ask for names, so a saved plugin may have none.
    names = getattr(linker, "names", None) if model else source.knowledge.names
    usable_names = dict(names) if isinstance(names, Mapping) else None
    return gold_report(texts, golds, linker.link(texts), usable_names, linker.entities)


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
