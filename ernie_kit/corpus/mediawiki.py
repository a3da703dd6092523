"""MediaWiki XML dumps: articles as text with their links, and redirects."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ernie_kit.text.document import Document
from kg.errors import InputError
from kg.linking.contract import Anchor
from kg.titles import normal_title

_SILENT_TAGS = frozenset(
    {
        "ref",
        "references",
        "table",
        "gallery",
        "math",
        "chem",
        "timeline",
        "imagemap",
        "score",
        "graph",
        "syntaxhighlight",
        "source",
    }
)
_OTHER_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z]+)*|simple")
_ALWAYS_NAMESPACES = frozenset({"file", "image", "category", "文件", "檔案", "图像", "分类", "分類"})
_MARKUP = re.compile(r"'{2,}|__[A-Z]+__")
_VARIANTS = re.compile(r"-\{(?:\w\|)?(?:zh[\w-]*:)?([^;{}]*)[^{}]*\}-")
"""A rule for the Chinese scripts, whose first form stays."""
_SISTER = re.compile(r"^:?(?:(?:wikt|wiktionary|w|s|q|commons):)?")
_TRAIL = re.compile(r"[a-z]+")


def is_dump(head: list[str]) -> bool:
    return any(
        line.lstrip().startswith(("<mediawiki", "<?xml")) and "<mediawiki" in line for line in head[:5]
    )


def read_articles(path: Path, lines: Iterable[str]) -> Iterator[Document]:
    """Each article's title and prose. Templates, tables, references, files and categories are left out."""
    import mwparserfromhell

    namespaces = set(_ALWAYS_NAMESPACES)
    for page in _pages(path, lines, namespaces):
        if page.find("{*}redirect") is None:
            revisions = page.findall("{*}revision/{*}text")
            wikitext = _VARIANTS.sub(r"\1", revisions[-1].text or "") if revisions else ""
            # Bold and italics are often left open, and would then swallow the markup around them.
            code = mwparserfromhell.parse(wikitext, skip_style_tags=True)
            yield _document(page.findtext("{*}title", ""), _pieces(code, namespaces))


def read_redirects(path: Path, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for page in _pages(path, lines, set()):
        if (redirect := page.find("{*}redirect")) is not None and (target := redirect.get("title")):
            yield normal_title(page.findtext("{*}title", "")), normal_title(target)


def _pages(path: Path, lines: Iterable[str], namespaces: set[str]) -> Iterator[ElementTree.Element]:
    """The pages of the main namespace, one in memory at a time. Fills `namespaces` with the others' names."""
    parser: Any = ElementTree.XMLPullParser(["start", "end"])
    root = None
    try:
        for line in lines:
            parser.feed(line + "\n")
            for event, element in parser.read_events():
                root = element if root is None else root
                if event == "end" and element.tag.endswith("namespace") and element.text:
                    namespaces.add(element.text.lower())
                elif event == "end" and element.tag.rpartition("}")[2] == "page":
                    if element.findtext("{*}ns", "0") == "0":
                        yield element
                    root.clear()
        parser.close()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not a whole MediaWiki dump: {error}.") from error


def _pieces(code: Any, namespaces: set[str]) -> Iterator[tuple[str, str | None]]:
    """Runs of text, each with the title that it links to, if any."""
    for node in code.nodes if code else ():
        match type(node).__name__:
            case "Text":
                yield _MARKUP.sub("", node.value), None
            case "HTMLEntity":
                yield node.normalize(), None
            case "Heading" | "ExternalLink":
                yield from _pieces(node.title, namespaces)
            case "Tag" if (tag := str(node.tag).lower()) not in _SILENT_TAGS:
                yield from [(" ", None)] if tag == "br" else _pieces(node.contents, namespaces)
            case "Wikilink":
                title = str(node.title).strip()
                prefix = title.partition(":")[0] if ":" in title else ""
                if prefix.strip().lower() not in namespaces and (
                    node.text or not _OTHER_LANGUAGE.fullmatch(prefix)
                ):
                    shown = "".join(text for text, _ in _pieces(node.text or node.title, namespaces))
                    yield _SISTER.sub("", shown), title if normal_title(title) else None


def _document(title: str, pieces: Iterable[tuple[str, str | None]]) -> Document:
    texts, size = [f"{title}\n"], len(title) + 1
    links: list[Anchor] = []
    for text, target in pieces:
        if target and text.strip():
            links.append(Anchor(size, size + len(text), target))
        elif links and links[-1].end == size and (trail := _TRAIL.match(text)):  # [[river]]s
            links[-1] = links[-1]._replace(end=size + trail.end())
        texts.append(text)
        size += len(text)
    return Document("".join(texts), links=tuple(links))
