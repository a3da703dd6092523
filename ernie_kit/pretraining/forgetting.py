"""The forgetting table: every task's held-out score at the end of every stage."""

from collections.abc import Sequence
from typing import Any

from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.objectives.schedule import Schedule
from ernie_kit.reports.tables import ReportTable


def forgetting_table(schedule: Schedule, records: Sequence[StepMetrics]) -> dict[str, Any]:
    """A task's `forgotten` is its best accuracy after any stage that trained it, minus its last accuracy."""
    by_step = {record["step"]: record for record in records}
    steps = list(schedule.ends)
    ends = [by_step[step] for step in steps]
    trained = [{name for team in stage.teams.values() for name in team} for stage in schedule.stages]
    if schedule.known:  # The end of the earlier run counts as the end of a stage.
        steps.insert(0, 0)
        ends.insert(0, _figures_before_training(records[0]))
        trained.insert(0, set(schedule.known))
    tasks = {
        name: _task_figures(name, ends, trained)
        for name in schedule.objectives
        if f"validation/{name}" in ends[-1]
    }
    return {"stages": [stage.leads for stage in schedule.stages], "steps": steps, "tasks": tasks}


def _figures_before_training(first_record: StepMetrics) -> StepMetrics:
    """The `before/` figures, under the keys that they have at later steps."""
    before = {
        key.removeprefix("before/"): value for key, value in first_record.items() if key.startswith("before/")
    }
    return before | {f"validation/{name}": value for name, value in before.items()}


def _task_figures(name: str, ends: Sequence[StepMetrics], trained: Sequence[set[str]]) -> dict[str, Any]:
    figures: dict[str, Any] = {"loss": [record[f"validation/{name}"] for record in ends]}
    if f"accuracy/{name}" not in ends[-1]:
        return figures
    accuracies = [record[f"accuracy/{name}"] for record in ends]
    after_training = [accuracy for accuracy, names in zip(accuracies, trained, strict=True) if name in names]
    best = max([accuracies[-1], *after_training])
    return figures | {
        "accuracy": accuracies,
        "majority": ends[-1][f"majority/{name}"],
        "forgotten": best - accuracies[-1],
    }


def as_table(table: dict[str, Any]) -> ReportTable:
    rows = [
        [name, *(f"{score:.1%}" for score in (*task["accuracy"], task["majority"], task["forgotten"]))]
        for name, task in table["tasks"].items()
        if "accuracy" in task
    ]
    header = ["Task", *(f"{step:,}" for step in table["steps"]), "Majority", "Forgotten"]
    return ReportTable("Accuracy at each stage's last step", header, rows)
