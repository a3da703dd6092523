"""Building a graph from RDF or OBO statements: facts, names, types and definitions, but not the schema."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kg.formats import vocabulary as terms
from kg.formats.labels import Labels, LanguageFit, language_fit
from kg.formats.relations import is_called
from kg.formats.wikidata import INSTANCE_OF
from kg.graph import Graph, Triple
from kg.names import name_from_id
from kg.table.contents import report_reading


class TextLiteral(NamedTuple):
    """The tail of a statement when it is a text and not a node. RDF calls this a literal."""

    value: str
    language: str | None = None


Statement = tuple[str, str, str | TextLiteral]
"""A head, a relation and a tail. The id of a blank node starts with `_:`."""


def build_graph(
    path: Path, form: str, statements: Iterable[Statement], language: str, text_relations: Sequence[str]
) -> Graph:
    """Build the graph, and report what was read.

    A text becomes the tail of a triple only if its relation is in `text_relations`. Those are the relations
    that the user named as the sources of aliases or types.
    """
    collector = _Collector(language, text_relations)
    graph = collector.finish(Graph.from_triples(collector.facts(statements)))
    report_reading(
        path,
        f"{form}, {len(graph):,} triples",
        f"{len(graph.names):,} entities with names, {len(graph.types):,} with types and "
        f"{len(graph.definitions):,} with definitions",
        f"{len(collector.obsolete):,} obsolete terms left out" if collector.obsolete else "",
    )
    return graph


class _Collector:
    """Sorts statements into facts, texts and schema.

    The meaning of a statement may depend on later ones, so `finish` decides the facts after all are read.
    """

    def __init__(self, language: str, text_relations: Sequence[str]) -> None:
        self._language = language
        self._text_relations = text_relations
        self._labels = Labels(language)
        self._definitions = Labels(language)
        self._comments = Labels(language)
        self._namespaces: dict[str, str] = {}
        self._short_ids: dict[str, str] = {}
        self._node_texts: dict[str, list[TextLiteral]] = defaultdict(list)
        self._links_to_texts: list[Triple] = []
        self._expressions: dict[str, dict[str, str]] = defaultdict(dict)
        self._declared: set[str] = set()
        self._annotation_properties: set[str] = set()
        self._not_entities: set[str] = set()
        self.obsolete: set[str] = set()

    def facts(self, statements: Iterable[Statement]) -> Iterator[Triple]:
        """Yield the statements that may be facts. Store what the other statements say, for `finish`."""
        for head, relation, tail in statements:
            if isinstance(tail, TextLiteral):
                if not self._text_relations or not is_called(relation, self._text_relations):
                    self._note_text(head, relation, tail)
                elif (
                    tail.value.strip()
                    and language_fit(self._language, tail.language) is not LanguageFit.FOREIGN
                ):
                    yield head, relation, tail.value.strip()
            elif head.startswith(terms.SCHEMAS):
                continue
            elif tail.startswith(terms.SCHEMAS) or (
                relation.startswith(terms.SCHEMAS) and relation not in terms.FACTS
            ):
                self._note_schema(head, relation, tail)
            else:
                yield head, relation, tail

    def _note_text(self, head: str, relation: str, text: TextLiteral) -> None:
        if relation in terms.NAMES:
            self._labels.add(head, text.value, text.language, terms.NAMES[relation])
        elif relation in terms.DEFINITIONS:
            self._definitions.add(head, text.value, text.language, terms.DEFINITIONS[relation])
        elif relation == terms.COMMENT:
            self._comments.add(head, text.value, text.language)
        elif relation in terms.TEXT_OF_NODE:
            self._node_texts[head].append(text)
        elif relation in terms.SHORT_IDS and "://" not in text.value:
            self._short_ids[head] = text.value
        elif relation == terms.NAMESPACE:
            self._namespaces[head] = text.value
        elif relation == terms.DEPRECATED and text.value.lower() in ("true", "1"):
            self.obsolete.add(head)

    def _note_schema(self, head: str, relation: str, tail: str) -> None:
        if relation in terms.EXPRESSION_PARTS:
            self._expressions[head][terms.EXPRESSION_PARTS[relation]] = tail
        elif relation in terms.NAMES or relation in terms.DEFINITIONS:
            self._links_to_texts.append((head, relation, tail))
            self._not_entities.add(tail)
        elif tail in (terms.OWL + "DeprecatedClass", terms.OBO + "ObsoleteClass"):
            self.obsolete.add(head)
        elif tail in terms.ENTITY_CLASSES and relation in (terms.TYPE, terms.SUBCLASS):
            # A class with no name is an expression, such as a union of other classes.
            is_expression = _is_blank(head) and tail == terms.OWL + "Class"
            if is_expression:
                self._not_entities.add(head)
            else:
                self._declared.add(head)
        elif relation == terms.TYPE or relation in terms.ABOUT_PROPERTIES:
            self._not_entities.add(head)
            if tail == terms.OWL + "AnnotationProperty":
                self._annotation_properties.add(head)

    def finish(self, stated: Graph) -> Graph:
        for entity, relation, node in self._links_to_texts:
            for text in self._node_texts.get(node, ()):
                self._note_text(entity, relation, text)
        graph = self._resolve_facts(stated)
        unlabelled = {entity: [name_from_id(entity)] for entity in graph.entities if "://" in entity}
        relations = set(graph.relations)
        names = unlabelled | self._only_entities(self._labels.names())
        types = graph.tails_of(terms.TYPE) | graph.tails_of(INSTANCE_OF)
        for entity, namespace in self._only_entities(self._namespaces).items():
            types.setdefault(entity, []).append(namespace)
        # If the ontology has definitions, its comments are notes for editors. If not, they are definitions.
        definitions = self._only_entities(self._definitions.best())
        if not definitions:
            definitions = self._only_entities(self._comments.best())
        return replace(
            graph,
            names={entity: texts for entity, texts in names.items() if entity not in relations},
            types=types,
            definitions=definitions,
        )

    def _resolve_facts(self, stated: Graph) -> Graph:
        """The facts between entities, with the ids that the ontology gives them."""
        has_schema = (
            self._declared or self._not_entities or self.obsolete or self._expressions or self._short_ids
        )
        if not has_schema and {terms.SUBCLASS, terms.EQUIVALENT}.isdisjoint(stated.relations):
            return stated
        # An annotation, such as a term's author, is about the term and not about the thing that it names.
        annotations = {
            relation
            for relation in self._annotation_properties - terms.HIERARCHY
            if not is_called(relation, self._text_relations)
        }
        return Graph.from_triples(
            (
                (self._short_id(head), self._short_id(relation), self._short_id(tail))
                for triple in stated.labelled()
                if triple[1] not in annotations and self._is_entity(triple[0])
                for head, relation, tail in self._expand(*triple)
                if self._is_entity(tail)
            ),
            entities=map(self._short_id, filter(self._is_entity, self._declared)),
        )

    def _expand(self, head: str, relation: str, tail: str) -> Iterator[Triple]:
        """The facts in a statement. A list or an intersection of classes gives one for each member."""
        is_superclass = relation == terms.SUBCLASS or (relation == terms.EQUIVALENT and _is_blank(tail))
        waiting = [tail]
        seen = set()
        while waiting:
            node = waiting.pop()
            if node in seen:
                continue
            seen.add(node)
            parts = self._expressions.get(node) if _is_blank(node) else None
            if parts is None:
                if not (is_superclass and _is_blank(node)):
                    yield head, terms.IS_A if is_superclass else relation, node
            elif "property" in parts and "value" in parts:
                if not _is_blank(parts["property"]) and not _is_blank(parts["value"]):
                    yield head, parts["property"], parts["value"]
            else:
                waiting += (parts[part] for part in ("first", "rest", "intersection") if part in parts)

    def _is_entity(self, node: str) -> bool:
        return not (node in self._not_entities or node in self.obsolete or node.startswith(terms.SCHEMAS))

    def _short_id(self, node: str) -> str:
        return self._short_ids.get(node, node)

    def _only_entities[Value](self, values: dict[str, Value]) -> dict[str, Value]:
        return {self._short_id(node): value for node, value in values.items() if self._is_entity(node)}


def _is_blank(node: str) -> bool:
    return node.startswith("_:")
