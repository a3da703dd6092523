"""The one reader of tables: TSV, CSV, lines of text, JSON, JSON lines, Parquet and Excel workbooks.

Names, titles, graphs, task files and corpora are all read through `read_table`. It guesses only when exactly
one interpretation fits the file. Otherwise it refuses the file, and names the option with which the user can
choose.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from kg.files import LONGEST_LINE, format_suffix, read_lines
from kg.table import delimited, json_values, parquet, workbook
from kg.table.contents import SAMPLE_ROWS, Expectation, Row, Table, TableOptions

__all__ = ["Expectation", "Row", "Table", "TableOptions", "is_text_file", "read_table", "write_tsv"]


_FENCE = re.compile(r"```\w*")


def read_table(
    path: Path,
    options: TableOptions | None = None,
    expected: Expectation | None = None,
    lines: Iterable[str] | None = None,
) -> Table:
    """Open a table. Its rows are read lazily, and can be iterated only once.

    `options` are the user's settings, which always win. `expected` is what the caller knows of such tables.
    A caller that has opened a text file already passes its `lines`, since a pipe cannot be opened twice.
    """
    path = path.expanduser()
    options = options or TableOptions()
    expected = expected or Expectation()
    suffix = format_suffix(path)
    if suffix == ".parquet":
        return parquet.read(path, expected.needed_columns)
    if suffix in workbook.SUFFIXES:
        return workbook.read(path, options, expected)
    if lines is None:
        longest = json_values.LONGEST_LINE if suffix == ".json" else LONGEST_LINE
        lines = read_lines(path, options.encoding, longest, options.encoding_advice)
    head, lines = peek(lines)
    if head and _FENCE.fullmatch(head[0].strip()):  # A table that was copied with its Markdown fence.
        head, lines = peek("" if _FENCE.fullmatch(line.strip()) else line for line in lines)
    if options.delimiter is None and json_values.is_json(path, head):
        return json_values.read(path, lines, options, expected)
    return delimited.read(path, head, lines, options, expected)


def is_text_file(path: Path) -> bool:
    """False for the formats that `read_lines` cannot open."""
    return format_suffix(path) not in (".parquet", *workbook.SUFFIXES)


def peek(lines: Iterable[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines, and an iterator that still gives all the lines."""
    remaining = iter(lines)
    head = list(islice(remaining, SAMPLE_ROWS))
    return head, chain(head, remaining)


def write_tsv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write cells between tabs, with no quoting. A tab or a line break inside a cell becomes a space."""
    spaces = str.maketrans("\t\r\n", "   ")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(cell.translate(spaces) for cell in row) + "\n" for row in rows)
