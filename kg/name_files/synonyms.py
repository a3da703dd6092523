"""Cells that hold several names, such as `heart attack|cardiac infarct`."""

import ast
import json
import re
from collections.abc import Sequence

from kg.errors import InputError
from kg.table import Row, Table

_SEPARATORS = ("|", "##", "\n", ";", "；", "、", "，")
"""A column's separator is the first of these that it holds. The later ones are then part of the names."""
_BY_WORD = {"comma": ",", "semicolon": ";", "pipe": "|"}
_CHINESE_MARKS = "；、，"
_LIST = re.compile(r"""\[\s*(["'].*["']\s*)?\]""", re.DOTALL)
_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
"""The comma of `1,2-dichloroethane` is never a separator."""
_ONE_ALIAS = re.compile(r"alias|synonym", re.IGNORECASE)
_NUMBERED = re.compile(r".*\d")


def find_separators(
    table: Table, rows: Sequence[Row], roles: Sequence[str], given: str | None, advice: str
) -> dict[int, str]:
    """Find the separator of each column that may hold several names in a cell.

    An empty separator means that a cell is split only if it is written as a JSON or Python list.
    """
    alias_columns = [column for column, role in enumerate(roles) if role == "alias"]
    if given:
        if given == "none":
            return {}
        name_columns = [column for column, role in enumerate(roles) if role == "name"]
        return dict.fromkeys(alias_columns or name_columns, _BY_WORD.get(given, given))
    if any(len(row.cells) > len(roles) for row in rows):
        return {}  # Each alias has a cell of its own.
    separators = {}
    for column, role in enumerate(roles):
        if role not in ("name", "alias"):
            continue
        heading = table.columns[column] if column < len(table.columns) else ""
        cells = [row.cells[column] for row in rows if column < len(row.cells)]
        cells = [cell for cell in cells if not _LIST.fullmatch(cell)]
        if role == "alias" and heading and not _NUMBERED.fullmatch(heading):
            separators[column] = _separator(table, heading, cells, advice)
        elif (role == "alias" and not heading) or (role == "name" and _has_several_names(table, heading)):
            separators[column] = "|" if any("|" in cell for cell in cells) else ""
    return separators


def split(cell: str, separator: str) -> list[str]:
    """The names in a cell, which may also be a list as JSON or Python writes it."""
    if (listed := _parse_list(cell)) is not None:
        names = listed
    elif separator == ",":
        names = _COMMA.split(cell)
    elif separator and separator in _CHINESE_MARKS:
        names = re.split(f"[{_CHINESE_MARKS}]", cell)  # People who type a list mix these.
    else:
        names = cell.split(separator) if separator else [cell]
    return [name.strip() for name in names if name.strip()]


def _has_several_names(table: Table, heading: str) -> bool:
    """MedCAT's tables, which have a column `cui`, may put several names in the column `name`."""
    return heading.lower() == "names" or "cui" in table.columns


def _separator(table: Table, heading: str, cells: list[str], advice: str) -> str:
    for separator in _SEPARATORS:
        if any(separator in cell for cell in cells):
            return separator
    with_commas = [cell for cell in cells if _COMMA.search(cell)]
    if not with_commas or _ONE_ALIAS.fullmatch(heading):
        return ""
    if spaced := next((cell for cell in with_commas if ", " in cell), None):
        raise InputError(
            f"{table.path}: '{spaced}' in the column '{heading}' may be several names, or one name with a "
            f"comma. {advice}"
        )
    return ","


def _parse_list(cell: str) -> list[str] | None:
    if not _LIST.fullmatch(cell):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            return [str(name) for name in parse(cell) if name is not None]
        except (ValueError, SyntaxError):
            continue
    return None
