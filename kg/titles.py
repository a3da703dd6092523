"""Page titles, which tie a corpus's hyperlinks to entities."""

import re
from collections.abc import Sequence
from pathlib import Path

from kg.errors import InputError
from kg.table import Expectation, Table, TableOptions, read_table, write_tsv
from kg.table.contents import Cells
from kg.table.headers import column_roles

Titles = dict[str, str]
"""Each page's title, in its normal form, with its entity's id."""

_COLUMN_WORDS = {
    "title": "title|page|article|(page|article|wiki|wikipedia)[ _]?title|标题",
    "id": "id|qid|item|entity|(entity|item|wikidata)[ _]?id|实体|编号",
}
_WIKIDATA_ID = re.compile(r"[QP]\d+")


def normal_title(title: str) -> str:
    """The title as MediaWiki reads it in a link: no section, spaces for underscores, a capital first."""
    title = " ".join(title.partition("#")[0].replace("_", " ").split())
    return title[:1].upper() + title[1:]


def read_titles(path: Path, options: TableOptions | None = None) -> Titles:
    """Read `page title<TAB>id`, or any table whose header names those two columns."""
    table = read_table(path, options, Expectation(is_header=_is_header, fewest_columns=2))
    title_column, id_column = _columns(table)
    width = len(table.columns) or 2
    titles = {}
    incomplete_rows = 0
    for number, cells in table.rows():
        if len(cells) != width:
            raise InputError(f"{table.place(number)}: expected page title<TAB>id, and found {cells[:6]}.")
        if cells[title_column] and cells[id_column]:
            titles[normal_title(cells[title_column])] = cells[id_column]
        else:
            incomplete_rows += 1
    shown = table.columns or ["column 1", "column 2"]
    table.report(
        f"title = {shown[title_column]}, id = {shown[id_column]}",
        f"{incomplete_rows:,} left out for an empty value" if incomplete_rows else "",
    )
    return titles


def write_titles(path: Path, titles: Titles) -> None:
    """Write `page title<TAB>id`, under a header only if it would be misread without one."""
    rows = [[title, entity] for title, entity in sorted(titles.items())]
    if rows and (_is_header(rows[0], []) or _ids_come_first(rows)):
        rows.insert(0, ["title", "id"])
    write_tsv(path, rows)


def _is_header(cells: Cells, below: Sequence[Cells]) -> bool:
    return {"title", "id"} <= set(column_roles(cells, _COLUMN_WORDS))


def _columns(table: Table) -> tuple[int, int]:
    """The index of the title column, and the index of the id column."""
    if _is_header(table.columns, []):
        roles = column_roles(table.columns, _COLUMN_WORDS)
        return roles.index("title"), roles.index("id")
    if table.columns:
        raise InputError(
            f"{table.path} has the columns {table.show_columns()}. Call two of them 'title' and 'id'."
        )
    return (1, 0) if _ids_come_first(table.sample) else (0, 1)


def _ids_come_first(rows: Sequence[Cells]) -> bool:
    """Whether the first column, and only that one, is all Wikidata ids."""
    first = all(_WIKIDATA_ID.fullmatch(cells[0]) for cells in rows)
    return first and not all(_WIKIDATA_ID.fullmatch(cells[-1]) for cells in rows)
