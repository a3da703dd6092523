"""`report`: write a folder's report again."""

from pathlib import Path

from ernie_kit.config import PathLike
from ernie_kit.downstream.finetuning import Tuned
from ernie_kit.folders import is_claimed
from ernie_kit.pages.comparison import write_comparison
from ernie_kit.study.comparison import VERSION
from ernie_kit.training.report import write_report
from ernie_kit.training.run import Run
from kg.errors import InputError
from kg.manifest import read_manifest


def report(folder: PathLike) -> Path:
    """The page of a run, even one that is still going, or of a comparison."""
    folder = Path(folder).expanduser()
    if is_claimed(folder, "comparison") and (folder / "results.json").exists():
        results = read_manifest(folder / "results.json", VERSION)
        curves = {name: Run(folder / own["run"]).metrics for name, own in results["variants"].items()}
        return write_comparison(folder, results, curves)
    if not (run := (Run if is_claimed(folder, "run") else Tuned)(folder)).is_started:
        raise InputError(f"{folder} is neither a run nor a finished comparison.")
    return write_report(run)
