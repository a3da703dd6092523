"""A pretraining run's folder: its recipe, its corpus and its results."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_kit.config import FILE_TASKS, Recipe, parse
from ernie_kit.corpus.store import Store
from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.engine.run import VERSION, Run
from ernie_kit.folders import is_claimed
from ernie_kit.objectives.schedule import Schedule
from ernie_kit.pretraining.forgetting import as_table
from ernie_kit.reports.corpus_section import corpus_section
from ernie_kit.reports.pages import keep_fuller_page
from ernie_kit.reports.run_page import write_run_page
from ernie_kit.reports.tables import ReportTable
from kg.errors import InputError
from kg.manifest import read_manifest, reading

_FILE_KEYS = {
    "corpus": ("paths", "names", "graph", "titles"),
    "fusion": ("vectors",),
    "tasks": tuple(FILE_TASKS),
}
"""The keys of each section that name files."""


@dataclass(frozen=True)
class PretrainingRun(Run):
    kind = "run"

    # The recipe

    @property
    def recipe(self) -> Recipe:
        """The recipe of the first start, with the derived settings filled in."""
        return parse(Recipe, self.config)

    @property
    def trained(self) -> list[str]:
        """The objectives of the runs that this one continues, and then its own."""
        return list(read_manifest(self.folder / "run.json", VERSION, objectives=list)["objectives"])

    @property
    def stage_ends(self) -> list[int]:
        return list(self.manifest.get("stage_ends", ()))

    @property
    def training_settings(self) -> dict[str, Any]:
        """The `training` keys of the first start. A run that has not started has none."""
        settings = self.manifest["settings"] if self.is_started else {}
        prefix = "training."
        return {key.removeprefix(prefix): value for key, value in settings.items() if key.startswith(prefix)}

    def start_recipe(
        self, recipe: Recipe, head_steps: int, inputs: dict[str, Any], schedule: Schedule
    ) -> None:
        """Record the resolved recipe, and the fingerprints of the data and the base."""
        config = _with_absolute_paths(recipe)
        config["training"]["head_steps"] = head_steps
        manifest = {
            "inputs": inputs,
            "settings": _deciding_settings(recipe) | {"training.head_steps": head_steps},
            "objectives": list(dict.fromkeys([*schedule.known, *schedule.trained])),
            "stage_ends": schedule.ends,
        }
        self.start(config, manifest)

    def require_same_recipe(self, requested: Recipe, inputs: dict[str, Any]) -> None:
        """A `training` key that the request leaves to be derived agrees with any value."""
        settings = {
            key: value
            for key, value in _deciding_settings(requested).items()
            if value is not None or not key.startswith("training.")
        }
        self.require_same(inputs, settings)

    # The corpus

    @property
    def store_paths(self) -> list[str]:
        """The corpus that it was trained on: its own store, the store that it was given, or else its text."""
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

    # The results

    @property
    def forgetting_file(self) -> Path:
        """A run of several stages has this file."""
        return self.folder / "forgetting.json"

    def forgetting(self) -> ReportTable | None:
        if not self.forgetting_file.exists():
            return None
        with reading(self.forgetting_file):
            return as_table(json.loads(self.forgetting_file.read_bytes()))

    def held_out_scores(self) -> ReportTable | None:
        """The losses and accuracies at the last validated step."""
        records = self.metrics
        validated = [record for record in records if any(key.startswith("validation/") for key in record)]
        if not validated:
            return None
        last = validated[-1]

        def cell(record: StepMetrics, key: str, form: str) -> str:
            return format(record[key], form) if key in record else ""

        names = [key.split("/", 1)[1] for key in last if key.startswith(("validation/", "accuracy/"))]
        rows = [
            [
                name,
                cell(records[0], f"before/{name}", ".3f"),
                cell(last, f"validation/{name}", ".3f"),
                cell(last, f"accuracy/{name}", ".1%"),
                cell(last, f"majority/{name}", ".1%"),
            ]
            for name in dict.fromkeys(names)
        ]
        return ReportTable("Held-out loss", ["", "Before", "After", "Accuracy", "Majority"], rows)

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
        lines.append(f"The model is in {self.model}, and the report is {self.report_file}")
        return "\n".join(lines)

    def write_report(self, store_folder: Path | None = None) -> Path:
        """`store_folder` is the run's prepared corpus, if the caller knows where that is now."""
        store_folder = store_folder or Path(self.store_paths[0])
        corpus = {}
        if Store.is_at(store_folder):
            corpus = corpus_section(Store.open(store_folder), self.recipe, self.model)
        else:
            keep_fuller_page(self.folder, "the run's prepared corpus")
        return write_run_page(
            self,
            self.held_out_scores(),
            "Held-out loss at each level",
            stage_ends=self.stage_ends,
            forgetting=self.forgetting(),
            corpus=corpus,
        )


def _with_absolute_paths(recipe: Recipe) -> dict[str, Any]:
    """The recipe's values, in a form that still holds in another working folder."""

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return list(map(absolute, path))
        return path and str(Path(path).expanduser().absolute())

    values = recipe.model_dump()
    # A base or a spaCy pipeline may be a name, and not a path.
    for section, key in ((values, "base"), (values, "from_run"), (values["corpus"], "spacy")):
        if section[key] and Path(section[key]).exists():
            section[key] = absolute(section[key])
    for name, keys in _FILE_KEYS.items():
        values[name] |= {key: absolute(values[name][key]) for key in keys}
    return values


def _deciding_settings(recipe: Recipe) -> dict[str, Any]:
    """The settings that decide the result, by dotted key. Files count by their content, not by their path."""
    excluded = {"variant", "base", "from_run", "optional", "corpus", "runtime"}
    values = recipe.model_dump(mode="json", exclude=excluded)
    # This is a list, because the order of the objectives is the order of the stages.
    values["objectives"] = [f"{name}={weight:g}" for name, weight in recipe.objectives.items() if weight]
    for section in [name for name, value in values.items() if isinstance(value, dict)]:
        for key, value in values.pop(section).items():
            if key not in _FILE_KEYS.get(section, ()):
                values[f"{section}.{key}"] = value
    return values
