"""Which column of a names file is the id, the name or an alias: by the header, or else by the cells."""

import re
from collections.abc import Sequence
from pathlib import Path

from kg.characters import has_chinese
from kg.files import format_suffix
from kg.name_files.lines import PART_OF_SPEECH
from kg.table import Row
from kg.table.contents import Cells

PREFERRED = "P"
"""In MedCAT's column `name_status`, this marks an entity's main name."""

# A header's cell is compared in lower case, without its spaces, hyphens, dots and underscores.
_SUBJECT = (
    r"entity|concept|term|class|node|item|disease|disorder|diagnosis|procedure|drug|chemical|gene|product"
    r"|icd\d*(cm|pcs)?|mesh|umls|snomed(ct)?|sct|wikidata|疾病|诊断|手术|手术操作|药品|药物|实体|概念|术语"
)
_PLAIN_NAME = rf"names?|名称|名字|({_SUBJECT}|preferred|pref|canonical|standard|标准|中文)(name|名称?)"
_ID_WORDS = (
    r"cui|conceptid",
    r"id|qid|entityid|编号",
    rf"(({_SUBJECT})?(id|code|identifier|编码|代码|编号))|主要编码|icd\d*(cm|pcs)?|sctid|uri|iri|curie",
)
_NAME_WORDS = (
    rf"{_PLAIN_NAME}|terms?|words?|(preferred|pref)(term|label)|词|词语|术语|标准词",
    r"str|string|pattern",
    r"labels?",
    r"entity|entities|实体",
    rf"title|({_SUBJECT})(title|label)?|long(description|desc|title)",
    r"description|desc|display|short(description|desc|title)",
)
"""The best words come first. A `description` is the name only in a table that has no better column."""
_OTHER_WORDS = {
    "alias": r"(alias(es)?|(exact)?synonyms?|abbreviations?|acronyms?|aka|alsoknownas|entryterms?"
    r"|(alt|alternate|alternative|other)(name|label|term)s?|别名|别称|又名|简称|缩写|同义词|俗称)\d*",
    "count": r"counts?|freq|frequency|df|词频|频次|次数",
    "status": r"namestatus",
}
_ANY_WORD = "|".join([*_ID_WORDS, *_NAME_WORDS, *_OTHER_WORDS.values()])
_NAME_ALONE = f"{_NAME_WORDS[0]}|{_NAME_WORDS[2]}|{_NAME_WORDS[3]}"
"""One of these words is enough to show that a row is a header. Any other known word needs a second one."""

_COUNT = re.compile(r"\d[\d.,]*([eE][+-]?\d+)?")
_WIKIDATA_ID = re.compile(r"[QP]\d+")
_ID = re.compile(r"[QP]\d+|[A-Z]{1,4}\d\d[\w.+*-]*|[A-Za-z]+[:_][A-Z]?\d+|https?://\S+", re.ASCII)
_UMLS_ID = re.compile(r"C\d{7}")
_UMLS_ROLES = ["id", *["other"] * 13, "name", *["other"] * 3]
"""The columns of UMLS's MRCONSO.RRF, which has no header."""


class UnclearColumnsError(Exception):
    """No assignment of roles fits the columns, or several do.

    `number` is the number of the row that shows the problem, if there is such a row.
    """

    def __init__(self, reason: str, number: int | None = None) -> None:
        super().__init__(reason)
        self.number = number


def is_header(cells: Cells, below: Sequence[Cells], path: Path) -> bool:
    if len(cells) == 1:
        return _is_lone_header(cells[0], below, path)
    known = _matching_columns(cells, _ANY_WORD)
    with_digits = [
        column
        for column, cell in enumerate(cells)
        if column not in known and re.search(r"\d", cell) and not cell.startswith("Unnamed")
    ]
    if 0 in with_digits or len({_normal_heading(cell) for cell in cells}) == 1:
        return False  # These are rows of data: `Q35120, entity` and `term, term`.
    if len(known) > 1:
        return True
    is_over_ids = _matching_columns(cells, "|".join(_ID_WORDS)) == [0] and _are_ids(
        [row[0] for row in below if row]
    )
    return not with_digits and bool(_matching_columns(cells, _NAME_ALONE) or is_over_ids)


def _is_lone_header(cell: str, below: Sequence[Cells], path: Path) -> bool:
    """Whether the first row of a one-column file is a header.

    `Name` always is a header. `Word` may be a name in the list, as it is above `Excel` and `Outlook`.
    """
    if _matching_columns([cell], _PLAIN_NAME):
        return True
    is_like_the_rest = cell.istitle() and all(row[0][:1].isupper() for row in below if any(row))
    is_table_file = format_suffix(path) not in ("", ".txt")
    return is_table_file and not is_like_the_rest and bool(_matching_columns([cell], _NAME_ALONE))


