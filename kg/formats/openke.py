"""OpenKE's folders. Each file starts with its number of lines. A triple's order is head, tail, relation."""

import re
from collections.abc import Iterator
from pathlib import Path

from kg.errors import InputError
from kg.files import read_lines
from kg.graph import Graph, Triple
from kg.table.contents import report_reading


def split_file(folder: Path, split: str) -> Path | None:
    """The file of `train`, `valid`, `test`, `entity` or `relation`, compressed or not."""
    return min(folder.glob(f"{split}2id.txt*"), default=None)


def is_openke(path: Path) -> bool:
    if path.is_dir():
        return split_file(path, "train") is not None
    return re.match(r"(train|valid|test|triple)2id\.txt", path.name) is not None


def read(path: Path, encoding: str) -> Graph:
    """A folder's training triples, or one of its files."""
    if path.is_dir():
        folder = path
        file = split_file(path, "train") or path
    else:
        folder = path.parent
        file = path
    entities = read_ids(folder, "entity", encoding)
    relations = read_ids(folder, "relation", encoding)

    def triples() -> Iterator[Triple]:
        for number, line in _counted_lines(file, encoding):
            try:
                head, tail, relation = map(int, line.split())
                yield entities[head], relations[relation], entities[tail]
            except (ValueError, KeyError) as error:
                raise InputError(
                    f"{file}, line {number}: expected known ids of head, tail and relation."
                ) from error

    graph = Graph.from_triples(triples(), entities=entities.values())
    report_reading(file, f"OpenKE, {len(graph):,} triples", "the columns are head, tail and relation")
    return graph


def read_ids(folder: Path, kind: str, encoding: str = "utf-8") -> dict[int, str]:
    """Each id's name, from `entity2id.txt` or `relation2id.txt`."""
    file = split_file(folder, kind)
    if not file:
        raise InputError(f"{folder} has no {kind}2id.txt, which names the ids.")
    names = {}
    for number, line in _counted_lines(file, encoding):
        if not (match := re.fullmatch(r"(.*\S)\s+(\d+)", line)):
            raise InputError(f"{file}, line {number}: expected name<TAB>id.")
        names[int(match[2])] = match[1]
    return names


def _counted_lines(file: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines below the count. A wrong count is refused, as the file may be truncated."""
    stated_count = None
    line_count = 0
    for number, line in enumerate(map(str.strip, read_lines(file, encoding)), 1):
        if stated_count is None and not line_count and line.isdecimal():
            stated_count = int(line)
        elif line:
            line_count += 1
            yield number, line
    if stated_count not in (None, line_count):
        raise InputError(f"{file} says that it has {stated_count:,} lines, and has {line_count:,}.")
