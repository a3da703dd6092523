"""Tables in text files: finding the delimiter, and cutting the lines into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, tee
from pathlib import Path

from kg.errors import InputError
from kg.files import LONGEST_LINE, format_suffix
from kg.table.contents import SAMPLE_ROWS, Cells, Expectation, Row, Table, TableOptions, TextCells, trimmed
from kg.table.headers import find_header, table_of_rows


@dataclass(frozen=True)
class Dialect:
    form: str
    delimiter: str | None
    quoted: bool
    """Whether cells are quoted as RFC 4180 says. If not, a quote is text like any other character."""


DIALECTS = {
    "tab": Dialect("TSV", "\t", quoted=False),
    "quoted-tab": Dialect("TSV", "\t", quoted=True),
    "comma": Dialect("CSV", ",", quoted=True),
    "semicolon": Dialect("CSV with semicolons", ";", quoted=True),
    "pipe": Dialect("cells between pipes", "|", quoted=True),
    "unquoted-pipe": Dialect("cells between pipes", "|", quoted=False),
    "double-pipe": Dialect("cells between double pipes", "||", quoted=False),
    "space": Dialect("cells between spaces", " ", quoted=True),
    "none": Dialect("a text a line", None, quoted=False),
}
# How strongly the first lines of a file suggest a dialect.
_NO_EVIDENCE = 0
_SEVERAL_CELLS = 1
_EQUAL_WIDTHS = 2
_KNOWN_HEADER = 3

_BY_CHARACTER = {dialect.delimiter: name for name, dialect in reversed(DIALECTS.items())} | {"\\t": "tab"}
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]++|"")*+"(?![^\t\n])')
_EXCEL_HINT = re.compile(r"sep=([,;|\t])")


def read(
    path: Path, head: list[str], lines: Iterator[str], options: TableOptions, expected: Expectation
) -> Table:
    """`head` is a copy of the first `lines`."""
    given = options.delimiter
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        given = given or hint[1]
        lines = chain([""], islice(lines, 1, None))
    name = _BY_CHARACTER.get(given, given) if given else _guess_dialect(path, head, options, expected)
    if name not in DIALECTS:
        raise InputError(f"{options.delimiter_option} {given}: choose from {', '.join(DIALECTS)}.")
    if head and f"{DIALECTS[name].delimiter} " in head[0]:  # As in `text, label`: the spaces are layout.
        options = replace(options, keep_indent=False)
    if name == "tab" and not options.delimiter:
        rows = _tsv_rows(path, lines, options)
    else:
        rows = _rows(path, lines, DIALECTS[name], options)
    return table_of_rows(path, DIALECTS[name].form, "line", rows, options, expected)


def _guess_dialect(path: Path, head: list[str], options: TableOptions, expected: Expectation) -> str:
    """The dialect with the best evidence: a known header, then rows of one width, then rows of several cells.

    Ordinary text is full of commas. So if a whole line may be one cell, rows of equal width are not enough
    evidence for a delimiter.
    """
    is_csv = format_suffix(path) == ".csv"
    nonblank_lines = [line for line in head if line.strip()]
    has_tabs = any("\t" in line.strip() for line in nonblank_lines)
    if has_tabs and not is_csv:
        return "tab"
    uncommented = [line for line in nonblank_lines if not line.startswith("#")]
    if uncommented and not is_csv and all("||" in line for line in uncommented):
        return "double-pipe"

    evidence = {}
    for name in ("tab", "comma", "semicolon", "pipe"):
        has_header, rows = _try_dialect(path, head, name, options, expected)
        widths = {len(cells) for cells in rows}
        is_wide_enough = bool(widths) and min(widths) >= max(expected.fewest_columns, 2)
        if has_header:
            evidence[name] = _KNOWN_HEADER
        elif is_wide_enough and (is_csv or expected.fewest_columns > 1 or expected.is_table(rows)):
            evidence[name] = _EQUAL_WIDTHS if len(widths) == 1 else _SEVERAL_CELLS
        else:
            evidence[name] = _NO_EVIDENCE
    strongest = max(evidence.values())
    best = [name for name in evidence if evidence[name] == strongest and strongest != _NO_EVIDENCE]
    if len(best) > 1:
        raise InputError(
            f"{path} can be cut into columns at each {' or at each '.join(best)}. "
            f"Say which with {options.delimiter_option}, such as {best[0]}."
        )
    if best:
        return best[0]
    if not is_csv and expected.fewest_columns == 1:
        return "none"
    # No dialect fits every row. The commonest one lets the caller name the row that is at fault.
    delimiters = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
    counts = {
        name: sum(delimiter in line for line in nonblank_lines) for name, delimiter in delimiters.items()
    }
    commonest = max(counts, key=lambda name: counts[name])
    if 2 * counts[commonest] > len(nonblank_lines):
        return commonest
    if is_csv:
        return "comma"
    return "space" if expected.spaces else "none"


def _try_dialect(
    path: Path, head: list[str], name: str, options: TableOptions, expected: Expectation
) -> tuple[bool, list[Cells]]:
    """Whether the first lines have a header of several columns in this dialect, and their rows."""
    rows: list[Cells] = []
    try:
        rows += (cells for _, cells in _parse(head, DIALECTS[name]))
    except csv.Error as error:
        if len(head) < SAMPLE_ROWS or "end of data" not in str(error):
            # A header can still show the dialect. Reading the whole file will then report the bad quote.
            rows = rows[:2]
    sample = list(map(trimmed, rows))
    columns, first = find_header(sample, None if options.header else options.header, expected)
    if not columns and options.header:
        first = max(find_header(sample, True, expected)[1] - 1, 0)
    return len(columns) > 1, [cells for cells in rows[first:] if any(map(str.strip, cells))]


def _rows(
    path: Path, lines: Iterable[str], dialect: Dialect, options: TableOptions, skipped: int = 0
) -> Iterator[Row]:
    """Parse the lines into rows. `skipped` is the number of lines in the file before these."""
    number = 0
    try:
        for number, cells in _parse(lines, dialect, options.keep_indent):
            is_one_empty_cell = dialect.quoted and cells == [""]  # It was saved as two quotes.
            kept = TextCells(cells) if is_one_empty_cell else trimmed(cells, options.keep_indent)
            yield Row(skipped + number, kept)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {skipped + number + 1} or soon after: {error}. Check its quotes. If they are part "
            f"of the text, save the file with tabs and use {options.delimiter_option} tab."
        ) from error


def _parse(lines: Iterable[str], dialect: Dialect, keep_indent: bool = False) -> Iterator[tuple[int, Cells]]:
    """The number of each row's first line, and its cells."""
    if not dialect.quoted:
        for number, line in enumerate(lines, 1):
            yield number, line.split(dialect.delimiter) if dialect.delimiter else [line]
        return
    assert dialect.delimiter
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    reader = csv.reader(
        _with_ends(lines), delimiter=dialect.delimiter, skipinitialspace=not keep_indent, strict=True
    )
    number = 1
    for cells in reader:
        yield number, cells
        number = reader.line_num + 1


