"""MediaWiki XML dumps: articles as text with their links, and redirects."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ernie_kit.corpus.wikitext import Namespaces, Piece, prose
from ernie_kit.text.document import Document
from kg.errors import InputError
from kg.linking.contract import Anchor
from kg.titles import normal_title

_FILES_AND_CATEGORIES = ("6", "14")
"""The numbers of the File and Category namespaces, which are the same in every language."""
_TRAIL = re.compile(r"[a-z]+")


def is_dump(head: list[str]) -> bool:
    return any(
        line.lstrip().startswith(("<mediawiki", "<?xml")) and "<mediawiki" in line for line in head[:5]
    )


def read_articles(path: Path, lines: Iterable[str]) -> Iterator[Document]:
    """Each article's title and prose. Boxes, tables, references, files and categories are left out."""
    namespaces = Namespaces()
    for page in _pages(path, lines, namespaces):
        if page.find("{*}redirect") is None:
            revisions = page.findall("{*}revision/{*}text")
            wikitext = (revisions[-1].text or "") if revisions else ""
            yield _document(page.findtext("{*}title", ""), prose(wikitext, namespaces))


def read_redirects(path: Path, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for page in _pages(path, lines, Namespaces()):
        if (redirect := page.find("{*}redirect")) is not None and (target := redirect.get("title")):
            yield normal_title(page.findtext("{*}title", "")), normal_title(target)


def _pages(path: Path, lines: Iterable[str], namespaces: Namespaces) -> Iterator[ElementTree.Element]:
    """Yield the pages of the main namespace, with only one page in memory at a time.

    The names of the other namespaces are added to `namespaces`.
    """
    parser: Any = ElementTree.XMLPullParser(["start", "end"])
    root = None
    try:
        for line in lines:
            parser.feed(line + "\n")
            for event, element in parser.read_events():
                root = element if root is None else root
                if event == "end" and element.tag.endswith("namespace") and element.text:
                    is_silent = element.get("key") in _FILES_AND_CATEGORIES
                    names = namespaces.silent if is_silent else namespaces.other
                    names.add(element.text.lower())
                elif event == "end" and element.tag.rpartition("}")[2] == "page":
                    if element.findtext("{*}ns", "0") == "0":
                        yield element
                    root.clear()
        parser.close()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not a whole MediaWiki dump: {error}.") from error


def _document(title: str, pieces: Iterable[Piece]) -> Document:
    texts = [f"{title}\n"]
    size = len(title) + 1
    links: list[Anchor] = []
    for text, target in pieces:
        if target and text.strip():
            links.append(Anchor(size, size + len(text), target))
        elif links and links[-1].end == size and (trail := _TRAIL.match(text)):  # [[river]]s
            links[-1] = links[-1]._replace(end=size + trail.end())
        texts.append(text)
        size += len(text)
    return Document("".join(texts), links=tuple(links))
