"""Tables of triples, in any format that `kg.table` reads."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kg.errors import InputError
from kg.formats.columns import Columns, NodeColumns, find_columns, is_full_header, is_header
from kg.graph import Graph, Triple, Types
from kg.names import Names, name_from_id
from kg.table import Expectation, Table, TableOptions, read_table
from kg.table.contents import Cells

FEWEST_ROWS_TO_DOUBT = 5
"""A smaller table holds too little evidence against the usual reading."""

_IN_ORDER = Columns(NodeColumns(0), 1, NodeColumns(2))
_NAME_THEM = "give it a header that names the head, relation and tail"


def read(path: Path, options: TableOptions, *, usual_order: bool = False) -> Graph:
    """Head, relation and tail, unless a header gives another order. Cells stay text: NA, null, 007.

    A table with no header is refused if its triples suggest another reading. With `usual_order` it is not,
    and only a row that names all three columns is a header.
    """
    expected = Expectation(
        is_header=is_full_header if usual_order else is_header, fewest_columns=3, spaces=True
    )
    table = read_table(path, options, expected)
    reader = _Reader(table, _columns(table, options))
    graph = reader.read()
    is_guess = not usual_order and not table.columns and options.header is None
    if is_guess and len(graph) >= FEWEST_ROWS_TO_DOUBT:
        _refuse_other_readings(graph, table, options)
    table.report(reader.describe_columns(), reader.describe_gaps())
    return graph


def _columns(table: Table, options: TableOptions) -> Columns:
    if not table.columns:
        return _IN_ORDER
    if columns := find_columns(table.columns, by_position=options.header is not None):
        return columns
    advice = "Call the relation's column 'relation', and those of the entities 'head' and 'tail'."
    if options.header is None and find_columns(table.columns, by_position=True):
        advice += f" To read the three in that order, say whether they are a header: {options.header_option}."
    raise InputError(f"{table.path} has the columns {table.show_columns()}. {advice}")


class _Reader:
    def __init__(self, table: Table, columns: Columns) -> None:
        self._table = table
        self._columns = columns
        self._names: Names = {}
        self._types: Types = {}
        self._definitions: dict[str, str] = {}
        self._gaps = 0
        self._first_gap = 0

    def read(self) -> Graph:
        self._refuse_nested_values()
        graph = Graph.from_triples(self._triples())
        if self._gaps and not len(graph):
            raise InputError(
                f"{self._table.place(self._first_gap)}: expected head, relation and tail, and no row has all "
                f"three. The columns are {self._table.show_columns()}."
            )
        if self._names:
            names = {entity: [name_from_id(entity)] for entity in graph.entities} | self._names
            graph = replace(graph, names=names)
        graph = replace(graph, types=self._types, definitions=self._definitions)
        return _with_id_spaces(graph, self._columns.head.id_space, self._columns.tail.id_space)

    def _triples(self) -> Iterator[Triple]:
        table = self._table
        columns = self._columns
        head = columns.head.id
        relation = columns.relation
        tail = columns.tail.id
        width = len(table.columns) or 3
        described = [
            node
            for node in (columns.head, columns.tail)
            if (node.name, node.type, node.definition) != (None,) * 3
        ]
        for number, cells in table.rows():
            if len(cells) == width and cells[head] and cells[relation] and cells[tail]:
                yield cells[head], cells[relation], cells[tail]
                for node in described:
                    self._note(node, cells)
            elif len(cells) > width or (len(cells) == 1 and cells[0]):
                raise InputError(
                    f"{table.place(number)}: expected head, relation and tail, and found {cells[:6]}. "
                    f"Quote a cell that holds the delimiter. If the table has other columns, {_NAME_THEM}."
                )
            elif columns.node and cells[columns.node.id]:
                self._note(columns.node, cells)
            elif any(cells):
                self._gaps += 1
                self._first_gap = self._first_gap or number

    def _note(self, node: NodeColumns, cells: Cells) -> None:
        entity = cells[node.id]
        if node.name is not None and cells[node.name]:
            _add(self._names.setdefault(entity, []), cells[node.name])
        if node.type is not None and cells[node.type]:
            for kind in _split_types(cells[node.type]):
                _add(self._types.setdefault(entity, []), kind)
        if node.definition is not None and cells[node.definition]:
            self._definitions.setdefault(entity, " ".join(cells[node.definition].split()))

    def _refuse_nested_values(self) -> None:
        """An object or a list would become an id, with its brackets."""
        if self._table.form not in ("JSON", "JSON lines", "Parquet"):
            return
        places = (self._columns.head.id, self._columns.relation, self._columns.tail.id)
        for cells in self._table.sample:
            for cell in (cells[place] for place in places if place < len(cells)):
                if cell.startswith(('{"', '["', "[{")):
                    raise InputError(
                        f"{self._table.path}: a head, relation or tail must be one text, and not {cell[:60]}."
                    )

    def describe_columns(self) -> str:
        columns = self._columns
        places = {"head": columns.head.id, "relation": columns.relation, "tail": columns.tail.id}
        for role, node in (("head", columns.head), ("tail", columns.tail), ("node", columns.node)):
            parts = {"name": node.name, "type": node.type, "definition": node.definition} if node else {}
            places |= {f"{role}'s {part}": place for part, place in parts.items() if place is not None}
        header = self._table.columns
        return ", ".join(
            f"{role} = {header[place] if header else f'column {place + 1}'}" for role, place in places.items()
        )

    def describe_gaps(self) -> str:
        if not self._gaps:
            return ""
        return (
            f"{self._gaps:,} left out for an empty value, the first at {self._table.unit} {self._first_gap}"
        )


def _add(values: list[str], value: str) -> None:
    if value not in values:
        values.append(value)


def _split_types(cell: str) -> list[str]:
    """Neo4j writes a node's types as `:Person:Actor`, `[Person, Actor]` or `["Person","Actor"]`."""
    if cell.startswith(":"):
        return cell[1:].split(":")
    if cell.startswith("[") and cell.endswith("]"):
        return [kind for part in cell[1:-1].split(",") if (kind := part.strip("\"' "))]
    return [cell]


