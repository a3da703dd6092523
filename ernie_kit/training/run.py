"""A run folder: what it holds, and whether a command may go on with it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from ernie_kit.config import Recipe, parse
from ernie_kit.corpus.store import Store
from ernie_kit.folders import claim, is_claimed, replacing
from ernie_kit.objectives.schedule import Schedule
from ernie_kit.pages.tables import Table
from ernie_kit.recipes import FILE_TASKS, read_yaml
from ernie_kit.training.forgetting import as_table
from ernie_kit.training.metrics import Record, read_metrics
from kg.errors import InputError
from kg.manifest import read_manifest, reading, write_manifest

VERSION = 1
_OPTIONAL_INPUTS = {"model's tokenizer", "model's linker"}
"""A `run.json` may lack these fingerprints. They are compared only if it has them."""


@dataclass(frozen=True)
class Run:
    kind: ClassVar[str] = "run"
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
    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.folder / "run.json", VERSION, inputs=dict, settings=dict)

    @property
    def trained(self) -> list[str]:
        """The objectives that it trains, after those of the runs that it continues."""
        return list(read_manifest(self.folder / "run.json", VERSION, objectives=list)["objectives"])

    @property
    def stage_ends(self) -> list[int]:
        return list(self.manifest.get("stage_ends", ()))

    @property
    def store_paths(self) -> list[str]:
        """The corpus that it was trained on: its own store, the one that it was given, or else its text."""
        stores = [folder for folder in self._store_places() if Store.is_at(folder)]
        for folder in stores:
            if self._was_trained_on(folder):
                return [str(folder)]
        if stores:
            raise self._changed_store(stores[0])
        return self.recipe.corpus.paths

    def is_its_store(self, folder: Path) -> bool:
        return folder.resolve() in map(Path.resolve, self._store_places())

    def require_trained_on(self, store: Path) -> None:
        if not self._was_trained_on(store):
            raise self._changed_store(store)

    def _store_places(self) -> list[Path]:
        """A comparison keeps its stores in `data/`, and they move with it."""
        named = Path(self.recipe.corpus.paths[0])
        shared = [
            parent / "data" / named.name
            for parent in self.folder.resolve().parents[:2]
            if is_claimed(parent, "comparison")
        ]
        return [self.folder / "data", *shared, named]

    def _was_trained_on(self, store: Path) -> bool:
        inputs = self.manifest["inputs"]
        found = Store.fingerprint_at(store)
        return found is not None and all(inputs.get(f"corpus's {key}") == found[key] for key in found)

    def _changed_store(self, store: Path) -> InputError:
        return InputError(
            f"{store} is no longer the corpus that {self.folder} was started on: it was prepared again, "
            "or removed. Prepare it as it was."
        )

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Keep other processes out. A finished run is only read, so its disk may be read-only."""
        is_finished = is_claimed(self.folder, self.kind) and self.is_started and self.model.exists()
        with nullcontext() if is_finished else claim(self.folder, self.kind):
            yield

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
        frozen = {
            "inputs": inputs,
            "settings": _binding(recipe),
            "objectives": list(dict.fromkeys([*schedule.known, *schedule.trained])),
            "stage_ends": schedule.ends,
        }
        self.freeze(_with_whole_paths(recipe), frozen)

    def freeze(self, config: dict[str, Any], manifest: dict[str, Any]) -> None:
        """Write `config.yaml` and `run.json`, after which the run counts as started."""
        with replacing(self.folder, ("run.json", "config.yaml")) as draft:
            text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
            (draft / "config.yaml").write_text(text, "utf-8")
            write_manifest(draft / "run.json", VERSION, manifest)

    def resume(self, asked: Recipe, inputs: dict[str, Any]) -> Recipe:
        """`asked` with the frozen defaults, unless it would train something else."""
        frozen = self.manifest
        training = {
            key: frozen["settings"].get(f"training.{key}") for key, value in asked.training if value is None
        }
        recipe = asked.model_copy(update={"training": asked.training.model_copy(update=training)})
        self.require_same(frozen, inputs, _binding(recipe))
        return recipe

    def require_same(self, frozen: dict[str, Any], inputs: dict[str, Any], settings: dict[str, Any]) -> None:
        required = [name for name in inputs if name not in _OPTIONAL_INPUTS]
        names = dict.fromkeys([*required, *frozen["inputs"]])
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
        if not self.forgetting_file.exists():
            return None
        with reading(self.forgetting_file):
            return as_table(json.loads(self.forgetting_file.read_bytes()))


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
    # A base or a pipeline may be a name, and not a path.
    for owner, key in ((values, "base"), (values, "from_run"), (values["corpus"], "spacy")):
        if owner[key] and Path(owner[key]).exists():
            owner[key] = whole(owner[key])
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
