"""Relations whose tails are not entities, but aliases or types of their heads."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from kg.errors import InputError
from kg.graph import Graph, Types
from kg.names import Names, name_from_id
from kg.table.contents import log

MOST_SHOWN = 20


def is_called(relation: str, names: Sequence[str]) -> bool:
    """Whether one of `names` refers to the relation.

    A name may be the relation's id. For an IRI it may also be the last part, with or without a prefix: both
    `type` and `rdf:type` refer to RDF's type relation.
    """
    if relation in names:
        return True
    if "://" not in relation:
        return False
    end = re.split("[/#]", relation)[-1]
    return any(name.rpartition(":")[2] == end for name in names)


def take_aliases_and_types(
    graph: Graph, alias_relations: Sequence[str], type_relations: Sequence[str]
) -> Graph:
    """The graph without the triples of these relations, and with their tails as names and types.

    An alias stops being an entity. A triple whose tail was the alias gets, as its tail, the entity that the
    alias names. An alias stays an entity in two cases: it is the head of a fact, or it names several entities
    and is in a fact.
    """
    alias_ids = _relation_ids(graph, alias_relations, "aliases")
    type_ids = _relation_ids(graph, type_relations, "types")
    if shared := set(alias_ids) & set(type_ids):
        raise InputError(f"The relation '{graph.relations[min(shared)]}' cannot give both aliases and types.")
    stated_aliases = _tails(graph, alias_ids)
    stated_types = _tails(graph, type_ids)
    facts = graph.triples[~np.isin(graph.triples[:, 1], alias_ids + type_ids)]

    described = {graph.entities[index] for index in np.unique(facts[:, 0]).tolist()} | stated_types.keys()
    aliases_of = _resolve_aliases(stated_aliases, described)
    staying = described | aliases_of.keys()
    owners = defaultdict(list)
    for entity, entity_aliases in aliases_of.items():
        for alias in entity_aliases:
            owners[alias].append(entity)
    entity_of_alias = {
        alias: entities[0]
        for alias, entities in owners.items()
        if len(entities) == 1 and alias not in staying
    }
    aliases_and_types = owners.keys() | {kind for kinds in stated_types.values() for kind in kinds}
    fact_graph = Graph.from_triples(
        ((head, relation, entity_of_alias.get(tail, tail)) for head, relation, tail in graph.labelled(facts)),
        entities=(
            entity for entity in graph.entities if entity in staying or entity not in aliases_and_types
        ),
    )
    removed = aliases_and_types.difference(fact_graph.entities)

    old_names = graph.names_or_ids()
    aliases = {
        entity: [name for alias in entity_aliases for name in old_names.get(alias) or [name_from_id(alias)]]
        for entity, entity_aliases in aliases_of.items()
    }
    names = {entity: texts for entity, texts in old_names.items() if entity not in removed}
    titles = {title: entity_of_alias.get(entity, entity) for title, entity in graph.titles.items()}
    log.info(
        "Took %s aliases and %s types from the relations %s.",
        f"{sum(map(len, aliases_of.values())):,}",
        f"{sum(map(len, stated_types.values())):,}",
        ", ".join([*alias_relations, *type_relations]),
    )
    return replace(
        fact_graph,
        names=_merge_lists(names, aliases),
        titles={title: entity for title, entity in titles.items() if entity not in removed},
        types=_merge_lists(
            {key: kinds for key, kinds in graph.types.items() if key not in removed}, stated_types
        ),
        definitions={entity: text for entity, text in graph.definitions.items() if entity not in removed},
        aliases={entity: entity_aliases for entity, entity_aliases in aliases.items() if entity_aliases},
    )


def _relation_ids(graph: Graph, names: Sequence[str], purpose: str) -> list[int]:
    for name in names:
        if not any(is_called(relation, [name]) for relation in graph.relations):
            commonest = np.argsort(-np.bincount(graph.triples[:, 1]), stable=True)[:MOST_SHOWN]
            shown = ", ".join(graph.relations[index] for index in commonest) or "none"
            raise InputError(
                f"The graph has no relation '{name}' to take {purpose} from. "
                f"Its commonest relations are: {shown}."
            )
    return [index for index, relation in enumerate(graph.relations) if is_called(relation, names)]


def _tails(graph: Graph, relation_ids: list[int]) -> Types:
    tails: Types = {}
    for index in relation_ids:
        tails = _merge_lists(tails, graph.tails_of(graph.relations[index]))
    return tails


def _resolve_aliases(stated: Names, described: Set[str]) -> Names:
    """Return the heads that stay entities, each with its aliases and the aliases of those aliases.

    A head stays if it is in `described` (it has facts or types), or if it is not an alias of another head. If
    several names are only aliases of one another, the longest name stays.
    """
    all_aliases = {alias for aliases in stated.values() for alias in aliases}
    staying = {head for head in stated if head in described or head not in all_aliases}
    resolved = {head: list(_reachable_aliases(head, stated, staying)) for head in sorted(staying)}
    reached = staying.union(*resolved.values())
    for head in sorted(stated, key=lambda name: (-len(name), name)):
        if head not in reached:
            resolved[head] = list(_reachable_aliases(head, stated, staying))
            reached.update([head, *resolved[head]])
    return resolved


def _reachable_aliases(head: str, stated: Names, staying: Set[str]) -> Iterator[str]:
    """Yield the head's aliases, and their aliases in turn. The search stops at an alias in `staying`."""
    seen = {head}
    waiting = [head]
    for name in waiting:
        for alias in stated.get(name, ()):
            if alias not in seen:
                seen.add(alias)
                yield alias
                if alias not in staying:
                    waiting.append(alias)


def _merge_lists(first: Mapping[str, list[str]], second: Mapping[str, list[str]]) -> dict[str, list[str]]:
    joined = {
        key: list(dict.fromkeys(first.get(key, []) + values)) for key, values in second.items() if values
    }
    return {**first, **joined}
