"""Writing a run's `report.html` from the files in the run's folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.engine.run import Run
from ernie_kit.reports.charts import Chart, line_chart
from ernie_kit.reports.pages import keep_fuller_page, write_page
from ernie_kit.reports.tables import ReportTable


def write_run_page(
    run: Run,
    scores: ReportTable | None,
    validation_title: str,
    *,
    stage_ends: Sequence[int] = (),
    forgetting: ReportTable | None = None,
    corpus: Mapping[str, Any] | None = None,
) -> Path:
    """Write the page, and return its path.

    `validation_title` is the title of the chart of held-out figures. `corpus` is the result of
    `corpus_section`.
    """
    records = run.metrics
    if run.model.exists() and not records:
        keep_fuller_page(run.folder, str(run.metrics_file))
    steps = int(records[-1]["step"]) if records else 0
    speed = np.median([record["tokens_per_second"] for record in records] or [0])
    so_far = "" if run.model.exists() else " so far"
    # The template needs these values even if the run has no corpus section.
    corpus_values = {"coverage": None, "masked": None, "links": None, "dots": None, **(corpus or {})}
    return write_page(
        run.folder,
        "run.html",
        title=run.folder.resolve().name,
        summary=f"{steps:,} steps{so_far}, at {speed:,.0f} tokens a second.",
        scores=scores,
        charts=_charts(records, stage_ends, validation_title) if records else [],
        forgetting=forgetting,
        staged=len(stage_ends) > 1,
        config=yaml.safe_dump(_without_folders(run.config), allow_unicode=True, sort_keys=False),
        **corpus_values,
    )


def _without_folders(value: Any) -> Any:
    """Keep only the last part of each absolute path, because a report may be shared."""
    if isinstance(value, dict):
        return {key: _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_folders(inner) for inner in value]
    if isinstance(value, str):
        for path in (PurePosixPath(value), PureWindowsPath(value)):
            if path.is_absolute():
                return f"…/{path.name}"
    return value


def _charts(records: Sequence[StepMetrics], stage_ends: Sequence[int], validation_title: str) -> list[Chart]:
    """A chart for each objective's loss, one for the other held-out figures, and one for the speed."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    objectives = [key.removeprefix("loss/") for key in keys if key.startswith("loss/")]
    series_by_title = {
        f"{name} loss": {
            "training": _series(records, f"loss/{name}"),
            "held out": _series(records, f"validation/{name}"),
        }
        for name in objectives
    }
    other_keys = [
        key for key in keys if key.startswith("validation/") and key.split("/")[1] not in objectives
    ]
    series_by_title[validation_title] = {key.split("/")[1]: _series(records, key) for key in other_keys}
    speeds = _series(records, "tokens_per_second")
    if len(records) > 1:
        speeds = speeds[1:]  # The first step includes the warm-up.
    series_by_title["Speed"] = {"tokens a second": speeds}
    last_step = records[-1]["step"]
    passed_ends = [end for end in stage_ends[:-1] if end < last_step]
    return [
        line_chart(title, series, passed_ends, last_step)
        for title, series in series_by_title.items()
        if series
    ]


def _series(records: Sequence[StepMetrics], key: str) -> list[tuple[float, float]]:
    """The (step, value) points of one figure. A held-out figure starts with its value before training."""
    points = [(record["step"], record[key]) for record in records if key in record]
    if "validation/" in key:
        before = records[0].get(f"before/{key.removeprefix('validation/')}")
        if before is not None:
            points.insert(0, (0.0, before))
    return points