def _with_ends(lines: Iterable[str]) -> Iterator[str]:
    """Put the line ends back, because the CSV parser needs them inside a quoted cell.

    Spaces at the end of a row are removed, because the parser refuses a space after a closing quote.
    """
    inside_quotes = False
    for line in lines:
        inside_quotes ^= line.count('"') % 2 == 1
        yield (line if inside_quotes else line.rstrip(" ")) + "\n"


def _tsv_rows(path: Path, lines: Iterator[str], options: TableOptions) -> Iterator[Row]:
    """Some programs quote the cells of a TSV file, and others leave quotes as text: `"Weird Al" Yankovic`.

    Both readings are the same up to the first quote. The lines from there on show which one fits.
    """
    number = 0
    for number, line in enumerate(lines):
        if '"' in line:
            ahead, rest = tee(chain([line], lines))
            name = "quoted-tab" if _is_quoted_tsv(path, ahead, number, options) else "tab"
            del ahead  # It would hold on to every line that `rest` reads.
            yield from _rows(path, rest, DIALECTS[name], options, skipped=number)
            return
        yield Row(number + 1, trimmed(line.split("\t"), options.keep_indent))


def _is_quoted_tsv(path: Path, lines: Iterator[str], skipped: int, options: TableOptions) -> bool:
    """Whether a CSV writer wrote the quotes: each pair is around a whole cell, and is there for a reason."""
    window = list(islice(lines, SAMPLE_ROWS))
    quotes = sum(line.count('"') for line in window)
    while quotes % 2 and len(window) < 10 * SAMPLE_ROWS and (line := next(lines, None)) is not None:
        window.append(line)
        quotes += line.count('"')
    text = "\n".join(line.rstrip(" ") for line in window)
    quoted_cells = [cell[1:-1] for cell in _QUOTED_TSV_CELL.findall(text)]
    outside = _QUOTED_TSV_CELL.sub("\0", text)
    if '"' in outside:
        return False
    rows = [row for row in outside.split("\n") if row.strip()]
    every_row_has_quotes = all("\0" in row for row in rows)
    has_enough_rows = (len(rows) > 1 or not skipped) and len(rows) >= skipped
    all_quoted = every_row_has_quotes and has_enough_rows
    if (all_quoted and len(quoted_cells) > 1) or any('"' in cell for cell in quoted_cells):
        return True
    if any("\t" in cell and "\n" in cell for cell in quoted_cells):
        raise InputError(
            f"{path}, from line {skipped + 1}: a quote that opens on one line and closes on another may hold "
            f"one cell, or be part of two texts. Use {options.delimiter_option} quoted-tab for the first, "
            "or tab for the second."
        )
    # Excel also quotes each cell that holds a comma.
    special_characters = "\t\n" if "," in outside else "\t\n,"
    return all_quoted or any(character in cell for cell in quoted_cells for character in special_characters)
