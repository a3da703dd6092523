"""The rows of a task file, with each field under the name of its role: `text`, `label` and so on."""

import ast
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from ernie_kit.records.columns import NUMBER, Columns
from kg.errors import InputError
from kg.table import Expectation, Table, TableOptions, read_table
from kg.table.contents import SAMPLE_ROWS, as_text

Placed = tuple[str, Any]
"""A row's place in its file, and its value: a dict, a list of cells, or a bare JSON value."""

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can hold half of an emoji; UTF-8 cannot.
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_SYNTAX = re.compile(rf"({_STRING}|\d+\.?\d*)(\s+(?=['\"\d]))?|array\(|(?:,\s*dtype=[^)]*)?\)")


def whole_characters(text: str) -> str:
    return _HALF_CHARACTER.sub("\ufffd", text)


def structured(value: Any) -> Any:
    """Parse a cell that holds a list or a dict as JSON, Python or NumPy prints it.

    Return any other value unchanged.
    """
    if not isinstance(value, str) or value[:1] + value[-1:] not in ("[]", "{}"):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)

    def as_python(match: re.Match[str]) -> str:
        """NumPy separates items with spaces only, and wraps a list in `array(…, dtype=…)`."""
        if match[1]:
            return match[1] + ("," if match[2] else "")
        return "(" if match[0] == "array(" else ")"

    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ast.literal_eval(_NUMPY_SYNTAX.sub(as_python, value))
    return value


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    fields: dict[str, Any]
    """The row's values, by role."""
    names: Sequence[str] = ()
    """The columns as the file calls them."""

    def __contains__(self, role: str) -> bool:
        return self.fields.get(role) is not None

    def __getitem__(self, role: str) -> Any:
        if role not in self.fields:
            option = f". Name it with --{role}-column" if role in ("text", "pair") else ""
            columns = ", ".join(self.names) or "no named column"
            raise self.error(f"no column is the {role}. It has {columns}{option}")
        return self.fields[role]

    def text(self, role: str) -> str:
        """A text, or a number as it was typed."""
        value = self[role]
        if isinstance(value, dict | list) or value is None or not str(value).strip():
            raise self.error(f"the {role} is {value!r}, and must be text or a number")
        return whole_characters(value) if isinstance(value, str) else as_text(value)

    def items(self, role: str) -> list[Any]:
        value = structured(self[role])
        if not isinstance(value, list):
            raise self.error(f"the {role} must be a list, not {str(value)[:40]!r}")
        return value

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}.")


