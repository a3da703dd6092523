"""Streaming documents out of plain text, tables, WikiExtractor's output and MediaWiki dumps."""

import html
import importlib.util
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ernie_kit.config import CorpusConfig
from ernie_kit.corpus import mediawiki
from ernie_kit.corpus.table_options import text_options
from ernie_kit.records.reader import whole_characters
from ernie_kit.text.document import Document, Span
from kg.errors import InputError
from kg.extras import needs_extra
from kg.files import LONGEST_LINE, format_suffix, read_lines
from kg.linking.contract import Anchor
from kg.table import Expectation, Table, is_text_file, json_values, read_table

LOOKAHEAD = 1000
"""The number of lines that are read to detect the layout of a text file."""

_ANCHOR = re.compile(
    r'<a href="([^"<>\n]*)"[^<>\n]*>([^<\n]*)</a>|&lt;a href="([^"<>\n]*)"&gt;([^<\n]{0,500}?)&lt;/a&gt;'
)
_EXTERNAL = re.compile(r"(https?|ftp|mailto|tel|javascript)(:|%3A)|//|#|%23")
_ESCAPE = re.compile(r"&(?:amp|lt|gt|quot);")
_JSON_OBJECTS = re.compile(r'\s*(\[\s*)?\{\s*"')
_LONGEST_BLOCK = 1_000_000
_SPAN_FIELDS = ("entities", "spans", "phrases")
_OTHER_FORMATS = {".html", ".htm", ".docx", ".pdf", ".zip", ".tar", ".tgz"}


@dataclass(frozen=True)
class CorpusFile:
    """An open file. Its documents are read as they are asked for."""

    form: str
    """A description of the file's format, for the log."""
    documents: Iterator[Document]
    warning: str | None = None


def read_documents(path: Path, config: CorpusConfig | None = None) -> Iterator[Document]:
    return open_corpus_file(path, config or CorpusConfig()).documents


def open_corpus_file(path: Path, config: CorpusConfig) -> CorpusFile:
    """Open a file, detecting its format from its name and its first lines."""
    suffix = format_suffix(path)
    if not is_text_file(path) or suffix in (".csv", ".tsv"):
        return _open_table(path, config)
    if suffix not in _OTHER_FORMATS:
        lines = _read_lines(path, config)
        head = list(islice(lines, LOOKAHEAD))
        lines = chain(head, lines)
        first = next((line for line in head if line.strip()), "")
        if first.lstrip().startswith("<doc "):
            return CorpusFile("WikiExtractor's output", _wikiextractor(lines))
        if mediawiki.is_dump(head):
            return CorpusFile("a MediaWiki dump", mediawiki.read_articles(path, lines))
        if _is_json(path, head):
            return _open_table(path, config.model_copy(update={"text_delimiter": None}), lines)
        if suffix != ".xml":
            is_table = config.text_delimiter not in (None, "none") or _opens_table(first, config)
            return _open_table(path, config, lines) if is_table else _open_text(path, config, head, lines)
    raise InputError(
        f"{path}: a corpus cannot be {suffix}. Save it as plain text, JSON lines, Parquet or CSV, "
        "or leave it out."
    )


def read_redirects(path: Path, config: CorpusConfig) -> Iterator[tuple[str, str]]:
    """Yield each redirect of a MediaWiki dump as a title and its target. Other formats have no redirects."""
    if is_text_file(path):
        lines = _read_lines(path, config)
        if mediawiki.is_dump(head := list(islice(lines, 5))):
            yield from mediawiki.read_redirects(path, chain(head, lines))


def require_wiki_parser(files: Iterable[Path], config: CorpusConfig) -> None:
    """Fail early if one of the files is a MediaWiki dump and the `wiki` extra is not installed."""
    if importlib.util.find_spec("mwparserfromhell") is not None:
        return
    for path in files:
        if _is_dump_file(path, config):
            with needs_extra("wiki", f"The MediaWiki dump {path}"):
                importlib.import_module("mwparserfromhell")


def _is_dump_file(path: Path, config: CorpusConfig) -> bool:
    """A pipe is not examined, because it can be read only once."""
    if not path.is_file() or not is_text_file(path) or format_suffix(path) in (".csv", ".tsv", ".json"):
        return False
    try:
        return mediawiki.is_dump(list(islice(_read_lines(path, config), 5)))
    except InputError:  # The reader reports an unreadable file when it gets to it.
        return False


