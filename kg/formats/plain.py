"""Triples as TSV or CSV, and the folder of plain files that any graph can be written as."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from kg.errors import InputError
from kg.files import read_lines
from kg.graph import Graph, Triple
from kg.names import name_from_id, read_names, write_names
from kg.tables import SAMPLE, column_roles, split_rows, take_header, write_rows
from kg.titles import read_titles

FILES = ("triples.tsv", "names.tsv", "titles.tsv")

_COLUMN_WORDS = {
    "head": "(head|subject|subj|source|src|from|start)([ _]?(id|entity|name|node))?|(entity|node|e)[ _]?1"
    "|h|s|头|头实体|头节点|主语|主体|实体1?",
    "relation": "(relation|relationship|rel|predicate|pred|property|edge)([ _]?(id|name|type|label))?"
    "|r|p|关系|谓语|谓词|属性",
    "tail": "(tail|object|obj|target|dst|to|end)([ _]?(id|entity|name|node))?|(entity|node|e)[ _]?2|value"
    "|t|o|尾|尾实体|尾节点|宾语|客体|实体2|值|属性值",
    "kind": "type|label",
}
_ROLES = ["head", "relation", "tail"]


def read_triples(path: Path, encoding: str, header: bool | None) -> Iterator[Triple]:
    """Head, relation and tail, unless a header gives another order. Cells stay text: NA, null, 007."""
    lines = read_lines(path, encoding)
    head = list(islice(lines, SAMPLE))
    marks = [mark for mark in "\t;," if any(line.count(mark) >= 2 for line in head)] or ["\t", " "]
    delimiter = max(marks, key=lambda mark: sum(line.count(mark) >= 2 for line in head))
    rows = split_rows(path, chain(head, lines), delimiter)
    roles: list[str] = []
    if header is not False:
        roles, rows = take_header(rows, _header)
    if header and not roles:
        next(rows, None)
    if roles and "relation" not in roles:
        if header is None or roles != ["head", "other", "tail"]:
            raise InputError(
                f"{path}: the header names a head and a tail. Call the relation's column 'relation'."
            )
        roles = _ROLES
    width = len(roles) or 3
    first, second, third = map((roles or _ROLES).index, _ROLES)
    least = max(first, second, third) + 1
    for number, cells in rows:
        if not (least <= len(cells) <= width and cells[first] and cells[second] and cells[third]):
            raise InputError(
                f"{path}, line {number}: expected head, relation and tail, and found {cells[:6]}. "
                "If the table has other columns, give it a header that names those three."
            )
        yield cells[first], cells[second], cells[third]


def _header(cells: list[str]) -> list[str]:
    """The roles, if a head and a tail are named. The relation may be missing."""
    roles = column_roles([cell.lstrip(":") for cell in cells], _COLUMN_WORDS)  # Neo4j writes :START_ID.
    if "relation" not in roles and "kind" in roles:
        roles[roles.index("kind")] = "relation"
    return roles if {"head", "tail"} <= set(roles) else []


def read_folder(folder: Path, encoding: str) -> Graph:
    triples, names, titles = (min(folder.glob(f"{name}*"), default=None) for name in FILES)
    if not triples:
        raise InputError(
            f"{folder} holds neither triples.tsv nor OpenKE's train2id.txt. Name the graph's file."
        )
    return replace(
        Graph.from_triples(read_triples(triples, encoding, None)),
        names=read_names(names, encoding) if names else {},
        titles=read_titles(titles, encoding) if titles and titles.stat().st_size else {},
    )


def write_folder(graph: Graph, folder: Path) -> None:
    """Write `FILES`. In a graph without names, each entity's id is its name."""
    triples, names, titles = (folder / name for name in FILES)
    unclear = any(_header(list(triple)) or triple[0][:1] == '"' for triple in islice(graph.labelled(), 1))
    write_rows(triples, chain([_ROLES] * unclear, graph.labelled()))
    write_names(names, graph.names or {entity: [name_from_id(entity)] for entity in graph.entities})
    write_rows(titles, sorted(graph.titles.items()))
