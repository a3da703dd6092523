"""metrics.jsonl, and the trackers that mirror it."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ernie_kit.folders import atomic, writing
from kg.errors import InputError
from kg.extras import needs_extra
from kg.manifest import reading

StepMetrics = dict[str, float]


def read_metrics(path: Path) -> list[StepMetrics]:
    """The records of the complete lines. If the process was killed, the last line may be incomplete."""
    if not path.exists():
        return []
    with reading(path):
        records = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
        if not all({"step", "seconds", "tokens_per_second"} <= record.keys() for record in records):
            raise ValueError("a line is not the record of a step")
    return records


class MetricsLog:
    def __init__(self, path: Path, trackers: Sequence[Any] = ()) -> None:
        self._path = path
        self._trackers = trackers

    def rewind(self, step: int) -> None:
        """Forget the lines after `step`: a resumed run does those steps again."""
        kept = [json.dumps(record) + "\n" for record in read_metrics(self._path) if record["step"] <= step]
        with atomic(self._path) as draft:
            draft.write_text("".join(kept), "utf-8")

    def write(self, record: StepMetrics) -> None:
        with writing(self._path), self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
            file.flush()
            os.fsync(file.fileno())
        for tracker in self._trackers:
            tracker.log({key: value for key, value in record.items() if key != "step"}, step=record["step"])

    def close(self) -> None:
        for tracker in self._trackers:
            tracker.finish()


def tracker_classes(names: Sequence[str]) -> list[Any]:
    """Accelerate's tracker classes of these names.

    A tracker that is not installed is an error here, because Accelerate would only skip it.
    """
    if not names:
        return []
    with needs_extra("trackers", "A tracker"):
        from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers
    for name in names:
        if name not in LOGGER_TYPE_TO_CLASS:
            raise InputError(f"There is no tracker '{name}'. Choose from {', '.join(LOGGER_TYPE_TO_CLASS)}.")
        if name not in map(str, get_available_trackers()):
            raise InputError(f"The tracker '{name}' is not installed. Run: pip install {name}")
    return [LOGGER_TYPE_TO_CLASS[name] for name in names]


def start_trackers(names: Sequence[str], run: Path, settings: dict[str, Any]) -> list[Any]:
    trackers = []
    for tracker_class in tracker_classes(names):
        from accelerate import PartialState

        PartialState()  # The trackers ask it which process they are in.
        if tracker_class.requires_logging_directory:
            tracker = tracker_class(tracker_class.name, run / "logs")
        else:
            tracker = tracker_class(run.resolve().name)
        tracker.start()
        tracker.store_init_configuration(settings)
        trackers.append(tracker)
    return trackers
