"""The folder of plain files that any graph can be written as. They are TSV, and never quoted."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from kg.errors import InputError
from kg.files import format_suffix, read_lines
from kg.formats import triples
from kg.formats.columns import is_header
from kg.graph import Graph, Types
from kg.names import Names, read_names, write_names
from kg.table import TableOptions, read_table, write_tsv
from kg.table.contents import Cells, report_reading
from kg.titles import read_titles, write_titles

_HEADERS = {"types.tsv": ["id", "type"], "definitions.tsv": ["id", "definition"], "isolated.tsv": ["id"]}
"""These files are written only if they have rows. The isolated entities are those that are in no triple."""

FILES = ("triples.tsv", "names.tsv", "titles.tsv", *_HEADERS)
MARKER = ".ernie-kit-graph"
"""`kg import` leaves this file in its folder."""


def read_folder(folder: Path, options: TableOptions) -> Graph:
    options = replace(options, header=None, delimiter="tab")
    triples_file = _find(folder, "triples.tsv")
    if not triples_file:
        raise InputError(
            f"{folder} holds neither triples.tsv nor OpenKE's train2id.txt. Name the graph's file."
        )
    graph = triples.read(triples_file, options, usual_order=True)
    if isolated := [entity for (entity,) in _read_rows(folder, "isolated.tsv", options)]:
        graph = Graph.from_triples(graph.labelled(), entities=isolated)
    types: Types = {}
    for entity, kind in _read_rows(folder, "types.tsv", options):
        types.setdefault(entity, []).append(kind)
    names_file = _find(folder, "names.tsv")
    titles_file = _find(folder, "titles.tsv")
    return replace(
        graph,
        names=_read_names(names_file, options) if names_file else {},
        titles=read_titles(titles_file, options) if titles_file and titles_file.stat().st_size else {},
        types=types,
        definitions=dict(_read_rows(folder, "definitions.tsv", options)),
    )


def write_folder(graph: Graph, folder: Path) -> None:
    """Write `FILES`. The triples get a header only if they would be misread without one."""
    first_triple = next(iter(graph.labelled()), None)
    header = []
    if first_triple and (is_header(list(first_triple), []) or first_triple[0].startswith("#")):
        header.append(("head", "relation", "tail"))
    write_tsv(folder / "triples.tsv", chain(header, graph.labelled()))
    write_names(folder / "names.tsv", graph.names_or_ids())
    write_titles(folder / "titles.tsv", graph.titles)
    _write_rows(
        folder,
        "types.tsv",
        ([entity, kind] for entity in sorted(graph.types) for kind in graph.types[entity]),
    )
    _write_rows(folder, "definitions.tsv", map(list, sorted(graph.definitions.items())))
    _write_rows(
        folder, "isolated.tsv", ([graph.entities[index]] for index in np.flatnonzero(graph.degrees == 0))
    )


def _find(folder: Path, name: str) -> Path | None:
    """The file, compressed or not."""
    return min((path for path in folder.glob(f"{name}*") if format_suffix(path) == ".tsv"), default=None)


def _read_names(path: Path, options: TableOptions) -> Names:
    """Read `names.tsv`.

    In a folder that `kg import` wrote, the form of the file is known and nothing is guessed. There an id may
    start with `#`, and a name may hold `|`.
    """
    if not path.with_name(MARKER).exists():
        return read_names(path, options=options)
    names: Names = {}
    for index, line in enumerate(read_lines(path, options.encoding, advice=options.encoding_advice)):
        entity, *cells = map(str.strip, line.split("\t"))
        is_column_row = index == 0 and [entity, *cells[:1]] == ["id", "name"]
        if entity and not is_column_row:
            names.setdefault(entity, []).extend(list(filter(None, cells)) or [entity])
    report_reading(path, f"TSV, {len(names):,} entities", "the columns are id, name and aliases")
    return names


def _read_rows(folder: Path, name: str, options: TableOptions) -> Iterator[Cells]:
    """Yield the rows of one of the optional files.

    If the file has another header than ours, it belongs to the user and is not part of the graph.
    """
    path = _find(folder, name)
    if not path:
        return
    table = read_table(path, replace(options, header=True))
    if table.columns != _HEADERS[name]:
        report_reading(path, f"ignored, since its header is not {', '.join(_HEADERS[name])}")
        return
    for row in table.rows():
        table.require_width(row, len(table.columns))
        if all(row.cells):
            yield row.cells
    table.report()


def _write_rows(folder: Path, name: str, rows: Iterable[Cells]) -> None:
    if listed := list(rows):
        write_tsv(folder / name, [_HEADERS[name], *listed])
