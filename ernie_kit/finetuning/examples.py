"""A task's example, and the fields that several tasks' files share."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ernie_kit.records.reader import Record, structured, whole_characters
from ernie_kit.text.document import Span
from kg.characters import UNSPACED_CLASS
from kg.linking.contract import Mention

_FIRST = "text_?1|sentence_?1|sent_?1|question_?1|query_?1|s1|q1|句子1|文本1|问题1"
TEXT = (
    f"text|sentence|sent|text_?a|sentence_?a|{_FIRST}|content|review|comment|premise|review_text|title"
    "|doc|document|passage|answer|文本|内容|句子|评论|tweet|message|utterance|正文|.{1,4}内容|.{1,4}文本"
)
PAIR = "text_?b|text_pair|sentence_?b|hypothesis|" + _FIRST.replace("1", "2")
TOKENS = "tokens?|words"
LABEL = (
    "labels?|class|category|target|polarity|gold_label|sentiment|score|y|标签|类别|intent|分类|情感|意图"
    "|.{1,4}标签|.{1,4}类别|.{1,4}倾向|label_id|class_id|category_id"
)
LINKS = "links|mentions"

GROUP_ROWS = 1024
GROUP_CHARACTERS = 250_000

_UNSPACED = re.compile(f"[{UNSPACED_CLASS}]")


@dataclass(slots=True)
class Example:
    place: str
    text: str
    pair: str | None = None
    marked: tuple[Span, ...] = ()
    """The mentions that the task asks about, such as the head and the tail of a relation."""
    links: Sequence[Mention] | None = None
    gold: Any = None
    """The right answer, in the form that the task uses. It is None if the file has no answers."""
    id: Any = None
    """The id that the file gives this row. It is copied into the row's prediction."""


def in_groups(examples: Iterable[Example]) -> Iterator[list[Example]]:
    """The examples in lists that are small enough to tokenize at once."""
    return groups_of(examples, lambda example: len(example.text) + len(example.pair or ""))


def groups_of[Item](items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    group: list[Item] = []
    characters = 0
    for item in items:
        group.append(item)
        characters += size(item)
        if len(group) == GROUP_ROWS or characters >= GROUP_CHARACTERS:
            yield group
            group = []
            characters = 0
    if group:
        yield group


def text_of(record: Record, role: str) -> str:
    """The text in that column. A row with an empty text is still a row, and gets a prediction."""
    if record[role] is None or not str(record[role]).strip():
        return ""
    return record.text(role)


def join_tokens(tokens: Sequence[Any]) -> tuple[str, list[Span]]:
    """Join tokens into a text, with no space beside Chinese. Returns the text and each token's span in it."""
    parts = list[str]()
    spans = []
    offset = 0
    # Chinese files often have one character on each line, even for Latin words and numbers.
    are_characters = all(len(str(token)) == 1 for token in tokens)
    is_spelt_out = are_characters and any(_UNSPACED.match(str(token)) for token in tokens)
    for token in map(whole_characters, map(str, tokens)):
        if parts and not is_spelt_out and not _UNSPACED.search(parts[-1][-1:] + token[:1]):
            parts.append(" ")
            offset += 1
        parts.append(token)
        spans.append((offset, offset + len(token)))
        offset += len(token)
    return "".join(parts), spans


def checked_span(record: Record, start: Any, end: Any, size: int, unit: str = "characters") -> Span:
    try:
        span = int(start), int(end)
    except (TypeError, ValueError, OverflowError):
        span = 0, 0
    if not 0 <= span[0] < span[1] <= size:
        raise record.error(f"[{start}, {end}) is not a span of its {size} {unit}")
    return span


def links_of(record: Record, text: str, role: str = "links") -> list[Mention] | None:
    """A row's links. Each is Tsinghua ERNIE's `[id, start, end, score]`, or an object of `ernie-kit link`."""
    if not isinstance(structured(record.fields.get(role)), list):
        return None
    links = []
    for link in record.items(role):
        match link:
            case {"entity": entity, "start": start, "end": end}:
                score = link.get("score", 1)
            case [entity, start, end, *rest]:
                score = rest[0] if rest else 1
            case _:
                raise record.error(f"{link!r} is not a link. Give [id, start, end, score]")
        if not isinstance(score, int | float):
            raise record.error(f"the score of {link!r} is not a number")
        if entity is not None:
            links.append(Mention(*checked_span(record, start, end, len(text)), str(entity), score))
    return links
