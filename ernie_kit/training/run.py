"""A run folder: what it holds, and whether a command may go on with it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ernie_kit.config import Recipe, parse, read_yaml
from ernie_kit.folders import atomic, write_manifest
from ernie_kit.training.metrics import Record, read_metrics
from kg.errors import InputError
from kg.manifest import read_manifest

VERSION = 1


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def model(self) -> Path:
        """The folder that `transformers` loads. It appears when the run is finished."""
        return self.folder / "model"

    @property
    def metrics_file(self) -> Path:
        return self.folder / "metrics.jsonl"

    @property
    def metrics(self) -> list[Record]:
        return read_metrics(self.metrics_file)

    @property
    def recipe(self) -> Recipe:
        """The settings of the first start, with the derived ones filled in."""
        return parse(Recipe, read_yaml(self.folder / "config.yaml"))

    @property
    def is_started(self) -> bool:
        return (self.folder / "run.json").exists()

    def start(self, recipe: Recipe, inputs: dict[str, Any]) -> None:
        """Freeze the settings, and the fingerprints of the data and the base."""
        with atomic(self.folder / "config.yaml") as draft:
            draft.write_text(
                yaml.safe_dump(recipe.model_dump(), allow_unicode=True, sort_keys=False), "utf-8"
            )
        write_manifest(self.folder / "run.json", VERSION, {"inputs": inputs, "settings": _binding(recipe)})

    def resume(self, asked: Recipe, inputs: dict[str, Any]) -> Recipe:
        """`asked` with the frozen defaults, unless it would train something else."""
        frozen = read_manifest(self.folder / "run.json", VERSION)
        changes = [f"the {name} changed" for name in inputs if inputs[name] != frozen["inputs"].get(name)]
        training = {
            key: frozen["settings"][f"training.{key}"] for key, value in asked.training if value is None
        }
        recipe = asked.model_copy(update={"training": asked.training.model_copy(update=training)})
        for key, value in _binding(recipe).items():
            if value != frozen["settings"].get(key):
                changes.append(f"{key} was {frozen['settings'].get(key)}, and is now {value}")
        if changes:
            raise InputError(
                f"{self.folder} holds a different run: {'; '.join(changes)}. "
                "Repeat its command to go on with it, or choose another --out."
            )
        return recipe

    def describe(self) -> str:
        """What was masked, and the held-out loss before and after."""
        records = self.metrics
        if not records:
            return f"The model is in {self.model}"
        lines = []
        levels = dict.fromkeys(key for record in records for key in record if key.startswith("masked/"))
        if masked := {key: sum(record.get(key, 0) for record in records) / len(records) for key in levels}:
            total = sum(masked.values()) or 1
            parts = ", ".join(f"{key.split('/')[1]} {share / total:.0%}" for key, share in masked.items())
            lines.append(f"Masked {sum(masked.values()):.1%} of the tokens in the logged steps: {parts}")
        if after := {
            key.split("/")[1]: loss for key, loss in records[-1].items() if key.startswith("validation/")
        }:
            lines.append(f"{'Held-out loss':<15}{'before':>8}{'after':>8}")
            lines += [
                f"  {name:<13}{records[0].get(f'before/{name}', math.nan):8.3f}{loss:8.3f}"
                for name, loss in after.items()
            ]
        return "\n".join([*lines, f"The model is in {self.model}"])


def _binding(recipe: Recipe) -> dict[str, Any]:
    """The settings that decide the result. Paths are not among them: the inputs count by their content."""
    values = recipe.model_dump(mode="json", exclude={"base", "corpus", "runtime"})
    for section in ("masking", "training"):
        values |= {f"{section}.{key}": value for key, value in values.pop(section).items()}
    return values
