"""The model card that goes with each saved model. A card may be published, so it names no local path."""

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
    """Write the model's `README.md`.

    `use` is a line of Python that shows how to use the model. It refers to the model's path as `folder`.
    """
    hub_base = base.hub_name if base else None
    front_matter: dict[str, object] = {"library_name": "transformers", "tags": ["ernie-kit"]}
    if hub_base:
        front_matter["base_model"] = hub_base
    started_from = "a local model" if base else "random weights"
    rows = {
        "Encoder": _describe_encoder(shape),
        "Vocabulary": f"{shape.vocab_size:,} entries",
        "Started from": hub_base or started_from,
        **facts,
    }
    lines = ["---", yaml.safe_dump(front_matter).strip(), "---", "", "# An ernie-kit model", ""]
    lines += [f"- {name}: {_escape(value)}" for name, value in rows.items()]
    lines += ["", "To install ernie-kit, run `pip install .` in a clone of its repository."]
    lines += ["", "```python", "import ernie_kit", "", use, "```"]
    if scores:
        lines += ["", f"## {scores.title}", "", *_markdown_table(scores)]
    lines += [
        "",
        "It may repeat facts, names and biases of its training text. Check it on your own data before use.",
    ]
    (folder / "README.md").write_text("\n".join(lines) + "\n", "utf-8")


def _describe_encoder(shape: Shape) -> str:
    features = {
        "entity fusion": shape.fusion,
        "relative positions": shape.relative_reach,
        "task embeddings": shape.use_task_id,
    }
    size = f"{shape.num_hidden_layers} layers of width {shape.hidden_size}"
    return ", ".join([size, *(name for name, is_used in features.items() if is_used)])


def _markdown_table(table: ReportTable) -> list[str]:
    rows = [table.header, ["---"] * len(table.header)]
    rows += [[_escape(cell) for cell in row] for row in table.rows]
    return [f"| {' | '.join(row)} |" for row in rows]


def _escape(value: object) -> str:
    """Escape a label or a name, so that it is not read as Markdown or HTML and cannot control a terminal."""
    one_line = " ".join(str(value).split())
    return re.sub(r"[\\`*_\[\]<>|&!]", r"\\\g<0>", printable(one_line))
