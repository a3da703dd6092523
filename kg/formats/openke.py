"""OpenKE's folders. Each file opens with its count, and a triple's order is head, tail, relation."""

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
    return bool(
        split_file(path, "train")
        if path.is_dir()
        else re.match(r"(train|valid|test|triple)2id\.txt", path.name)
    )


def read(path: Path, encoding: str) -> Graph:
    """A folder's training triples, or one of its files."""
    folder, file = (path, split_file(path, "train") or path) if path.is_dir() else (path.parent, path)
    entities, relations = (read_ids(folder, kind, encoding) for kind in ("entity", "relation"))

    def triples() -> Iterator[Triple]:
        for number, line in _counted(file, encoding):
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
    for number, line in _counted(file, encoding):
        if not (match := re.fullmatch(r"(.*\S)\s+(\d+)", line)):
            raise InputError(f"{file}, line {number}: expected name<TAB>id.")
        names[int(match[2])] = match[1]
    return names


def _counted(file: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """The lines below the count, which must be right: a file that was cut short shows itself so."""
    promised = None
    found = 0
    for number, line in enumerate(map(str.strip, read_lines(file, encoding)), 1):
        if promised is None and not found and line.isdecimal():
            promised = int(line)
        elif line:
            found += 1
            yield number, line
    if promised not in (None, found):
        raise InputError(f"{file} says that it has {promised:,} lines, and has {found:,}.")
