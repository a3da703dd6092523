"""What the commands print. The user's text always goes into a Rich `Text`, so it is never read as markup."""

from __future__ import annotations

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from ernie_kit.progress import printable

if TYPE_CHECKING:
    from ernie_kit.corpus.preview import Masked, Tokenized
    from ernie_kit.linking.commands import Linked
    from kg.terms.term import Normalized
    from masking import Selection

STYLES = {
    "entity": "black on bright_magenta",
    "phrase": "black on bright_cyan",
    "word": "black on bright_yellow",
}
OTHER_STYLE = "black on bright_green"
BRACKETS = {"entity": ("⟦", "⟧"), "phrase": ("⟨", "⟩")}
"""The brackets show a span's level on a terminal that has no colour."""

_UNSAFE_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")
"""The UTF-8 bytes of characters that JSON allows but that we escape.

They are control characters, and U+2028 and U+2029, which some readers of JSON lines take as line ends.
"""

JSON_SLICE = 100_000
"""The largest number of a list's items that are turned into JSON at once."""

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(data: dict[str, Any], text: str, as_json: bool) -> None:
    if os.environ.get("RANK", "0") != "0":
        return  # When a launcher starts several processes, only the first one prints.
    if as_json:
        print(json.dumps(data))
    else:
        out.print(printable(text))


def describe(figures: dict[str, Any], indent: str = "") -> str:
    lines = []
    for name, value in figures.items():
        if isinstance(value, dict):
            lines += [f"{name}", describe(value, "  ")]
        else:
            lines.append(f"{indent + name:<20} {_figure(value)}")
    return "\n".join(lines)


def _figure(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.4g}"
    if isinstance(value, int):
        return f"{value:,}"
    return str(value)


