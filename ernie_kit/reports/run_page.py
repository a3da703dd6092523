"""A run's `report.html`, from what its folder holds."""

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
    """`validation_title` names the chart of the held-out figures. `corpus` is from `corpus_section`."""
    records = run.metrics
    if run.model.exists() and not records:
        keep_fuller_page(run.folder, str(run.metrics_file))
    steps = int(records[-1]["step"]) if records else 0
    speed = np.median([record["tokens_per_second"] for record in records] or [0])
    return write_page(
        run.folder,
        "run.html",
        title=run.folder.resolve().name,
        summary=f"{steps:,} steps{'' if run.model.exists() else ' so far'}, at {speed:,.0f} tokens a second.",
        scores=scores,
        charts=_charts(records, stage_ends, validation_title) if records else [],
        forgetting=forgetting,
        staged=len(stage_ends) > 1,
        config=yaml.safe_dump(_without_folders(run.config), allow_unicode=True, sort_keys=False),
        **{**dict.fromkeys(("coverage", "masked", "links", "dots")), **(corpus or {})},
    )


def _without_folders(value: Any) -> Any:
    """A report gets shared, so it shows only the last part of each path."""
    if isinstance(value, dict):
        return {key: _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_folders(inner) for inner in value]
    if isinstance(value, str):
        for path in (PurePosixPath(value), PureWindowsPath(value)):
            if path.is_absolute():
                return f"…/{path.name}"
    return value


def _charts(records: Sequence[StepMetrics], ends: Sequence[int], validation_title: str) -> list[Chart]:
    def series(key: str) -> list[tuple[float, float]]:
        before = records[0].get(f"before/{key.removeprefix('validation/')}") if "validation/" in key else None
        opening = [] if before is None else [(0.0, before)]
        return opening + [(record["step"], record[key]) for record in records if key in record]

    keys = list(dict.fromkeys(key for record in records for key in record))
    names = [key.removeprefix("loss/") for key in keys if key.startswith("loss/")]
    drawn = {
        f"{name} loss": {"training": series(f"loss/{name}"), "held out": series(f"validation/{name}")}
        for name in names
    }
    others = [key for key in keys if key.startswith("validation/") and key.split("/")[1] not in names]
    drawn[validation_title] = {key.split("/")[1]: series(key) for key in others}
    drawn["Speed"] = {"tokens a second": series("tokens_per_second")[len(records) > 1 :]}
    last = records[-1]["step"]
    return [
        line_chart(title, own, [end for end in ends[:-1] if end < last], last)
        for title, own in drawn.items()
        if own
    ]
