"""N-Triples and Turtle, streamed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from xopen import xopen

from kg.errors import InputError
from kg.files import BOM, format_suffix
from kg.formats.labels import Labels
from kg.graph import Graph, Triple
from kg.names import name_from_id
from kg.titles import Titles, normal_title

SUFFIXES = (".nt", ".ttl")

_IS_ALIAS = {
    "http://www.w3.org/2000/01/rdf-schema#label": False,
    "http://www.w3.org/2004/02/skos/core#prefLabel": False,
    "http://schema.org/name": False,
    "https://schema.org/name": False,
    "http://xmlns.com/foaf/0.1/name": False,
    "http://www.w3.org/2004/02/skos/core#altLabel": True,
    "http://schema.org/alternateName": True,
    "https://schema.org/alternateName": True,
}
_WIKIDATA = re.compile(r"http://www\.wikidata\.org/(?:entity|prop/direct)/([PQ]\d+)")
_WIKIPEDIA = re.compile(r"https?://([\w-]+)\.wikipedia\.org/wiki/(.+)")


def read(path: Path, language: str) -> Graph:
    """The triples between resources. Labels become names, and other literals are not part of a graph.

    Ids are whole IRIs, but for Wikidata's, which become `Q42` and `P31` as in its other formats. There, only
    direct statements between items are kept.
    """
    import pyoxigraph

    labels = Labels(language)
    titles: Titles = {}
    blanks: dict[str, int] = defaultdict(count().__next__)  # The parser numbers unnamed nodes at random.

    def short(term: Any) -> str:
        if isinstance(term, pyoxigraph.BlankNode):
            return f"_:{blanks[term.value]}"
        return match[1] if (match := _WIKIDATA.fullmatch(term.value)) else str(term.value)

    def triples() -> Iterator[Triple]:
        for head, relation, tail, _ in _parse(path):
            page = _WIKIPEDIA.fullmatch(head.value)
            if isinstance(tail, pyoxigraph.Literal):
                if relation.value in _IS_ALIAS and not page:
                    labels.add(short(head), tail.value, tail.language, alias=_IS_ALIAS[relation.value])
            elif page and relation.value == "http://schema.org/about":
                if page[1] == language.partition("-")[0]:
                    titles[normal_title(unquote(page[2]))] = short(tail)
            elif not isinstance(tail, pyoxigraph.Triple):
                terms = head, relation, tail
                wikidata = page or head.value.startswith(
                    ("http://www.wikidata.org/", "https://www.wikidata.org/")
                )
                if not wikidata or all(_WIKIDATA.fullmatch(term.value) for term in terms):
                    yield short(head), short(relation), short(tail)

    graph, names = Graph.from_triples(triples()), labels.names()
    relations = set(graph.relations)
    unlabelled = {entity: [name_from_id(entity)] for entity in graph.entities if "://" in entity}
    names = {entity: own for entity, own in (unlabelled | names).items() if entity not in relations}
    return replace(graph, names=names, titles=titles)


def _parse(path: Path) -> Iterator[Any]:
    import pyoxigraph

    syntax = pyoxigraph.RdfFormat.from_extension(format_suffix(path)[1:])
    try:
        with xopen(path, "rb", threads=0) as file:
            if file.peek(3).startswith(BOM.encode()):  # type: ignore[attr-defined]
                file.read(3)
            yield from pyoxigraph.parse(file, syntax, base_iri="file:///", lenient=True)
    except Exception as error:  # Bad syntax, and each decompressor's own error class.
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