def show_predictions(predictions: Iterable[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        show_lines(predictions)
        return
    for prediction in predictions:
        cells = [str(prediction[key]) for key in ("row", "id") if key in prediction]
        cells.append(_prediction_text(prediction))
        print("\t".join(_on_one_line(cell) for cell in cells))


def _prediction_text(prediction: dict[str, Any]) -> str:
    if "spans" in prediction:
        return "  ".join(f"⟦{span['text']}⟧ {span['label']}" for span in prediction["spans"])
    answer = next(iter(prediction.values()))
    return ", ".join(map(str, answer)) if isinstance(answer, list) else str(answer)


def _on_one_line(cell: str) -> str:
    return printable(" ".join(cell.replace("\t", " ").splitlines()))


def show_lines(documents: Iterable[Any]) -> None:
    """Print each document as one line of JSON."""
    for document in documents:
        fields = document if isinstance(document, dict) else vars(document)
        for piece in _json_pieces(fields):
            sys.stdout.buffer.write(_UNSAFE_IN_JSON.sub(_json_escape, piece))
        sys.stdout.buffer.write(b"\n")


def _json_escape(character: re.Match[bytes]) -> bytes:
    return b"\\u%04x" % ord(character[0].decode())


def _json_pieces(fields: dict[str, Any]) -> Iterator[bytes]:
    """Yield the JSON of an object in pieces.

    A long list is written in slices, because orjson would reserve gigabytes to write it at once.
    """
    import numpy as np
    import orjson

    def dumps(value: Any) -> bytes:
        return orjson.dumps(
            value,
            default=_as_json_value,
            option=orjson.OPT_SERIALIZE_NUMPY,
        )

    list_fields = {name for name, value in fields.items() if isinstance(value, list | np.ndarray)}
    if all(len(fields[name]) <= JSON_SLICE for name in list_fields):
        yield dumps(fields)
        return
    for index, (name, value) in enumerate(fields.items()):
        yield (b"," if index else b"{") + dumps(name) + b":"
        if name not in list_fields:
            yield dumps(value)
            continue
        yield b"["
        for first in range(0, len(value), JSON_SLICE):
            yield (b"," if first else b"") + dumps(value[first : first + JSON_SLICE])[1:-1]
        yield b"]"
    yield b"}"


def _as_json_value(value: Any) -> Any:
    """Convert a value that orjson cannot write. A named tuple becomes an object, anything else text."""
    return value._asdict() if hasattr(value, "_asdict") else str(value)


def show_terms(terms: Iterable[Normalized]) -> None:
    """Print each term, and then its candidates. An arrow marks each answer."""
    for term in terms:
        print(_on_one_line(term.text) + ("" if term.answers else "  (no match)"))
        for entity, name, score in term.candidates:
            mark = "→" if entity in term.answers else " "
            print(_on_one_line(f"  {mark} {score:.2f}  {entity}" + ("" if name == entity else f"  {name}")))


def show_links(documents: Iterable[Linked]) -> None:
    for document in documents:
        text = printable(document.text)
        shown = Text()
        position = 0
        for mention in document.mentions:
            start, end, entity, score = mention
            name = "" if mention.name in (entity, text[start:end]) else f" {mention.name}"
            shown.append(text[position:start])
            shown.append(_bracketed(text[start:end], "entity"))
            shown.append(printable(f"({entity}{name} {score:.2f})"), "dim")
            position = end
        out.print(shown.append(text[position:]), end="\n\n")


def describe_link_scores(report: dict[str, Any]) -> str:
    """The report of `link --gold`: a table of scores, and then the commonest errors."""
    rows = {"linker": report, "spans only": report["spans"], "dictionary": report.get("dictionary")}
    lines = [f"{'':<12}{'precision':>10}{'recall':>10}{'f1':>10}{'predicted':>11}{'gold':>10}"]
    lines += [
        "{:<12}{precision:>10.3f}{recall:>10.3f}{f1:>10.3f}{predicted:>11,}{gold:>10,}".format(name, **scores)
        for name, scores in rows.items()
        if scores
    ]
    if report["errors"]:
        lines += ["", "The commonest errors:", *map(_link_error, report["errors"])]
    return "\n".join(lines)


def _link_error(error: dict[str, Any]) -> str:
    def link(text: str, entity: str | None) -> str:
        return f"{text!r} → {entity!r}" if entity else repr(text)

    if error["kind"] == "missed":
        shown = link(error["gold_text"], error["gold_entity"])
    else:
        shown = link(error["text"], error["entity"])
        if error["gold_text"]:
            shown += f", but the gold link is {link(error['gold_text'], error['gold_entity'])}"
    return f"{error['count']:>8,}  {error['kind']:<12}  {shown}"


def show_tokens(documents: Iterable[Tokenized]) -> None:
    out.print(
        Text("  ").join(
            [_legend("entity"), _legend("phrase"), Text("| separates words, · separates their pieces")]
        )
    )
    for document in documents:
        line = Text()
        offsets = []
        for index, token in enumerate(document.tokens):
            if index:
                in_same_word = document.word_ids[index] == document.word_ids[index - 1]
                line.append("·" if in_same_word else " | ", "dim")
            start = len(line)
            line.append(printable(token.removeprefix("##")))
            offsets.append([start, len(line)])
        levels = {"entity": document.entities, "phrase": document.phrases}
        out.print(_highlight(line, offsets, levels), end="\n\n")


def show_masks(documents: Iterable[Masked]) -> None:
    hidden: Counter[str] = Counter()
    tokens = 0
    for document in documents:
        text = Text(printable(document.text))
        out.print(_highlight(text, document.offsets.tolist(), document.levels), end="\n\n")
        tokens += len(document.ids)
        for level, spans in document.levels.items():
            hidden[level] += sum(end - start for start, end in spans)
    shares = [_legend(level) + f" {count / max(tokens, 1):.1%}" for level, count in hidden.items()]
    out.print(Text(f"Hidden, of {tokens:,} tokens: ") + Text(", ").join(shares))


def _highlight(text: Text, offsets: list[list[int]], levels: Selection) -> Text:
    """Mark the token spans of each level in the text. `offsets` gives the characters of each token."""
    spans = sorted(
        (offsets[first_token][0], offsets[end_token - 1][1], level)
        for level, token_spans in levels.items()
        for first_token, end_token in token_spans
    )
    parts = text.divide([edge for start, end, _ in spans for edge in (start, end)])
    shown = Text()
    # The parts alternate: the text before a span, and then the span.
    for index, part in enumerate(parts):
        if index % 2 == 0:
            shown.append(part)
        else:
            _, _, level = spans[index // 2]
            shown.append(_bracketed(part.plain, level))
    return shown


def _legend(level: str) -> Text:
    return _bracketed(level, level)


def _bracketed(text: str, level: str) -> Text:
    opening, closing = BRACKETS.get(level, ("[", "]"))
    return Text.assemble((f"{opening}{text}{closing}", STYLES.get(level, OTHER_STYLE)))
