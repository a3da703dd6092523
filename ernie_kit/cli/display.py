"""What commands print. The user's text is only ever appended to `Text`, so none of it is read as markup."""

from __future__ import annotations

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from ernie_kit.corpus.preview import Masked, Tokenized
    from ernie_kit.knowledge.linking import Linked
    from masking import Selection

STYLES = {
    "entity": "black on bright_magenta",
    "phrase": "black on bright_cyan",
    "word": "black on bright_yellow",
}
OTHER_STYLE = "black on bright_green"
BRACKETS = {"entity": ("⟦", "⟧"), "phrase": ("⟨", "⟩")}
"""They tell the levels apart where there is no colour."""

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(data: dict[str, Any], text: str, as_json: bool) -> None:
    if os.environ.get("RANK", "0") != "0":
        return  # Of a launcher's processes, only the first speaks.
    if as_json:
        print(json.dumps(data))
    else:
        out.print(_printable(text))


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
        out.print(_printable(" ".join(line.splitlines())))
    return None


def show_lines(documents: Iterable[Any]) -> None:
    import orjson

    for document in documents:
        line = orjson.dumps(
            document if isinstance(document, dict) else vars(document),
            default=lambda row: row._asdict(),
            option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY,
        )
        for character in "\x85\u2028\u2029":  # These end a line for some readers of JSON lines.
            line = line.replace(character.encode(), b"\\u%04x" % ord(character))
        sys.stdout.buffer.write(line)


def show_links(documents: Iterable[Linked]) -> None:
    for document in documents:
        text, shown, reach = _printable(document.text), Text(), 0
        for start, end, entity, score in document.mentions:
            shown.append(text[reach:start]).append(_bracketed(text[start:end], "entity"))
            shown.append(_printable(f"({entity} {score:.2f})"), "dim")
            reach = end
        out.print(shown.append(text[reach:]), end="\n\n")


def show_tokens(documents: Iterable[Tokenized]) -> None:
    out.print(Text("  ").join([_legend("entity"), _legend("phrase"), Text("| parts words, · their pieces")]))
    for document in documents:
        line, offsets = Text(), []
        for index, token in enumerate(document.tokens):
            if index:
                line.append("·" if document.word_ids[index] == document.word_ids[index - 1] else " | ", "dim")
            offsets.append([len(line), len(line.append(_printable(token.removeprefix("##"))))])
        out.print(
            _highlight(line, offsets, {"entity": document.entities, "phrase": document.phrases}), end="\n\n"
        )


def show_masks(documents: Iterable[Masked]) -> None:
    hidden: Counter[str] = Counter()
    tokens = 0
    for document in documents:
        out.print(
            _highlight(Text(_printable(document.text)), document.offsets.tolist(), document.levels),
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


def _printable(text: str) -> str:
    """Control characters could drive the terminal."""
    return _CONTROL.sub("\ufffd", text)
