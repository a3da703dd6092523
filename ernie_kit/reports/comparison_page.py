"""A comparison's tables, for its page and for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ernie_kit.reports.charts import line_chart
from ernie_kit.reports.pages import write_page
from ernie_kit.reports.tables import ReportTable

NOTE = (
    "An interval is Welch's 95% over the fine-tuning seeds. Each variant is pretrained once and scored on "
    "one file, so the whole uncertainty is larger. Noise means that the interval holds zero."
)


def comparison_tables(results: Mapping[str, Any]) -> list[ReportTable]:
    tables = []
    for task, table in results["tasks"].items():
        rows = [
            [
                name,
                _points(own["mean"]),
                _points(own["spread"]),
                _points(own.get("difference"), "+"),
                " to ".join(_points(edge, "+") for edge in own.get("interval") or ()),
                own.get("verdict", "control"),
                _points(own["dev"]),
                f"{own['seconds']:,.0f}",
            ]
            for name, own in table["variants"].items()
        ]
        title = f"{task}: {table['metric']} on {table['rows']:,} {table['scored_on']} rows"
        title += f", {results['seeds']} seeds"
        tables.append(
            ReportTable(
                title,
                ["Variant", "Mean", "Spread", "Difference", "Interval", "Verdict", "Dev", "Seconds"],
                rows,
            )
        )
    probes = list(
        dict.fromkeys(name for own in results["variants"].values() for name in own.get("probes", ()))
    )
    rows = [
        [
            name,
            f"{own['tokens']:,}",
            f"{own['seconds']:,.0f}",
            f"{own['loss']:.3f}" if own.get("loss") else "",
        ]
        + [_probe(own.get("probes", {}).get(probe, {})) for probe in probes]
        for name, own in results["variants"].items()
    ]
    header = ["Variant", "Tokens", "Seconds", "Held-out loss", *map(str.capitalize, probes)]
    return [*tables, ReportTable("Pretraining: cost, and cloze accuracy (loss)", header, rows)]


def write_comparison(
    folder: Path, results: Mapping[str, Any], curves: Mapping[str, Sequence[Mapping[str, float]]]
) -> Path:
    charts = []
    probed = {own["run"]: name for name, own in reversed(results["variants"].items()) if "probes" in own}
    for level, title in (("basic", "single tokens"), ("entity", "whole entities")):
        key = f"validation/{level}"
        series = {
            n: [(r["step"], r[key]) for r in own if key in r]
            for n, own in curves.items()
            if n in probed.values()
        }
        charts += [line_chart(f"Held-out loss on {title}", series)] if any(series.values()) else []
    return write_page(
        folder,
        "comparison.html",
        title=folder.resolve().name,
        tables=comparison_tables(results),
        note=NOTE,
        charts=charts,
        control=results["control"],
    )


def _points(fraction: float | None, sign: str = "") -> str:
    return "" if fraction is None else f"{100 * fraction:{sign}.1f}"


def _probe(figures: Mapping[str, float]) -> str:
    return f"{_points(figures['accuracy'])} ({figures['loss']:.2f})" if figures.get("count") else ""
