"""The header and rows of a task's TSV or CSV file."""

import csv
from collections.abc import Sequence
from pathlib import Path

from ernie_kit.corpus.columns import Columns
from kg.errors import InputError
from kg.files import LONGEST_LINE, format_suffix
from kg.tables import SAMPLE, TITLE_ROWS, Row, split_rows


def read_table(
    path: Path, lines: Sequence[str], columns: Columns, header: bool | None
) -> tuple[list[str], list[Row]]:
    """The header's names, or none, and the rows below it. One-cell rows above a header are a title."""
    rows = _rows(path, lines, columns)
    top = next((index for index, (_, cells) in enumerate(rows[:TITLE_ROWS]) if len(cells) > 1), 0)
    if rows and header is not False:
        names, below = rows[top][1], rows[top + 1 :]
        found = [names.index(name) for name in columns.find(names).values()]
        # A label may happen to be a column's name, such as `text` or `y`, but then it recurs.
        recurs = len(found) == 1 and any(
            cells[found[0] : found[0] + 1] == [names[found[0]]] for _, cells in below[:SAMPLE]
        )
        if header or (found and not recurs):
            return names, below
    if format_suffix(path) == ".csv" and (odd := [n for n, cells in rows if len(cells) != len(rows[0][1])]):
        raise InputError(
            f"{path}, line {odd[0]}: the rows have different numbers of cells, and there is no header. "
            "Add one. If each line is one text, name the file .txt."
        )
    return [], rows


def _rows(path: Path, lines: Sequence[str], columns: Columns) -> list[Row]:
    """Commas part columns only in a `.csv` or under a header: running text is full of them."""
    head = [line for line in lines[:SAMPLE] if line.strip()]
    tabs = 2 * sum("\t" in line for line in head) > len(head) or any(
        "\t" in line and columns.find(line.split("\t")) for line in head[:1]
    )
    if tabs and any("\t" in line for line in head[: 1 if format_suffix(path) == ".csv" else None]):
        return _quoted_tsv(path, lines) or list(split_rows(path, lines, "\t"))
    marks = [
        mark
        for line in head[:TITLE_ROWS]
        for mark in ",;"
        if mark in line
        and columns.find(cells := line.split(mark))
        and all(len(cell.split()) < 3 and not cell.strip().endswith((".", "!", "?")) for cell in cells)
    ]
    if marks or format_suffix(path) == ".csv":
        return _parsed(
            path, lines, marks[0] if marks else max(",;", key=lambda mark: sum(mark in line for line in head))
        )
    return [(number, [line.strip()]) for number, line in enumerate(lines, 1) if line.strip()]


def _quoted_tsv(path: Path, lines: Sequence[str]) -> list[Row]:
    """The rows, if the file shows that a spreadsheet quoted them. Else none: its quotes are text."""
    try:
        rows = _parsed(path, lines, "\t")
    except InputError:
        return []
    cells = [cell for _, own in rows for cell in own]
    shown = any("\n" in cell for cell in cells) or any(
        cell.startswith('"') and '""' in cell for line in lines for cell in line.split("\t")
    )
    return rows if shown and not any("\t" in cell and "\n" in cell for cell in cells) else []


def _parsed(path: Path, lines: Sequence[str], delimiter: str) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from error
    for number, cells in rows:
        while cells and not cells[-1] and lines[number - 1] != '""':  # That is how one empty text is saved.
            cells.pop()
    return [row for row in rows if row[1]]
