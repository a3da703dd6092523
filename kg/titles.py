"""Page titles, which tie a corpus's hyperlinks to entities."""

from itertools import chain, islice
from pathlib import Path

from kg.errors import InputError
from kg.files import read_lines
from kg.tables import SAMPLE, column_roles, split_rows, take_header

Titles = dict[str, str]
"""Each page's title, in its normal form, with its entity's id."""

_COLUMN_WORDS = {"title": "title|page|page[ _]title|标题", "id": "id|qid|entity|entity_id|实体|编号"}


def normal_title(title: str) -> str:
    """As MediaWiki reads a link: no section, spaces for underscores, and a capital first letter."""
    title = " ".join(title.partition("#")[0].replace("_", " ").split())
    return title[:1].upper() + title[1:]


def read_titles(path: Path, encoding: str = "utf-8") -> Titles:
    """Read `page title<TAB>id`."""
    lines = read_lines(path, encoding)
    head = list(islice(lines, SAMPLE))
    delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in head))
    roles, rows = take_header(split_rows(path, chain(head, lines), delimiter), _header)
    roles = roles or ["title", "id"]
    titles = {}
    for number, cells in rows:
        if len(cells) != len(roles) or not all(cells):
            raise InputError(f"{path}, line {number}: expected page title<TAB>id, and found {cells}.")
        titles[normal_title(cells[roles.index("title")])] = cells[roles.index("id")]
    return titles


def _header(cells: list[str]) -> list[str]:
    roles = column_roles(cells, _COLUMN_WORDS)
    return roles if {"title", "id"} <= set(roles) else []
