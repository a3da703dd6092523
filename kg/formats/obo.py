"""Reading OBO ontologies (versions 1.0 to 1.4) as the statements that their OWL form would have.

An `import` of another ontology is not followed.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kg.errors import InputError
from kg.files import read_lines
from kg.formats import vocabulary as terms
from kg.formats.rdf import short_id
from kg.formats.statements import Statement, TextLiteral, build_graph
from kg.graph import Graph
from kg.table import TableOptions

_STANZAS = {
    "Term": terms.OWL + "Class",
    "Instance": terms.OWL + "NamedIndividual",
    "Typedef": terms.OWL + "ObjectProperty",
}
_TEXT_TAGS = {
    "name": terms.RDFS + "label",
    "comment": terms.COMMENT,
    "namespace": terms.NAMESPACE,
    "is_obsolete": terms.DEPRECATED,
}
_QUOTED_TAGS = {
    "def": "IAO:0000115",
    "synonym": terms.OBO + "hasRelatedSynonym",
    "exact_synonym": terms.OBO + "hasExactSynonym",
    "narrow_synonym": terms.OBO + "hasNarrowSynonym",
    "broad_synonym": terms.OBO + "hasBroadSynonym",
    "related_synonym": terms.OBO + "hasRelatedSynonym",
}
_LINK_TAGS = {
    "is_a": terms.SUBCLASS,
    "intersection_of": terms.SUBCLASS,
    "equivalent_to": terms.EQUIVALENT,
    "instance_of": terms.TYPE,
}
"""With two ids, `intersection_of` names its own relation, as `relationship` does."""

_STANZA = re.compile(r"\[(\w+)\]\s*(!.*)?")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"\s*(\w*)')
# A value may be followed by `{key="value"}`, and then by `! a comment`.
_UNQUOTED = re.compile(r"((?:[^\\!]|\\.|(?<=\S)!)*?)\s*(?:(?<=\s)\{[^=}]*=.*\}\s*)?(?:(?<!\S)!.*)?")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED_SPACES = {"n": " ", "t": " ", "W": " "}

Clause = tuple[int, str, str]
"""A line's number, its tag and its value."""


def read(path: Path, options: TableOptions, language: str, text_relations: Sequence[str]) -> Graph:
    return build_graph(path, "OBO", _statements(path, options), language, text_relations)


def _statements(path: Path, options: TableOptions) -> Iterator[Statement]:
    stanzas = _stanzas(path, options)
    _, _, header = next(stanzas)
    namespace = next((_unquoted(value) for _, tag, value in header if tag == "default-namespace"), None)
    for line, kind, clauses in stanzas:
        if kind not in _STANZAS:
            continue
        entity = next((short_id(_unquoted(value)) for _, tag, value in clauses if tag == "id"), None)
        if not entity:
            raise InputError(f"{path}, line {line}: this [{kind}] has no id.")
        yield entity, terms.TYPE, _STANZAS[kind]
        if namespace:  # The stanza's own namespace comes later, and replaces this one.
            yield entity, terms.NAMESPACE, TextLiteral(namespace)
        for number, tag, value in clauses:
            try:
                yield from ((entity, relation, tail) for relation, tail in _parse_clause(tag, value))
            except ValueError as error:
                raise InputError(f"{path}, line {number}: '{tag}' {error}.") from error


def _stanzas(path: Path, options: TableOptions) -> Iterator[tuple[int, str, list[Clause]]]:
    """Yield the header and then each stanza, as the number of its first line, its kind and its clauses."""
    start = 1
    kind = "header"
    clauses: list[Clause] = []
    lines = read_lines(path, options.encoding, advice=options.encoding_advice)
    for number, line in enumerate(map(str.strip, lines), 1):
        if opening := _STANZA.fullmatch(line):
            yield start, kind, clauses
            start = number
            kind = opening[1]
            clauses = []
        elif line and not line.startswith("!"):
            tag, colon, value = line.partition(":")
            if not colon:
                raise InputError(
                    f"{path}, line {number}: expected OBO's 'tag: value', or a line such as [Term]."
                )
            clauses.append((number, tag.strip(), value.strip()))
    yield start, kind, clauses


def _parse_clause(tag: str, value: str) -> Iterator[tuple[str, str | TextLiteral]]:
    """Yield the relation and the tail that a clause states. Yield nothing if a graph does not use them."""
    if tag in _TEXT_TAGS:
        yield _TEXT_TAGS[tag], TextLiteral(_unquoted(value))
    elif tag in _QUOTED_TAGS:
        if not (quoted := _QUOTED.match(value)):
            raise ValueError("needs a text in double quotes")
        scoped_tag = f"{quoted[2].lower()}_{tag}"
        yield _QUOTED_TAGS.get(scoped_tag, _QUOTED_TAGS[tag]), TextLiteral(_unescaped(quoted[1]))
    elif tag == "property_value" and (quoted := _QUOTED.search(value)):
        yield _property_id(value.split()[0]), TextLiteral(_unescaped(quoted[1]))
    elif tag == "is_metadata_tag" and _unquoted(value) == "true":
        yield terms.TYPE, terms.OWL + "AnnotationProperty"
    elif tag == "relationship" or tag in _LINK_TAGS:
        match list(map(short_id, _unquoted(value).split())):
            case [relation, tail] if tag in ("relationship", "intersection_of"):
                # These qualifiers say that the relation need not hold, or that it does not.
                if not re.search(r'\b(all_only="?true|(max)?[cC]ardinality="?0)\b', value):
                    yield relation, tail
            case [tail] if tag in _LINK_TAGS:
                yield _LINK_TAGS[tag], tail
            case _:
                raise ValueError("needs a relation and an id" if tag == "relationship" else "needs one id")


def _property_id(name: str) -> str:
    prefix, _, local = name.partition(":")
    namespaces = {"skos": terms.SKOS, "rdfs": terms.RDFS, "oboInOwl": terms.OBO}
    return namespaces[prefix] + local if prefix in namespaces else short_id(name)


def _unquoted(value: str) -> str:
    match = _UNQUOTED.fullmatch(value)
    return _unescaped(match[1] if match else value)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _ESCAPED_SPACES.get(escape[1], escape[1]), text)
