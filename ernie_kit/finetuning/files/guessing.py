"""Guesses the roles of columns that have no known name, from their content.

Each function returns the only assignment of roles that fits, or raises `Ambiguous`.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from ernie_kit.finetuning.files.tags import is_tag
from ernie_kit.records.columns import MISSING, NUMBER
from ernie_kit.records.reader import structured
from kg.characters import HAN_CLASS

FLAG = "label "
"""A column of 0s and 1s that stands for one label has this role, followed by the label."""

_ID = re.compile(r"(?=.*\d)[!-~]+|[a-f-]{16,}")
_WORD = re.compile(f"[{HAN_CLASS}]{{1,3}}|[^\\s{HAN_CLASS}]+")
_NAME = re.compile(r"[^\W\d][\w ]*")
_PROSE = re.compile(f"\\S \\S|[{HAN_CLASS}]")
_FLAGS = frozenset({"0", "1", "0.0", "1.0", "true", "false"})


class Ambiguous(Exception):
    """The message says what cannot be told, and names the option that settles it."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Sequence[str]

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells)

    @cached_property
    def sample(self) -> Sequence[str]:
        filled = [cell for cell in self.cells[:: len(self.cells) // 1000 + 1] if not MISSING.fullmatch(cell)]
        return filled or [""]

    @property
    def is_constant(self) -> bool:
        return len(self.values) == 1 < len(self.cells)

    @property
    def is_id(self) -> bool:
        """Codes that all differ, such as `r001`. Two or three whole numbers could as well be labels."""
        if self.is_numeric and (len(self.cells) <= 3 or not all(map(str.isdecimal, self.sample))):
            return False
        return len(self.values) == len(self.cells) and all(map(_ID.fullmatch, self.sample))

    @property
    def is_numeric(self) -> bool:
        return all(map(NUMBER.fullmatch, self.sample))

    @property
    def is_flag(self) -> bool:
        return len(self.values) <= 4 and {value.lower() for value in self.values} <= _FLAGS

    @property
    def is_label(self) -> bool:
        """Numbers, or short names that recur. In a file of two or three rows a name need not recur."""
        first_names = (re.split(r"[,;|#]", cell)[0] for cell in self.sample)
        is_short = median(len(_WORD.findall(name)) for name in first_names) <= 4
        recurs = len(self.values) <= 0.8 * len(self.cells)
        return self.is_numeric or (is_short and (recurs or (len(self.cells) <= 3 and self.length <= 8)))

    @property
    def holds_entities(self) -> bool:
        """Tags, or lists of spans."""

        def is_marked(value: object) -> bool:
            items = value.split() if isinstance(value, str) else value
            return isinstance(items, list) and all(
                is_tag(item) or isinstance(item, list | dict) for item in items
            )

        return not self.values <= {"", "[]"} and all(is_marked(structured(cell)) for cell in self.sample)

    @property
    def has_letters(self) -> bool:
        return any(character.isalpha() for cell in self.sample for character in cell)

    @property
    def is_prose(self) -> bool:
        return 2 * sum(bool(_PROSE.search(cell)) for cell in self.sample) >= len(self.sample)

    @property
    def length(self) -> float:
        return median(map(len, self.sample))


def may_be_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is a few words, which are unlike the cells below them."""
    first, *below = rows
    if any(len(_WORD.findall(cell)) > 3 for cell in first):
        return False
    columns = [Counter(row[index] for row in below if index < len(row)) for index in range(len(first))]
    if len(first) > 1 and any(map(_is_lone_label, first, columns)):
        return True
    are_names = all(
        _NAME.fullmatch(cell) and cell not in column for cell, column in zip(first, columns, strict=True)
    )
    return are_names and any(map(_is_far_shorter, first, columns))


def _is_lone_label(cell: str, column: Counter[str]) -> bool:
    """Whether no other row has the value `cell`, although every other value in the column repeats."""
    is_closed_set = bool(column) and min(column.values()) > 1
    return is_closed_set and cell not in column and not NUMBER.fullmatch(cell)


def _is_far_shorter(cell: str, column: Counter[str]) -> bool:
    lengths = [len(text) for text in column if text]
    return len(lengths) >= 5 and 2 * len(cell) < median(lengths)


def classification_roles(
    found: Mapping[str, str],
    columns: list[Column],
    *,
    named: bool,
    labelled: bool,
    texts: int | None,
    labels: Collection[str],
) -> dict[str, str]:
    """The roles of the `columns` that are not among those `found` by name.

    `named` says whether the columns have names. A trained model gives its number of `texts` and its `labels`.
    """
    missing = [] if "question" in found else [role for role in ("text", "pair") if role not in found]
    may_be_pair = texts == 2 if texts else not (named or "text" in found)
    if not may_be_pair and "pair" in missing:
        missing.remove("pair")
    fewest_texts = len(missing) if texts else int("text" in missing)
    roles, columns = _take_ids(found, columns, keep=fewest_texts)
    if "label" not in found and len(columns) > fewest_texts:
        label_roles = _label_roles(columns, fewest_texts, named, labels, required=labelled)
        roles |= label_roles
        columns = [column for column in columns if column.name not in label_roles.values()]
    if not missing:
        return roles
    if len(columns) > fewest_texts:
        columns = [column for column in columns if column.has_letters and not column.is_constant]
    is_mixed = len({(column.is_prose, column.is_label) for column in columns}) > 1 and not texts
    if not fewest_texts <= len(columns) <= len(missing) or is_mixed:
        what = "columns are the two texts" if texts == 2 else "column is the text"
        raise Ambiguous(f"which {what}. Name it with --text-column, and a second text with --pair-column")
    return roles | {role: column.name for role, column in zip(missing, columns, strict=False)}


def _label_roles(
    columns: list[Column], fewest_texts: int, named: bool, labels: Collection[str], required: bool
) -> dict[str, str]:
    flags = [column for column in columns if named and column.is_flag]
    if labels and (known_flags := [column for column in flags if column.name in labels]):
        return {FLAG + column.name: column.name for column in known_flags}
    if len(known := [column for column in columns if column.values <= set(labels)]) == 1:
        return {"label": known[0].name}
    candidates = [column for column in columns if column.is_label and not column.is_constant]
    others = [column for column in columns if column not in flags]
    # A column of classes beside the flags could be the label too, unless it has to be the text.
    if len(flags) > 1 and (len(others) == fewest_texts or set(others).isdisjoint(candidates)):
        return {FLAG + column.name: column.name for column in flags}
    candidates = candidates or [column for column in columns if column.is_label]
    if len(candidates) == len(columns) == fewest_texts + 1:
        # Every column repeats its values, even the texts. The label is the numeric column, or else the column
        # with the fewest distinct values, or else the shortest.
        candidates = [
            min(
                reversed(candidates),
                key=lambda candidate: (not candidate.is_numeric, len(candidate.values), candidate.length),
            )
        ]
    if len(candidates) == 1:
        return {"label": candidates[0].name}
    if required:
        raise Ambiguous("which column is the label. If the file has one, name it with --label-column")
    return {}


def generation_roles(found: Mapping[str, str], columns: list[Column], labelled: bool) -> dict[str, str]:
    """The source comes before the target. A prompt that never changes is ignored."""
    missing = [role for role in ("text", "label") if role not in found]
    roles, columns = _take_ids(found, columns, keep=int("text" in missing))
    fewest = len(missing) if labelled else int("text" in missing)
    if len(varying := [column for column in columns if not column.is_constant]) >= fewest:
        columns = varying
    if not fewest <= len(columns) <= len(missing):
        raise Ambiguous(
            "which columns are the source and the target. Name them with --text-column and --label-column"
        )
    return roles | {role: column.name for role, column in zip(missing, columns, strict=False)}


def question_roles(found: Mapping[str, str], columns: list[Column]) -> dict[str, str]:
    """The passage is the longest column. The answer occurs in the passage, and the question does not."""
    roles, columns = _take_ids(found, columns, keep=0)
    columns = [column for column in columns if column.name.lower() != "title"]  # It is SQuAD's article.
    texts = [role for role in ("text", "pair") if role not in found]
    missing = texts + [role for role in ("label", "start") if role not in found]
    if not len(texts) <= len(columns) <= len(missing):
        raise Ambiguous(
            "which columns are the passage, the question and the answer. "
            "Name them with --text-column, --pair-column and --label-column"
        )
    if "text" in texts:
        passage = max(columns, key=lambda column: column.length)
        others = [column for column in columns if column is not passage]
        if "pair" in texts:

            def rows_in_passage(column: Column) -> int:
                return sum(cell in text for text, cell in zip(passage.cells, column.cells, strict=False))

            others[:2] = sorted(others[:2], key=rows_in_passage)
        columns = [passage, *others]
    return roles | {role: column.name for role, column in zip(missing, columns, strict=False)}


def tagging_roles(found: Mapping[str, str], columns: list[Column], labelled: bool) -> dict[str, str]:
    """One text, and a column of spans or tags."""
    has_text = "text" in found or "tokens" in found
    roles, columns = _take_ids(found, columns, keep=int(not has_text))
    marked = [column for column in columns if column.holds_entities]
    if "label" not in found and len(marked) == 1:
        roles["label"] = marked[0].name
    elif "label" not in found and labelled:
        raise Ambiguous("which column holds the entities or tags. If one does, name it with --label-column")
    texts = [column for column in columns if column not in marked]
    if not has_text and len(texts) != 1:
        raise Ambiguous("which column is the text. Name it with --text-column")
    return roles if has_text else roles | {"text": texts[0].name}


def _take_ids(
    found: Mapping[str, str], columns: list[Column], keep: int
) -> tuple[dict[str, str], list[Column]]:
    """Give the role `id` to the first column of ids.

    Return that role and the columns that are not ids, leaving at least `keep` of them.
    """
    ids = [column for column in columns if column.is_id][: max(len(columns) - keep, 0)]
    others = [column for column in columns if column not in ids]
    roles = {"id": ids[0].name} if ids and "id" not in found else {}
    return roles, others
