"""Rows of a task file (a JSON array, JSON lines, TSV or CSV), with its columns found by their names."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from ernie_kit.corpus.columns import Columns
from ernie_kit.corpus.task_tables import read_table
from ernie_kit.progress import log
from kg.errors import InputError
from kg.files import format_suffix, read_lines
from kg.tables import SAMPLE, Row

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
        value = self[role]
        if isinstance(value, str) and value.startswith("["):  # A list, as a table's cell holds one.
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                value = ast.literal_eval(value)
        if not isinstance(value, list):
            raise self.error(f"the {role} must be a list, not {str(value)[:40]!r}")
        return value

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}.")


def read_records(
    path: Path,
    columns: Columns,
    encoding: str = "utf-8",
    header: bool | None = None,
    guess: Callable[[list[list[str]]], Sequence[str]] | None = None,
    unnest: Callable[[str, Any], Iterable[tuple[str, Any]]] | None = None,
) -> list[Record]:
    """A table with no header has its columns in the order of the roles, or as `guess` says from its rows.

    `unnest` gives the rows that a JSON value holds, each with its place.
    """
    lines = list(read_lines(path.expanduser(), encoding, LONGEST_ARRAY))
    if is_json(path, lines):
        values = _json_values(path, lines)
        records = list(
            from_objects(chain.from_iterable(starmap(unnest, values)) if unnest else values, columns)
        )
    else:
        records = _from_table(path, *read_table(path, lines, columns, header), columns, guess)
    if not records:
        raise InputError(f"{path} has no rows.")
    columns.require_named(names := records[0].names, path)
    if unused := [name for name in names if name not in columns.find(names).values()]:
        roles = ", ".join(f"{role} = {name}" for role, name in columns.find(names).items())
        log.info("Columns of %s: %s. Not used: %s.", path.name, roles, ", ".join(unused))
    return records


def is_json(path: Path, lines: Sequence[str]) -> bool:
    first = next((line.strip() for line in lines if line.strip()), "")
    return format_suffix(path) in (".json", ".jsonl", ".ndjson") or bool(
        re.match(r'\{\s*("|$)|\[\s*(\{|$)', first)
    )


def from_objects(values: Iterator[tuple[str, Any]], columns: Columns) -> Iterator[Record]:
    """Records of JSON values, each with its place. A bare string or list is the first role."""
    keys_of = lru_cache(columns.find)
    for place, value in values:
        if isinstance(value, dict):
            yield Record(
                place, {role: value[key] for role, key in keys_of(tuple(value)).items()}, tuple(value)
            )
        else:
            yield Record(place, {next(iter(columns.usual)): value})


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


def _from_table(
    path: Path,
    names: list[str],
    rows: list[Row],
    columns: Columns,
    guess: Callable[[list[list[str]]], Sequence[str]] | None,
) -> list[Record]:
    if names:
        places = {role: names.index(name) for role, name in columns.find(names).items()}
        width = len(names)
    else:
        widths = [len(cells) for _, cells in rows[:SAMPLE]] or [0]
        width = max(sorted(set(widths)), key=widths.count)
        roles = (
            guess([cells for _, cells in rows if len(cells) == width])
            if guess and rows
            else list(columns.usual)
        )
        if width > len(roles):
            raise InputError(
                f"{path} has {width} columns, and no header of the usual names. "
                "Give it one, or name the columns with options such as --text-column."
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
