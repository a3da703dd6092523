"""PubTator and brat, whose annotations stand apart from the text. A document becomes one row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from kg.errors import InputError
from kg.files import read_lines
from kg.table import Table

_PUBTATOR_TEXT = re.compile(r"([^|\s]+)\|[ta]\|(.*)")
_PUBTATOR_ENTITY = re.compile(r"[^\t]+\t(\d+)\t(\d+)\t([^\t]*)\t([^\t]+)\t?([^\t]*).*")
_PUBTATOR_RELATION = re.compile(r"[^\t]+\t([^\t]+)\t([^\t]+)\t([^\t]+).*")
_NO_CONCEPT = ("", "-", "-1")

_BRAT_ENTITY = re.compile(r"(T\S+)\t(\S+) (\d+) (?:(\d+;[\d ;]*?) )?(\d+)(?:\t(.*))?")
_BRAT_RELATION = re.compile(r"R\S+\t(\S+) \S+:(\S+) \S+:(\S+)\s*")

StandoffDocument = dict[str, Any]


def is_pubtator(head: Sequence[str]) -> bool:
    first = next((line for line in head if line.strip()), "")
    return bool(_PUBTATOR_TEXT.fullmatch(first)) and "|t|" in first


def read_pubtator(path: Path, lines: Iterable[str]) -> Table:
    return Table(path, "PubTator", "line", ["id", "text", "entities", "relations"], _abstracts(path, lines))


def _abstracts(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, StandoffDocument]]:
    """The offsets count the title, one space, and the abstract."""
    document: StandoffDocument = {}
    first_line = 0
    for number, line in enumerate(lines, 1):
        if match := _PUBTATOR_TEXT.fullmatch(line):
            if match[1] == document.get("id") and line.startswith(f"{match[1]}|a|"):
                document["text"] += " " + match[2]
                continue
            if document:
                yield first_line, document
            first_line = number
            document = {"id": match[1], "text": match[2], "entities": [], "relations": []}
        elif not line.strip():
            continue
        elif not line.startswith(f"{document['id']}\t"):
            raise InputError(
                f"{path}, line {number}: expected an annotation of the document {document['id']}."
            )
        elif match := _PUBTATOR_ENTITY.fullmatch(line):
            concepts = [
                concept for concept in re.split("[|,]", match[5].strip()) if concept not in _NO_CONCEPT
            ]
            entity = {"start": match[1], "end": match[2], "text": match[3], "label": match[4]}
            document["entities"].append(entity | {"concepts": concepts})
        elif match := _PUBTATOR_RELATION.fullmatch(line):
            document["relations"].append({"type": match[1], "from_id": match[2], "to_id": match[3].strip()})
        else:
            raise InputError(f"{path}, line {number}: neither an entity nor a relation of PubTator's format.")
    yield first_line, document


def brat_files(path: Path) -> list[Path]:
    """The annotation files of a folder, or the one that is named. Empty if the path is not brat's."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*.ann") if not file.name.startswith("."))
    return [path] if path.suffix.lower() == ".ann" else []


def read_brat(path: Path, encoding: str) -> Table:
    documents = (_brat_document(file, encoding) for file in brat_files(path))
    return Table(path, "brat", "document", ["id", "text", "entities", "relations"], enumerate(documents, 1))


def _brat_document(file: Path, encoding: str) -> StandoffDocument:
    """Read one document, skipping attributes, events and notes.

    An entity in several fragments becomes one span that covers all of them.
    """
    text_file = file.with_suffix(".txt")
    try:
        text = text_file.read_bytes().decode(encoding)  # The offsets count both characters of a CRLF.
    except (OSError, UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {text_file}, which has the text of {file.name}: {error}") from error
    document: StandoffDocument = {"id": file.stem, "text": text, "entities": [], "relations": []}
    for number, line in enumerate(read_lines(file, encoding), 1):
        if match := _BRAT_ENTITY.fullmatch(line):
            entity = {"id": match[1], "label": match[2], "start": match[3], "end": match[5]}
            document["entities"].append(entity | {"text": None if match[4] else match[6]})
        elif match := _BRAT_RELATION.fullmatch(line):
            document["relations"].append({"type": match[1], "from_id": match[2], "to_id": match[3]})
        elif line.strip() and not re.match(r"[AEMN#*]\S*\t", line):
            raise InputError(f"{file}, line {number}: not an annotation of brat's format.")
    return document
