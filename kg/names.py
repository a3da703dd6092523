"""Names files."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from kg.errors import InputError
from kg.files import format_suffix, read_lines
from kg.table import TableOptions
from kg.tables import Row, column_roles, split_rows, take_header, write_rows

Names = dict[str, list[str]]
"""Each entity's id, with its name and then its aliases."""

_COLUMN_WORDS = {
    "id": "id|qid|entity_id|编号",
    "name": "names?|labels?|terms?|words?|entity|entities|名称|名字|实体|词|词语|术语",
    "alias": r"alias(es)?[ _]?\d*|别名\d*",
    "count": "counts?|freq|frequency|df|词频|频次|次数",
}
_COUNT = re.compile(r"\d[\d.,]*([eE][+-]?\d+)?")
_WIKIDATA_ID = re.compile(r"[QP]\d+")


def read_names_files(paths: Iterable[Path], options: TableOptions | None = None) -> Names:
    """The names of several files as one list. An entity that is in several has the names of all."""
    merged: Names = {}
    for path in paths:
        for entity, names in read_names(path, options=options).items():
            merged[entity] = list(dict.fromkeys(merged[entity] + names)) if entity in merged else names
    return merged


def read_names(path: Path, encoding: str = "utf-8", options: TableOptions | None = None) -> Names:
    """Read one name a line, `id<TAB>name<TAB>alias…` or `name<TAB>count`.

    The form is decided for the whole file, since `Q131390<TAB>300` names a film. A header decides it
    outright. Without ids, a name is its own id.
    """
    lines = list(read_lines(path.expanduser(), options.encoding if options else encoding))
    columns, below = take_header(
        split_rows(path, lines, _delimiter(path, list(filter(str.strip, lines)))), _header
    )
    rows = list(below)
    columns = columns or _infer_columns(path, rows)
    names: Names = {}
    for number, cells in rows:
        if len(cells) > len(columns) and columns[-1] != "alias" and columns != ["id", "name"]:
            raise InputError(
                f"{path}, line {number} has more cells than the header. Quote a name that holds a comma."
            )
        roles = columns + ["alias"] * (len(cells) - len(columns))
        row = [(role, cell) for role, cell in zip(roles, cells, strict=False) if cell]
        if found := [cell for role, cell in row if role in ("name", "alias")]:
            names.setdefault(dict(row).get("id", found[0]), []).extend(found)
    if not names:
        raise InputError(f"{path} holds no names. Give one name a line, or id<TAB>name<TAB>alias…")
    return names


def name_from_id(entity: str) -> str:
    """The name in an id such as `New_York` or `http://dbpedia.org/resource/New_York`."""
    if "://" in entity:
        entity = unquote(re.split("[/#]", entity.strip("<>").rstrip("/#"))[-1])
    return entity.replace("_", " ").strip() or entity


def write_names(path: Path, names: Names) -> None:
    """Write `id<TAB>name<TAB>alias…`, under a header only if it would be misread without one."""
    rows = [[entity, *own] for entity, own in names.items()]
    unclear = rows and (_header(rows[0]) or _are_counts(rows) or rows[0][0][:1] == '"')
    write_rows(path, [["id", "name", "alias"], *rows] if unclear else rows)


def _delimiter(path: Path, lines: list[str]) -> str:
    """Names hold commas ("Boston, MA"), so a comma parts cells only where the file shows itself a table."""
    if any("\t" in line.strip() for line in lines):
        return "\t"
    delimiter = max(",;", key=lambda mark: sum(mark in line for line in lines))
    table = [line.split(delimiter) for line in lines if delimiter in line]
    keyed = sum(bool(_WIKIDATA_ID.fullmatch(c[0].strip()) or _COUNT.fullmatch(c[-1].strip())) for c in table)
    headed = any(map(_header, table[:1]))
    return delimiter if format_suffix(path) == ".csv" or headed or keyed > 0.9 * len(lines) else "\t"


def _header(cells: list[str]) -> list[str]:
    """The role of each column, if one is called a name. A digit shows a row of data: Q35120, entity."""
    roles = column_roles(cells, _COLUMN_WORDS)
    if roles.count("name") > 1 and "id" not in roles:  # entity, name
        roles[roles.index("name")] = "id"
    data = any(role == "other" and re.search(r"\d", cell) for role, cell in zip(roles, cells, strict=True))
    return roles if "name" in roles and not data else []


def _infer_columns(path: Path, rows: list[Row]) -> list[str]:
    wide = [(number, cells) for number, cells in rows if len(cells) > 1]
    if not wide:
        return ["name"]
    if _are_counts([cells for _, cells in wide]):
        # Counts are not used, so a smudged one such as "3?" does no harm.
        odd = [row for row in wide if len(row[1]) > 2 or not row[1][1][0].isdigit()]
        columns, form = ["name", "count"], "name<TAB>count"
    else:
        odd = [row for row in rows if len(row[1]) == 1 and not _WIKIDATA_ID.fullmatch(row[1][0])]
        columns, form = ["id", "name"], "id<TAB>name"
    if odd:
        raise InputError(
            f"{path}, line {odd[0][0]}: '{odd[0][1][-1]}' does not fit the other lines, which are {form}. "
            "Mend the line, or add a header that names the columns (id, name, alias, count)."
        )
    return columns


def _are_counts(rows: list[list[str]]) -> bool:
    numbers = sum(len(cells) == 2 and bool(_COUNT.fullmatch(cells[1])) for cells in rows)
    return numbers > len(rows) / 2 and not all(_WIKIDATA_ID.fullmatch(cells[0]) for cells in rows)