def _read_lines(path: Path, config: CorpusConfig) -> Iterator[str]:
    longest = json_values.LONGEST_LINE if format_suffix(path) == ".json" else LONGEST_LINE
    return read_lines(path, config.encoding, longest)


def _is_json(path: Path, head: list[str]) -> bool:
    """A `.txt` file is JSON only if it starts with an object.

    Prose may start with a bracket too, as in `[[1990]] was`.
    """
    opening = "\n".join(line[:1000] for line in head if line.strip())
    if format_suffix(path) == ".txt":
        return bool(_JSON_OBJECTS.match(opening))
    return json_values.is_json(path, opening.split("\n")) and not opening.startswith("[[")


def _opens_table(first_line: str, config: CorpusConfig) -> bool:
    """Whether the line is a header that has the text's column among others."""
    cells = re.split(r"[\t,;]", first_line[:1000])
    return len(cells) > 1 and config.text_field in cells and not config.documents


def _open_text(path: Path, config: CorpusConfig, head: list[str], lines: Iterable[str]) -> CorpusFile:
    """Blank lines separate documents if there are several. In a long file, one or two are ignored."""
    gaps = len(re.findall(r"\n\s*\n", "\n".join(head).strip()))
    has_blocks = gaps > 2 or (gaps > 0 and len(head) < 100)
    layout = config.documents or ("blocks" if has_blocks else "lines")
    if layout == "blocks":
        return CorpusFile("plain text with blank lines between documents", _plain_text(lines, layout))
    warning = None
    if gaps and not config.documents:
        warning = (
            f"{path} has hardly any blank lines, so each line is a document. If the blank lines do separate "
            "its documents, add --set corpus.documents=blocks."
        )
    return CorpusFile("plain text with a document a line", _plain_text(lines, layout), warning)


def _plain_text(lines: Iterable[str], layout: str) -> Iterator[Document]:
    if layout == "lines":
        return (_with_links(line) for line in lines if line.strip())
    blocks = groupby(lines, key=lambda line: bool(line.strip()))
    return chain.from_iterable(_joined(block) for filled, block in blocks if filled)


def _wikiextractor(lines: Iterable[str]) -> Iterator[Document]:
    for markup, block in groupby(lines, key=lambda line: line.strip().startswith(("<doc ", "</doc>"))):
        if not markup:
            yield from (document for document in _joined(block, escaped=True) if document.text)


def _joined(lines: Iterable[str], escaped: bool = False) -> Iterator[Document]:
    """The lines as one document, or as several if one would not fit in memory."""
    block: list[str] = []
    size = 0
    for line in lines:
        if size > _LONGEST_BLOCK:
            yield _with_links("\n".join(block).strip(), escaped)
            block = []
            size = 0
        block.append(line)
        size += len(line)
    yield _with_links("\n".join(block).strip(), escaped)


def _with_links(markup: str, escaped: bool = False) -> Document:
    """Take `<a href>` tags out of the text and keep their spans. A link to a web address is no entity."""

    def plain(text: str) -> str:
        return _ESCAPE.sub(lambda match: html.unescape(match[0]), text) if escaped and "&" in text else text

    pieces = []
    links = []
    read = 0
    written = 0
    for match in _ANCHOR.finditer(markup):
        target, anchor = match.group(1, 2) if match[1] is not None else match.group(3, 4)
        pieces += [plain(markup[read : match.start()]), plain(anchor)]
        start = written + len(pieces[-2])
        read = match.end()
        written = start + len(pieces[-1])
        if not _EXTERNAL.match(target):
            links.append(Anchor(start, written, unquote(plain(target)).removeprefix("/wiki/")))
    return Document("".join([*pieces, plain(markup[read:])]), links=tuple(links))


def _open_table(path: Path, config: CorpusConfig, lines: Iterable[str] | None = None) -> CorpusFile:
    field = config.text_field
    expected = Expectation(
        is_header=lambda cells, below: not field.isdecimal() and field.lower() in map(str.lower, cells),
        needed_columns=() if field.isdecimal() else (field, *_SPAN_FIELDS),
    )
    table = read_table(path, text_options(config), expected, lines)
    if table.columns:
        field = _text_column(table, field)
        form = f"{table.form} with the text in '{field}'"
        return CorpusFile(form, _named_records(table, config.model_copy(update={"text_field": field})))
    if table.form.startswith("JSON") and not field.isdecimal():
        return CorpusFile(f"{table.form} with a text in each {table.unit}", _named_records(table, config))
    column = _numbered_column(table, config)
    form = f"{table.form} with no header and the text in column {column + 1}"
    return CorpusFile(form, _texts_in_column(table, column))


