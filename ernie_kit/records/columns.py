"""Which column of a task file has which role, going by the columns' names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from kg.errors import InputError

ID_NAMES = r"id|idx|uid|guid|uuid|qid|pmid|编号|序号|\w+_id|index|unnamed: 0|"
"""Patterns for the name of an id column.

The last two match pandas's row index, which is called `Unnamed: 0` after it is read back, and has an empty
name when it is first written.
"""

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
MISSING = re.compile(r"|nan|null|none|n/?a|#n/a|<na>|\\n", re.IGNORECASE)
"""What programs write in a cell that has no value."""


@dataclass(frozen=True)
class Columns:
    usual: Mapping[str, str]
    """For each role, the patterns of its usual column names, separated by `|`.

    Earlier patterns are preferred.
    """
    named: Mapping[str, str] = field(default_factory=dict)
    """The columns that the user gave, by name or by number from 1. The file must have them."""
    remembered: Mapping[str, str] = field(default_factory=dict)
    """The columns that a model was trained with. The file need not have them."""

    def __post_init__(self) -> None:
        if unknown := self.named.keys() - {"id", *self.usual}:
            raise InputError(f"This task has no {unknown.pop()} column, only {', '.join(self.usual)}.")

    def find(self, names: Sequence[str]) -> dict[str, str]:
        """Return the column of each role that has a column."""
        # A remembered number is the place of a column in the training file, and says nothing of this file.
        remembered = {role: name for role, name in self.remembered.items() if not name.isdecimal()}
        chosen = remembered | {role: _by_number(name, names) for role, name in self.named.items()}
        role_patterns = [(role, re.escape(chosen[role])) for role in dict.fromkeys([*self.named, *chosen])]
        for role, patterns in {**self.usual, "id": ID_NAMES}.items():
            alternatives = [role] if role in chosen else [*patterns.split("|"), role]
            role_patterns += [(role, pattern) for pattern in alternatives]
        found: dict[str, str] = {}
        for role, pattern in role_patterns:
            for name in names:
                is_free = role not in found and name not in found.values()
                if is_free and re.fullmatch(pattern, name.strip('" '), re.IGNORECASE):
                    found[role] = name
        return found

    def require_no_rival(self, role: str, pattern: str, names: Sequence[str], place: object) -> None:
        """Refuse to choose a role's column from several whose names all fit the `pattern`."""
        found = self.find(names)
        fitting = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
        is_settled = role in self.named or role in self.remembered or found.get(role) not in fitting
        if not is_settled and (rivals := [name for name in fitting if name not in found.values()]):
            raise InputError(
                f"{place}: the {role} may be the column {' or '.join([found[role], *rivals])}. "
                f"Name it with --{role}-column."
            )

    def require_named(self, names: Sequence[str], place: object, shown: str) -> None:
        present = {name.strip('" ').lower() for name in names}
        for name in self.named.values():
            if _by_number(name, names).strip('" ').lower() not in present:
                raise InputError(f"{place} has no column '{name}'. Its columns are {shown}.")

    def is_header(self, cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
        """Whether a row has the known name of a column, or has a word above a column of numbers."""
        if list(cells) == [str(index) for index in range(len(cells))] and cells and below:
            # pandas numbers the columns that have no names.
            return not all(map(NUMBER.fullmatch, below[0]))
        by_name = replace(
            self, named={role: name for role, name in self.named.items() if not name.isdecimal()}
        )
        known = [name for name in by_name.find(cells).values() if name]
        # Files that were joined with `cat` repeat their header.
        rows = [row for row in below if any(row) and (len(known) < 2 or row != cells)]
        for index, cell in enumerate(cells):
            column = [row[index] for row in rows if index < len(row)]
            # A label may happen to be a column's name, such as `text` or `y`, but then it recurs.
            if cell in known and cell not in column:
                return True
            is_name = not re.search(r"^\W*\d", cell) and (not MISSING.fullmatch(cell) or not (index or cell))
            if is_name and len(cells) > 1 and len(column) > 1 and all(map(NUMBER.fullmatch, column)):
                return all(len(name.split()) <= 4 and len(name) <= 40 for name in cells)
        return False


def _by_number(name: str, names: Sequence[str]) -> str:
    is_number = name.isdecimal() and name not in names and 1 <= int(name) <= len(names)
    return names[int(name) - 1] if is_number else name
