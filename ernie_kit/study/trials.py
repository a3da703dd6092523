"""Fine-tuning a comparison's variants, and scoring them against the control."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ernie_kit.config import parse
from ernie_kit.finetuning import overlap
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.files.opening import files_of
from ernie_kit.finetuning.run import FinetuningRun
from ernie_kit.finetuning.settings import FinetuningSettings, TaskConfig
from ernie_kit.finetuning.tasks.catalogue import task_class
from ernie_kit.finetuning.tasks.task import Task
from ernie_kit.folders import atomic, digest, remove_output
from ernie_kit.inference.model import load
from ernie_kit.model.entity_table import Entities
from ernie_kit.overrides import nested
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.study.design import CONTROL, Study, TaskFiles
from ernie_kit.study.statistics import summarise
from ernie_kit.study.variants import model_key, short_hash
from ernie_kit.tuning import finetune
from kg.errors import InputError
from kg.manifest import reading

# A task is scored on all of its rows and on two subsets. These texts follow the task's name in the results.
ALL_ROWS = ""
LINKED_ROWS = ", rows with a link"
UNSEEN_ROWS = ", rows that are in no other file"


@dataclass(frozen=True)
class Trial:
    """The fine-tuning of one variant on one task with one seed.

    Calling a trial runs it. The predictions are saved in `file`, and the fine-tuned model is deleted.
    """

    task: str
    variant: str
    model: Path
    files: TaskFiles
    settings: dict[str, Any]
    file: Path

    def __call__(self) -> None:
        folder = self.file.with_suffix("")
        # The model memory-maps its files. It exists only inside this call, so that they can be removed.
        self._train_and_predict(folder)
        remove_output(folder, FinetuningRun.kind)

    def _train_and_predict(self, folder: Path) -> None:
        started = time.perf_counter()
        files = self.files
        run = finetune(files.task, self.model, files.train, folder, dev=files.dev, overrides=self.settings)
        seconds = time.perf_counter() - started
        settings = self._parsed_settings()
        model = load(run.model, device=settings.runtime.device, trust=settings.segmenters)
        result = {
            "dev": run.scores[model.task.metric] if run.scores["scored_on"] == "dev" else None,
            "seconds": seconds,
            "spec": model.task.config.model_dump(),
            "predictions": list(model.predict_examples(self.examples(model.task))),
        }
        with atomic(self.file) as draft:
            draft.write_text(json.dumps(result))

    def _parsed_settings(self) -> FinetuningSettings:
        return parse(FinetuningSettings, nested(self.settings))

    def examples(self, task: Task) -> list[Example]:
        """The examples that are scored: the test file's, or the dev file's if there is no test file."""
        path = Path(self.files.test or self.files.dev or "")
        return task.read(path, self._parsed_settings().file_options(training=False))

    def unseen_rows(self, task: Task, scored: Mapping[int, Example]) -> dict[int, Example]:
        """The scored rows that are neither in the training file nor in a dev file that chose the epoch."""
        options = self._parsed_settings().file_options(training=False)
        paths = [self.files.train]
        if self.files.test and self.files.dev:
            paths.append(self.files.dev)
        used_hashes = overlap.row_hashes(
            example for path in paths for example in task.read(Path(path), options)
        )
        seen = overlap.find_seen(list(scored.values()), used_hashes)
        return {
            row: example for (row, example), is_seen in zip(scored.items(), seen, strict=True) if not is_seen
        }


def check_task(study: Study, files: TaskFiles) -> None:
    """Check a task's settings and files now, so that a mistake does not show only after the pretraining."""
    if not (files.dev or files.test):
        raise InputError(f"The task on {files.train} needs a `dev` or a `test` file to be scored on.")
    # Parsing checks the settings of every variant. The files are then read with the control's settings.
    settings_by_variant = {
        name: parse(FinetuningSettings, nested(files.finetune | variant.finetune))
        for name, variant in study.variants.items()
    }
    settings = settings_by_variant[CONTROL]
    task = task_class(files.task)(TaskConfig(name=files.task, max_length=0, columns=settings.columns))
    train = task.read_file(Path(files.train), settings.file_options())
    task.check(train.examples)
    learned = task.find_labels(train.examples) | {"columns": train.columns | settings.columns}
    task.config = task.config.model_copy(update=learned)
    used_hashes = overlap.row_hashes(train.examples)
    for path in filter(None, (files.dev, files.test)):
        examples = task.read(Path(path), settings.file_options(training=False))
        task.check(examples)
        seen = overlap.find_seen(examples, used_hashes)
        if seen.all() and not settings.allow_overlap:
            raise InputError(
                f"Every row of {path} is also a training or dev row, so its score would not show what the "
                "models have learned. Give rows that are not trained on. With no `test`, `dev` is scored."
            )
        used_hashes = np.concatenate([used_hashes, overlap.row_hashes(examples)])


