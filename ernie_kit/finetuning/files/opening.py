"""Opening a task file, whatever its format."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ernie_kit.finetuning.files import conll, fasttext, standoff
from ernie_kit.finetuning.files.guessing import may_be_header
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.records.columns import Columns
from kg.errors import InputError
from kg.files import format_suffix, read_lines
from kg.table import Expectation, Table, is_text_file, json_values, peek, read_table


def files_of(path: Path) -> list[Path]:
    """The files whose content a task's path stands for. brat keeps each text beside its annotations."""
    annotations = standoff.brat_files(path)
    return [file for annotation in annotations for file in (annotation, annotation.with_suffix(".txt"))] or [
        path
    ]


def open_task_file(
    path: Path, columns: Columns, options: FileOptions, *, labelled: bool, takes_tokens: bool
) -> Table | conll.TokenRows:
    """`labelled` says that the file must hold labels, and `takes_tokens` that it may have a token a row."""
    path = path.expanduser()
    if standoff.brat_files(path):
        return standoff.read_brat(path, options.encoding)
    lines: Iterator[str] | None = None
    if is_text_file(path):
        head, lines = peek(read_lines(path, options.encoding, json_values.LONGEST_LINE))
        if standoff.is_pubtator(head):
            return standoff.read_pubtator(path, lines)
        if not options.delimiter and fasttext.is_fasttext(head):
            return fasttext.read_fasttext(path, lines)
        if not (options.delimiter or format_suffix(path) == ".csv" or json_values.is_json(path, head)):
            if takes_tokens and conll.has_a_token_a_row([row.cells for row in conll.split_lines(head)]):
                return conll.TokenRows(path, conll.split_lines(lines), [], options)
            if takes_tokens and not labelled and conll.has_bare_tokens(head):
                return conll.TokenRows(path, conll.tagged_outside(conll.split_lines(lines)), [], options)
            if not labelled and _is_a_text_a_line(path, head, options):
                options = replace(options, delimiter="none", header=bool(options.header))

    expected = Expectation(is_header=columns.is_header, fewest_columns=2 if labelled else 1)
    table = read_table(path, options, expected, lines)
    if table.form.startswith("JSON"):
        return table
    if takes_tokens and conll.has_a_token_a_row(table.sample):
        return conll.TokenRows(path, table.rows(), table.columns, options)
    if takes_tokens and not labelled and conll.names_bare_tokens(table.columns, table.sample):
        return conll.TokenRows(path, conll.tagged_outside(table.rows()), [*table.columns, "tag"], options)
    if options.header is None and not table.columns and table.sample and may_be_header(table.sample):
        raise InputError(
            f"{path}: the first row, {', '.join(table.sample[0])}, may be a header, or a row of data. "
            "Say which with --header or --no-header."
        )
    return table


def _is_a_text_a_line(path: Path, head: list[str], options: FileOptions) -> bool:
    """Whether each line is one text.

    Commas, an occasional tab or a first line such as `Review` do not make a file a table, because running
    text may have them too.
    """
    filled = [line for line in head if line.strip()]
    has_columns = 2 * sum("\t" in line.strip() for line in filled) >= len(filled)
    return not (has_columns or options.columns or format_suffix(path) == ".tsv")
