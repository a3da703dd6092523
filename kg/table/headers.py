"""A table's header: where it is, and what its words mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from kg.table.contents import (
    SAMPLE_ROWS,
    Cells,
    Expectation,
    Row,
    Table,
    TableOptions,
    TextCells,
    commonest_width,
    trimmed,
)

MOST_TITLE_ROWS = 5


def column_roles(cells: Sequence[str], words: Mapping[str, str]) -> list[str]:
    """For each cell, the first role whose pattern of column words it fits, or else `other`."""
    return [
        next((role for role in words if re.fullmatch(words[role], cell.strip('" '), re.IGNORECASE)), "other")
        for cell in cells
    ]


def find_header(rows: Sequence[Cells], header: bool | None, expected: Expectation) -> tuple[list[str], int]:
    """The header's names if there is one, and the index of the first row of data.

    `#` comments may stand above any table. A title of a few one-cell rows may stand above a header.
    """
    comment_rows = next((index for index, cells in enumerate(rows) if not _is_comment(cells)), len(rows))
    body = rows[comment_rows:]
    width = commonest_width([cells for cells in body if any(cells)])
    title_rows = next((index for index, cells in enumerate(body[:MOST_TITLE_ROWS]) if len(cells) > 1), 0)
    # A comment that is as wide as the table may be its header, `#id<TAB>name`, or a text with a hashtag.
    first_data_row = comment_rows
    while first_data_row and any(rows[first_data_row - 1]) and len(rows[first_data_row - 1]) == width:
        first_data_row -= 1
    if header is False or not body:
        return [], (first_data_row if body else 0)

    for index in dict.fromkeys([comment_rows + title_rows, comment_rows]):
        below = rows[index + 1 :]
        if expected.is_header(rows[index], below):
            return rows[index], index + 1
    last_comment = next(
        (index for index in reversed(range(comment_rows)) if any(map(_uncommented, rows[index]))), None
    )
    if last_comment is not None and len(rows[last_comment]) >= max(width, 2):
        names = [_uncommented(rows[last_comment][0]), *rows[last_comment][1:]]
        if header or expected.is_header(names, body):
            return names, comment_rows
    if header:
        header_row = comment_rows + title_rows
        return rows[header_row], header_row + 1
    return [], first_data_row


def table_of_rows(
    path: Path, form: str, unit: str, rows: Iterable[Row], options: TableOptions, expected: Expectation
) -> Table:
    """The table that rows of text make. The rows are `trimmed`, so a blank one has no cells."""
    remaining = iter(rows)
    head = list(islice(remaining, SAMPLE_ROWS))
    columns, first_data_row = find_header([trimmed(row.cells) for row in head], options.header, expected)
    below = [row.cells for row in head[first_data_row:] if row.cells]
    data = chain(head[first_data_row:], remaining)
    if (len(columns) or commonest_width(below)) > 1:
        return Table(path, form, unit, _distinct(columns), (row for row in data if any(row.cells)))
    starts_with_blank_rows = not columns and not any(any(row.cells) for row in head[:first_data_row])
    leading_blank_rows = head[:first_data_row] if starts_with_blank_rows else []
    return Table(path, form, unit, _distinct(columns), _with_blank_rows(chain(leading_blank_rows, data)))


def _with_blank_rows(rows: Iterable[Row]) -> Iterable[Row]:
    """In a table of one column, a blank row is an empty cell. Blank rows at the end are dropped."""
    waiting: list[Row] = []
    for row in rows:
        if row.cells:
            yield from waiting
            waiting.clear()
            yield row
        else:
            waiting.append(Row(row.number, TextCells([""])))


def _is_comment(cells: Cells) -> bool:
    return not any(cells) or cells[0].startswith("#")


def _uncommented(cell: str) -> str:
    return cell.lstrip("# ")


def _distinct(names: list[str]) -> list[str]:
    """A repeated name gets a number, `alias 2`, so that each column can be told from the others."""
    return [
        f"{name} {names[:index].count(name) + 1}".strip() if name in names[:index] else name
        for index, name in enumerate(names)
    ]
