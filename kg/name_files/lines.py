"""Names files whose fields have only spaces between them: user dictionaries, and lists of ICD codes.

A name may hold spaces too, as `Windows 10` does. So a line is cut only when the whole file shows its form.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kg.characters import has_chinese
from kg.errors import InputError
from kg.table import Row, Table, TableOptions

SPACE = ("space", " ")
"""The two ways to set a space as the delimiter."""

PART_OF_SPEECH = re.compile(
    r"[a-z]|n[a-z][a-z12]?|nrfg|a[dgln]|v[dfgilnqx]|[dmrt]g|mq|r[ryz]|u[djlvz]|g[bcgimp]|eng|zg"
)
"""The tags of jieba and HanLP."""

_ICD_CODE = r"[A-Z]\d[\dA-Z][\dA-Za-z.+*†-]*"


@dataclass(frozen=True)
class LineForm:
    description: str
    pattern: re.Pattern[str]
    roles: tuple[str, ...]
    """The role of each group of the pattern."""

    def cut(self, row: Row) -> Row:
        match = self.pattern.fullmatch(row.cells[0])
        return Row(row.number, list(match.groups("")) if match else row.cells)

    def fits(self, lines: Sequence[str]) -> bool:
        return all(map(self.pattern.fullmatch, lines))


_DICTIONARY = LineForm(
    "a user dictionary, whose counts and tags are not used",
    # HanLP writes `word tag count tag count`, and jieba writes `word count tag`.
    re.compile(r"(.+?)((?:\s+[a-z]\w*\s+\d+)+|(?:\s+\d+)?(?:\s+[a-z]\w*)?)", re.ASCII),
    ("name", "other"),
)
_ICD_ORDER = LineForm(
    "an ICD order file, whose long descriptions are the names",
    re.compile(r"\d{5} (\w{3,7}) +[01] .{60} (.+)"),
    ("id", "name"),
)
_CODES = LineForm("each line is a code and a name", re.compile(rf"({_ICD_CODE})\s+(.+)"), ("id", "name"))
_IDS = LineForm("each line is an id and a name", re.compile(r"([!-~]*\d[!-~]*)\s+(.+)"), ("id", "name"))


def find_form(table: Table, rows: Sequence[Row], options: TableOptions) -> LineForm | None:
    """The form of the lines, or None if each is one name."""
    if not rows or any(len(row.cells) > 1 for row in rows):
        return None
    lines = [row.cells[0] for row in rows]
    if _ICD_ORDER.fits(lines):
        return _ICD_ORDER
    if options.delimiter in SPACE:
        return _IDS if _IDS.fits(lines) else _DICTIONARY
    # One or two such lines may be plain names, such as `B12 deficiency`. More lines, or several spaces in
    # a row, show that the codes are a column.
    if _CODES.fits(lines) and (len(lines) > 2 or any("  " in line for line in lines)):
        return _CODES
    return _DICTIONARY if _is_dictionary(table, rows, options) else None


def _is_dictionary(table: Table, rows: Sequence[Row], options: TableOptions) -> bool:
    lines_with_spaces = [_DICTIONARY.cut(row).cells for row in rows if " " in row.cells[0]]
    entries = [(word, rest.split()) for word, rest in lines_with_spaces if rest]
    chinese_entry_fields = [fields for word, fields in entries if has_chinese(word)]
    if any(map(_shows_dictionary, chinese_entry_fields)) and len(entries) >= len(lines_with_spaces) / 2:
        return True
    if len(chinese_entry_fields) <= len(rows) / 2:
        return False
    # The lines of `小米 13, 小米 14` end in numbers too, but a dictionary does not repeat its words.
    if len({word for word, _ in entries}) > max(0.9 * len(rows), 1):
        return True
    word, fields = entries[0]
    raise InputError(
        f"{table.path}: '{word} {' '.join(fields)}' may be one name, or a word with its count or tag. "
        f"Use {options.delimiter_option} none for the first, or space for the second."
    )


def _shows_dictionary(fields: list[str]) -> bool:
    """Whether the fields after a word show that the file is a user dictionary.

    A part-of-speech tag shows it. One letter with no count does not, because `维生素 c` is a name.
    The exception is `n`, the tag of a noun.
    """
    has_tag = any(map(PART_OF_SPEECH.fullmatch, fields))
    return has_tag and (len(fields) > 1 or len(fields[0]) > 1 or fields == ["n"])
