"""A corpus's files, with the names, the graph and the linker that belong to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from ernie_kit.config import CorpusConfig, Paths, parse_corpus_config
from ernie_kit.corpus.files import corpus_files
from ernie_kit.corpus.readers import in_groups, open_corpus_file, read_redirects, require_wiki_parser
from ernie_kit.corpus.reading_log import ReadingReport
from ernie_kit.corpus.table_options import graph_options, names_options, titles_options
from ernie_kit.folders import digest, digest_values
from ernie_kit.linkers import find_linker, load_linker, saved_kind
from ernie_kit.plugins import linker_class
from ernie_kit.text.document import Document
from ernie_kit.text.spacy_pipeline import SpacyPipeline
from kg.errors import InputError
from kg.formats import read_graph
from kg.graph import Graph
from kg.linking.contract import Knowledge, Linker
from kg.names import Names, read_names_files
from kg.titles import read_titles

LONGEST_DOCUMENT = 250_000
"""A document with more characters than this is stored in several parts, which limits a worker's memory."""

LINKER_SAMPLE = 100_000_000

BY_CONTENT = ("names", "graph", "titles", "spacy")
"""The settings that name files. A fingerprint holds a hash of the files' content, and not their paths."""

_READING_KEYS = (
    *("names_encoding", "names_header", "names_delimiter", "names_columns", "names_separator"),
    *("graph_encoding", "graph_delimiter"),
)
"""These say how to read files whose content is hashed, so a fingerprint does not need them."""

_KEYS_IF_SET = ("text_header", "text_delimiter", "alias_relations", "type_relations")
"""A fingerprint holds these keys only when they are set, so that a store without them is still up to date."""


def read_corpus_graph(config: CorpusConfig) -> Graph:
    """The graph of `corpus.graph`, read as the other keys say."""
    options = graph_options(config)
    return read_graph(
        config.graph,
        language=config.language,
        encoding=options.encoding,
        header=options.header,
        delimiter=options.delimiter,
        alias_relations=config.alias_relations,
        type_relations=config.type_relations,
        option_names=options,
    )


def all_names(names: Names) -> list[str]:
    return sorted(set(chain.from_iterable(names.values())))


class Source:
    def __init__(
        self,
        config: CorpusConfig,
        out: Path | None = None,
        graph: Graph | None = None,
        linker: Path | None = None,
    ) -> None:
        """The folder `out` is never read as part of the corpus.

        `graph` takes the place of the config's graph. A saved `linker` is used in place of building one.
        """
        if config.linker and (saved := find_linker(config.linker)):
            linker = saved
            config = config.model_copy(update={"linker": saved_kind(saved)})
        self.config = config
        self._graph = graph
        self._linker = linker
        others = (out, *config.names, config.graph, config.titles)
        self._excluded = [Path(path) for path in others if path]
        self.files = corpus_files(config.paths, exclude=self._excluded)
        require_wiki_parser(self.files, config)
        self.report = ReadingReport(self.files)
        self._named = read_names_files(map(Path, config.names), names_options(config)) or None
        self.names = all_names(self._named or {})

    def documents(self, file: Path) -> Iterator[Document]:
        return self.report.watch(file, open_corpus_file(file, self.config))

    def other_text(self, paths: Paths) -> Source:
        """Return another corpus that is read with the same settings, but has no names and no graph."""
        files = corpus_files(parse_corpus_config(paths, {}).paths, exclude=self._excluded)
        update = {"paths": [str(file) for file in files], "names": [], "graph": None}
        return Source(self.config.model_copy(update=update))

    def parts(self, file: Path) -> Iterator[Document]:
        return chain.from_iterable(document.parts(LONGEST_DOCUMENT) for document in self.documents(file))

    def groups(self, characters: int) -> Iterator[list[Document]]:
        """The whole documents of all files, in lists of about that many characters."""
        return in_groups(chain.from_iterable(map(self.documents, self.files)), characters)

    def sample(self, characters: int) -> list[Document]:
        """The start of each file, up to about that many characters in all."""
        sample: list[Document] = []
        for index, file in enumerate(self.files):
            if characters <= 0:
                break
            share = characters // (len(self.files) - index)
            group = next(in_groups(self.parts(file), share), [])
            characters -= sum(len(part.text) for part in group)
            sample += group
        return sample

    @cached_property
    def knowledge(self) -> Knowledge:
        config = self.config
        graph = read_corpus_graph(config) if config.graph else self._graph
        if not graph and not self._named:
            raise InputError("Linking needs --names or --graph.")
        if graph and self._named and self._named.keys().isdisjoint(graph.entities):
            raise InputError(
                f"No id of {', '.join(config.names)} (such as '{next(iter(self._named))}') is an entity of "
                f"the graph (such as '{graph.entities[0]}'). Give id<TAB>name lines with the graph's ids."
            )
        titles = read_titles(Path(config.titles), titles_options(config)) if config.titles else None
        return Knowledge(self._named, graph, titles)

    def build_linker(self, usage: Source | None = None) -> Linker:
        """Build a linker for this source's knowledge.

        It learns from the text of `usage`, which is this source by default.
        """
        if self._linker:
            return load_linker(self._linker, self.config.linker)
        kind = linker_class(self.config.linker or "evidence")
        usage = usage or self
        redirects = dict(chain.from_iterable(read_redirects(file, usage.config) for file in usage.files))
        linker: Linker = kind.build(replace(self.knowledge, redirects=redirects), usage.sample(LINKER_SAMPLE))
        return linker

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings that affect the content of a store. A file is represented by a hash of its content."""
        graph = self.knowledge.graph if self.config.graph else None
        graph_digest = None
        if graph:
            graph_digest = digest_values(
                [graph.fingerprint, sorted(graph.names.items()), sorted(graph.titles.items())]
            )
        inherited = digest(*sorted(filter(Path.is_file, self._linker.rglob("*")))) if self._linker else None
        unset = [key for key in _KEYS_IF_SET if getattr(self.config, key) in (None, [])]
        names = digest_values(sorted(self._named.items())) if self._named else None
        return {
            "linker": self.config.linker_kind,
            "names": digest_values([names, inherited]) if names and inherited else names or inherited,
            "graph": graph_digest,
            "titles": digest_values(sorted(self.knowledge.titles.items())) if self.config.titles else None,
            "spacy": SpacyPipeline(self.config.spacy).fingerprint if self.config.spacy else None,
        } | self.config.model_dump(exclude={"paths", "linker", *BY_CONTENT, *_READING_KEYS, *unset})
