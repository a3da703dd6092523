"""Tables of triples, in any format that `kg.table` reads."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kg.errors import InputError
from kg.formats.columns import NodeColumns, TripleColumns, find_columns, is_full_header, is_header
from kg.graph import Graph, Triple, Types
from kg.names import Names, name_from_id
from kg.table import Expectation, Table, TableOptions, read_table
from kg.table.contents import Cells

FEWEST_ROWS_TO_DOUBT = 5
"""A table with fewer rows holds too little evidence to doubt the usual order of its columns."""

_IN_ORDER = TripleColumns(NodeColumns(0), 1, NodeColumns(2))
_HEADER_ADVICE = "give it a header that names the head, relation and tail"


def read(path: Path, options: TableOptions, *, usual_order: bool = False) -> Graph:
    """Read the columns as head, relation and tail, unless a header gives another order.

    Every cell stays text, even `NA`, `null` and `007`. A table with no header is refused if its triples
    suggest another order, or that its first row is a header. With `usual_order` that check is skipped, and a
    row counts as a header only if it names all three columns.
    """
    expected = Expectation(
        is_header=is_full_header if usual_order else is_header, fewest_columns=3, spaces=True
    )
    table = read_table(path, options, expected)
    reader = _TripleReader(table, _columns(table, options))
    graph = reader.read()
    is_guess = not usual_order and not table.columns and options.header is None
    if is_guess and len(graph) >= FEWEST_ROWS_TO_DOUBT:
        _refuse_other_readings(graph, table, options)
    table.report(reader.describe_columns(), reader.describe_incomplete_rows())
    return graph


def _columns(table: Table, options: TableOptions) -> TripleColumns:
    if not table.columns:
        return _IN_ORDER
    if columns := find_columns(table.columns, by_position=options.header is not None):
        return columns
    advice = "Call the relation's column 'relation', and those of the entities 'head' and 'tail'."
    if options.header is None and find_columns(table.columns, by_position=True):
        advice += f" To read the three in that order, say whether they are a header: {options.header_option}."
    raise InputError(f"{table.path} has the columns {table.show_columns()}. {advice}")


class _TripleReader:
    def __init__(self, table: Table, columns: TripleColumns) -> None:
        self._table = table
        self._columns = columns
        self._names: Names = {}
        self._types: Types = {}
        self._definitions: dict[str, str] = {}
        self._incomplete_rows = 0
        self._first_incomplete = 0

    def read(self) -> Graph:
        self._refuse_nested_values()
        graph = Graph.from_triples(self._triples())
        if self._incomplete_rows and not len(graph):
            raise InputError(
                f"{self._table.place(self._first_incomplete)}: expected head, relation and tail, "
                f"and no row has all three. The columns are {self._table.show_columns()}."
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
            if node.name is not None or node.type is not None or node.definition is not None
        ]
        for number, cells in table.rows():
            if len(cells) == width and cells[head] and cells[relation] and cells[tail]:
                yield cells[head], cells[relation], cells[tail]
                for node in described:
                    self._record_node(node, cells)
            elif len(cells) > width or (len(cells) == 1 and cells[0]):
                raise InputError(
                    f"{table.place(number)}: expected head, relation and tail, and found {cells[:6]}. "
                    "Quote a cell that holds the delimiter. "
                    f"If the table has other columns, {_HEADER_ADVICE}."
                )
            elif columns.node and cells[columns.node.id]:
                self._record_node(columns.node, cells)
            elif any(cells):
                self._incomplete_rows += 1
                self._first_incomplete = self._first_incomplete or number

    def _record_node(self, node: NodeColumns, cells: Cells) -> None:
        entity = cells[node.id]
        if node.name is not None and cells[node.name]:
            _append_if_new(self._names.setdefault(entity, []), cells[node.name])
        if node.type is not None and cells[node.type]:
            for kind in _split_types(cells[node.type]):
                _append_if_new(self._types.setdefault(entity, []), kind)
        if node.definition is not None and cells[node.definition]:
            self._definitions.setdefault(entity, " ".join(cells[node.definition].split()))

    def _refuse_nested_values(self) -> None:
        """Refuse a JSON object or list as a head, relation or tail. It would become an id with brackets."""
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

    def describe_incomplete_rows(self) -> str:
        if not self._incomplete_rows:
            return ""
        first = f"{self._table.unit} {self._first_incomplete}"
        return f"{self._incomplete_rows:,} left out for an empty value, the first at {first}"


def _append_if_new(values: list[str], value: str) -> None:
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
    """Use Neo4j's id spaces as types. If an id is in both, every id gets its space as a prefix: `City:1`."""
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
    relation_counts = np.bincount(graph.triples[:, 1])
    distinct_tails = np.count_nonzero(np.bincount(graph.triples[:, 2]))
    if len(relation_counts) > distinct_tails:
        also_entities = sum(relation in graph.index for relation in graph.relations)
        if 2 * also_entities > len(relation_counts) or len(relation_counts) >= 10 * distinct_tails:
            raise InputError(
                f"{table.path} has the columns {table.show_columns()}, and the third looks more like a "
                f"relation than the second. If it is one, {_HEADER_ADVICE}. If not, say that the table "
                f"has no header ({options.header_option})."
            )
    # The first row may be a header if its relation is the only one that is used just once.
    first_row = table.sample[0]
    rarest_relation = graph.relations[relation_counts.argmin()]
    if (
        np.count_nonzero(relation_counts == 1) == 1
        and len(first_row) == 3
        and first_row[1] == rarest_relation
    ):
        degrees = graph.degrees
        if all(cell in graph.index and degrees[graph.index[cell]] == 1 for cell in first_row[::2]):
            raise InputError(
                f"{table.path} has the columns {table.show_columns()}. That first row may be a header, "
                f"since no other row has any of its cells. Say whether it is one: {options.header_option}."
            )
