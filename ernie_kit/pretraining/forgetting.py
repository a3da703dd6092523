"""The forgetting table: every task's held-out score at the end of every stage."""

from collections.abc import Sequence
from typing import Any

from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.objectives.schedule import Schedule
from ernie_kit.reports.tables import ReportTable


def forgetting_table(schedule: Schedule, records: Sequence[StepMetrics]) -> dict[str, Any]:
    """A task's `forgotten` is its best accuracy at the end of a stage that trained it, less its last."""
    by_step = {record["step"]: record for record in records}
    ends = [by_step[end] for end in schedule.ends]
    steps = schedule.ends
    taught = [{n for team in stage.teams.values() for n in team} for stage in schedule.stages]
    if schedule.known:  # The earlier run's end is a stage's end too.
        before = {
            key.removeprefix("before/"): value
            for key, value in records[0].items()
            if key.startswith("before/")
        }
        start = before | {f"validation/{name}": value for name, value in before.items()}
        ends = [start, *ends]
        steps = [0, *steps]
        taught = [set(schedule.known), *taught]
    tasks = {}
    for name in schedule.objectives:
        if f"validation/{name}" in ends[-1]:
            task: dict[str, Any] = {"loss": [record[f"validation/{name}"] for record in ends]}
            if f"accuracy/{name}" in ends[-1]:
                scores = task["accuracy"] = [record[f"accuracy/{name}"] for record in ends]
                best = max(
                    [scores[-1], *(score for score, own in zip(scores, taught, strict=True) if name in own)]
                )
                task |= {"majority": ends[-1][f"majority/{name}"], "forgotten": best - scores[-1]}
            tasks[name] = task
    return {"stages": [stage.leads for stage in schedule.stages], "steps": steps, "tasks": tasks}


def as_table(table: dict[str, Any]) -> ReportTable:
    rows = [
        [name, *(f"{score:.1%}" for score in (*own["accuracy"], own["majority"], own["forgotten"]))]
        for name, own in table["tasks"].items()
        if "accuracy" in own
    ]
    header = ["Task", *(f"{step:,}" for step in table["steps"]), "Majority", "Forgotten"]
    return ReportTable("Accuracy at each stage's last step", header, rows)
