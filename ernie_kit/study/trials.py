"""Fine-tuning a comparison's variants, and scoring them against the control."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ernie_kit.config import parse
from ernie_kit.finetuning import overlap
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.files.opening import files_of
from ernie_kit.finetuning.job import finetune
from ernie_kit.finetuning.run import FinetuningRun
from ernie_kit.finetuning.settings import FinetuningSettings, TaskConfig
from ernie_kit.finetuning.tasks.catalogue import task_class
from ernie_kit.finetuning.tasks.task import Task
from ernie_kit.folders import atomic, digest, remove_output
from ernie_kit.inference.model import load
from ernie_kit.model.entity_table import Entities
from ernie_kit.overrides import nested
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.study.arms import model_key, short_hash
from ernie_kit.study.design import CONTROL, Study, TaskFiles
from ernie_kit.study.statistics import summarise
from kg.errors import InputError
from kg.manifest import reading

LINKED = ", rows with a link"
UNSEEN = ", rows that are in no other file"


@dataclass(frozen=True)
class Trial:
    """One arm on one task with one seed. Its predictions are kept, and its model is not."""

    task: str
    arm: str
    model: Path
    files: TaskFiles
    settings: dict[str, Any]
    file: Path

    def __call__(self) -> None:
        folder = self.file.with_suffix("")
        self._train_and_predict(folder)  # Its model maps files, and is gone before they are removed.
        remove_output(folder, FinetuningRun.kind)

    def _train_and_predict(self, folder: Path) -> None:
        started = time.perf_counter()
        files = self.files
        run = finetune(files.task, self.model, files.train, folder, dev=files.dev, overrides=self.settings)
        seconds = time.perf_counter() - started
        tuning = parse(FinetuningSettings, nested(self.settings))
        model = load(run.model, device=tuning.runtime.device, trust=tuning.segmenters)
        result = {
            "dev": run.scores[model.task.metric] if run.scores["scored_on"] == "dev" else None,
            "seconds": seconds,
            "spec": model.task.config.model_dump(),
            "predictions": list(model.predict_examples(self.examples(model.task))),
        }
        with atomic(self.file) as draft:
            draft.write_text(json.dumps(result))

    def examples(self, task: Task) -> list[Example]:
        tuning = parse(FinetuningSettings, nested(self.settings))
        scored = Path(self.files.test or self.files.dev or "")
        return task.read(scored, tuning.file_options(training=False))

    def unseen_rows(self, task: Task, scored: Mapping[int, Example]) -> dict[int, Example]:
        """The scored rows that are not in the training file, nor in a dev file that chose the epoch."""
        options = parse(FinetuningSettings, nested(self.settings)).file_options(training=False)
        paths = [self.files.train, self.files.test and self.files.dev]
        used = overlap.row_hashes(
            example for path in paths if path for example in task.read(Path(path), options)
        )
        seen = overlap.find_seen(list(scored.values()), used)
        return {
            row: example for (row, example), is_seen in zip(scored.items(), seen, strict=True) if not is_seen
        }


def check_task(study: Study, files: TaskFiles) -> None:
    """So that a fault in a task's settings or files does not show only after the pretraining."""
    if not (files.dev or files.test):
        raise InputError(f"The task on {files.train} needs a `dev` or a `test` file to be scored on.")
    tuning, *_ = (
        parse(FinetuningSettings, nested(files.finetune | arm.finetune)) for arm in study.variants.values()
    )
    task = task_class(files.task)(TaskConfig(name=files.task, max_length=0, columns=tuning.columns))
    train = task.read_file(Path(files.train), tuning.file_options())
    task.check(train.examples)
    learned = task.find_labels(train.examples) | {"columns": train.columns | tuning.columns}
    task.config = task.config.model_copy(update=learned)
    used = overlap.row_hashes(train.examples)
    for path in filter(None, (files.dev, files.test)):
        examples = task.read(Path(path), tuning.file_options(training=False))
        task.check(examples)
        seen = overlap.find_seen(examples, used)
        if seen.all() and not tuning.allow_overlap:
            raise InputError(
                f"Every row of {path} is also a training or dev row, so its score would not show what the "
                "models have learned. Give rows that are not trained on. With no `test`, `dev` is scored."
            )
        used = np.concatenate([used, overlap.row_hashes(examples)])


def plan_trials(study: Study, runs: Mapping[str, PretrainingRun], out: Path) -> Iterator[Trial]:
    """A trial's file is named by a hash of all that decides its result, so no stale one is reused."""
    models = {run: model_key(run) for run in set(runs.values())}
    for task, files in study.tasks.items():
        data = [path and digest(*files_of(Path(path))) for path in (files.train, files.dev, files.test)]
        for name, arm in study.variants.items():
            for seed in (
                range(study.seeds) if name == CONTROL or arm.tasks is None or task in arm.tasks else ()
            ):
                settings = files.finetune | arm.finetune | {"seed": seed}
                key = short_hash(
                    files.task, data, models[runs[name]], json.dumps(nested(settings), sort_keys=True)
                )
                yield Trial(
                    task,
                    name,
                    runs[name].model,
                    files,
                    settings,
                    out / "tasks" / task / name / f"{seed}-{key}.json",
                )


def score_trials(trials: Sequence[Trial], known: Entities | None) -> dict[str, Any]:
    """A table for each task, and one for its rows that have a link to a `known` entity."""
    tables: dict[str, Any] = {}
    parts: dict[str, dict[str, dict[int, Example]]] = {}
    for trial in trials:
        with reading(trial.file):
            result = json.loads(trial.file.read_bytes())
            task = task_class(trial.files.task)(parse(TaskConfig, result["spec"]))
        if trial.task not in parts:
            whole = dict(enumerate(trial.examples(task)))
            linked = {
                row: own
                for row, own in whole.items()
                if known and _is_linked(own, known, task.config.link_threshold)
            }
            parts[trial.task] = {"": whole} | ({LINKED: linked} if linked else {})
            if 0 < len(unseen := trial.unseen_rows(task, whole)) < len(whole):
                parts[trial.task][UNSEEN] = unseen
        for part, rows in parts[trial.task].items():
            score = task.score(list(rows.values()), [result["predictions"][row] for row in rows])[task.metric]
            table: dict[str, Any] = {
                "metric": task.metric,
                "scored_on": "test" if trial.files.test else "dev",
                "rows": len(rows),
                "variants": {},
            }
            arms = tables.setdefault(trial.task + part, table)["variants"]
            arms.setdefault(trial.arm, []).append((score, None if part else result["dev"], result["seconds"]))
    for table in tables.values():
        control = [score for score, _, _ in table["variants"][CONTROL]]
        for name, own in table["variants"].items():
            scores, chosen, seconds = zip(*own, strict=True)
            extra = {
                "dev": None if None in chosen else sum(chosen) / len(own),
                "seconds": sum(seconds) / len(own),
            }
            table["variants"][name] = summarise(scores, None if name == CONTROL else control) | extra
    return tables


def _is_linked(example: Example, known: Entities, threshold: float) -> bool:
    return bool(
        (known.rows([link.entity for link in example.links or () if link.score > threshold]) >= 0).any()
    )
