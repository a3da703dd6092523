"""Wikidata's JSON dumps, which are one array with one item on each line."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from kg.errors import InputError
from kg.files import read_lines
from kg.formats.labels import Labels, NameKind, primary_language
from kg.graph import Graph, Triple
from kg.table.contents import report_reading
from kg.titles import Titles, normal_title

INSTANCE_OF = "P31"


def read(path: Path, language: str) -> Graph:
    """Read the statements between items, with the names and Wikipedia titles of the language.

    Deprecated statements are left out.
    """
    labels = Labels(language)
    descriptions = Labels(language)
    titles: Titles = {}

    def triples() -> Iterator[Triple]:
        for number, line in enumerate(read_lines(path), 1):
            line = line.strip().rstrip(",")
            if line in ("", "[", "]"):
                continue
            try:
                item = orjson.loads(line)
                if item["type"] == "item":
                    _collect_texts(item, labels, descriptions)
                    if page := _section(item, "sitelinks").get(f"{primary_language(language)}wiki"):
                        titles[normal_title(page["title"])] = item["id"]
                    yield from _statements(item)
            except (orjson.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{path}, line {number}: not a Wikidata entity. A dump has one entity a line."
                ) from error

    graph = Graph.from_triples(triples())
    names = labels.names()
    report_reading(path, f"a Wikidata dump, {len(graph):,} triples", f"{len(names):,} entities with names")
    return replace(
        graph, names=names, titles=titles, types=graph.tails_of(INSTANCE_OF), definitions=descriptions.best()
    )


def _section(item: dict[str, Any], key: str) -> dict[str, Any]:
    return item.get(key) or {}  # Dumps write an empty object as [].


def _collect_texts(item: dict[str, Any], labels: Labels, descriptions: Labels) -> None:
    for label in _section(item, "labels").values():
        labels.add(item["id"], label["value"], label["language"], NameKind.LABEL)
    for aliases in _section(item, "aliases").values():
        for alias in aliases:
            labels.add(item["id"], alias["value"], alias["language"], NameKind.ALIAS)
    for description in _section(item, "descriptions").values():
        descriptions.add(item["id"], description["value"], description["language"])


def _statements(item: dict[str, Any]) -> Iterator[Triple]:
    for relation, claims in _section(item, "claims").items():
        for claim in claims:
            value = claim["mainsnak"].get("datavalue", {}).get("value")
            if (
                claim.get("rank") != "deprecated"
                and isinstance(value, dict)
                and value.get("entity-type") == "item"
            ):
                yield item["id"], relation, value.get("id") or f"Q{value['numeric-id']}"
