"""`report`: write a folder's report again."""

from pathlib import Path

from ernie_kit.config import PathLike
from ernie_kit.finetuning.run import FinetuningRun
from ernie_kit.folders import is_claimed
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.reports.comparison_page import write_comparison
from ernie_kit.reports.pages import keep_fuller_page
from ernie_kit.study.comparison import VERSION
from kg.errors import InputError
from kg.manifest import read_manifest, reading


def report(folder: PathLike) -> Path:
    """Write the `report.html` of a run or a comparison, and return its path. A run may still be training."""
    folder = Path(folder).expanduser()
    if is_claimed(folder, "comparison") and (folder / "results.json").exists():
        return _report_comparison(folder)
    run = PretrainingRun(folder) if is_claimed(folder, "run") else FinetuningRun(folder)
    if not run.is_started:
        raise InputError(f"{folder} is neither a run nor a finished comparison.")
    run.require_readable()
    return run.write_report()


def _report_comparison(folder: Path) -> Path:
    file = folder / "results.json"
    with reading(file):
        results = read_manifest(file, VERSION, control=str, seeds=int, tasks=dict, variants=dict)
        runs = {
            name: PretrainingRun(folder / variant["run"]) for name, variant in results["variants"].items()
        }
    for run in runs.values():
        if not run.metrics:
            keep_fuller_page(folder, str(run.metrics_file))
    return write_comparison(folder, results, {name: run.metrics for name, run in runs.items()})