def _with_id_spaces(graph: Graph, head_space: str | None, tail_space: str | None) -> Graph:
    """Neo4j's id spaces are types. If both spaces use one id, every id gets its space: `City:1`."""
    if not head_space or not tail_space:
        return graph
    if head_space != tail_space and np.intersect1d(graph.triples[:, 0], graph.triples[:, 2]).size:
        graph = Graph.from_triples(
            (f"{head_space}:{head}", relation, f"{tail_space}:{tail}")
            for head, relation, tail in graph.labelled()
        )
    heads = {graph.entities[index]: [head_space] for index in np.unique(graph.triples[:, 0]).tolist()}
    tails = {graph.entities[index]: [tail_space] for index in np.unique(graph.triples[:, 2]).tolist()}
    return replace(graph, types=heads | tails)


def _refuse_other_readings(graph: Graph, table: Table, options: TableOptions) -> None:
    uses = np.bincount(graph.triples[:, 1])
    tails = np.count_nonzero(np.bincount(graph.triples[:, 2]))
    if len(uses) > tails:
        also_entities = sum(relation in graph.index for relation in graph.relations)
        if 2 * also_entities > len(uses) or len(uses) >= 10 * tails:
            raise InputError(
                f"{table.path} has the columns {table.show_columns()}, and the third looks more like a "
                f"relation than the second. If it is one, {_NAME_THEM}. If not, say that the table has no "
                f"header ({options.header_option})."
            )
    # The words of a header are used once, and every true relation is used again.
    first = table.sample[0]
    if (
        np.count_nonzero(uses == 1) == 1
        and first[1:2] == [graph.relations[uses.argmin()]]
        and len(first) == 3
    ):
        degrees = graph.degrees
        if all(cell in graph.index and degrees[graph.index[cell]] == 1 for cell in first[::2]):
            raise InputError(
                f"{table.path} has the columns {table.show_columns()}. That first row may be a header, "
                f"since no other row has any of its cells. Say whether it is one: {options.header_option}."
            )
