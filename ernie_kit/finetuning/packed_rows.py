"""The training rows of a whole file, in little memory."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ernie_kit.finetuning.tasks.task import ExampleRow


class PackedRows:
    """Holds what training needs of each row, and not its text."""

    def __init__(self, groups: Iterable[Sequence[ExampleRow]]) -> None:
        self._groups: list[tuple[_Arrays, _Arrays, _Arrays]] = []
        self._starts = [0]
        self.longest = 0
        """The tokens of the longest row."""
        for rows in filter(None, groups):
            tokens = _Arrays([row.tokens for row in rows])
            positions = _Arrays([row.positions for row in rows])
            labels = _Arrays([np.asarray(row.labels) for row in rows])
            self.longest = max(self.longest, *(len(row.tokens) for row in rows))
            self._groups.append((tokens, positions, labels))
            self._starts.append(self._starts[-1] + len(rows))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> ExampleRow:
        group = bisect_right(self._starts, index) - 1
        tokens, positions, labels = (arrays[index - self._starts[group]] for arrays in self._groups[group])
        return ExampleRow(index, tokens, positions, labels)


class _Arrays:
    """Arrays end to end. Integers are stored in the smallest type that holds them."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._bounds = np.cumsum([0, *map(len, arrays)])
        self._values = np.concatenate(arrays)
        self._type = self._values.dtype
        if self._type.kind == "i":
            largest = int(np.abs(self._values).max(initial=0))
            self._values = self._values.astype(np.min_scalar_type(-largest - 1))

    def __getitem__(self, index: int) -> NDArray[Any]:
        return self._values[self._bounds[index] : self._bounds[index + 1]].astype(self._type)
