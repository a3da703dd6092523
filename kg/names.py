"""Names files: lists, tables and dictionaries that say what each entity is called."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from kg.errors import InputError
from kg.files import format_suffix
from kg.name_files import columns, lines, synonyms
from kg.name_files.columns import UnclearColumnsError
from kg.table import Expectation, Row, Table, TableOptions, read_table, write_tsv

Names = dict[str, list[str]]
"""Each entity's id, with its name and then its aliases."""

_COMMENT = re.compile(r"#+(\s.*)?")


@dataclass(frozen=True, kw_only=True)
class NamesOptions(TableOptions):
    """A table's settings, and those that only a names file has."""

    columns: Sequence[str] = ()
    """Each column's role: `id`, `name`, `alias`, `count` or `other`."""
    separator: str | None = None
    """What stands between the aliases in one cell. `none` keeps each cell whole."""
    columns_advice: str = "Add a header that names the columns (id, name, alias, count)."
    separator_advice: str = "Put | between the aliases, or call the column `alias` if each cell is one."


def read_names_files(paths: Iterable[Path], options: TableOptions | None = None) -> Names:
    """The names of several files as one list. An entity that is in several has the names of all."""
    merged: Names = {}
    for path in dict.fromkeys(paths):
        for entity, names in read_names(path, options=options).items():
            merged[entity] = list(dict.fromkeys(merged[entity] + names)) if entity in merged else names
    return merged


def read_names(path: Path, encoding: str = "utf-8", options: TableOptions | None = None) -> Names:
    """Read a names file in any form that docs/data.md lists. `options` take the place of `encoding`.

    The form is decided for the whole file, because one line can mislead: `Q131390<TAB>300` names a film, and
    300 is not a count. If the file has no ids, each name is also the id of its entity.
    """
    options = options or TableOptions(encoding=encoding)
    if not isinstance(options, NamesOptions):
        options = NamesOptions(**vars(options))
    table = _open(path, options)
    rows = [row for row in table.rows() if any(row.cells) and not _is_comment(row)]
    line_form = None
    if _holds_whole_lines(table, options):
        line_form = lines.find_form(table, rows, options)
    if line_form:
        rows = [line_form.cut(row) for row in rows]
    try:
        roles = list(line_form.roles) if line_form else _roles(table, rows, options)
    except UnclearColumnsError as error:
        place = table.place(error.number) if error.number else path
        raise InputError(
            f"{place}: {error} The columns are {table.show_columns()}. {options.columns_advice}"
        ) from error
    separators = synonyms.find_separators(table, rows, roles, options.separator, options.separator_advice)
    names = _collect_names(table, rows, roles, separators)
    if not names:
        raise InputError(f"{path} holds no names. Give one name a line, or id<TAB>name<TAB>alias…")
    table.report(
        line_form.description if line_form else _describe(table, roles, separators),
        f"{len(names):,} entities with {sum(map(len, names.values())):,} names",
    )
    return names


def name_from_id(entity: str) -> str:
    """The name in an id such as `New_York` or `http://dbpedia.org/resource/New_York`."""
    if "://" in entity:
        iri = entity.strip("<>").rstrip("/#")
        entity = unquote(re.split("[/#]", iri)[-1])
    return entity.replace("_", " ").strip() or entity


def write_names(path: Path, names: Names) -> None:
    """Write `id<TAB>name<TAB>alias…`, under a header only if it would be misread without one."""
    rows = [[entity, *entity_names] for entity, entity_names in names.items()]
    if rows and not _is_clear_without_header(path, rows):
        rows.insert(0, ["id", "name", "alias 1"])  # A numbered column holds one alias, and is never cut.
    write_tsv(path, rows)


def _is_clear_without_header(path: Path, rows: list[list[str]]) -> bool:
    if columns.is_header(rows[0], rows[1:], path) or rows[0][0].startswith(('"', "#")):
        return False
    if max(map(len, rows)) == 3 and any(synonyms.split(row[2], "|") != row[2:] for row in rows if row[2:]):
        return False
    try:
        return columns.infer_roles([Row(*row) for row in enumerate(rows, 1)])[:2] == ["id", "name"]
    except UnclearColumnsError:
        return False


def _open(path: Path, options: NamesOptions) -> Table:
    if format_suffix(path) == ".rrf" and not options.delimiter:
        options = replace(options, delimiter="unquoted-pipe")
    elif options.delimiter in lines.SPACE and not options.columns:
        # A name may hold spaces too, so whole lines are read here and the module `lines` splits them.
        options = replace(options, delimiter="none")
    expected = Expectation(
        is_header=partial(columns.is_header, path=path),
        is_table=columns.is_table,
        fewest_columns=max(len(options.columns), 1),
        spaces=True,
    )
    return read_table(path, options, expected)


def _is_comment(row: Row) -> bool:
    """`# Drugs` is a comment, and `#MeToo` is a name."""
    return len(row.cells) == 1 and bool(_COMMENT.fullmatch(row.cells[0]))


def _holds_whole_lines(table: Table, options: NamesOptions) -> bool:
    user_set_columns = options.columns or options.delimiter not in (None, *lines.SPACE)
    return table.unit == "line" and table.width == 1 and not table.columns and not user_set_columns


def _roles(table: Table, rows: list[Row], options: NamesOptions) -> list[str]:
    if options.columns:
        if not {"name", "alias"} & set(options.columns):
            raise UnclearColumnsError("The roles that were given have no `name`.")
        width = len(table.columns) or max((len(row.cells) for row in rows), default=0)
        remaining_role = "alias" if options.columns[-1] == "alias" else "other"
        remaining_columns = width - len(options.columns)
        return list(options.columns) + [remaining_role] * remaining_columns
    if table.columns:
        return columns.header_roles(table.columns, table.sample)
    return columns.infer_roles(rows)


def _collect_names(table: Table, rows: list[Row], roles: list[str], separators: dict[int, str]) -> Names:
    has_more_aliases = roles[-1] == "alias" or roles == ["id", "name"]
    names: Names = {}
    for row in rows:
        if not has_more_aliases:
            table.require_width(row, len(roles))
        cells: dict[str, list[str]] = {role: [] for role in ("id", "name", "alias", "status")}
        for column, cell in enumerate(row.cells):
            role = roles[column] if column < len(roles) else "alias"
            if cell and role in cells:
                cells[role] += synonyms.split(cell, separators[column]) if column in separators else [cell]
        row_names = cells["name"] + cells["alias"]
        if not row_names:
            continue
        entity = cells["id"][0] if cells["id"] else row_names[0]
        entity_names = names.setdefault(entity, [])
        if cells["status"] == [columns.PREFERRED]:
            entity_names[:0] = row_names
        else:
            entity_names.extend(row_names)
    return names


def _describe(table: Table, roles: list[str], separators: dict[int, str]) -> str:
    if len(roles) == 1 and not table.columns:
        return "each row is a name"
    parts = []
    for column, role in enumerate(roles):
        if role in ("id", "name", "alias"):
            label = repr(table.columns[column]) if column < len(table.columns) else f"column {column + 1}"
            cut = f" (cut at {separators[column]!r})" if separators.get(column) else ""
            parts.append(f"{role} = {label}{cut}")
    return ", ".join(parts)
