"""A comparison's tables, for its page and for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ernie_kit.reports.charts import Chart, line_chart
from ernie_kit.reports.pages import write_page
from ernie_kit.reports.tables import ReportTable

NOTE = (
    "An interval is Welch's 95% over the fine-tuning seeds. Each variant is pretrained once and scored on "
    "one file, so the whole uncertainty is larger. Noise means that the interval holds zero."
)


def comparison_tables(results: Mapping[str, Any]) -> list[ReportTable]:
    """One table for each task, and then one table for the pretraining."""
    tables = [_task_table(name, task, results["seeds"]) for name, task in results["tasks"].items()]
    return [*tables, _pretraining_table(results["variants"])]


def _task_table(task_name: str, task: Mapping[str, Any], seeds: int) -> ReportTable:
    title = f"{task_name}: {task['metric']} on {task['rows']:,} {task['scored_on']} rows, {seeds} seeds"
    header = ["Variant", "Mean", "Spread", "Difference", "Interval", "Verdict", "Dev", "Seconds"]
    rows = [
        [
            name,
            _percent(summary["mean"]),
            _percent(summary["spread"]),
            _percent(summary.get("difference"), "+"),
            " to ".join(_percent(bound, "+") for bound in summary.get("interval") or ()),
            summary.get("verdict", "control"),
            _percent(summary["dev"]),
            f"{summary['seconds']:,.0f}",
        ]
        for name, summary in task["variants"].items()
    ]
    return ReportTable(title, header, rows)


def _pretraining_table(variants: Mapping[str, Any]) -> ReportTable:
    probes = list(
        dict.fromkeys(probe for variant in variants.values() for probe in variant.get("probes", ()))
    )
    header = ["Variant", "Tokens", "Seconds", "Held-out loss", *map(str.capitalize, probes)]
    rows = []
    for name, variant in variants.items():
        loss = f"{variant['loss']:.3f}" if variant.get("loss") else ""
        probe_figures = variant.get("probes", {})
        probe_cells = [_probe_cell(probe_figures.get(probe, {})) for probe in probes]
        rows.append([name, f"{variant['tokens']:,}", f"{variant['seconds']:,.0f}", loss, *probe_cells])
    return ReportTable("Pretraining: cost, and cloze accuracy (loss)", header, rows)


def write_comparison(
    folder: Path, results: Mapping[str, Any], curves: Mapping[str, Sequence[Mapping[str, float]]]
) -> Path:
    """Write the comparison's `report.html`. `curves` holds the logged records of each variant's run."""
    return write_page(
        folder,
        "comparison.html",
        title=folder.resolve().name,
        tables=comparison_tables(results),
        note=NOTE,
        charts=_loss_charts(results["variants"], curves),
        control=results["control"],
    )


def _loss_charts(
    variants: Mapping[str, Any], curves: Mapping[str, Sequence[Mapping[str, float]]]
) -> list[Chart]:
    """Draw the runs that were probed. A run that several variants share has the first variant's name."""
    name_by_run: dict[str, str] = {}
    for name, variant in variants.items():
        if "probes" in variant:
            name_by_run.setdefault(variant["run"], name)
    charts = []
    for level, title in (("basic", "single tokens"), ("entity", "whole entities")):
        key = f"validation/{level}"
        series = {
            name: [(record["step"], record[key]) for record in records if key in record]
            for name, records in curves.items()
            if name in name_by_run.values()
        }
        if any(series.values()):
            charts.append(line_chart(f"Held-out loss on {title}", series))
    return charts


def _percent(fraction: float | None, sign: str = "") -> str:
    return "" if fraction is None else f"{100 * fraction:{sign}.1f}"


def _probe_cell(figures: Mapping[str, float]) -> str:
    return f"{_percent(figures['accuracy'])} ({figures['loss']:.2f})" if figures.get("count") else ""
