"""Streaming documents out of plain text, JSON lines, Parquet, WikiExtractor and MediaWiki files."""

import html
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from xopen import xopen

from ernie_kit.config import CorpusConfig
from ernie_kit.corpus import mediawiki
from ernie_kit.corpus.records import whole_characters
from ernie_kit.progress import log
from ernie_kit.text.document import Document, Span
from kg.errors import InputError
from kg.files import format_suffix, read_lines
from kg.linking.contract import Anchor

LOOKAHEAD = 1000
"""The lines read to tell a text file's layout."""

_ANCHOR = re.compile(
    r'<a href="([^"<>\n]*)"[^<>\n]*>([^<\n]*)</a>|&lt;a href="([^"<>\n]*)"&gt;([^<\n]{0,500}?)&lt;/a&gt;'
)
_EXTERNAL = re.compile(r"(https?|ftp|mailto|tel|javascript)(:|%3A)|//|#|%23")
_ESCAPE = re.compile(r"&(?:amp|lt|gt|quot);")
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_LONGEST_BLOCK = 1_000_000
_OTHER_FORMATS = {".csv", ".tsv", ".xml", ".html", ".htm", ".xlsx", ".docx", ".pdf", ".zip", ".tar", ".tgz"}


def read_documents(path: Path, config: CorpusConfig | None = None) -> Iterator[Document]:
    """The documents of a file, whose format is told by its name and its first line."""
    config, suffix = config or CorpusConfig(), format_suffix(path)
    if suffix == ".parquet":
        return _parquet(path, config)
    lines = read_lines(path, config.encoding)
    if suffix not in _OTHER_FORMATS - {".xml"}:
        head = list(islice(lines, LOOKAHEAD))
        first = next((line for line in head if line.strip()), "")
        if first.lstrip().startswith("<doc "):
            return _wikiextractor(chain(head, lines))
        if mediawiki.is_dump(head):
            return mediawiki.read_articles(path, chain(head, lines))
        if suffix in (".jsonl", ".ndjson", ".json") or _JSON_OBJECT.match(first):
            return _json_lines(path, chain(head, lines), config)
        if suffix != ".xml":
            return _plain_text(chain(head, lines), config.documents or _layout(path, head))
    raise InputError(
        f"{path}: a corpus cannot be {suffix}. Save it as plain text, JSON lines or Parquet, or leave it out."
    )


def read_redirects(path: Path, config: CorpusConfig) -> Iterator[tuple[str, str]]:
    """A MediaWiki dump's titles that stand for others. Other formats have none."""
    if format_suffix(path) != ".parquet":
        lines = read_lines(path, config.encoding)
        if mediawiki.is_dump(head := list(islice(lines, 5))):
            yield from mediawiki.read_redirects(path, chain(head, lines))


def _layout(path: Path, head: list[str]) -> str:
    """Blank lines part the documents if they recur. One or two in a long file are strays."""
    gaps = len(re.findall(r"\n\s*\n", "\n".join(head).strip()))
    if gaps > 2 or (gaps and len(head) < 100):
        return "blocks"
    if gaps:
        log.warning(
            "%s has hardly any blank lines, so each line is a document. If the blank lines do part "
            "its documents, add --set corpus.documents=blocks.",
            path,
        )
    return "lines"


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
            block, size = [], 0
        block.append(line)
        size += len(line)
    yield _with_links("\n".join(block).strip(), escaped)


def _with_links(markup: str, escaped: bool = False) -> Document:
    """Take `<a href>` tags out of the text and keep their spans. A link to a web address is no entity."""

    def plain(text: str) -> str:
        return _ESCAPE.sub(lambda match: html.unescape(match[0]), text) if escaped and "&" in text else text

    pieces, links = [], []
    read = written = 0
    for match in _ANCHOR.finditer(markup):
        target, anchor = match.group(1, 2) if match[1] is not None else match.group(3, 4)
        pieces += [plain(markup[read : match.start()]), plain(anchor)]
        start = written + len(pieces[-2])
        read, written = match.end(), start + len(pieces[-1])
        if not _EXTERNAL.match(target):
            links.append(Anchor(start, written, unquote(plain(target)).removeprefix("/wiki/")))
    return Document("".join([*pieces, plain(markup[read:])]), links=tuple(links))


def _json_lines(path: Path, lines: Iterable[str], config: CorpusConfig) -> Iterator[Document]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = json.loads(line.strip())
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{path}, line {number}: not JSON ({error.msg}). Each line must be one whole object."
                ) from error
            except RecursionError as error:
                raise InputError(f"{path}, line {number}: the JSON is nested too deeply.") from error
            yield _from_record(record, config, f"{path}, line {number}")


def _parquet(path: Path, config: CorpusConfig) -> Iterator[Document]:
    import pyarrow
    import pyarrow.parquet

    try:
        with xopen(path, "rb", threads=0) as file:
            # Parquet is read from its end, which a compressed stream cannot reach.
            table = pyarrow.parquet.ParquetFile(
                path if path.suffix == ".parquet" else io.BytesIO(file.read())
            )
        columns = table.schema_arrow.names
        if config.text_field in columns:
            columns = [
                name for name in columns if name in (config.text_field, "entities", "spans", "phrases")
            ]
        records = chain.from_iterable(batch.to_pylist() for batch in table.iter_batches(256, columns=columns))
        for number, record in enumerate(records, 1):
            yield _from_record(record, config, f"{path}, row {number}")
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error


def _from_record(record: Any, config: CorpusConfig, place: str) -> Document:
    text_field = config.text_field
    if not isinstance(record, dict):
        raise InputError(f'{place}: expected one object a line, such as {{"{text_field}": "…"}}.')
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
        if (
            entities or phrases
        ):  # They count the characters of the text as it stands, so its markup must stay.
            return Document(text, entities, phrases)
    return _with_links(text, escaped="revid" in record or "&lt;a href=" in text)  # WikiExtractor's JSON


def _spans(given: Any, text: str, place: str) -> tuple[Span, ...]:
    spans = []
    for span in given if isinstance(given, list) else [given] if given else []:
        match span:
            case {"start": int(start), "end": int(end)} | [int(start), int(end), *_] if (
                0 <= start < end <= len(text)
            ):
                spans.append((start, end))
            case _:
                raise InputError(
                    f"{place}: {span!r} is not a span of its {len(text)} characters. "
                    'Give [start, end] or {"start": …, "end": …}, the end exclusive, '
                    "or pass over such fields with --set corpus.spans=false."
                )
    return tuple(spans)


def in_groups(documents: Iterable[Document], characters: int) -> Iterator[list[Document]]:
    """The documents in lists of about that many characters."""
    group: list[Document] = []
    size = 0
    for document in documents:
        group.append(document)
        size += len(document.text) + 1
        if size >= characters:
            yield group
            group, size = [], 0
    if group:
        yield group