def _text_column(table: Table, field: str) -> str:
    """The column that `field` means: by its name in any case, or by its number."""
    alike = [name for name in table.columns if name.lower() == field.lower()]
    if field in table.columns:
        return field
    if len(alike) == 1:
        return alike[0]
    if field.isdecimal() and 1 <= int(field) <= len(table.columns):
        return table.columns[int(field) - 1]
    return field  # The first record is then refused, with its fields.


def _numbered_column(table: Table, config: CorpusConfig) -> int:
    """Return the index of the text column in a table with no recognised header.

    The user must say that there is no header, because the first row could be a header with unknown names.
    """
    field = config.text_field
    if not table.width or (config.text_header is False and table.width == 1):
        return 0
    if config.text_header is False and field.isdecimal() and 1 <= int(field) <= table.width:
        return int(field) - 1
    raise InputError(
        f"{table.path} has no column called '{field}'. Its columns are {table.show_columns()}. Name the "
        "text's column with --text-field. If the file has no header, give the column's number, and add "
        "--set corpus.text_header=false."
    )


def _texts_in_column(table: Table, column: int) -> Iterator[Document]:
    width = table.width
    for row in table.rows():
        table.require_width(row, width)
        if column < len(row.cells) and row.cells[column]:
            yield _with_links(whole_characters(row.cells[column]))


def _named_records(table: Table, config: CorpusConfig) -> Iterator[Document]:
    for number, record in table.records():
        fields = {config.text_field: record} if isinstance(record, str) else record
        yield _from_record(fields, config, table.place(number))


def _from_record(record: Any, config: CorpusConfig, place: str) -> Document:
    text_field = config.text_field
    if not isinstance(record, dict):
        raise InputError(f'{place}: expected a text, or an object such as {{"{text_field}": "…"}}.')
    if text_field not in record:
        raise InputError(
            f"{place} has no '{text_field}' field, only {', '.join(record) or 'an empty object'}. "
            "Name the right one with --text-field."
        )
    text = "" if record[text_field] is None else record[text_field]
    if not isinstance(text, str):
        raise InputError(f"{place}: '{text_field}' holds {type(text).__name__}, not text.")
    text = whole_characters(text)
    if config.spans:
        entities = _spans(record.get("entities") or record.get("spans"), text, place)
        phrases = _spans(record.get("phrases"), text, place)
        # Spans count the characters of the text as it stands, so its markup must stay.
        if entities or phrases:
            return Document(text, entities, phrases)
    return _with_links(text, escaped="revid" in record or "&lt;a href=" in text)  # WikiExtractor's JSON


def _spans(given: Any, text: str, place: str) -> tuple[Span, ...]:
    if isinstance(given, str):  # A cell of a table holds its list as JSON.
        with suppress(json.JSONDecodeError):
            given = json.loads(given)
    if not isinstance(given, list):
        given = [given] if given else []
    spans = []
    for span in given:
        match span:
            case {"start": int(start), "end": int(end)} | [int(start), int(end), *_] if (
                0 <= start < end <= len(text)
            ):
                _require_matching_text(span, text[start:end], place)
                spans.append((start, end))
            case _:
                raise InputError(
                    f"{place}: {span!r} is not a span of its {len(text)} characters. "
                    'Give [start, end] or {"start": …, "end": …}, the end exclusive, '
                    "or ignore such fields with --set corpus.spans=false."
                )
    return tuple(spans)


def _require_matching_text(span: Any, covered: str, place: str) -> None:
    stated_text = span.get("text") if isinstance(span, dict) else None
    if isinstance(stated_text, str) and whole_characters(stated_text).split() != covered.split():
        raise InputError(
            f"{place}: the span of {stated_text!r} covers {covered!r}. Count characters, the end exclusive, "
            "or ignore the spans with --set corpus.spans=false."
        )


def in_groups(documents: Iterable[Document], characters: int) -> Iterator[list[Document]]:
    """The documents in lists of about that many characters."""
    group: list[Document] = []
    size = 0
    for document in documents:
        group.append(document)
        size += len(document.text) + 1
        if size >= characters:
            yield group
            group = []
            size = 0
    if group:
        yield group
