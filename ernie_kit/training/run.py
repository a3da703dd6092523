"""A run folder: what it holds, and whether a command may go on with it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ernie_kit.config import Recipe, parse
from ernie_kit.folders import atomic, write_manifest
from ernie_kit.objectives.schedule import Schedule
from ernie_kit.pages.tables import Table
from ernie_kit.recipes import FILE_TASKS, read_yaml
from ernie_kit.training.forgetting import as_table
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

    @property
    def trained(self) -> list[str]:
        """The objectives that it trains, after those of the runs that it continues."""
        return list(read_manifest(self.folder / "run.json", VERSION)["objectives"])

    @property
    def stage_ends(self) -> list[int]:
        return list(read_manifest(self.folder / "run.json", VERSION).get("stage_ends", ()))

    @property
    def store_paths(self) -> list[str]:
        """Its prepared corpus: its own, or the one that it was given."""
        return [str(self.folder / "data")] if (self.folder / "data").exists() else self.recipe.corpus.paths

    @property
    def seconds(self) -> float:
        """Spent on steps, without validation and checkpoints."""
        return sum(record["seconds"] for record in self.metrics)

    @property
    def forgetting_file(self) -> Path:
        """A run of several stages has one."""
        return self.folder / "forgetting.json"

    def start(self, recipe: Recipe, inputs: dict[str, Any], schedule: Schedule) -> None:
        """Freeze the settings, and the fingerprints of the data and the base."""
        with atomic(self.folder / "config.yaml") as draft:
            draft.write_text(
                yaml.safe_dump(_with_whole_paths(recipe), allow_unicode=True, sort_keys=False), "utf-8"
            )
        frozen = {
            "inputs": inputs,
            "settings": _binding(recipe),
            "objectives": list(dict.fromkeys([*schedule.known, *schedule.trained])),
            "stage_ends": schedule.ends,
        }
        write_manifest(self.folder / "run.json", VERSION, frozen)

    def resume(self, asked: Recipe, inputs: dict[str, Any]) -> Recipe:
        """`asked` with the frozen defaults, unless it would train something else."""
        frozen = read_manifest(self.folder / "run.json", VERSION)
        training = {
            key: frozen["settings"].get(f"training.{key}") for key, value in asked.training if value is None
        }
        recipe = asked.model_copy(update={"training": asked.training.model_copy(update=training)})
        self.require_same(frozen, inputs, _binding(recipe))
        return recipe

    def require_same(self, frozen: dict[str, Any], inputs: dict[str, Any], settings: dict[str, Any]) -> None:
        names = dict.fromkeys([*inputs, *frozen["inputs"]])
        changes = [f"the {name} changed" for name in names if inputs.get(name) != frozen["inputs"].get(name)]
        for key, value in settings.items():
            if value != frozen["settings"].get(key):
                changes.append(f"{key} was {frozen['settings'].get(key)}, and is now {value}")
        if changes:
            raise InputError(
                f"{self.folder} holds a different run: {'; '.join(changes)}. "
                "Repeat its command to go on with it, or choose another --out."
            )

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
        for table in filter(None, (self.held_out_scores(), self.forgetting())):
            lines += table.lines()
        return "\n".join(
            [*lines, f"The model is in {self.model}, and the report is {self.folder / 'report.html'}"]
        )

    def held_out_scores(self) -> Table | None:
        """At the last validated step."""
        records = self.metrics
        last = next((r for r in reversed(records) if any(key.startswith("validation/") for key in r)), {})

        def cell(record: Record, key: str, form: str) -> str:
            return format(record[key], form) if key in record else ""

        keys = (key.split("/", 1) for key in last if key.startswith(("validation/", "accuracy/")))
        rows = [
            [name, cell(records[0], f"before/{name}", ".3f"), cell(last, f"validation/{name}", ".3f")]
            + [cell(last, f"{kind}/{name}", ".1%") for kind in ("accuracy", "majority")]
            for name in dict.fromkeys(name for _, name in keys)
        ]
        return Table("Held-out loss", ["", "Before", "After", "Accuracy", "Majority"], rows) if rows else None

    def forgetting(self) -> Table | None:
        return (
            as_table(json.loads(self.forgetting_file.read_bytes())) if self.forgetting_file.exists() else None
        )


_FILES = {"corpus": ("paths", "names", "graph", "titles"), "fusion": ("vectors",), "tasks": tuple(FILE_TASKS)}


def _with_whole_paths(recipe: Recipe) -> dict[str, Any]:
    """So that the recipe still holds in another working folder."""

    def whole(path: Any) -> Any:
        return (
            [*map(whole, path)]
            if isinstance(path, list)
            else path and str(Path(path).expanduser().absolute())
        )

    values = recipe.model_dump()
    for section, keys in _FILES.items():
        values[section] |= {key: whole(values[section][key]) for key in keys}
    return values


def _binding(recipe: Recipe) -> dict[str, Any]:
    """The settings that decide the result. Paths are not among them: the inputs count by their content."""
    values = recipe.model_dump(
        mode="json", exclude={"variant", "base", "from_run", "optional", "corpus", "runtime"}
    )
    # The order of the objectives is that of the stages.
    values["objectives"] = [f"{name}={weight:g}" for name, weight in recipe.objectives.items() if weight]
    for section in [name for name, value in values.items() if isinstance(value, dict)]:
        own = values.pop(section).items()
        values |= {f"{section}.{key}": value for key, value in own if key not in _FILES.get(section, ())}
    return values
