"""Choosing the epoch to keep."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch

from ernie_kit.engine.hardware import Hardware
from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.finetuning import overlap
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.tasks.task import Task
from ernie_kit.folders import atomic
from ernie_kit.model.network import Network
from ernie_kit.progress import log
from masking.spans import Flags


class BestEpoch:
    """Scores the network, and keeps the best weights on the disk, where a resumed run finds them."""

    def __init__(
        self,
        path: Path,
        network: Network,
        task: Task,
        hardware: Hardware,
        examples: Sequence[Example],
        seen: Flags,
    ) -> None:
        """`seen` flags the examples that are also trained on. The others decide which weights are best."""
        self.network = network
        self.task = task
        self.hardware = hardware
        self._path = path
        self._examples = examples
        self._seen = seen
        self._groups = list(task.row_groups(examples, labelled=False))
        self._metric = overlap.UNSEEN + task.metric if seen.any() and not seen.all() else task.metric

    def validate(self, step: int) -> StepMetrics:
        if not step:
            return {}
        predictions = [
            prediction
            for examples, rows in self._groups
            for prediction in self.task.predict(self.network, self.hardware, examples, rows)
        ]
        scores = overlap.score_with_overlap(self.task, self._examples, predictions, self._seen)
        fractions = {name: score for name, score in scores.items() if isinstance(score, float)}
        log.info(
            "Step %s: %s", f"{step:,}", ", ".join(f"{name} {score:.4f}" for name, score in fractions.items())
        )
        # A tie goes to the later epoch, which has the lower training loss.
        if scores[self._metric] >= self._scores().get(self._metric, -math.inf):
            with atomic(self._path) as draft:
                safetensors.torch.save_file(
                    self.network.state_dict(), draft, {"scores": json.dumps(scores | {"step": step})}
                )
        return {f"validation/{name}": score for name, score in fractions.items()}

    def restore(self) -> dict[str, Any]:
        self.network.load_state_dict(safetensors.torch.load_file(self._path))
        return self._scores()

    def _scores(self) -> dict[str, Any]:
        if not self._path.exists():
            return {}
        with safetensors.safe_open(self._path, "pt") as file:
            return dict(json.loads(file.metadata()["scores"]))
