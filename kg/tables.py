"""Rows and headers of TSV and CSV files, as people save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from kg.errors import InputError

Row = tuple[int, list[str]]
"""A line's number and its cells."""

SAMPLE = 1000
"""The lines that tell how a table is written."""

TITLE_ROWS = 5


def split_rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, with their cells stripped, and without empty cells at the end."""
    lines = iter(lines)
    head = list(islice(lines, SAMPLE))
    # Between tabs quotes stay as typed ("Weird Al" Yankovic), unless every row was saved in quotes.
    quoted = delimiter != "\t" or all(re.match(r'"[^\t]*"(\t|$)', line) for line in head if line.strip())
    for number, line in enumerate(chain(head, lines), 1):
        if quoted and ('"' in line or delimiter == " "):
            try:
                cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
            except csv.Error as error:
                raise InputError(f"{path}, line {number}: {error}") from error
        else:
            cells = line.split(delimiter)
        cells = list(map(str.strip, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def column_roles(cells: Sequence[str], words: Mapping[str, str]) -> list[str]:
    """For each cell, the role whose pattern of column words it fits, or else `other`."""
    return [
        next((role for role in words if re.fullmatch(words[role], cell.strip('" '), re.IGNORECASE)), "other")
        for cell in cells
    ]


def take_header(
    rows: Iterator[Row], roles_of: Callable[[list[str]], list[str]]
) -> tuple[list[str], Iterator[Row]]:
    """The header's roles, if there is one, and the rows below. One-cell rows above a header are a title."""
    top = list(islice(rows, TITLE_ROWS))
    for index, (_, cells) in enumerate(top):
        if (len(cells) > 1 or index == 0) and (roles := roles_of(cells)):
            return roles, chain(top[index + 1 :], rows)
        if len(cells) > 1:
            break
    return [], chain(top, rows)


def write_rows(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write TSV. A tab or line break inside a cell becomes a space."""
    spaces = str.maketrans("\t\r\n", "   ")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(cell.translate(spaces) for cell in row) + "\n" for row in rows)