def is_table(rows: Sequence[Cells]) -> bool:
    """Whether lines that were split at a delimiter really have columns.

    A name may hold a comma (`Boston, MA`). So over 90% of the rows must have an id, or a count or a tag.
    """
    keyed = [
        cells
        for cells in rows
        if _ID.fullmatch(cells[0].strip()) or all(_is_annotation(cell.strip()) for cell in cells[1:])
    ]
    return len(keyed) > 0.9 * len(rows)


def header_roles(header: Cells, sample: Sequence[Cells]) -> list[str]:
    """Each column's role, by the words of the header."""
    roles = ["other"] * len(header)
    for role, words in _OTHER_WORDS.items():
        for column in _matching_columns(header, words):
            roles[column] = role
    ids = _best_matching(header, _ID_WORDS)
    names = _best_matching(header, _NAME_WORDS)
    if len(ids) > 1:
        raise UnclearColumnsError(f"both '{header[ids[0]]}' and '{header[ids[1]]}' could be the id.")
    if not names and len(header) == len(ids) + 1:
        names = [column for column, role in enumerate(roles) if role == "other" and column not in ids]
    if not names and not (ids and "alias" in roles):
        raise UnclearColumnsError("the header does not say which column is the name.")
    if not ids:
        ids = [column for column in _matching_columns(header, "entity|实体") if column not in names][:1]
        if (
            ids
            and _matching_columns(header, "labels?") == names
            and not _are_ids([row[ids[0]] for row in sample])
        ):
            raise UnclearColumnsError("a label may be an entity's name, or its type.")
    for column in names:
        roles[column] = "name"
    for column in ids:
        roles[column] = "id"
    return roles


def infer_roles(rows: Sequence[Row]) -> list[str]:
    """Each column's role in a table with no header. The form must fit every row."""
    wide_rows = [row for row in rows if len(row.cells) > 1]
    if not wide_rows:
        return ["name"]
    cells = [row.cells for row in wide_rows]
    width = max(map(len, cells))
    if all(
        15 <= len(row_cells) <= len(_UMLS_ROLES) and _UMLS_ID.fullmatch(row_cells[0]) for row_cells in cells
    ):
        return _UMLS_ROLES
    if _are_tagged(cells):
        return ["name", *["other"] * (width - 1)]
    if _are_counts(cells):
        # The counts are not used, so a damaged count such as "3?" is accepted.
        misfits = [row for row in wide_rows if len(row.cells) > 2 or not row.cells[1][0].isdigit()]
        _require_none(misfits, "name<TAB>count")
        return ["name", "count"]
    has_ids = _are_ids([row_cells[0] for row_cells in cells])
    nameless_id = _ID if has_ids else _WIKIDATA_ID
    misfits = [row for row in rows if len(row.cells) == 1 and not nameless_id.fullmatch(row.cells[0])]
    _require_none(misfits, "id<TAB>name")
    if width == 2 and not has_ids:
        _require_names([row_cells[1] for row_cells in cells])
    return ["id", "name", "alias"][:width]


def _require_none(misfits: list[Row], form: str) -> None:
    if misfits:
        number, cells = misfits[0]
        raise UnclearColumnsError(f"'{cells[-1]}' does not fit the other lines, which are {form}.", number)


def _require_names(second_column: list[str]) -> None:
    if len(second_column) > 1 and _are_ids(second_column):
        raise UnclearColumnsError("the id should come first, but the second column looks like ids.")
    if len(second_column) > 3 and len(set(second_column)) <= len(second_column) / 2:
        raise UnclearColumnsError("the second column should be names, but it repeats as types do.")


def _are_counts(rows: Sequence[Cells]) -> bool:
    numbers = sum(len(cells) == 2 and bool(_COUNT.fullmatch(cells[1])) for cells in rows)
    return numbers > len(rows) / 2 and not all(_WIKIDATA_ID.fullmatch(cells[0]) for cells in rows)


def _are_tagged(rows: Sequence[Cells]) -> bool:
    """Whether these are a Chinese segmenter's words, with parts of speech and perhaps counts."""
    rest = [cell for cells in rows for cell in cells[1:] if cell]
    return (
        all(map(_is_annotation, rest))
        and any(map(PART_OF_SPEECH.fullmatch, rest))
        and any(has_chinese(cells[0]) for cells in rows)
    )


def _is_annotation(cell: str) -> bool:
    return bool(_COUNT.fullmatch(cell) or PART_OF_SPEECH.fullmatch(cell))


def _are_ids(cells: Sequence[str]) -> bool:
    return bool(cells) and all(_ID.fullmatch(cell) or _COUNT.fullmatch(cell) for cell in cells)


def _best_matching(header: Cells, ranked_words: Sequence[str]) -> list[int]:
    """The columns that match the earliest pattern in `ranked_words` that any column matches."""
    for words in ranked_words:
        if columns := _matching_columns(header, words):
            return columns
    return []


def _matching_columns(header: Cells, words: str) -> list[int]:
    return [column for column, cell in enumerate(header) if re.fullmatch(words, _normal_heading(cell))]


def _normal_heading(cell: str) -> str:
    return re.sub(r'[\s_."-]', "", cell).lower()
