"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

from xopen import xopen

from kg.errors import InputError
from kg.table.contents import Expectation, Row, Table, TableOptions, as_text, trimmed
from kg.table.headers import table_of_rows

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read(path: Path, options: TableOptions, expected: Expectation) -> Table:
    """Read the only sheet that is not empty. If there are several, read the only one with a known header."""
    tables = {
        name: table_of_rows(path, f"the sheet '{name}'", "row", rows, options, expected)
        for name, rows in _sheets(path, options.keep_indent).items()
        if any(row.cells for row in rows)
    }
    candidates = [table for table in tables.values() if table.columns or len(tables) == 1]
    if not tables:
        return Table(path, "an empty workbook", "row", [], [])
    if len(candidates) != 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(tables)}. "
            "Save the right one as a file of its own."
        )
    return candidates[0]


def _sheets(path: Path, keep_indent: bool) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with xopen(path, "rb", threads=0) as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from error
    rows_by_sheet = {}
    for name, sheet in sheets.items():
        # The library leaves out the empty rows above a sheet's first cell.
        empty_rows = sheet.start[0] if sheet.start else 0
        rows_by_sheet[name] = [
            Row(number, trimmed(map(_cell, values), keep_indent))
            for number, values in enumerate(sheet.to_python(), empty_rows + 1)
        ]
    return rows_by_sheet


def _cell(value: Any) -> str:
    """A workbook stores every number as a float, and shows 7.0 as 7."""
    if isinstance(value, str):
        return value
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
