"""What commands print. The user's text is only ever appended to `Text`, so none of it is read as markup."""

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
    from masking import Selection

STYLES = {
    "entity": "black on bright_magenta",
    "phrase": "black on bright_cyan",
    "word": "black on bright_yellow",
}
OTHER_STYLE = "black on bright_green"
BRACKETS = {"entity": ("⟦", "⟧"), "phrase": ("⟨", "⟩")}
"""They tell the levels apart where there is no colour."""

_UNSAFE_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")
"""In UTF-8: the control characters that JSON allows, and two line ends of some readers of JSON lines."""

JSON_SLICE = 100_000
"""The most items of a list that are turned into JSON at once."""

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(data: dict[str, Any], text: str, as_json: bool) -> None:
    if os.environ.get("RANK", "0") != "0":
        return  # Of a launcher's processes, only the first speaks.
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
    return (
        f"{value:{',.4g' if isinstance(value, float) else ','}}"
        if isinstance(value, int | float)
        else str(value)
    )


def show_predictions(predictions: Iterable[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        return show_lines(predictions)
    for prediction in predictions:
        if "spans" in prediction:
            line = "  ".join(f"⟦{span['text']}⟧ {span['label']}" for span in prediction["spans"])
        else:
            answer = next(iter(prediction.values()))
            line = ", ".join(map(str, answer)) if isinstance(answer, list) else str(answer)
        cells = [str(prediction[key]) for key in ("row", "id") if key in prediction] + [line]
        print("\t".join(printable(" ".join(cell.replace("\t", " ").splitlines())) for cell in cells))
    return None


def show_lines(documents: Iterable[Any]) -> None:
    for document in documents:
        for piece in _json_pieces(document if isinstance(document, dict) else vars(document)):
            sys.stdout.buffer.write(
                _UNSAFE_IN_JSON.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), piece)
            )
        sys.stdout.buffer.write(b"\n")


def _json_pieces(fields: dict[str, Any]) -> Iterator[bytes]:
    """The object as JSON. A long list is written in slices: orjson would reserve gigabytes for it."""
    import numpy as np
    import orjson

    def dumps(value: Any) -> bytes:
        return orjson.dumps(
            value,
            default=lambda other: other._asdict() if hasattr(other, "_asdict") else str(other),
            option=orjson.OPT_SERIALIZE_NUMPY,
        )

    lists = {name for name, value in fields.items() if isinstance(value, list | np.ndarray)}
    if all(len(fields[name]) <= JSON_SLICE for name in lists):
        yield dumps(fields)
        return
    for index, (name, value) in enumerate(fields.items()):
        yield (b"," if index else b"{") + dumps(name) + b":"
        if name not in lists:
            yield dumps(value)
            continue
        yield b"["
        for first in range(0, len(value), JSON_SLICE):
            yield (b"," if first else b"") + dumps(value[first : first + JSON_SLICE])[1:-1]
        yield b"]"
    yield b"}"


def show_links(documents: Iterable[Linked]) -> None:
    for document in documents:
        text = printable(document.text)
        shown = Text()
        reach = 0
        for start, end, entity, score in document.mentions:
            shown.append(text[reach:start]).append(_bracketed(text[start:end], "entity"))
            shown.append(printable(f"({entity} {score:.2f})"), "dim")
            reach = end
        out.print(shown.append(text[reach:]), end="\n\n")


def show_tokens(documents: Iterable[Tokenized]) -> None:
    out.print(Text("  ").join([_legend("entity"), _legend("phrase"), Text("| parts words, · their pieces")]))
    for document in documents:
        line = Text()
        offsets = []
        for index, token in enumerate(document.tokens):
            if index:
                line.append("·" if document.word_ids[index] == document.word_ids[index - 1] else " | ", "dim")
            offsets.append([len(line), len(line.append(printable(token.removeprefix("##"))))])
        out.print(
            _highlight(line, offsets, {"entity": document.entities, "phrase": document.phrases}), end="\n\n"
        )


def show_masks(documents: Iterable[Masked]) -> None:
    hidden: Counter[str] = Counter()
    tokens = 0
    for document in documents:
        out.print(
            _highlight(Text(printable(document.text)), document.offsets.tolist(), document.levels),
            end="\n\n",
        )
        tokens += len(document.ids)
        hidden.update({level: sum(b - a for a, b in spans) for level, spans in document.levels.items()})
    shares = [_legend(level) + f" {count / max(tokens, 1):.1%}" for level, count in hidden.items()]
    out.print(Text(f"Hidden, of {tokens:,} tokens: ") + Text(", ").join(shares))


def _highlight(text: Text, offsets: list[list[int]], levels: Selection) -> Text:
    spans = sorted(
        (offsets[a][0], offsets[b - 1][1], level) for level, pairs in levels.items() for a, b in pairs
    )
    parts = text.divide([edge for start, end, _ in spans for edge in (start, end)])
    shown = Text()
    for index, part in enumerate(parts):
        shown.append(_bracketed(part.plain, spans[index // 2][2]) if index % 2 else part)
    return shown


def _legend(level: str) -> Text:
    return _bracketed(level, level)


def _bracketed(text: str, level: str) -> Text:
    opening, closing = BRACKETS.get(level, ("[", "]"))
    return Text.assemble((f"{opening}{text}{closing}", STYLES.get(level, OTHER_STYLE)))
