"""A fine-tuning run's folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_kit.engine.run import Run
from ernie_kit.reports.run_page import write_run_page
from ernie_kit.reports.tables import ReportTable
from kg.manifest import reading


@dataclass(frozen=True)
class FinetuningRun(Run):
    kind = "fine-tuning run"

    @property
    def scores_file(self) -> Path:
        return self.folder / "scores.json"

    @property
    def scores(self) -> dict[str, Any]:
        """The kept checkpoint's metrics, its `step`, and the file it was `scored_on`: dev, or else train."""
        with reading(self.scores_file):
            return dict(json.loads(self.scores_file.read_bytes()))

    def held_out_scores(self) -> ReportTable | None:
        if not self.scores_file.exists():
            return None
        scores = self.scores
        rows = [[name, f"{score:.4f}"] for name, score in scores.items() if isinstance(score, float)]
        return ReportTable(f"Scores on {scores['scored_on']}", ["", f"Step {scores['step']:,}"], rows)

    def write_report(self) -> Path:
        return write_run_page(self, self.held_out_scores(), "Scores")