def plan_trials(study: Study, runs: Mapping[str, PretrainingRun], out: Path) -> Iterator[Trial]:
    """Yield a trial for each task, variant and seed.

    The name of a trial's file holds a hash of everything that decides the result, so a result that is out
    of date is never reused.
    """
    model_keys = {run: model_key(run) for run in set(runs.values())}
    for task, files in study.tasks.items():
        file_hashes = [
            path and digest(*files_of(Path(path))) for path in (files.train, files.dev, files.test)
        ]
        for name, variant in study.variants.items():
            runs_task = name == CONTROL or variant.tasks is None or task in variant.tasks
            if not runs_task:
                continue
            run = runs[name]
            for seed in range(study.seeds):
                settings = files.finetune | variant.finetune | {"seed": seed}
                settings_json = json.dumps(nested(settings), sort_keys=True)
                key = short_hash(files.task, file_hashes, model_keys[run], settings_json)
                file = out / "tasks" / task / name / f"{seed}-{key}.json"
                yield Trial(task, name, run.model, files, settings, file)


@dataclass
class _SeedResults:
    """One variant's results on one set of rows. Each list has an item for each seed."""

    scores: list[float] = field(default_factory=list)
    dev_scores: list[float] = field(default_factory=list)
    """It is empty if the task has no dev rows, or if the scores are of a subset of the rows."""
    seconds: list[float] = field(default_factory=list)


def score_trials(trials: Sequence[Trial], entities: Entities | None) -> dict[str, Any]:
    """Return a table of scores for each task, and one for each subset of its rows that `_subsets` finds.

    `entities` are the entities that have a vector.
    """
    tables: dict[str, Any] = {}
    for task_name in dict.fromkeys(trial.task for trial in trials):
        tables |= _score_task([trial for trial in trials if trial.task == task_name], entities)
    return tables


def _score_task(trials: Sequence[Trial], entities: Entities | None) -> dict[str, Any]:
    """The tables of one task, from all of its trials."""
    first = trials[0]
    first_task, _ = _read_result(first)
    subsets = _subsets(first, first_task, entities)
    results = _score_subsets(trials, subsets)
    return {
        first.task + subset: {
            "metric": first_task.metric,
            "scored_on": "test" if first.files.test else "dev",
            "rows": len(rows),
            "variants": _summarise_variants(results[subset]),
        }
        for subset, rows in subsets.items()
    }


def _read_result(trial: Trial) -> tuple[Task, dict[str, Any]]:
    """The task as the trial configured it, and the contents of the trial's file."""
    with reading(trial.file):
        result = json.loads(trial.file.read_bytes())
        config = parse(TaskConfig, result["spec"])
        return task_class(trial.files.task)(config), result


def _subsets(trial: Trial, task: Task, entities: Entities | None) -> dict[str, dict[int, Example]]:
    """The sets of rows that get a table. Each set maps a row's number to its example."""
    all_rows = dict(enumerate(trial.examples(task)))
    subsets = {ALL_ROWS: all_rows}
    if entities:
        threshold = task.config.link_threshold
        linked = {
            row: example for row, example in all_rows.items() if _is_linked(example, entities, threshold)
        }
        if linked:
            subsets[LINKED_ROWS] = linked
    unseen = trial.unseen_rows(task, all_rows)
    if 0 < len(unseen) < len(all_rows):
        subsets[UNSEEN_ROWS] = unseen
    return subsets


def _score_subsets(
    trials: Sequence[Trial], subsets: Mapping[str, Mapping[int, Example]]
) -> dict[str, dict[str, _SeedResults]]:
    """Score each trial's saved predictions. The result is indexed by subset, and then by variant."""
    results: dict[str, dict[str, _SeedResults]] = {subset: {} for subset in subsets}
    for trial in trials:
        task, saved = _read_result(trial)
        for subset, rows in subsets.items():
            predictions = [saved["predictions"][row] for row in rows]
            scores = task.score(list(rows.values()), predictions)
            seeds = results[subset].setdefault(trial.variant, _SeedResults())
            seeds.scores.append(scores[task.metric])
            seeds.seconds.append(saved["seconds"])
            if subset == ALL_ROWS and saved["dev"] is not None:
                seeds.dev_scores.append(saved["dev"])
    return results


def _summarise_variants(results: Mapping[str, _SeedResults]) -> dict[str, Any]:
    summaries = {}
    for name, seeds in results.items():
        control_scores = None if name == CONTROL else results[CONTROL].scores
        count = len(seeds.scores)
        summaries[name] = summarise(seeds.scores, control_scores) | {
            "dev": sum(seeds.dev_scores) / count if len(seeds.dev_scores) == count else None,
            "seconds": sum(seeds.seconds) / count,
        }
    return summaries


def _is_linked(example: Example, entities: Entities, threshold: float) -> bool:
    """Whether the example has a link, with a score above `threshold`, to one of `entities`."""
    linked_ids = [link.entity for link in example.links or () if link.score > threshold]
    return bool((entities.rows(linked_ids) >= 0).any())
