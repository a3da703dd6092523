"""RDF in any of its syntaxes, streamed. Nothing is fetched: neither `owl:imports` nor a JSON-LD context."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from xopen import xopen

from kg.errors import InputError
from kg.extras import needs_extra
from kg.files import BOM
from kg.formats.labels import primary_language
from kg.formats.statements import Statement, TextLiteral, build_graph
from kg.graph import Graph
from kg.titles import Titles, normal_title

SYNTAXES = {
    "N-Triples": "nt",
    "N-Quads": "nq",
    "Turtle": "ttl",
    "TriG": "trig",
    "N3": "n3",
    "RDF/XML": "rdf",
    "JSON-LD": "jsonld",
}
"""Each syntax, with the suffix by which the parser knows it."""

_WIKIDATA = re.compile(r"http://www\.wikidata\.org/(?:entity|prop/direct)/([PQ]\d+)")
_WIKIDATA_SITE = ("http://www.wikidata.org/", "https://www.wikidata.org/")
_WIKIPEDIA = re.compile(r"https?://([\w-]+)\.wikipedia\.org/wiki/(.+)")
_OBO_TERM = re.compile(r"http://purl\.obolibrary\.org/obo/([A-Za-z][A-Za-z0-9_]*)_([A-Za-z0-9.-]+)")


def read(path: Path, syntax: str, language: str, text_relations: Sequence[str]) -> Graph:
    """The triples between resources, of all named graphs together.

    Of Wikidata, only direct statements between items are kept.
    """
    with needs_extra("rdf", f"Reading the {syntax} file {path}"):
        from pyoxigraph import BlankNode, Literal, Triple

    titles: Titles = {}
    # The parser gives blank nodes random ids, so they are numbered again in the order in which they appear.
    blank_numbers: dict[str, int] = defaultdict(count().__next__)

    def node_id(term: Any) -> str:
        return f"_:{blank_numbers[term.value]}" if isinstance(term, BlankNode) else short_id(term.value)

    def statements() -> Iterator[Statement]:
        for head, relation, tail, _ in _parse(path, syntax):
            if page := _WIKIPEDIA.fullmatch(head.value):
                if relation.value == "http://schema.org/about" and page[1] == primary_language(language):
                    titles[normal_title(unquote(page[2]))] = node_id(tail)
            elif isinstance(tail, Literal):
                yield node_id(head), short_id(relation.value), TextLiteral(tail.value, tail.language)
            elif isinstance(tail, Triple):
                continue
            elif not head.value.startswith(_WIKIDATA_SITE) or all(
                _WIKIDATA.fullmatch(term.value) for term in (head, relation, tail)
            ):
                yield node_id(head), node_id(relation), node_id(tail)

    return replace(build_graph(path, syntax, statements(), language, text_relations), titles=titles)


def short_id(iri: str) -> str:
    """The id of an IRI, which is usually the whole IRI.

    Wikidata and OBO terms get the short ids that they have in their other formats: `Q42` and `DOID:162`.
    """
    if not iri.startswith(("http://www.wikidata.org/", "http://purl.obolibrary.org/")):
        return iri
    if match := _WIKIDATA.fullmatch(iri):
        return match[1]
    if match := _OBO_TERM.fullmatch(iri):
        return f"{match[1]}:{match[2]}"
    return iri


def _parse(path: Path, syntax: str) -> Iterator[Any]:
    import pyoxigraph  # `read` has already checked that it is installed.

    rdf_format = pyoxigraph.RdfFormat.from_extension(SYNTAXES[syntax])
    try:
        with xopen(path, "rb", threads=0) as file:
            if file.peek(3).startswith(BOM.encode()):  # type: ignore[attr-defined]
                file.read(3)
            yield from pyoxigraph.parse(file, rdf_format, base_iri="file:///", lenient=True)
    except Exception as error:  # Bad syntax, and each decompressor's own error class.
        if "remote context" in str(error):
            raise InputError(
                f"{path} has its @context in another document, which is never fetched. Copy it into the file."
            ) from error
        raise InputError(
            f"Cannot read {path} as {syntax}: {getattr(error, 'strerror', None) or error}"
        ) from error
