"""The model card that goes with each saved model. It names no path, since a card gets published."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from ernie_kit.model.pretrained import Base
from ernie_kit.model.shape import Shape
from ernie_kit.progress import printable
from ernie_kit.reports.tables import ReportTable


def write_card(
    folder: Path,
    shape: Shape,
    base: Base | None,
    facts: Mapping[str, object],
    use: str,
    scores: ReportTable | None = None,
) -> None:
    """`use` is a line of Python that needs the folder's name as `folder`."""
    hub_base = base.hub_name if base else None
    front = {"library_name": "transformers", "tags": ["ernie-kit"]} | (
        {"base_model": hub_base} if hub_base else {}
    )
    options = {
        "entity fusion": shape.fusion,
        "relative positions": shape.relative_reach,
        "task embeddings": shape.use_task_id,
    }
    rows = {
        "Encoder": ", ".join(
            [f"{shape.num_hidden_layers} layers of width {shape.hidden_size}", *filter(options.get, options)]
        ),
        "Vocabulary": f"{shape.vocab_size:,} entries",
        "Started from": hub_base or ("a local model" if base else "random weights"),
        **facts,
    }
    lines = ["---", yaml.safe_dump(front).strip(), "---", "", "# An ernie-kit model", ""]
    lines += [f"- {name}: {_plain(value)}" for name, value in rows.items()]
    lines += ["", "To install ernie-kit, run `pip install .` in a clone of its repository."]
    lines += ["", "```python", "import ernie_kit", "", use, "```"]
    if scores:
        table = [scores.header, ["---"] * len(scores.header), *([*map(_plain, row)] for row in scores.rows)]
        lines += ["", f"## {scores.title}", "", *(f"| {' | '.join(row)} |" for row in table)]
    lines += [
        "",
        "It may repeat facts, names and biases of its training text. Check it on your own data before use.",
    ]
    (folder / "README.md").write_text("\n".join(lines) + "\n", "utf-8")


def _plain(value: object) -> str:
    """So that a label or a name is not read as Markdown or HTML, and cannot drive a terminal."""
    return re.sub(r"[\\`*_\[\]<>|&!]", r"\\\g<0>", printable(" ".join(str(value).split())))
