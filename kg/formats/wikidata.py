"""Wikidata's JSON dumps: one array, an item a line."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from kg.errors import InputError
from kg.files import read_lines
from kg.formats.labels import Labels
from kg.graph import Graph, Triple
from kg.titles import Titles, normal_title


def read(path: Path, language: str) -> Graph:
    """The statements between items, bar deprecated ones, with the language's names and Wikipedia titles."""
    labels = Labels(language)
    titles: Titles = {}

    def triples() -> Iterator[Triple]:
        for number, line in enumerate(read_lines(path), 1):
            if (line := line.strip().rstrip(",")) in ("", "[", "]"):
                continue
            try:
                item = orjson.loads(line)
                if item["type"] == "item":
                    _take_names(item, language, labels, titles)
                    yield from _statements(item)
            except (orjson.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{path}, line {number}: not a Wikidata entity. A JSON graph must be a Wikidata dump, "
                    "with one entity a line."
                ) from error

    return replace(Graph.from_triples(triples()), names=labels.names(), titles=titles)


def _section(item: dict[str, Any], key: str) -> dict[str, Any]:
    return item.get(key) or {}  # Dumps write an empty object as [].


def _take_names(item: dict[str, Any], language: str, labels: Labels, titles: Titles) -> None:
    for label in _section(item, "labels").values():
        labels.add(item["id"], label["value"], label["language"], alias=False)
    for aliases in _section(item, "aliases").values():
        for alias in aliases:
            labels.add(item["id"], alias["value"], alias["language"], alias=True)
    if page := _section(item, "sitelinks").get(f"{language.partition('-')[0]}wiki"):
        titles[normal_title(page["title"])] = item["id"]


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
