"""`link`: the entities that a file mentions."""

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
    text: str
    mentions: list[Mention]


def build_linker(corpus: Paths = (), **settings: Any) -> Linker:
    """A linker for the settings `names`, `graph` and `titles`, which learns their use from `corpus`."""
    graph = settings.pop("graph") if isinstance(settings.get("graph"), Graph) else None
    return Source(parse_corpus_config(corpus, settings), graph=graph).build_linker()


def link(
    file: Paths, *, corpus: Paths = (), model: PathLike | None = None, **settings: Any
) -> Iterator[Linked]:
    """Each document's mentions, by the linker saved in `model`, or else by one built from the settings.

    Without a `corpus`, the file itself shows how names are used. At the end, the coverage is logged.
    """
    source = Source(parse_corpus_config(file, settings))
    linker = _linker(source, corpus, model)
    characters = covered = 0
    links: Counter[tuple[str, str]] = Counter()
    for group in source.groups(BATCH_CHARACTERS):
        for document, mentions in zip(group, linker.link(group), strict=True):
            characters += len(document.text)
            covered += sum(mention.end - mention.start for mention in mentions)
            links.update((document.text[start:end], entity) for start, end, entity, _ in mentions)
            yield Linked(document.text, mentions)
    entities = len({entity for _, entity in links})
    log.info(
        "%s mentions of %s entities cover %.1f%% of the text",
        f"{links.total():,}",
        f"{entities:,}",
        100 * covered / max(characters, 1),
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
    linker = _linker(source, corpus, model)
    known = set(linker.entities) if model else source.knowledge.names
    return score(zip(linker.link(texts), golds, strict=True), known)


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