class RecordReader:
    """Reads a table once. Columns get their roles by their names, and `assign` gives roles to the others."""

    def __init__(
        self, table: Table, columns: Columns, unnest: Callable[[str, Any], Iterable[Placed]] | None = None
    ) -> None:
        """`unnest` gives the rows that a JSON value holds, each with its place."""
        self.table = table
        self._columns = columns
        values: Iterator[Placed] = ((table.place(number), value) for number, value in table.records())
        if unnest:
            values = chain.from_iterable(starmap(unnest, values))
        self._held = deque(islice(values, SAMPLE_ROWS))
        self._unread = values
        if not self._held:
            raise InputError(f"{table.path} has no rows.")
        fields = [key for _, value in self._held if isinstance(value, dict) for key in value]
        self.has_names = bool(fields)
        self.names = list(dict.fromkeys(fields)) or [str(index + 1) for index in range(table.width)]
        """The names of the columns. A column that has no name is called by its number."""
        columns.require_named(self.names, table.path, self.show_columns())
        self.roles = columns.find(self.names)
        self._assigned: dict[str, str] = {}

    def cells(self) -> dict[str, list[str]]:
        """All the cells of each column that has no role yet. This holds the whole table in memory."""
        self._held.extend(self._unread)
        free = [name for name in self.names if name not in self.roles.values()]
        return {name: [as_text(self._named(*row).get(name)) for row in self._held] for name in free}

    def assign(self, roles: Mapping[str, str]) -> None:
        self._assigned |= roles
        self.roles |= roles

    def assign_in_order(self) -> None:
        """Give the roles, in their order, to columns that have no names."""
        free = [name for name in self.names if name not in self.roles.values()]
        roles = [role for role in self._columns.usual if role not in self.roles]
        if len(free) > len(roles):
            raise InputError(
                f"{self.table.path} has no header of the usual names, and its columns are "
                f"{self.show_columns()}. Give it a header, with names from {', '.join(self._columns.usual)}."
            )
        self.assign(dict(zip(roles, free, strict=False)))

    def __iter__(self) -> Iterator[Record]:
        roles_of = lru_cache(lambda keys: self._columns.find(keys) | self._assigned)
        header = self.table.columns
        # Each held row is let go once it has been read, which frees its memory.
        held = (self._held.popleft() for _ in range(len(self._held)))
        for place, value in chain(held, self._unread):
            named = self._named(place, value)
            if len(header) > 1 and list(named.values()) == header:
                continue  # Files that were joined with `cat` repeat their header.
            keys = tuple(named)
            yield Record(place, {role: named.get(name) for role, name in roles_of(keys).items()}, keys)

    def show_columns(self) -> str:
        if self.has_names:
            return ", ".join(name or "(no name)" for name in self.names)
        return self.table.show_columns()

    def describe(self) -> list[str]:
        """Which column is what, for the line that says how the file was read."""

        def shown(name: str) -> str:
            return name if self.has_names and name else f"column {self.names.index(name) + 1}"

        unused = [shown(name) for name in self.names if name not in self.roles.values()]
        roles = [f"{role} = {shown(name)}" for role, name in self.roles.items()]
        listed = ", ".join(roles[:8])
        if len(roles) > 8:
            listed += ", …"
        return [listed, f"not used: {', '.join(unused)}" if unused else ""]

    def _named(self, place: str, value: Any) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        if self.has_names:
            first_role = next(iter(self._columns.usual))
            return {self.roles.get(first_role, "text"): value}
        cells = value if isinstance(value, list) else [value]
        if len(cells) > len(self.names):
            raise InputError(
                f"{place}: {len(cells)} cells, where the other rows have {len(self.names)}. Put a cell that "
                "holds the delimiter in quotes. If each line is one text, use --delimiter none."
            )
        return dict(zip(self.names, chain(cells, [""] * len(self.names)), strict=False))


def read_records(path: Path, columns: Columns, encoding: str = "utf-8") -> list[Record]:
    """A whole file of rows. A table with no header has its columns in the order of the roles."""
    roles = list(columns.usual)
    options = TableOptions(encoding=encoding, delimiter_option="a header of the usual names")
    table = read_table(path, options, Expectation(is_header=columns.is_header, fewest_columns=len(roles[:2])))

    def whole_value(place: str, value: Any) -> Iterator[Placed]:
        """Where there is one role, a bare list is that role's value, such as the turns of a dialogue."""
        yield place, {roles[0]: value} if len(roles) == 1 and isinstance(value, list) else value

    reader = RecordReader(table, columns, whole_value if table.form.startswith("JSON") else None)
    is_in_order = all(map(str.isdecimal, reader.names))  # pandas writes numbers for a header.
    if is_in_order:
        reader.assign_in_order()
    records = list(reader)
    if is_in_order and "label" in reader.roles and not _are_labels([row.text("label") for row in records]):
        raise InputError(
            f"{path} has no header of the usual names, and column {reader.roles['label']} does not seem to "
            f"hold a label in every row. Give it a header, with names from {', '.join(roles)}."
        )
    table.report(*reader.describe())
    return records


def _are_labels(cells: Sequence[str]) -> bool:
    """Whether the cells look like labels, which are numbers or values that repeat.

    If the first cell is the only one that does not repeat, it is probably a header with an unknown name.
    """
    if len(cells) < 10 or all(map(NUMBER.fullmatch, cells)):
        return True
    singletons = [cell for cell, count in Counter(cells).items() if count == 1]
    return singletons != [cells[0]] and len(singletons) < 0.8 * len(cells)
