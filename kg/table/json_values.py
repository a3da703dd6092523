"""JSON lines, and JSON files that hold an array of rows."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from kg.errors import InputError
from kg.files import format_suffix
from kg.table.contents import SAMPLE_ROWS, Expectation, Table, TableOptions, as_text

LONGEST_LINE = 1_000_000_000
"""The most characters in a line. A JSON array of millions of rows is often written on one line."""

SUFFIXES = (".json", ".jsonl", ".ndjson")
_OPENING = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[\s*["\d]|"(?:[^"\\]|\\.)*"\s*[,\]]))')
_NOT_SPACE = re.compile(r"\S")

Values = Iterator[tuple[int, Any]]


def is_json(path: Path, head: Sequence[str]) -> bool:
    """Whether the file is JSON, by its suffix or by its first characters.

    A file that starts with `[{"text": …` is JSON. A file that starts with `[citation needed] …` is text.
    """
    suffix = format_suffix(path)
    opening = "\n".join(line[:1000] for line in head[:20])
    return suffix in SUFFIXES or (suffix not in (".csv", ".tsv") and bool(_OPENING.match(opening)))


def read(path: Path, lines: Iterable[str], options: TableOptions, expected: Expectation) -> Table:
    values = _values(path, iter(lines))
    head = list(islice(values, SAMPLE_ROWS))
    form = "JSON lines"
    unit = "line"
    if len(head) == 1 and (rows := _rows_inside(head[0][1], format_suffix(path))) is not None:
        form = "JSON"
        unit = "item"
        values = _consume_rows(rows)
        head = list(islice(values, SAMPLE_ROWS))
    columns = list(dict.fromkeys(key for _, value in head if isinstance(value, dict) for key in value))
    if head and all(isinstance(value, list) for _, value in head) and options.header is not False:
        first, *below = ([as_text(cell) for cell in value] for _, value in head)
        if options.header or expected.is_header(first, below):
            columns = first
            head = head[1:]
    return Table(path, form, unit, columns, chain(head, values))


def _values(path: Path, lines: Iterator[str]) -> Values:
    """Each value with its line. The file is streamed for as long as each line is one whole value."""
    has_whole_lines = False
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                value = json.loads(line.strip())
            except json.JSONDecodeError as error:
                # One damaged line must not pull the rest of a large file into memory.
                if has_whole_lines and error.msg != "Extra data" and line.strip() not in ("{", "["):
                    raise InputError(f"{path}, line {number}: not JSON ({error.msg}).") from error
                yield from _multiline_values(path, "\n".join(chain([line], lines)), number)
                return
            except RecursionError as error:
                raise _too_deep(path, number) from error
            has_whole_lines = True
            yield number, value


def _multiline_values(path: Path, text: str, first_line: int) -> Values:
    """Values that follow one another, each on any number of lines."""
    decoder = json.JSONDecoder()
    line = first_line
    start = 0
    end = 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            raise InputError(f"{path}, line {line}: not JSON ({error.msg}).") from error
        except RecursionError as error:
            raise _too_deep(path, line) from error
        yield line, value


def _too_deep(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: the JSON is nested too deeply.")


def _rows_inside(value: Any, suffix: str) -> list[Any] | None:
    """The rows of a file that is one value: an array, or a data frame as pandas writes it."""
    match value:
        case list() if suffix not in (".jsonl", ".ndjson") or all(isinstance(row, dict) for row in value):
            return value
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case {"schema": {"fields": _}, "data": list(rows)}:
            return rows
        case dict() if value and all(_is_indexed(column) for column in value.values()):
            index = next(iter(value.values()))
            return [{name: column.get(key) for name, column in value.items()} for key in index]
        case dict() if _is_indexed(value) and all(isinstance(row, dict) for row in value.values()):
            return list(value.values())
    return None


def _is_indexed(column: Any) -> bool:
    return isinstance(column, dict) and bool(column) and all(key.isdecimal() for key in column)


def _consume_rows(rows: list[Any]) -> Values:
    """Yield the numbered rows. Each row is removed from the list when it is read, to free its memory."""
    rows.reverse()
    for number in range(1, len(rows) + 1):
        yield number, rows.pop()
