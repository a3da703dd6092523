"""A run's folder: what every run holds, and whether a command may go on with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from ernie_kit.engine.metrics import StepMetrics, read_metrics
from ernie_kit.folders import claim, is_claimed, replacing
from ernie_kit.overrides import read_yaml
from kg.errors import InputError
from kg.manifest import read_manifest, write_manifest

VERSION = 1
_OPTIONAL_INPUTS = {"model's tokenizer", "model's linker"}
"""A `run.json` may lack these fingerprints. They are compared only if it has them."""


@dataclass(frozen=True)
class Run(ABC):
    kind: ClassVar[str]
    """The name that `ernie_kit.folders` has for this kind of folder."""
    folder: Path

    @abstractmethod
    def write_report(self) -> Path:
        """Write `report.html` from what the folder holds."""

    @property
    def model(self) -> Path:
        """The folder that `transformers` loads. It appears when the run is finished."""
        return self.folder / "model"

    @property
    def checkpoint_folder(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def report_file(self) -> Path:
        return self.folder / "report.html"

    @property
    def metrics_file(self) -> Path:
        return self.folder / "metrics.jsonl"

    @property
    def metrics(self) -> list[StepMetrics]:
        return read_metrics(self.metrics_file)

    @property
    def seconds(self) -> float:
        """The time spent on steps, without validation and checkpoints."""
        return sum(record["seconds"] for record in self.metrics)

    @property
    def is_started(self) -> bool:
        return (self.folder / "run.json").exists()

    @property
    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.folder / "run.json", VERSION, inputs=dict, settings=dict)

    @property
    def config(self) -> dict[str, Any]:
        """All the settings of the first start, including the derived ones."""
        return read_yaml(self.folder / "config.yaml")

    def require_readable(self) -> None:
        """Refuse a `run.json` that is damaged, newer than this program, or another program's."""
        _ = self.manifest

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Keep other processes out. A finished run is only read, so its disk may be read-only."""
        is_finished = is_claimed(self.folder, self.kind) and self.is_started and self.model.exists()
        with nullcontext() if is_finished else claim(self.folder, self.kind):
            yield

    def start(self, config: dict[str, Any], manifest: dict[str, Any]) -> None:
        """Write `config.yaml` and `run.json`. The manifest holds the `inputs` and the `settings`."""
        with replacing(self.folder, ("run.json", "config.yaml")) as draft:
            text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
            (draft / "config.yaml").write_text(text, "utf-8")
            write_manifest(draft / "run.json", VERSION, manifest)

    def require_same(self, inputs: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        """Refuse to go on if an input's fingerprint, or a setting, differs from that of the first start."""
        manifest = self.manifest
        required = [name for name in inputs if name not in _OPTIONAL_INPUTS]
        changes = [
            f"the {name} changed"
            for name in dict.fromkeys([*required, *manifest["inputs"]])
            if inputs.get(name) != manifest["inputs"].get(name)
        ]
        for key, value in settings.items():
            if value != manifest["settings"].get(key):
                changes.append(f"{key} was {manifest['settings'].get(key)}, and is now {value}")
        if changes:
            raise InputError(
                f"{self.folder} holds a different run: {'; '.join(changes)}. "
                "Repeat its command to go on with it, or choose another --out."
            )
