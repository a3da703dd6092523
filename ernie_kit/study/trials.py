"""Fine-tuning a comparison's variants, and scoring them against the control."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_kit.config import parse
from ernie_kit.downstream.finetuning import finetune
from ernie_kit.downstream.model import load
from ernie_kit.downstream.settings import Spec, Tuning
from ernie_kit.downstream.tasks.catalogue import task_class
from ernie_kit.downstream.tasks.examples import Example
from ernie_kit.downstream.tasks.task import Task
from ernie_kit.folders import atomic, digest, remove
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.pretrained import Base
from ernie_kit.recipes import nested
from ernie_kit.study.arms import short_hash
from ernie_kit.study.design import CONTROL, Study, TaskFiles
from ernie_kit.study.statistics import summarise
from ernie_kit.training.run import Run
from kg.errors import InputError

LINKED = ", rows with a link"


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
        started, files, folder = time.perf_counter(), self.files, self.file.with_suffix("")
        run = finetune(files.task, self.model, files.train, folder, dev=files.dev, overrides=self.settings)
        seconds, tuning = time.perf_counter() - started, parse(Tuning, nested(self.settings))
        model = load(run.model, device=tuning.runtime.device, trust=tuning.segmenters)
        result = {
            "dev": run.scores[model.task.metric] if run.scores["scored_on"] == "dev" else None,
            "seconds": seconds,
            "spec": model.task.spec.model_dump(),
            "predictions": list(model.predict_examples(self.examples(model.task))),
        }
        with atomic(self.file) as draft:
            draft.write_text(json.dumps(result))
        remove(folder)

    def examples(self, task: Task) -> list[Example]:
        tuning = parse(Tuning, nested(self.settings))
        return task.read(Path(self.files.test or self.files.dev or ""), tuning.encoding, header=tuning.header)


def check_task(study: Study, files: TaskFiles) -> None:
    """So that a fault in a task's settings or files does not show only after the pretraining."""
    if not (files.dev or files.test):
        raise InputError(f"The task on {files.train} needs a `dev` or a `test` file to be scored on.")
    tuning, *_ = (parse(Tuning, nested(files.finetune | arm.finetune)) for arm in study.variants.values())
    task = task_class(files.task)(
        Spec(name=files.task, max_length=0, columns=tuning.columns, kind=tuning.kind or "single")
    )
    train, *others = (
        task.read(Path(path), tuning.encoding, header=tuning.header)
        for path in (files.train, files.dev, files.test)
        if path
    )
    task.check(train)
    task.spec = task.spec.model_copy(update=task.find_labels(train, tuning.kind))
    for examples in (train, *others):
        task.check(examples)


def plan_trials(study: Study, runs: Mapping[str, Run], out: Path) -> Iterator[Trial]:
    models = {run: Base(str(run.model)).fingerprint for run in set(runs.values())}
    for task, files in study.tasks.items():
        data = digest(*(Path(path) for path in (files.train, files.dev, files.test) if path))
        for name, arm in study.variants.items():
            for seed in (
                range(study.seeds) if name == CONTROL or arm.tasks is None or task in arm.tasks else ()
            ):
                settings = files.finetune | arm.finetune | {"seed": seed}
                key = short_hash(files.task, data, models[runs[name]], sorted(settings.items()))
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
        result = json.loads(trial.file.read_bytes())
        task = task_class(trial.files.task)(parse(Spec, result["spec"]))
        if trial.task not in parts:
            whole = dict(enumerate(trial.examples(task)))
            linked = {
                row: own
                for row, own in whole.items()
                if known and _is_linked(own, known, task.spec.link_threshold)
            }
            parts[trial.task] = {"": whole} | ({LINKED: linked} if linked else {})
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
