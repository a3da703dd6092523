"""fastText's files, in which a line is a text with a `__label__name` for each of its labels."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from kg.table import Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext(head: Sequence[str]) -> bool:
    """Whether every line has a fastText label, at its start or end.

    A table may hold such labels too, and is recognised by its header or its delimiters.
    """
    filled = [line for line in head if line.strip()]
    has_columns = all("\t" in line for line in filled)
    is_csv = all(re.match(r"__label__\S+,", line) for line in filled)
    return not (has_columns or is_csv) and all(map(_LABEL.search, filled))


def read_fasttext(path: Path, lines: Iterable[str]) -> Table:
    return Table(path, "fastText", "line", ["text", "label"], _rows(lines))


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            text = _LABEL.sub("", line).strip().removeprefix(", ")
            yield number, {"text": text, "label": _LABEL.findall(line) or None}
