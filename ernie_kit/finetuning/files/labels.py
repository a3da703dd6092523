"""Decides what a file's labels mean: one class for each row, several classes, or a number.

The same meaning applies to the whole file.
"""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ernie_kit.records.columns import MISSING
from ernie_kit.records.reader import structured
from kg.errors import InputError

Label = str | int
Gold = Label | float | list[Label] | None
"""One class, a number to regress on, several classes, or no label."""

SEPARATORS = (r"\|", "[;；]", "[,，、]", "#+")
"""The patterns that may separate several labels in one cell. doccano writes `#`."""

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")  # 007 is a name.
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?")
_NEVER_A_CLASS = re.compile(r"nan|null|#n/a|<na>|\\n", re.IGNORECASE)
_PRINTED_NAMES = re.compile(r"""set\(\)|[({](['"].*['"],?)?[)}]""")
_SETTLE = "Say which with --set kind="


def name_of(label: Any) -> str:
    """A label as the model's config holds it."""
    return label if isinstance(label, str) else json.dumps(label, default=str)


def number_of(value: Any) -> float | None:
    if _DECIMAL_COMMA.fullmatch(str(value)) and "," in str(value):
        value = str(value).replace(",", ".")
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


@dataclass(frozen=True)
class LabelColumn:
    """The labels of one file, as it holds them."""

    values: Sequence[Any]
    place: Callable[[int], str]
    """Gives the place in the file of the row with a given index, for error messages."""
    kind: str | None = None
    """The user's setting, or the kind that the model was trained on."""
    known: Collection[str] = frozenset()
    """The model's labels."""

    def read(self) -> tuple[str, list[Gold]]:
        """The kind of the labels, and each row's gold answer."""
        for index, value in enumerate(self.values):
            if isinstance(value, dict):
                raise InputError(f"{self.place(index)}: the label must be text, a number or a list.")
        lists = self._lists()
        if lists is not None:
            return self._from_lists(lists)
        cells = Counter(name_of(value) for value in self.values if value not in (None, ""))
        self._refuse_missing(cells)
        kind = self.kind or self._guess_kind(cells)
        if kind == "regression":
            return kind, [self._number(index) for index in range(len(self.values))]
        if kind == "multi":
            return kind, self._split(cells)
        spellings = self._spellings(cells)
        return kind, [None if value in (None, "") else spellings[name_of(value)] for value in self.values]

    def _first_place(self, cell: str) -> str:
        return self.place(next(index for index, value in enumerate(self.values) if name_of(value) == cell))

    # Lists

    def _lists(self) -> list[list[Any] | None] | None:
        """Return each row's list, or None if the labels are not lists.

        Text cells count as lists only if every cell can be parsed as a list.
        """
        cells = {value for value in self.values if isinstance(value, str) and value}
        are_lists = any(isinstance(value, list) for value in self.values)
        parsed = {cell: _spelt_list(cell) for cell in cells if cell not in self.known}
        spelt = {cell: items for cell, items in parsed.items() if items is not None}
        if not are_lists:
            if not cells or len(spelt) < len(cells) or (self.kind != "multi" and _are_bins(spelt.values())):
                return None
            rows = list(spelt.values())
            if self.kind == "single" and any(len(items) != 1 for items in rows) and not _are_one_hot(rows):
                return None

        def as_list(value: Any) -> list[Any] | None:
            if value is None or isinstance(value, list):
                return value
            if value == "":
                return []
            return spelt.get(value, [value])

        return list(map(as_list, self.values))

    def _from_lists(self, lists: list[list[Any] | None]) -> tuple[str, list[Gold]]:
        filled = [row for row in lists if row]
        may_be_indexes = len(self.known) > 2 and all(row == [0, 1] for row in filled)
        if _are_flags(filled) and not may_be_indexes:
            lists = [row and [position for position, flag in enumerate(row) if flag] for row in lists]
        elif not self.kind and [] in lists and _are_classes(filled):
            raise InputError(
                f"{self.place(lists.index([]))} has no label, and no row has more than one. If the row is "
                "not labelled yet, delete it. If a row may have any number of labels, add --set kind=multi."
            )
        for index, row in enumerate(lists):
            if any(isinstance(label, dict | list) or _is_fraction(label) for label in row or ()):
                if self.kind == "regression" and len(row or ()) == 1:
                    continue
                raise InputError(f"{self.place(index)}: {row!r} is not a list of labels.")
        if self.kind == "multi" or (
            not self.kind and any(row is not None and len(row) != 1 for row in lists)
        ):
            return "multi", list(lists)
        for index, row in enumerate(lists):
            if row and len(row) > 1:
                raise InputError(f"{self.place(index)} has {len(row)} labels, but the kind is {self.kind}.")
        only = [row[0] if row else None for row in lists]
        return LabelColumn(only, self.place, self.kind or "single", self.known).read()

    # Cells

    def _refuse_missing(self, cells: Counter[str]) -> None:
        """Refuse a label that stands for a missing value.

        `nan` always does. `NA` does when the other labels are numbers, but is a class when they are words.
        """
        suspects = [cell for cell in cells if MISSING.fullmatch(cell) and cell not in self.known]
        others = cells.keys() - suspects
        among_numbers = bool(others) and all(map(_NUMBER.fullmatch, others))
        if self.kind == "single":
            return
        for cell in suspects:
            if among_numbers or _NEVER_A_CLASS.fullmatch(cell):
                raise InputError(
                    f"{self._first_place(cell)}: the label '{cell}' stands for a missing value. Give the row "
                    "a label, or delete it. If that is the name of a class, add --set kind=single."
                )

    def _guess_kind(self, cells: Counter[str]) -> str:
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        if (
            any(float(cell) % 1 for cell in numbers)
            and 2 * sum(map(cells.__getitem__, numbers)) > cells.total()
        ):
            self._refuse_codes(cells, numbers)
            return "regression"
        with_comma = next((cell for cell in cells if "," in cell), None)
        if with_comma and all(map(_DECIMAL_COMMA.fullmatch, cells)):
            raise InputError(
                f"{self._first_place(with_comma)}: the label '{with_comma}' may be a number with a decimal "
                f"comma, or two labels. {_SETTLE}regression or kind=multi."
            )
        parts = _parts(cells, _separator(cells))
        uses = Counter(part for cell_parts in parts.values() for part in set(cell_parts))
        compounds = {cell: cell_parts for cell, cell_parts in parts.items() if len(cell_parts) > 1}
        shared = [
            cell for cell, cell_parts in compounds.items() if any(uses[part] > 1 for part in cell_parts)
        ]
        if shared:
            is_proven = any(all(part in cells for part in cell_parts) for cell_parts in compounds.values())
            if is_proven and len(shared) == len(compounds):
                return "multi"
            example = next((cell for cell in compounds if cell not in shared), shared[0])
            raise InputError(
                f"{self._first_place(example)}: '{example}' may be one label, or several. "
                f"{_SETTLE}single or kind=multi."
            )
        self._refuse_unlikely_classes(cells)
        return "single"

    def _refuse_codes(self, cells: Counter[str], numbers: list[str]) -> None:
        """Refuse a few large numbers that repeat, such as ICD-9's `401.9`, because they may be class names.

        Small numbers are taken to be ratings.
        """
        if 3 * len(cells) <= cells.total() and (large := [cell for cell in numbers if float(cell) > 100]):
            raise InputError(
                f"{self._first_place(large[0])}: the label '{large[0]}' may be the code of a class, or a "
                f"number to predict. {_SETTLE}single or kind=regression."
            )

    def _refuse_unlikely_classes(self, cells: Counter[str]) -> None:
        # SNLI and the copies of it mark a row without an agreed label in these ways.
        marks = {"-": True, "-1": {"0", "1", "2"} <= cells.keys() and "-2" not in cells}
        for mark, is_suspect in marks.items():
            if is_suspect and 0 < 10 * cells[mark] <= cells.total() and "+" not in cells:
                raise InputError(
                    f"{self._first_place(mark)}: the label '{mark}' often marks a row that has no label. "
                    "Delete such rows. If it is the name of a class, add --set kind=single."
                )
        if cells.total() >= 10 and len(cells) > 0.9 * cells.total():
            raise InputError(
                f"{self.place(0)} and the next rows have {len(cells):,} different labels in "
                f"{cells.total():,} rows. If that is the wrong column, name the right one with "
                "--label-column. If not, add --set kind=single for classes, or kind=regression for numbers."
            )
        first_spelling: dict[str, str] = {}
        for cell in cells:
            other = first_spelling.setdefault(
                unicodedata.normalize("NFKC", cell).casefold().rstrip(".。"), cell
            )
            if other != cell and cell.lower() not in ("true", "false"):
                raise InputError(
                    f"{self._first_place(cell)}: the labels '{cell}' and '{other}' differ only in their "
                    "capitals, width or a full stop. Write them alike. If they are two classes, "
                    "add --set kind=single."
                )

    def _number(self, index: int) -> float | None:
        value = self.values[index]
        if (number := number_of(value)) is None and value not in (None, ""):
            raise InputError(f"{self.place(index)}: the label {value!r} is not a number.")
        return number

    def _split(self, cells: Counter[str]) -> list[Gold]:
        parts = _parts(cells, _separator([*cells, *self.known]))
        whole = {cell: [cell] for cell in cells if cell in self.known}
        lists: dict[str, Any] = parts | whole | {"": []}
        golds: list[Gold] = []
        for value in self.values:
            if isinstance(value, str):
                golds.append(lists[value])
            else:
                golds.append(None if value is None else [value])
        return golds

    def _spellings(self, cells: Counter[str]) -> dict[str, Label]:
        """Each cell's class. `1` and `1.0` are one class, and so are `true` and `TRUE`."""
        are_whole = not any(_NUMBER.fullmatch(cell) and float(cell) % 1 for cell in [*cells, *self.known])

        def identity(cell: str) -> str:
            if are_whole and re.fullmatch(r"-?\d+\.0+", cell):
                return cell.partition(".")[0]
            return cell.lower() if cell.lower() in ("true", "false") else cell

        preferred: dict[str, str] = {}
        for cell in [*self.known, *sorted(cells, key=len)]:
            preferred.setdefault(identity(cell), cell)
        integers = {name_of(value): value for value in self.values if type(value) is int}
        classes = {cell: cell if cell in self.known else preferred[identity(cell)] for cell in cells}
        return {cell: integers.get(name, name) for cell, name in classes.items()}


