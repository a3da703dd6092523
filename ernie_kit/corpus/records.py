"""Rows of a task file (a JSON array, JSON lines, TSV or CSV), with its columns found by their names."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from kg.errors import InputError
from kg.files import format_suffix, read_lines
from kg.tables import SAMPLE, Row, split_rows, take_header

Columns = Mapping[str, str]
"""For each role, a pattern of the names that its column may have. An earlier alternative is preferred."""

LONGEST_ARRAY = 1_000_000_000
"""Characters on a line. A JSON array of millions of rows is often one line."""

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can hold half of an emoji; UTF-8 cannot.


def whole_characters(text: str) -> str:
    return _HALF_CHARACTER.sub("\ufffd", text)


@dataclass(frozen=True)
class Record:
    place: str
    fields: dict[str, Any]
    """By role."""
    names: Sequence[str] = ()
    """The columns as the file calls them."""

    def __contains__(self, role: str) -> bool:
        return self.fields.get(role) is not None

    def __getitem__(self, role: str) -> Any:
        if role not in self.fields:
            raise self.error(f"no column is the {role}. It has {', '.join(self.names) or 'none by name'}")
        return self.fields[role]

    def text(self, role: str) -> str:
        """A text, or a number as it was typed."""
        value = self[role]
        if isinstance(value, dict | list) or value is None or not str(value).strip():
            raise self.error(f"the {role} is {value!r}, and must be text or a number")
        return whole_characters(value) if isinstance(value, str) else json.dumps(value)

    def items(self, role: str) -> list[Any]:
        if not isinstance(value := self[role], list):
            raise self.error(f"the {role} must be a list, not {str(value)[:40]!r}")
        return value

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}.")


def read_records(
    path: Path,
    columns: Columns,
    encoding: str = "utf-8",
    guess: Callable[[list[list[str]]], Sequence[str]] | None = None,
    unnest: Callable[[str, Any], Iterable[tuple[str, Any]]] | None = None,
) -> list[Record]:
    """A table with no header has its columns in the order of `columns`, or as `guess` says from its rows.

    `unnest` gives the rows that a JSON value holds, each with its place.
    """
    lines = list(read_lines(path.expanduser(), encoding, LONGEST_ARRAY))
    if is_json(path, lines):
        values = _json_values(path, lines)
        records = list(
            from_objects(chain.from_iterable(starmap(unnest, values)) if unnest else values, columns)
        )
    else:
        records = _table(path, lines, columns, guess)
    if not records:
        raise InputError(f"{path} has no rows.")
    return records


def is_json(path: Path, lines: Sequence[str]) -> bool:
    first = next((line.strip() for line in lines if line.strip()), "")
    return format_suffix(path) in (".json", ".jsonl", ".ndjson") or bool(
        re.match(r'\{\s*("|$)|\[\s*(\{|$)', first)
    )


def from_objects(values: Iterator[tuple[str, Any]], columns: Columns) -> Iterator[Record]:
    """Records of JSON values, each with its place. A bare string or list is the first role."""
    keys_of = lru_cache(lambda names: _roles(names, columns))
    for place, value in values:
        if isinstance(value, dict):
            yield Record(
                place, {role: value[key] for role, key in keys_of(tuple(value)).items()}, tuple(value)
            )
        else:
            yield Record(place, {next(iter(columns)): value})


def _roles(names: Sequence[str], columns: Columns) -> dict[str, str]:
    """Each role's column."""
    found: dict[str, str] = {}
    for role, pattern in columns.items():
        # Alternatives inside brackets belong together.
        fits = (
            name
            for choice in re.split(r"(?<!\\)\|(?![^(]*\))", pattern)
            for name in names
            if name not in found.values() and re.fullmatch(choice, name.strip('" '), re.IGNORECASE)
        )
        if (name := next(fits, None)) is not None:
            found[role] = name
    return found


def _json_values(path: Path, lines: list[str]) -> Iterator[tuple[str, Any]]:
    """The items of one array, or else one value after another."""
    text, decoder, values = "\n".join(lines), json.JSONDecoder(), []
    filled, at, line = re.compile(r"\S"), 0, 1
    while found := filled.search(text, at):
        line += text.count("\n", at, found.start())
        try:
            value, at = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from error
        except RecursionError as error:
            raise InputError(f"{path}, line {line}: the JSON is nested too deeply.") from error
        values.append((f"{path}, line {line}", value))
        line += text.count("\n", found.start(), at)
    if len(values) == 1 and isinstance(values[0][1], list):
        return ((f"{path}, item {number}", item) for number, item in enumerate(values[0][1], 1))
    return iter(values)


def _table(
    path: Path, lines: list[str], columns: Columns, guess: Callable[[list[list[str]]], Sequence[str]] | None
) -> list[Record]:
    def header(cells: list[str]) -> list[str]:
        return cells if len(_roles(cells, columns)) >= min(len(cells), 2) else []

    names, rest = take_header(_rows(path, lines, header), header)
    rows = list(rest)
    if names:
        places = {role: names.index(name) for role, name in _roles(names, columns).items()}
        width = len(names)
    else:
        widths = [len(cells) for _, cells in rows[:SAMPLE]] or [0]
        width = max(sorted(set(widths)), key=widths.count)
        roles = (
            guess([cells for _, cells in rows if len(cells) == width]) if guess and rows else list(columns)
        )
        if width > len(roles):
            raise InputError(
                f"{path} has {width} columns, and no header that names its {', '.join(columns)}."
            )
        places = {role: index for index, role in enumerate(roles[:width])}
    records = []
    for number, cells in rows:
        if len(cells) > width:
            raise InputError(
                f"{path}, line {number}: {len(cells)} cells, where the table has {width} columns."
            )
        fields = {role: cells[index] if index < len(cells) else "" for role, index in places.items()}
        records.append(Record(f"{path}, line {number}", fields, names))
    return records


def _rows(path: Path, lines: list[str], header: Callable[[list[str]], list[str]]) -> Iterator[Row]:
    """Commas part columns only in a `.csv` or under a header: running text is full of them."""
    head = [line for line in lines[:SAMPLE] if line.strip()]
    if 2 * sum("\t" in line for line in head) > len(head):
        return split_rows(path, lines, "\t")
    marks = [mark for mark in ",;" for line in head[:5] if mark in line and header(line.split(mark))]
    if not marks and format_suffix(path) != ".csv":
        return ((number, [line.strip()]) for number, line in enumerate(lines, 1) if line.strip())
    delimiter = marks[0] if marks else max(",;", key=lambda mark: sum(mark in line for line in head))
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from error
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return (row for row in rows if row[1])
