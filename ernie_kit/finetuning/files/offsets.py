"""Decides what the offsets of a file's spans count.

If the file gives the text of each span, that text is the evidence.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from ernie_kit.records.reader import Record
from ernie_kit.text.document import Span
from kg.errors import InputError

_INSIDE_A_WORD = re.compile("[A-Za-z0-9]{2}")


@dataclass(frozen=True, slots=True)
class StatedSpan:
    """A span as its file gives it."""

    start: int
    end: int
    text: str | None = None

    @classmethod
    def of(cls, record: Record, start: Any, end: Any, text: Any = None) -> "StatedSpan":
        try:
            return cls(int(start), int(end), text if isinstance(text, str) and text.strip() else None)
        except (TypeError, ValueError, OverflowError) as error:
            raise record.error(
                f"[{start}, {end}) is not a span: its offsets must be whole numbers"
            ) from error


@dataclass(frozen=True, slots=True)
class StatedRow:
    place: str
    text: str
    spans: Sequence[StatedSpan]


@dataclass(frozen=True)
class Convention:
    description: str
    start_shift: int = 0
    end_shift: int = 0
    units: Callable[[str], int] | None = None
    """How many units a character counts for, if not 1."""

    def locate(self, row: StatedRow) -> list[Span | None]:
        """Return each span in characters, with the end exclusive, or None if it is not in the text."""
        edges: dict[int, int] | None = None
        if self.units and ("\n" in row.text or not row.text.isascii()):
            counted = accumulate(map(self.units, row.text), initial=0)
            edges = {offset: character for character, offset in enumerate(counted)}
        spans: list[Span | None] = []
        for span in row.spans:
            start = span.start + self.start_shift
            end = span.end + self.end_shift
            if edges:
                start = edges.get(start, -1)
                end = edges.get(end, -1)
            spans.append((start, end) if 0 <= start < end <= len(row.text) else None)
        return spans


CONVENTIONS = {
    "characters": Convention("characters, the end exclusive"),
    "inclusive": Convention("characters, the end inclusive", end_shift=1),
    "utf-16": Convention(
        "UTF-16 units, as in JavaScript", units=lambda character: 1 + (character > "\uffff")
    ),
    "bytes": Convention("UTF-8 bytes", units=lambda character: len(character.encode())),
    "crlf": Convention("a line break as two characters", units=lambda character: 1 + (character == "\n")),
    "from-one": Convention("characters from 1, the end inclusive", start_shift=-1),
}
USUAL = "characters"


def locate_spans(rows: Sequence[StatedRow], setting: str | None) -> tuple[list[list[Span]], str]:
    """Each row's spans in characters, and a description of what the file's offsets count."""
    if setting and setting not in CONVENTIONS:
        raise InputError(f"--offsets {setting}: choose from {', '.join(CONVENTIONS)}.")
    convention = CONVENTIONS[setting or _choose_convention(rows)]
    located = []
    for row in rows:
        spans = convention.locate(row)
        for stated, span in zip(row.spans, spans, strict=True):
            if span is None:
                raise InputError(
                    f"{row.place}: [{stated.start}, {stated.end}) is not a span of its {len(row.text)} "
                    f"characters. If the offsets do not count {convention.description}, say what they count "
                    f"with --offsets: {', '.join(CONVENTIONS)}."
                )
            if not setting and not _has_its_text(row, stated, span):
                raise InputError(
                    f"{row.place}: [{stated.start}, {stated.end}) holds {row.text[slice(*span)]!r}, but the "
                    f"file says {stated.text!r}. Correct the span. To use only the offsets, say what they "
                    f"count with --offsets: {', '.join(CONVENTIONS)}."
                )
        located.append([span for span in spans if span])
    note = f"offsets count {convention.description}" if any(located) else ""
    return located, note


def _choose_convention(rows: Sequence[StatedRow]) -> str:
    has_texts = any(span.text for row in rows for span in row.spans)
    fits = _has_its_text if has_texts else _has_whole_words

    def misfits(name: str) -> Iterator[tuple[StatedRow, StatedSpan]]:
        for row in rows:
            for stated, span in zip(row.spans, CONVENTIONS[name].locate(row), strict=True):
                if span is None or not fits(row, stated, span):
                    yield row, stated

    first = next(misfits(USUAL), None)
    if not first:
        return USUAL
    counts = {name: sum(1 for _ in misfits(name)) for name in CONVENTIONS}
    best = min(counts, key=lambda name: counts[name])
    if has_texts:
        return best
    # Some entities do start or end inside a word, so word edges are too weak a reason to move the spans.
    if 5 * counts[best] <= counts[USUAL]:
        row, stated = first
        raise InputError(
            f"{row.place}: [{stated.start}, {stated.end}) holds {row.text[stated.start : stated.end]!r}, and "
            f"the spans fit better if the offsets count {CONVENTIONS[best].description}. "
            f"Say which is right with --offsets {best} or --offsets {USUAL}."
        )
    return USUAL


def _has_its_text(row: StatedRow, stated: StatedSpan, span: Span) -> bool:
    """Exports often change a span's white space and capitals. Label Studio writes a line break as `\\n`."""
    return stated.text is None or plain(stated.text) == plain(row.text[slice(*span)])


def plain(text: str) -> str:
    return "".join(text.replace("\\n", " ").split()).casefold()


def _has_whole_words(row: StatedRow, stated: StatedSpan, span: Span) -> bool:
    """A span that gains a space by being moved has not been mended."""
    inside = row.text[slice(*span)]
    is_moved = span != (stated.start, stated.end)
    return not cuts_a_word(row.text, span) and not (is_moved and inside != inside.strip())


def cuts_a_word(text: str, span: Span) -> bool:
    return any(_INSIDE_A_WORD.fullmatch(text[max(edge - 1, 0) : edge + 1]) for edge in span)