def _spelt_list(cell: str) -> list[Any] | None:
    """`['a', 'b']`, `[1 0 1]` or `[a, b]`; or a tuple or a set of names, as Python prints it."""
    if match := _PRINTED_NAMES.fullmatch(cell):
        cell = f"[{match[1] or ''}]"
    if isinstance(items := structured(cell), list):
        return items
    is_bare = cell[0] + cell[-1] == "[]" and not match
    return [item.strip() for item in cell[1:-1].split(",")] if is_bare else None


def _are_bins(rows: Collection[list[Any]]) -> bool:
    """Ranges that do not overlap, such as `[0,10]` and `[11,20]`, are the names of classes."""
    if not all(len(row) == 2 and all(isinstance(edge, int | float) for edge in row) for row in rows):
        return False
    edges = [edge for row in sorted(rows) for edge in row]
    return all(low <= high for low, high in pairwise(edges)) and not _are_flags(list(rows))


def _are_flags(rows: list[list[Any]]) -> bool:
    """Lists of 0s and 1s that are equally long give each label by its position."""
    sizes = {len(row) for row in rows}
    return len(sizes) == 1 and sizes != {1} and all(flag in (0, 1) for row in rows for flag in row)


def _are_classes(rows: list[list[Any]]) -> bool:
    """Whether there are several labels, and no row has two of them."""
    return all(len(row) == 1 for row in rows) and len({name_of(row[0]) for row in rows}) > 1


def _are_one_hot(rows: list[list[Any]]) -> bool:
    return _are_flags(rows) and all(sum(row) == 1 for row in rows)


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _separator(cells: Collection[str]) -> str:
    """The separator that leaves the most parts which are found in other cells too."""

    def evidence(separator: str) -> tuple[int, bool]:
        parts = _parts(cells, separator)
        uses = Counter(part for cell_parts in parts.values() for part in set(cell_parts))
        compounds = [cell_parts for cell_parts in parts.values() if len(cell_parts) > 1]
        return sum(uses[part] > 1 for cell_parts in compounds for part in cell_parts), bool(compounds)

    return max(SEPARATORS, key=evidence)


def _parts(cells: Collection[str], separator: str) -> dict[str, list[str]]:
    """Each cell's labels. A separator at the end of a cell is part of the name, as in `C#`."""
    parts = {cell: [part.strip() for part in re.split(separator, cell) if part.strip()] for cell in cells}
    is_name = separator == "#+"
    return {
        cell: [cell] if len(cell_parts) == 1 and is_name else cell_parts for cell, cell_parts in parts.items()
    }
