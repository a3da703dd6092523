"""An open table, the user's options for it, and what the caller expects of it."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from kg.errors import InputError
from kg.files import ENCODING_ADVICE

SAMPLE_ROWS = 1000
"""The number of rows from which a table's form is guessed. A later row that does not fit is refused."""

log = logging.getLogger("ernie_kit.files")

Cells = list[str]


class Row(NamedTuple):
    number: int
    """In a text file, the number of the row's first line. In other files, that of the row. It starts at 1."""
    cells: Cells


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The user's settings for a file. A setting that is `None` is detected from the file."""

    encoding: str = "utf-8"
    header: bool | None = None
    delimiter: str | None = None
    """One of `kg.table.delimited.DIALECTS`."""
    keep_indent: bool = False
    """Whether `Table.records` keeps white space at the start of a cell. Character offsets count it."""
    # The messages name the options with which the user gives these settings.
    encoding_advice: str = ENCODING_ADVICE
    header_option: str = "--header or --no-header"
    delimiter_option: str = "--delimiter"


@dataclass(frozen=True, kw_only=True)
class Expectation:
    """What a caller knows of its kind of table."""

    is_header: Callable[[Cells, Sequence[Cells]], bool] = lambda cells, below: False
    """Whether a row names the columns, given a sample of the rows below it."""
    fewest_columns: int = 1
    """With 1, a line of a file that is not named `.csv` may be one cell, whatever commas it holds."""
    is_table: Callable[[Sequence[Cells]], bool] = lambda rows: False
    """Whether such lines are columns after all, given a sample of them cut at one delimiter."""
    spaces: bool = False
    """Whether spaces may separate the columns of a file that has no other delimiter."""
    needed_columns: Sequence[str] = ()
    """If a Parquet file has the first of these columns, only these columns are loaded.

    The other columns may be large. For example, they may hold images.
    """


class Table:
    """An open table. Call either `rows` or `records`, and only once, because both consume the file."""

    def __init__(
        self, path: Path, form: str, unit: str, columns: list[str], values: Iterable[tuple[int, Any]]
    ) -> None:
        """A value is a list of cells, an object with named fields, or a bare JSON value."""
        self.path = path
        self.form = form
        """The format in words, such as `CSV`."""
        self.unit = unit
        """What a row's number counts: `line`, `row` or `item`."""
        self.columns = columns
        """The names in the header, or the fields of the first objects. Empty if the columns have no names."""
        self.count = 0
        """The rows that have been read so far."""
        remaining = iter(values)
        self._first_values = list(islice(remaining, SAMPLE_ROWS))
        self._values = chain(self._first_values, remaining)

    @property
    def sample(self) -> list[Cells]:
        """The cells of the first rows."""
        return [self._cells(value) for _, value in self._first_values]

    @property
    def width(self) -> int:
        """The columns in the header, or else the commonest number of cells in the first rows."""
        return len(self.columns) or commonest_width(self.sample)

    def rows(self) -> Iterator[Row]:
        """Each row's cells as stripped text. Under a header a row has a cell for every column.

        A row of a text file can have more cells than the header, or than the other rows. The caller decides
        whether that is a fault. Only a table of one column has blank rows, each with one empty cell.
        """
        width = len(self.columns)
        for row in self._values:
            self.count += 1
            # Most rows of a text file are ready as they are, and a graph has millions of them.
            if isinstance(row, Row) and isinstance(row.cells, TextCells) and len(row.cells) >= width:
                yield row
            else:
                yield Row(row[0], self._cells(row[1]))

    def records(self) -> Iterator[tuple[int, Any]]:
        """Each row's number and value, with the types of JSON and Parquet kept.

        Under a header the value is a dict, and a row with more cells than the header is refused.
        """
        for number, value in self._values:
            self.count += 1
            if self.columns and isinstance(value, list):
                self.require_width(Row(number, value), len(self.columns))
                cells = [cell if isinstance(cell, str) else as_text(cell) for cell in value]
                value = dict(zip_longest(self.columns, cells, fillvalue=""))
            yield number, value

    def place(self, number: int) -> str:
        return f"{self.path}, {self.unit} {number}"

    def require_width(self, row: Row, width: int) -> None:
        if len(row.cells) > width:
            raise InputError(
                f"{self.place(row.number)} has more cells than the table has columns: {len(row.cells)}, and "
                f"not {width}. Put a cell that holds the delimiter in quotes."
            )

    def show_columns(self) -> str:
        """The columns for a message: their names, or else each one's number and first cell."""
        if self.columns:
            return ", ".join(name or "(no name)" for name in self.columns)
        first = self._cells(self._first_values[0][1]) if self._first_values else []
        return ", ".join(f"{number} ({shortened(cell)!r})" for number, cell in enumerate(first, 1))

    def report(self, *details: str) -> None:
        """Tell the user in one line how the file was read. Call it after the last row."""
        header = "named columns" if self.columns else "no header"
        report_reading(self.path, f"{self.form}, {self.count:,} rows, {header}", *details)

    def _cells(self, value: Any) -> Cells:
        if isinstance(value, dict):
            return [as_text(value.get(name)) for name in self.columns]
        if not isinstance(value, list):
            return [as_text(value)]
        cells = value if isinstance(value, TextCells) else list(map(as_text, value))
        missing = len(self.columns) - len(cells)
        return cells + [""] * missing if missing > 0 else cells


class TextCells(list[str]):
    """Cells that are stripped text already."""

    __slots__ = ()


def trimmed(cells: Iterable[str], keep_indent: bool = False) -> Cells:
    """The cells stripped, and without the empty ones at the end."""
    kept = list(map(str.rstrip, cells)) if keep_indent else TextCells(map(str.strip, cells))
    while kept and not kept[-1]:
        kept.pop()
    return kept


def report_reading(path: Path, *details: str) -> None:
    """The one line that says how a file was read. Readers of formats that are not tables call it too."""
    log.info("Read %s: %s.", path.name, "; ".join(filter(None, details)))


def as_text(value: Any) -> str:
    """A value as a cell would show it. A list or an object is written as JSON."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def commonest_width(rows: Sequence[Cells]) -> int:
    """The commonest number of cells in a row.

    In a tie the larger number wins, because a row loses the empty cells at its end.
    """
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def shortened(text: str, most: int = 30) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
